"""From the user's input to blocks of whitened rows."""

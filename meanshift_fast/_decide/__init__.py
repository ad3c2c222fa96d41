"""From scored explanations to one answer."""

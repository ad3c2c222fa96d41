"""From rows to a few coordinates: whitening, a warm start, the spectrum, pursuit and cells."""

"""Algorithm 1 of the paper, as published and with calibrated thresholds."""

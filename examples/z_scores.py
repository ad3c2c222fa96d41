"""Calibrate z-scores whose null is not N(0, 1), and select discoveries at a 10% false discovery rate."""

import matplotlib.pyplot as plt
import numpy as np

import meanshift_fast as msf

rng = np.random.default_rng(0)
effects = rng.choice([0, 3.6, -3.6], 20_000, p=[0.8, 0.13, 0.07])
z = effects + rng.normal(0.3, 1.2, len(effects))

null = msf.empirical_null(z)
found = null.qvalues(z) <= 0.1

print(f"null: N({null.mean:.2f}, {null.scale:.2f}^2) for {null.null_fraction:.0%}; in truth N(0.30, 1.20^2) for 80%")
print(summary := f"{found.sum()} discoveries, of which {np.mean(effects[found] == 0):.0%} are false")
null.plot(z).suptitle(summary)
plt.show()

"""Calibrate z-scores whose null is not N(0, 1), and select discoveries at a 10% false discovery rate."""

import numpy as np

import meanshift_fast as msf

z, _, real = msf.datasets.make_contaminated(20_000, 1, contamination=0.2, adversary="two_sided", mean=0.3, cov=1.2**2)
z = z[:, 0]

null = msf.empirical_null(z)
print(f"null: N({null.mean:.2f}, {null.scale:.2f}^2) for {null.null_fraction:.0%}; in truth N(0.30, 1.20^2) for 80%")

# The mean local fdr of a selection estimates its false discovery rate.
fdr = null.local_fdr(z)
order = np.argsort(fdr)
selected = order[np.cumsum(fdr[order]) <= 0.1 * np.arange(1, len(z) + 1)]
print(f"{len(selected)} discoveries, of which {np.mean(~real[selected]):.1%} are false")

null.plot(z).savefig("z_scores.png")
print("wrote z_scores.png")

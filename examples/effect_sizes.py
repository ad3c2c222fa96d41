"""Centre log fold changes that have their own standard errors, and find the genes that changed."""

import matplotlib.pyplot as plt
import numpy as np

import meanshift_fast as msf

rng = np.random.default_rng(0)
errors = rng.lognormal(-1.5, 0.6, 8000)
changed = rng.random(len(errors)) < 0.25
offset = 0.2  # left by an imperfect normalisation
changes = rng.normal(offset + changed * rng.normal(1.0, 0.3, len(errors)), errors)

null = msf.empirical_null(changes, errors=errors)
found = null.qvalues(changes, errors=errors) <= 0.05

print(f"offset: {null.mean:.2f} ± {null.stderr:.3f}, in truth {offset}; the median is {np.median(changes):.2f}")
print(summary := f"{found.sum()} discoveries, of which {np.mean(~changed[found]):.0%} are false")

figure, axes = plt.subplots(figsize=(8, 4), layout="constrained")
axes.scatter(changes, errors, s=3, c=np.where(found, "C1", "0.6"))
axes.axvline(null.mean, color="C0", label=f"empirical_null: {null.mean:.2f}")
axes.axvline(np.median(changes), color="C3", linestyle="--", label=f"median: {np.median(changes):.2f}")
axes.set(title=summary, xlabel="log fold change", ylabel="standard error", yscale="log", xlim=(-1.5, 2.5))
axes.legend()
plt.show()

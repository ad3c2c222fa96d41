"""30% of the rows are shifted by three standard deviations. How far is each estimate from the true mean?"""

import numpy as np

import meanshift_fast as msf

X, truth, outliers = msf.datasets.make_contaminated(100_000, 20, contamination=0.3, shift=3.0, mean=5.0)
fit = msf.robust_mean(X)

estimates = {
    "mean": X.mean(axis=0),
    "median": np.median(X, axis=0),
    "robust_mean": fit.mean,
    "oracle (knows the outliers)": X[~outliers].mean(axis=0),
}
print(f"{'estimate':30}error")
for name, estimate in estimates.items():
    print(f"{name:30}{np.linalg.norm(estimate - truth):.3f}")
print(f"\nShifted rows: {fit.contamination:.1%} estimated, {outliers.mean():.1%} in truth.")

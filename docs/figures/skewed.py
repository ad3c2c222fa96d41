import matplotlib.pyplot as plt
import numpy as np

import meanshift_fast as msf

x, _, shifted = msf.datasets.make_contaminated(20_000, 1, noise="gamma", mean=10.0)
estimates = {"mean": x.mean(), "median": np.median(x), "robust_location": msf.robust_location(x[:, 0]).mean}

plt.figure(figsize=(8, 3.5), layout="constrained")
plt.hist([x[~shifted, 0], x[shifted, 0]], 100, stacked=True, color=["0.8", "wheat"], rwidth=1)
for (name, value), color in zip(estimates.items(), ["C3", "C2", "C0"], strict=True):
    plt.axvline(value, color=color, label=f"{name}: {value:.2f}")
plt.legend()

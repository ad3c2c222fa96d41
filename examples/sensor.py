"""Follow the drifting baseline of a sensor with skewed noise, while a pump raises its reading a third of the time."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import meanshift_fast as msf

rng = np.random.default_rng(0)
times = pd.date_range("2024-05-01", periods=48 * 3600, freq="s")
drift = pd.Series(20 + 0.5 * np.sin(np.arange(len(times)) / 30_000), times)
readings = drift + 0.1 * (rng.gamma(4, size=len(times)) - 4) + 0.8 * (times.minute % 15 < 5)

hourly, truth = readings.resample("h"), drift.resample("h").mean()
baselines = {
    "mean": hourly.mean(),
    "median": hourly.median(),
    "robust_location": msf.robust_location(readings, by=times.floor("h")).mean,
}

figure, axes = plt.subplots(figsize=(9, 4), layout="constrained")
axes.plot(truth.to_numpy(), color="0.8", linewidth=6, label="true baseline")
for name, baseline in baselines.items():
    print(label := f"{name}: off by {(baseline - truth).abs().mean():.3f}")
    axes.plot(baseline.to_numpy(), ".-", label=label)
axes.set(xlabel="hour", ylabel="reading")
axes.legend()
plt.show()

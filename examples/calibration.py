"""Calibrate a sensor whose range switch adds an offset to a third of the readings above 5 volts."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import HuberRegressor

import meanshift_fast as msf

rng = np.random.default_rng(0)
volts = rng.uniform(0, 10, 1500)
switched = (volts > 5) & (rng.random(len(volts)) < 0.35)
readings = rng.normal(1 + 0.5 * volts + 1.2 * switched, 0.25)

fit = msf.robust_regression(volts, readings)
huber = HuberRegressor().fit(volts[:, None], readings)
print(fit.to_frame().round(3))

figure, axes = plt.subplots(figsize=(8, 4), layout="constrained")
kept = fit.inlier_proba(volts, readings) > 0.5
axes.scatter(volts, readings, s=4, c=np.where(kept, "0.7", "wheat"))
ends = np.array([[0.0], [10.0]])
for name, line, slope, style in (
    ("robust_regression", fit.predict(ends), fit.coef[0], "C0"),
    ("HuberRegressor", huber.predict(ends), huber.coef_[0], "C3--"),
):
    axes.plot(ends, line, style, label=f"{name}: slope {slope:.3f}")
axes.set(title="The true slope is 0.5", xlabel="volts", ylabel="reading")
axes.legend()
plt.show()

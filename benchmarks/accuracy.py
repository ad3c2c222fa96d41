"""The tables and the figure of docs/accuracy.md."""

import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from report import print_table
from sklearn.covariance import MinCovDet

import meanshift_fast as msf
from meanshift_fast.datasets import ADVERSARIES, make_contaminated

FIGURE = Path(__file__).parent.parent / "docs" / "error_by_shift.png"
SHIFTS = [0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3, 4, 6, 10]
DRAWS = 6


def geometric_median(X):
    center = np.median(X, axis=0)
    for _ in range(100):
        weights = 1 / np.maximum(np.linalg.norm(X - center, axis=1), 1e-9)
        center = weights @ X / weights.sum()
    return center


ESTIMATORS = {
    "oracle": lambda X, outliers: X[~outliers].mean(axis=0),
    "ours, cov given": lambda X, _: msf.robust_mean(X, cov=1.0).mean,
    "ours, cov estimated": lambda X, _: msf.robust_mean(X).mean,
    "spectral, cov given": lambda X, _: msf.robust_mean(X, cov=1.0, method="spectral").mean,
    "mean": lambda X, _: X.mean(axis=0),
    "median": lambda X, _: np.median(X, axis=0),
    "geometric median": lambda X, _: geometric_median(X),
    "MinCovDet": lambda X, _: MinCovDet(random_state=0).fit(X).location_,
}


def errors(distort=None, **options):
    """Each estimator's root mean square error."""
    squares = []
    for seed in range(DRAWS):
        X, _, outliers = make_contaminated(10_000, 10, rng=seed, **options)
        if distort:
            X[~outliers] = distort(X[~outliers], np.random.default_rng(seed + DRAWS))
        squares.append([np.sum(estimator(X, outliers) ** 2) for estimator in ESTIMATORS.values()])
    return np.sqrt(np.mean(squares, axis=0)).tolist()


DISTORTIONS = {
    "Student's t, 3 degrees of freedom": lambda X, rng: X / np.sqrt(rng.chisquare(3, (len(X), 1)) / 3),
    "uniform": lambda X, rng: rng.uniform(-(3**0.5), 3**0.5, X.shape),
    "skewed (gamma, shape 4)": lambda X, rng: (rng.gamma(4, size=X.shape) - 4) / 2,
    "rounded to integers": lambda X, rng: np.round(X),
    "1.5 times as wide as cov says": lambda X, rng: 1.5 * X,
}


def draw_figure():
    curves = np.array([errors(shift=shift) for shift in SHIFTS]).T
    figure, axes = plt.subplots(figsize=(8, 4.2), layout="constrained")
    styles = ["k:", "C0o-", "C9s-", "C4-", "C7--", "C1--", "C8--", "C3--"]
    for name, curve, style in zip(ESTIMATORS, curves, styles, strict=True):
        axes.loglog(SHIFTS, curve, style, label=name, markersize=4)
    ticks = [0.25, 0.5, 1, 2, 4, 10], [0.03, 0.1, 0.3, 1, 3]
    axes.set_xticks(ticks[0], map(str, ticks[0]))
    axes.set_yticks(ticks[1], map(str, ticks[1]))
    axes.minorticks_off()
    axes.set(xlabel="shift, in standard deviations", ylabel="error", title="10,000 rows, 10 columns, 30% shifted")
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(FIGURE, dpi=110)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    cases = {"no shifts": {"contamination": 0}} | {name: {"adversary": name} for name in ADVERSARIES}
    cases |= {"point, 45% shifted": {"contamination": 0.45}, "point, shift 0.75": {"shift": 0.75}}
    print_table(["Shifts", *ESTIMATORS], ([name, *errors(**options)] for name, options in cases.items()))
    print_table(
        ["Inliers", *ESTIMATORS],
        ([name, *errors(distort, contamination=0.15, shift=5.0)] for name, distort in DISTORTIONS.items()),
    )
    draw_figure()

"""The tables and the figure of docs/accuracy.md on simulated data."""

import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from astropy.stats import biweight_location, sigma_clip
from report import print_table
from sklearn.covariance import MinCovDet
from sklearn.mixture import GaussianMixture

import meanshift_fast as msf
from meanshift_fast.datasets import ADVERSARIES, NOISES, make_contaminated

FIGURE = Path(__file__).parent.parent / "docs" / "error_by_shift.png"
SHIFTS = [0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4, 6, 10]
RESOLVED = [0.5, 0.75, 1, 1.5, 2]
DRAWS = 3


def geometric_median(X):
    center = np.median(X, axis=0)
    for _ in range(100):
        weights = 1 / np.maximum(np.linalg.norm(X - center, axis=1), 1e-9)
        center = weights @ X / weights.sum()
    return center


ESTIMATORS = {
    "oracle": lambda X, outliers: X[~outliers].mean(axis=0),
    "ours, cov given": lambda X, _: msf.robust_mean(X, cov=1.0).mean,
    "ours, Gaussian stated": lambda X, _: msf.robust_mean(X, noise="gaussian").mean,
    "ours, nothing stated": lambda X, _: msf.robust_mean(X).mean,
    "mean": lambda X, _: X.mean(axis=0),
    "median": lambda X, _: np.median(X, axis=0),
    "geometric median": lambda X, _: geometric_median(X),
    "MinCovDet": lambda X, _: MinCovDet(random_state=0).fit(X).location_,
}


def tied_mixture(X):
    """The largest component's mean, with as many as BIC chooses."""
    best = GaussianMixture(covariance_type="tied").fit(X)
    for count in range(2, 13):
        fit = GaussianMixture(count, covariance_type="tied", tol=1e-5, max_iter=300, random_state=0).fit(X)
        if fit.bic(X) > best.bic(X):
            break
        best = fit
    return best.means_[best.weights_.argmax()]


def by_rows():
    """Five columns. MinCovDet is too slow for the most rows."""
    names = ["oracle", "ours, cov given", "ours, Gaussian stated", "median", "MinCovDet"]
    estimators = {name: ESTIMATORS[name] for name in names} | {"GaussianMixture": lambda X, _: tied_mixture(X)}
    rows = []
    for adversary, shift in (("point", 1.0), ("ray", 3.0), ("clusters", 2.0)):
        for n in (3_000, 50_000, 1_000_000):
            samples = [make_contaminated(n, 5, adversary=adversary, shift=shift, rng=seed) for seed in range(DRAWS)]
            found = [
                "" if name == "MinCovDet" and n > 100_000 else rms([each(X, outliers) for X, _, outliers in samples])
                for name, each in estimators.items()
            ]
            rows.append([f"{adversary}, {shift:g}", f"{n:,}", *found])
    print_table(["Shifts", "Rows", *estimators], rows)


def resolved_shifts():
    """One column with a given scale: the error over the plain mean's."""
    for n in (1_000, 30_000, 1_000_000, 30_000_000):
        ratios = []
        for shift in RESOLVED:
            samples = (make_contaminated(n, 1, shift=shift, rng=seed).X for seed in range(8))
            ratios.append(rms([msf.robust_location(X, scale=1.0).mean for X in samples]) / (0.3 * shift))
        yield [f"{n:,}", *ratios]


def rms(means):
    return float(np.sqrt(np.square(means).sum(axis=1).mean()))


def errors(**options):
    """Each estimator's root mean square error."""
    samples = (make_contaminated(10_000, 10, rng=seed, **options) for seed in range(DRAWS))
    squares = [[np.sum(each(X, outliers) ** 2) for each in ESTIMATORS.values()] for X, _, outliers in samples]
    return np.sqrt(np.mean(squares, axis=0)).tolist()


def on_stacks():
    for n in (10, 25, 100, 1000):
        values = np.random.default_rng(n).standard_normal((n, 2000))
        values[: n // 5] += 4
        ours = (msf.robust_location(values, scale=scale).mean for scale in (None, "pooled"))
        estimates = values[n // 5 :].mean(axis=0), *ours, np.median(values, axis=0)
        estimates += sigma_clip(values, stdfunc="mad_std", axis=0).mean(axis=0), biweight_location(values, axis=0)
        yield [n, *(float(np.sqrt(np.mean(each**2))) for each in estimates)]


def draw_figure():
    curves = np.array([errors(shift=shift) for shift in SHIFTS]).T
    figure, axes = plt.subplots(figsize=(8, 4.2), layout="constrained")
    styles = ["k:", "C0o-", "C4-", "C9s-", "C7--", "C1--", "C8--", "C3--"]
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
    print_table(["Values", "oracle", "ours", "pooled", "median", "MAD clipping", "biweight"], on_stacks())
    print_table(["Noise", *ESTIMATORS], ([noise, *errors(noise=noise)] for noise in NOISES))
    cases = {"no shifts": {"contamination": 0}} | {name: {"adversary": name} for name in ADVERSARIES[1:]}
    cases |= {"point, 45% shifted": {"contamination": 0.45}, "point, shift 0.75": {"shift": 0.75}}
    print_table(["Shifts", *ESTIMATORS], ([name, *errors(**options)] for name, options in cases.items()))
    print_table(["Values", *(f"Shift {shift}" for shift in RESOLVED)], resolved_shifts())
    by_rows()
    draw_figure()

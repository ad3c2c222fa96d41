"""The table of docs/uncertainty.md: coverage and width of mean_interval, and of mean ± 1.96 stderr."""

import warnings

import numpy as np
from report import print_table

import meanshift_fast as msf

DRAWS = 100
UNKNOWN_DRAWS = 20

# (positions, weights) of the rows' centres; the first is the majority.
CASES = {
    "no shifts": ([0], [1]),
    "30% by 0.5": ([0, 0.5], [0.7, 0.3]),
    "30% by 1": ([0, 1], [0.7, 0.3]),
    "30% by 2": ([0, 2], [0.7, 0.3]),
    "30% by 6": ([0, 6], [0.7, 0.3]),
    # With its mirror image, in which the other group is the majority, this makes the hardest pair.
    "49% by 1": ([0, 1], [0.51, 0.49]),
}


def summary(bounds):
    low, high = np.array(bounds).T
    return f"{np.mean((low <= 0) & (high >= 0)):.0%}, {np.mean(high - low):.2f}"


def row(name, n):
    positions, weights = CASES[name]
    given, estimated, plain = [], [], []
    for seed in range(DRAWS):
        rng = np.random.default_rng(seed)
        x = rng.choice(positions, n, p=weights) + rng.standard_normal(n)
        fit = msf.robust_mean(x, cov=1.0)
        plain.append(fit.mean + np.array([-1.96, 1.96]) * fit.stderr)
        for cov, found in [(1.0, given), (None, estimated)][: 1 + (seed < UNKNOWN_DRAWS)]:
            interval = msf.mean_interval(x, cov=cov)
            found.append((interval.low[0], interval.high[0]))
    return [name, f"{n:,}", summary(given), summary(estimated), summary(plain)]


if __name__ == "__main__":
    warnings.simplefilter("ignore", msf.ModelWarning)
    rows = [(name, 10_000) for name in CASES] + [("30% by 2", 1_000_000)]
    header = ["Shifted", "Rows", "`mean_interval`, cov given", "`mean_interval`, cov unknown", "± 1.96 `stderr`"]
    print_table(header, (row(*case) for case in rows))

"""The tables of docs/performance.md. Name some of them to make only those.

Besides the test extra it needs the packages reducers and wotan. It times R's robustbase too, if Rscript has it.
"""

import os
import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from astropy.stats import sigma_clip
from report import best_time, print_table
from robustbase import has_robustbase, in_r
from scipy import stats
from sklearn.covariance import MinCovDet
from sklearn.linear_model import HuberRegressor
from suite.data import (
    FITS,
    REGRESSIONS,
    STACKS,
    WIDE,
    ragged,
    real_tables,
    responses,
    rows,
    stack,
    study,
    wide_rows,
    with_gaps,
)
from suite.fits import allocated
from threadpoolctl import threadpool_limits

import meanshift_fast as msf
from meanshift_fast._data.whitening import Whitening
from meanshift_fast._native import bins, sums
from meanshift_fast.datasets import make_contaminated

# Past these sizes the rivals take minutes.
MOST_FOR_SKLEARN, MOST_FOR_R = 500_000, 2_000_000


def time_in_r(call, X):
    """Of a call on the matrix x. It is timed inside R, so that neither its start nor reading the rows counts."""
    if not has_robustbase() or X.size > MOST_FOR_R:
        return None
    return in_r(f"replicate(3, {{start <- Sys.time(); {call}; as.numeric(Sys.time() - start, units='secs')}})", X).min()


def beside_rivals(X, **options):
    plain = partial(np.median, X) if X.shape[1] == 1 else partial(np.cov, X.T)
    slow = best_time(partial(MinCovDet(random_state=0).fit, X), 2) if X.size <= MOST_FOR_SKLEARN else None
    fast = time_in_r("covMcd(x)", X) if 1 < X.shape[1] < 100 else None
    return [fit_time(X, **options), fast, slow, best_time(plain, 3)]


def fit_time(X, repeats=3, **options):
    return best_time(lambda: msf.robust_mean(X, **options), repeats)


def milliseconds(*seconds):
    return ["" if each is None else f"{float(f'{each * 1e3:.3g}'):,g}" for each in seconds]


def size(shape):
    return " × ".join(f"{length:,}" for length in shape)


def fits():
    yield ["Rows", "Ours", "`covMcd`", "`MinCovDet`", "`np.cov`, or `np.median` for one column"]
    for name, X in real_tables().items():
        yield [f"{name}, {size(X.shape)}", *milliseconds(*beside_rivals(X))]
    for case in FITS:
        n, d, cov, noise, _ = case
        name = f"{size((n, d))}, {noise}" + (", `cov` given" if cov else "")
        yield [name, *milliseconds(*beside_rivals(rows(case), cov=cov))]


def stacks():
    os.environ["RAYON_NUM_THREADS"] = "1"  # read when reducers starts its threads
    import reducers

    yield ["Frames", "Ours", "astropy", "`reducers`", "`np.median`"]
    for frames, kind in STACKS:
        x = stack(frames, kind)
        calls = (
            partial(msf.robust_location, x, workers=1),
            lambda x=x: np.nanmean(sigma_clip(x, stdfunc="mad_std", axis=0, masked=False), axis=0),
            partial(reducers.sigclip_combine, x, combine="mean", stdfunc="mad"),
            partial(np.median, x, axis=0),
        )
        yield [f"{frames}, {kind}", *milliseconds(*(best_time(call, 3) for call in calls))]


def partitions():
    os.environ["POLARS_MAX_THREADS"] = "1"  # read when polars is imported
    import polars as pl
    from wotan import flatten

    yield ["Job", "Ours", "pandas' median", "polars' median", "wotan's biweight"]
    x, keys = map(pd.Series, ragged())
    frame = pl.DataFrame({"x": x.to_numpy(), "key": keys.to_numpy()})
    calls = (
        partial(msf.robust_location, x, by=keys, workers=1),
        lambda: x.groupby(keys).median(),
        lambda: frame.group_by("key").median(),
    )
    yield [
        f"{len(x):,} values in {keys.nunique():,} groups",
        *milliseconds(*(best_time(call, 3) for call in calls), None),
    ]
    x = x[:200_000]
    for window in (21, 101, 5_001):
        calls = (
            partial(msf.rolling_location, x, window, workers=1),
            x.rolling(window).median,
            partial(frame["x"][:200_000].rolling_median, window),
        )
        biweight = partial(flatten, np.arange(len(x), dtype=float), x.to_numpy(float) + 100, window, method="biweight")
        times = *(best_time(call, 3) for call in calls), best_time(biweight, 2) if window < 1000 else None
        yield [f"200,000 windows of {window:,}", *milliseconds(*times)]


def studies():
    yield ["200,000 rows", "Ours", "Usual tool", "Its time"]
    X, y, weights, clusters = study()
    arm, first = X[:, 0] > 0, sm.add_constant(X)
    jobs = {
        "`compare_groups`": (
            partial(msf.compare_groups, y, arm),
            "Yuen's test",
            lambda: stats.ttest_ind(y[arm], y[~arm], equal_var=False, trim=0.2),
        ),
        "A weighted, clustered location": (
            partial(msf.robust_location, y, weights=weights, cluster=clusters),
            "statsmodels' `WLS`",
            lambda: sm.WLS(y, first[:, 0], weights).fit(cov_type="cluster", cov_kwds={"groups": clusters}),
        ),
        "The same for a regression on five": (
            partial(msf.robust_regression, X, y, weights=weights, cluster=clusters),
            "statsmodels' `WLS`",
            lambda: sm.WLS(y, first, weights).fit(cov_type="cluster", cov_kwds={"groups": clusters}),
        ),
        "A location and its `outliers`": (
            lambda: msf.robust_location(y).outliers(y),
            "MAD clipping",
            partial(sigma_clip, y, stdfunc="mad_std"),
        ),
    }
    for name, (ours, rival, theirs) in jobs.items():
        own, other = milliseconds(best_time(ours, 3), best_time(theirs, 3))
        yield [name, own, rival, other]


def options():
    yield ["100 frames, near", "Time"]
    x = stack(100, "near")
    errors, null = np.random.default_rng(1).lognormal(0, 0.3, x.shape), msf.empirical_null(x, workers=1)
    jobs = {
        "With `errors`": partial(msf.robust_location, x, errors=errors, workers=1),
        'With `scale="pooled"`': partial(msf.robust_location, x, scale="pooled", workers=1),
        "`empirical_null`": partial(msf.empirical_null, x, workers=1),
        "Its `qvalues`": partial(null.qvalues, x),
    }
    for name, call in jobs.items():
        yield [name, *milliseconds(best_time(call, 3))]


def gaps():
    yield ["Rows", "Complete", "A tenth of the cells missing"]
    for shape in ((2_000, 10), (100_000, 20), (20_000, 200)):
        X = make_contaminated(*shape, shift=5.0).X
        yield [size(shape), *milliseconds(fit_time(X), fit_time(with_gaps(X), nan_policy="omit"))]


def regressions():
    yield ["Rows by predictors", "Ours", "`lmrob`", "`ltsReg`", "`HuberRegressor`", "`np.linalg.lstsq`"]
    for n, d, count in REGRESSIONS:
        X, y = responses(n, d, count)
        rivals = [None] * 3
        if count == 1:
            rivals = [time_in_r(call, np.c_[y, X]) for call in ("lmrob(x[,1]~x[,-1])", "ltsReg(x[,-1],x[,1])")]
            rivals.append(best_time(partial(HuberRegressor().fit, X, y), 2))
        ours, plain = (best_time(partial(fit, X, y), 3) for fit in (msf.robust_regression, np.linalg.lstsq))
        yield [size((n, d)) + f", {count:,} responses" * (count > 1), *milliseconds(ours, *rivals, plain)]


def hard():
    kinds = {
        "40 clusters": {"adversary": "many_clusters", "shift": 5.0},
        "Heavy-tailed shifts": {"adversary": "heavy_tailed"},
    }
    kinds |= {"Uniform noise": {"noise": "uniform"}, "Student's t noise": {"noise": "student"}}
    yield ["Rows", "`cov`", *kinds]
    for n, d, cov in ((1_000_000, 32, 1.0), (1_000_000, 32, None), (10_000, 10, None), (500, 5, None)):
        easy, *others = (fit_time(make_contaminated(n, d, **kind).X, 2, cov=cov) for kind in ({}, *kinds.values()))
        yield [size((n, d)), "given" if cov else "estimated", *(f"{each / easy:.1f}" for each in others)]


def growth():
    yield ["`cov`", "10⁶ rows, ms", "10⁷ rows, ms", "Gain from the second worker"]
    X = make_contaminated(10_000_000, 32).X
    for cov in (1.0, None):
        small, large, alone = (
            fit_time(X[:1_000_000], cov=cov),
            fit_time(X, 2, cov=cov),
            fit_time(X, 1, cov=cov, workers=1),
        )
        yield ["given" if cov else "estimated", *milliseconds(small, large), f"{alone / large:.1f}"]


def memory():
    yield ["Rows", "Input", "`cov` given", "`cov` estimated"]
    for X in (make_contaminated(1_000_000, 32).X, *map(wide_rows, WIDE)):
        sizes = X.nbytes, allocated(X, cov=1.0), allocated(X)
        yield [f"{size(X.shape)}, {X.dtype}", *(f"{each / 1e6:.0f} MB" for each in sizes)]


def kernels():
    """Each kernel on one thread, against the larger of the times to read its input and to do its arithmetic."""
    yield ["Kernel", "Time", "Limit", "Time / limit"]
    rng = np.random.default_rng(0)
    square, long = rng.standard_normal((1500, 1500)), rng.standard_normal(32_000_000)
    flops = 2 * 1500**3 / best_time(lambda: square @ square)
    bandwidth = long.nbytes / best_time(lambda: long @ long)

    def row(name, call, size, operations):
        seconds, memory, arithmetic = best_time(call), size / bandwidth, operations / flops
        bound = "memory" if memory > arithmetic else "arithmetic"
        return [name, f"{seconds * 1e3:.0f} ms", bound, f"{seconds / max(memory, arithmetic):.1f}"]

    for d in (8, 32, 256):
        X, whitening = long.reshape(-1, d), Whitening.identity(d)
        call = partial(sums.reweighted_sums, X, whitening, 0.1, 0, 0, np.inf, True)
        yield row(f"reweighted moment, d = {d}", call, X.nbytes, X.size * (d + 8))
    X, whitening, axis = long.reshape(-1, 32), Whitening.identity(32), np.eye(1, 32)
    yield row("projection, d = 32", partial(sums.project, X, whitening, axis), X.nbytes, 6 * X.size)
    weights = np.ones((1, len(X)))
    yield row("weighted mean, d = 32", partial(sums.weighted_sums, X, whitening, weights, False), X.nbytes, 4 * X.size)
    y = long[:8_000_000]
    call = partial(bins.histograms, y[:, None], Whitening.identity(1), None, None, 0.05, 481, True)
    yield row("linear binning", call, y.nbytes, 8 * len(y))
    print(f"\nOne core: {flops / 1e9:.0f} GFLOP/s in dgemm, {bandwidth / 1e9:.0f} GB/s in ddot")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("Vector maths:", msf.instruction_set())
    for table in (fits, gaps, hard, stacks, options, partitions, regressions, studies, growth, memory, kernels):
        if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with threadpool_limits(1 if table is kernels else None):
                print_table(next(lines := table()), lines)

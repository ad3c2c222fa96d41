"""The tables of docs/performance.md. Name some of them to make only those."""

import shutil
import subprocess
import sys
import tempfile
import warnings
from functools import cache, partial

import numpy as np
from astropy.stats import sigma_clipped_stats
from report import best_time, print_table
from sklearn.covariance import MinCovDet
from suite.data import FITS, STACKS, WIDE, real_tables, rows, stack, wide_rows
from suite.fits import allocated
from threadpoolctl import threadpool_limits

import meanshift_fast as msf
from meanshift_fast._data.whitening import Whitening
from meanshift_fast._native import bins, sums
from meanshift_fast.datasets import make_contaminated

# Timed inside R, so that neither its start nor reading the rows counts.
COV_MCD = """
a <- commandArgs(TRUE); n <- as.integer(a[2]); d <- as.integer(a[3])
x <- matrix(readBin(a[1], "double", n * d), n, d, byrow = TRUE)
once <- function() { start <- Sys.time(); robustbase::covMcd(x); as.numeric(Sys.time() - start, units = "secs") }
cat(min(replicate(3, once())))
"""
# Past these sizes the rivals take minutes.
MOST_FOR_SKLEARN, MOST_FOR_R = 1_000_000 - 1, 32_000_000


@cache
def has_robustbase():
    command = ["Rscript", "-e", "library(robustbase)"]
    found = shutil.which("Rscript") and subprocess.run(command, capture_output=True).returncode == 0
    if not found:
        print(
            "Skipping robustbase::covMcd: it needs Rscript on the path, with the package robustbase.", file=sys.stderr
        )
    return found


def cov_mcd_time(X):
    if not has_robustbase() or X.size > MOST_FOR_R or not 1 < X.shape[1] < 100:
        return None
    with tempfile.TemporaryDirectory() as directory:
        X.tofile(path := f"{directory}/rows")
        command = ["Rscript", "-e", COV_MCD, path, *map(str, X.shape)]
        return float(subprocess.check_output(command, stderr=subprocess.DEVNULL))


def beside_rivals(X, **options):
    plain = partial(np.median, X) if X.shape[1] == 1 else partial(np.cov, X.T)
    slow = best_time(partial(MinCovDet(random_state=0).fit, X), 2) if X.size <= MOST_FOR_SKLEARN else None
    return [fit_time(X, **options), cov_mcd_time(X), slow, best_time(plain, 3)]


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
    yield ["Array", "Ours", "With `errors`", "`sigma_clipped_stats`", "`np.median`, or `nanmedian` with gaps"]
    for shape, share, shift, missing in STACKS:
        values, unequal, errors = stack(shape, share, shift, missing)
        calls = (
            partial(msf.robust_location, values, nan_policy="omit"),
            partial(msf.robust_location, unequal, errors=errors, nan_policy="omit"),
            partial(sigma_clipped_stats, values, axis=0),
            partial(np.nanmedian if missing else np.median, values, axis=0),
        )
        name = f"{size(shape)}, {share:.0%} shifted by {shift}" + (f", {missing:.0%} missing" if missing else "")
        yield [name, *milliseconds(*(best_time(c, 2) for c in calls))]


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
    for table in (fits, stacks, hard, growth, memory, kernels):
        if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with threadpool_limits(1 if table is kernels else None):
                print_table(next(lines := table()), lines)

"""The tables of docs/performance.md."""

import tracemalloc
import warnings
from functools import partial

import numpy as np
from report import best_time, print_table
from sklearn.covariance import MinCovDet
from threadpoolctl import threadpool_limits

import meanshift_fast as msf
from meanshift_fast._data.whitening import Whitening
from meanshift_fast._kernels import bins, sums
from meanshift_fast._model.mixture import Effort, Mixture, Points, Problem, part
from meanshift_fast.datasets import make_contaminated

PEERS = {
    "np.median": lambda X: np.median(X, axis=0),
    "np.cov": lambda X: np.cov(X.T),
    "MinCovDet": lambda X: MinCovDet(random_state=0).fit(X),
}
CASES = [
    (10_000_000, 1, 1.0, "np.median"),
    (1_000_000, 32, 1.0, "np.cov"),
    (200_000, 256, 1.0, "np.cov"),
    (1_000_000, 32, None, "np.median"),
    (20_000, 32, None, "MinCovDet"),
    (10_000, 10, None, "MinCovDet"),
    (500, 5, None, "MinCovDet"),
]


def fit_time(X, repeats=3, **options):
    return best_time(lambda: msf.robust_mean(X, **options), repeats)


def label(n, d, cov):
    return [f"{n:,} × {d:,}", "given" if cov else "estimated"]


def whole_fits():
    for n, d, cov, peer in CASES:
        X = make_contaminated(n, d).X
        ours, theirs = fit_time(X, 5, cov=cov), best_time(partial(PEERS[peer], X), 3)
        speed_up = f"{fit_time(X, 5, cov=cov, workers=1) / ours:.2f}" if n * d > 10**6 else ""
        yield [*label(n, d, cov), ours, f"{ours / theirs:.2g} × `{peer}`", speed_up]


def hard_samples(n, d):
    rng = np.random.default_rng(1)
    yield make_contaminated(n, d, adversary="many_clusters", shift=5.0).X
    yield make_contaminated(n, d, adversary="heavy_tailed").X
    yield rng.uniform(-(3**0.5), 3**0.5, (n, d))
    yield make_contaminated(n, d).X / np.sqrt(rng.chisquare(3, (n, 1)) / 3)


def hard_inputs():
    for n, d, cov, _ in CASES:
        easy = fit_time(make_contaminated(n, d).X, cov=cov)
        yield [*label(n, d, cov), *(f"{fit_time(X, 2, cov=cov) / easy:.1f}" for X in hard_samples(n, d))]


def growth():
    X = make_contaminated(5_000_000, 32).X
    for cov in (1.0, None):
        small, large = fit_time(X[:500_000], cov=cov), fit_time(X, cov=cov)
        alone = fit_time(X, cov=cov, workers=1)
        yield ["given" if cov else "estimated", small, large, f"{large / small:.1f}", f"{alone / large:.2f}"]


def allocations():
    narrow, wide = make_contaminated(1_000_000, 32).X, make_contaminated(500, 50_000, shift=40.0).X
    for name, X in (
        ("float64, C", narrow),
        ("float32, Fortran", np.asfortranarray(narrow, "f4")),
        ("float64, C", wide),
    ):
        peaks = []
        for cov in (1.0, None):
            tracemalloc.start()
            msf.robust_mean(X, cov=cov)
            peaks.append(f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
            tracemalloc.stop()
        yield [label(*X.shape, None)[0], name, f"{X.nbytes / 1e6:.0f} MB", *peaks]


def kernels():
    """Each kernel on one thread, against the larger of the times to read its input and to do its arithmetic."""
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
    yield row("projection, d = 32", partial(sums.split, X, whitening, axis, 0, 100), X.nbytes, 6 * X.size)
    weights = np.ones((1, len(X)))
    yield row("weighted mean, d = 32", partial(sums.weighted_sums, X, whitening, weights, False), X.nbytes, 4 * X.size)
    y, rest = long[:8_000_000], np.zeros(8_000_000)
    call = partial(bins.histograms, y[:, None], Whitening.identity(1), None, None, 0.05, 481, True)
    yield row("linear binning", call, y.nbytes, 8 * len(y))
    yield row("merging into cells", partial(bins.merge_cells, y, rest, rest + 1, 0.05, 0.1), 3 * y.nbytes, 8 * len(y))
    problem = Problem(Points(long[:20_480].reshape(5, -1), np.ones(4096), np.ones(4096), 27), 0.1)
    mixture = Mixture(np.array([part(1 / 6, 1, rng.standard_normal(5), np.eye(5)) for _ in range(6)]), np.zeros(6))
    # A point costs 30 operations to whiten, about 30 for the logarithm, and about 65 for each part with its exp.
    call = partial(problem.fit, mixture, Effort(-np.inf, 301))
    yield row("EM step, 5 coordinates, 6 parts", call, 0, 301 * 4096 * (60 + 6 * 65))
    print(f"\nOne core: {flops / 1e9:.0f} GFLOP/s in dgemm, {bandwidth / 1e9:.0f} GB/s in ddot")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("Vector maths:", msf.instruction_set())
    print_table(["Rows × columns", "Covariance", "Seconds", "Against", "Gain from the second worker"], whole_fits())
    header = ["Rows × columns", "Covariance", "40 clusters", "Heavy-tailed shifts", "Uniform rows", "Student's t rows"]
    print_table(header, hard_inputs())
    print_table(
        ["Covariance", "500,000 rows, s", "5,000,000 rows, s", "Ratio", "Gain from the second worker"], growth()
    )
    print_table(["Rows × columns", "Layout", "Input", "Covariance given", "Covariance estimated"], allocations())
    with threadpool_limits(1):
        print_table(["Kernel", "Time", "Limit", "Time / limit"], kernels())

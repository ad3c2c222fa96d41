"""Algorithm 1 as published, and Lepskii's method (Appendix F)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy.linalg import eigh

from .._data import validate
from .._data.rows import ArrayRows, Rows
from .._data.whitening import Whitening
from .._model.diagnostics import Diagnostic
from .._model.fit import Fit
from .._model.spectrum import Round, noise_edge
from .._native.arrays import Array, Indices
from .cover import cover_size, full_cover, minimax_point
from .deconvolve import bin_projections, peaks
from .description import describe
from .moment import published_moment
from .shell import settle
from .warm_start import warm_start

# Theorem 1.2 holds up to here without knowledge of the contamination.
THEOREM_LIMIT = 0.49
# The spectral filter stops once the top eigenvalue is within this factor of the noise edge.
FILTER_SLACK = 1.5
# The share of rows that the filter removes at a time.
FILTER_STEP = 0.02
# Near one half, only many rows show which group is the majority, so the filter gets this share of them.
FILTER_ROWS = 0.25
# Row counts are capped here, far above any data set, so that they stay finite.
MAX_LOG2_ROWS = 1000
# The paper's constant in the threshold of phase 2.
PUBLISHED_THRESHOLD = 36.0


@dataclass(frozen=True)
class PaperSchedule:
    """The published schedule, for ``robust_mean(X, cov=..., method="spectral", schedule=...)``.

    It is a reference: the default schedule is more accurate at any real sample size. The paper leaves most constants
    open, so they are fields. With the defaults a fit reaches epsilon, or is refused with the number of rows that it
    needs; `published` has the paper's own threshold. Below, d is the number of features, k the current dimension, and
    log d is taken as at least 1.

    Parameters
    ----------
    epsilon : float
        The target error, between 0 and 1. Rounds go on while k > 1 / epsilon².
    max_contamination : float or None
        A bound below 1/2 on the share of outliers. None adapts to any share by Lepskii's method.
    phase1_dimension : float
        Phase 1 runs while k >= phase1_dimension * log(d)⁴ / epsilon⁵.
    phase1_threshold, phase2_threshold : float
        A round keeps eigenvalues above ``phase1_threshold * (epsilon / log d)²`` in phase 1, and above
        ``phase2_threshold * epsilon / sqrt(k)`` in phase 2.
    warm_start_rows : float
        The warm start takes ``warm_start_rows * d`` rows.
    phase1_rows, phase2_rows, phase2_exponent, log_power : float
        A round takes ``phase1_rows * d * log(d)^log_power / epsilon²`` rows in phase 1, and
        ``phase2_rows * 2^(phase2_exponent / epsilon²) * log(d)^log_power`` in phase 2. The last step takes
        all the rows that are left, and needs as many as a round of phase 2. A round takes more if noise would
        otherwise pass its threshold.
    lepskii_constant : float
        The run for contamination (1 - 1 / gamma) / 2 is trusted to ``exp(lepskii_constant * gamma²) * epsilon``.
    max_cover : float
        The most directions allowed in the cover.

    See Also
    --------
    reweighted_moment, deconvolve_mean : The two steps that it schedules.

    Notes
    -----
    This is Algorithm 1 of [1]_. Its theorem needs constants that the paper does not give, so it certifies no run.

    References
    ----------
    .. [1] I. Diakonikolas, G. Iakovidis, D. Kane and T. Pittas, ICML 2025, arXiv:2502.14772.

    Examples
    --------
    >>> import meanshift_fast as msf
    >>> X = msf.datasets.make_contaminated(100_000, 8, shift=2.0).X
    >>> fit = msf.robust_mean(X, cov=1.0, method="spectral", schedule=msf.PaperSchedule(0.5))
    >>> [round.dimension for round in fit.rounds], len(fit.subspace), bool(fit.mean @ fit.mean < 0.5**2)
    ([8], 1, True)
    """

    epsilon: float
    max_contamination: float | None = THEOREM_LIMIT
    phase1_dimension: float = 1.0
    phase1_threshold: float = 1.0
    phase2_threshold: float = 1.0
    warm_start_rows: float = 100.0
    phase1_rows: float = 100.0
    phase2_rows: float = 100.0
    phase2_exponent: float = 1.0
    log_power: float = 2.0
    lepskii_constant: float = 0.01
    max_cover: float = 20_000

    def __post_init__(self) -> None:
        validate.number("epsilon", self.epsilon, 0, 1)
        if self.max_contamination is not None:
            validate.number("max_contamination", self.max_contamination, 0, 0.5, may_equal_low=True)
        for field in fields(self)[2:]:
            validate.number(field.name, getattr(self, field.name))

    @classmethod
    def published(cls, epsilon: float, max_contamination: float | None = THEOREM_LIMIT) -> "PaperSchedule":
        """With the paper's threshold for phase 2. It is made for the proof, and at real sizes it discards real shifts;
        the fit then warns."""
        return cls(epsilon, max_contamination, phase2_threshold=PUBLISHED_THRESHOLD)


@dataclass(frozen=True)
class _Plan:
    """The schedule's formulas for d features."""

    schedule: PaperSchedule
    d: int

    @property
    def log_d(self) -> float:
        return max(math.log(self.d), 1)

    @property
    def last_rows(self) -> int:
        s = self.schedule
        doublings = min(s.phase2_exponent / s.epsilon**2, MAX_LOG2_ROWS)
        return math.ceil(s.phase2_rows * 2**doublings * self.log_d**s.log_power)

    def round(self, k: int) -> tuple[int, float, float] | None:
        """(rows, beta, threshold) of the round in k dimensions, or None if k is small enough."""
        s = self.schedule
        if k <= 1 / s.epsilon**2:
            return None
        if k >= s.phase1_dimension * self.log_d**4 / s.epsilon**5:
            rows = math.ceil(s.phase1_rows * self.d * self.log_d**s.log_power / s.epsilon**2)
            beta = math.sqrt(math.log(k))
            threshold = s.phase1_threshold * (s.epsilon / self.log_d) ** 2
        else:
            rows = self.last_rows
            beta = s.epsilon
            threshold = s.phase2_threshold * s.epsilon / math.sqrt(k)
        return max(rows, rows_to_resolve(k, beta, threshold)), beta, threshold

    def warm_start_rows(self, n: float) -> int:
        s = self.schedule
        filtered = s.max_contamination is None or s.max_contamination > THEOREM_LIMIT
        # Its error outside the last subspace, about sqrt(2.5 d / rows), is never removed.
        return max(math.ceil(s.warm_start_rows * self.d * max(1, 0.1 / s.epsilon**2)), int(FILTER_ROWS * n * filtered))


def rows_to_resolve(k: int, beta: float, threshold: float) -> int:
    """With this many inliers, the top eigenvalue of the reweighted moment is about the threshold.

    An entry's term has variance Z² E[u² v² exp(-2 |u|² / b)] = Z² (1 + 4 / b)^-(k/2 + 2), and a matrix of such entries
    has norm 2 sqrt(k variance / rows).
    """
    b = beta * math.sqrt(k)
    log2_variance = (k / 2 + 2) * math.log2((1 + 2 / b) ** 2 / (1 + 4 / b))
    return math.ceil(4 * k * 2 ** min(log2_variance, MAX_LOG2_ROWS - 100) / threshold**2)


def require_rows(schedule: PaperSchedule, n: int, d: int) -> None:
    """Refuse at once what the warm start, the first round and the last step cannot share."""
    plan = _Plan(schedule, d)
    first_round = plan.round(d)
    _require_rows(plan.warm_start_rows(n) + (first_round[0] if first_round else 0) + plan.last_rows, n)


@dataclass(frozen=True)
class _Run:
    whitening: Whitening  # centred on the estimate
    basis: Array
    variances: Array
    rounds: list[Round]


def paper_fit(rows: Rows, whitening: Whitening, schedule: PaperSchedule, rng: np.random.Generator) -> Fit:
    rows.check()
    plan = _Plan(schedule, whitening.dof)
    order = rng.permutation(rows.n)
    bound = schedule.max_contamination
    used = plan.warm_start_rows(rows.n)
    sample = rows.take(np.sort(order[:used]))

    def run_from(start: Whitening) -> _Run:
        return _algorithm_1(rows, order, used, start, plan)

    if bound is None:
        gammas = 2.0 ** np.arange(1, max(math.log2(math.sqrt(rows.n) / 2), 1) + 1)
        runs = [run_from(spectral_filter(sample, whitening, (1 - 1 / gamma) / 2)) for gamma in gammas]
        estimates = whitening.whiten(np.array([run.whitening.center for run in runs]))
        run = runs[lepskii_choice(estimates, schedule.lepskii_constant * gammas**2 + math.log(schedule.epsilon))]
    elif bound > THEOREM_LIMIT:
        run = run_from(spectral_filter(sample, whitening, bound))
    else:
        run = run_from(settle(sample, warm_start(rows, sample, whitening, rng)))
    # Outside the final subspace the answer is the warm start, which averages about half of its rows.
    fit = describe(rows, run.whitening, run.basis, run.variances, 2 / used, run.rounds)
    # By Lemma 2.9, the mean's part in the dropped directions is at most about the root of their top eigenvalue.
    dropped = max((r.eigenvalues[r.eigenvalues <= r.threshold].max(initial=0) for r in run.rounds), default=0)
    limit = schedule.epsilon**2
    return fit.noting((Diagnostic("direction_dropped", dropped, limit),) if dropped > limit else ())


def _require_rows(needed: int, n: int) -> None:
    if needed > n:
        raise ValueError(
            f"this PaperSchedule needs at least {needed:.15g} rows, and there are {n}; "
            "raise epsilon, lower its row constants, or use the default schedule"
        )


def _algorithm_1(rows: Rows, order: Indices, used: int, whitening: Whitening, plan: _Plan) -> _Run:
    basis = np.eye(whitening.rank)
    rounds = []
    while step := plan.round(k := len(basis)):
        size, beta, threshold = step
        _require_rows(used + size + plan.last_rows, rows.n)
        fresh = whitening.whiten(rows.take(np.sort(order[used : used + size]))) @ basis.T
        used += size
        values, vectors = eigh(published_moment(ArrayRows(fresh), Whitening.identity(k), beta))
        rounds.append(Round(k, beta, threshold, values[::-1]))
        basis = vectors[:, values > threshold].T[::-1] @ basis
        if len(basis) == k:
            break
    if k == 0:
        return _Run(whitening, basis, np.zeros(0), rounds)
    if cover_size(k) > plan.schedule.max_cover:
        raise ValueError(
            f"a cover of the {k} dimensions left needs {cover_size(k)} directions, and max_cover is "
            f"{plan.schedule.max_cover}; raise epsilon, a threshold or max_cover"
        )
    cover = np.vstack([np.eye(k), full_cover(k)])
    unused = np.ones(rows.n)
    unused[order[:used]] = 0
    mass = rows.fold(
        lambda block, start: bin_projections(block, whitening, cover @ basis, unused[start : start + len(block)])
    )
    estimates, variances = peaks(mass, rows.n - used)
    return _Run(whitening.moved(minimax_point(cover, estimates) @ basis), basis, variances[:k], rounds)


def spectral_filter(sample: Array, whitening: Whitening, contamination: float) -> Whitening:
    """A warm start that is told the contamination: it trims along the top eigenvector, up to that share."""
    u = whitening.whiten(sample)
    least = math.ceil((1 - contamination) * len(u))
    while len(u) > max(least, 1):
        values, vectors = eigh(np.atleast_2d(np.cov(u.T)))
        if values[-1] < FILTER_SLACK * noise_edge(u.shape[1], len(u)):
            break
        along = u @ vectors[:, -1]
        u = u[np.argsort(np.abs(along - np.median(along)))[: max(least, int((1 - FILTER_STEP) * len(u)))]]
    return whitening.moved(np.median(u, axis=0))


def lepskii_choice(estimates: Array, log_radii: Sequence[float] | Array) -> int:
    """The first estimate that lies within the sum of the two radii of every later one."""

    def agrees(i: int, j: int) -> bool:
        distance = float(np.linalg.norm(estimates[i] - estimates[j]))
        return distance == 0 or math.log(distance) <= np.logaddexp(log_radii[i], log_radii[j])

    count = len(estimates)
    return next(i for i in range(count) if all(agrees(i, j) for j in range(i + 1, count)))

"""``mean_interval`` and its result."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from .._data import tables, validate
from .._data.labels import Labels
from .._data.rows import Rows
from .._data.threads import single_blas_thread
from .._data.units import with_unit
from .._data.whitening import Whitening, deviations_of, inverse_of
from .._model.diagnostics import ModelWarning
from .._native.arrays import Array, Block, Labelled
from .._native.bins import histograms
from .._univariate.interval import NODES, NODES_PER_UNIT, Outline
from .._univariate.other_shapes import shape_bounds
from .plots import plot_intervals
from .summaries import bare, brief, frame_of

# The quantile interval comes from a sample of at most this many rows, and about this many values.
QUANTILE_ROWS = 2**16
QUANTILE_VALUES = 2**22
LEAST_QUANTILE_ROWS = 2**12
# Directions that share one pass over the data; their histograms then take 12 MB.
DIRECTIONS_PER_PASS = 1024


@dataclass(frozen=True, eq=False, repr=False)
class MeanInterval:
    """Bounds on the majority's mean, one pair for each coordinate or direction.

    Attributes
    ----------
    low, high : ndarray or Series
        Infinite where the rows are too few for any bound at this level.
    model_ok : ndarray or Series of bool
        False where no noise shape with shifted copies fits, so that the bounds are the wider, quantile ones.
    confidence_level : float
    """

    low: Labelled
    high: Labelled
    model_ok: Labelled
    confidence_level: float
    _names: Any = field(default=None, kw_only=True)

    def to_frame(self) -> Any:
        """A pandas frame with a row for each interval."""
        return frame_of({"low": self.low, "high": self.high, "model_ok": self.model_ok}, [self._names])

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the intervals, one above the other. Returns the Matplotlib figure."""
        return plot_intervals(bare(self.low), bare(self.high), self._names, self.confidence_level, ax)

    def __repr__(self) -> str:
        return f"MeanInterval(low={brief(self.low)}, high={brief(self.high)}, confidence_level={self.confidence_level})"


def mean_interval(
    X: Any,
    *,
    cov: Any = None,
    noise: Literal["auto", "gaussian"] = "auto",
    confidence_level: float = 0.95,
    max_contamination: float = 0.49,
    directions: Any = None,
    simultaneous: bool = False,
    nan_policy: Literal["raise", "omit"] = "raise",
    workers: int | None = None,
) -> MeanInterval:
    """Confidence intervals for the majority's mean that hold whatever the shifts, undetectable ones included.

    Parameters
    ----------
    X : array_like, shape (n, d) or (n,)
        Rows by features.
    cov : float, array_like or scipy.stats.Covariance, optional
        The inliers' covariance, as for `robust_mean`. Without it the intervals allow for every scale that fits.
    noise : {"auto", "gaussian"}
        "auto" also covers the mean under every other noise shape that fits. "gaussian" allows only for that one.
    confidence_level : float
        The least probability that an interval covers the mean.
    max_contamination : float
        A bound, below 1/2, on the share of shifted rows. A tighter one gives much narrower intervals.
    directions : array_like, shape (q, d) or (d,), optional
        Bound ``directions @ mean`` in place of each coordinate. They must not be chosen from the same rows.
    simultaneous : bool
        Make all the intervals hold at once, by Bonferroni's bound.
    nan_policy : {"raise", "omit"}
        With "omit", each interval uses the rows that are complete in the columns that it involves.
    workers : int, optional
        Threads for the pass over the data.

    Returns
    -------
    MeanInterval

    Warns
    -----
    ModelWarning
        If no mixture fits. The interval is then the one between quantiles, which covers the inliers' median
        under arbitrary outliers.

    See Also
    --------
    robust_mean : For the estimate, whose standard errors leave out shifts too small to detect.

    Notes
    -----
    A mean is kept if some mixture with its majority there fits the histogram. The true mixture passes that test at the
    stated level, up to the chi-square approximation. In the worst case the width falls only as 1 / sqrt(log n) [1]_.

    References
    ----------
    .. [1] I. Diakonikolas, G. Iakovidis, D. Kane and T. Pittas, ICML 2025, arXiv:2502.14772.

    Examples
    --------
    >>> import meanshift_fast as msf
    >>> x = msf.datasets.make_contaminated(100_000, 1, shift=2.0).X
    >>> ci = msf.mean_interval(x, cov=1.0)
    >>> bool(ci.low[0] < 0 < ci.high[0] < ci.low[0] + 0.5)
    True
    """
    level = validate.number("confidence_level", confidence_level, 0, 1)
    contamination = validate.number("max_contamination", max_contamination, 0, 0.5, may_equal_low=True)
    any_shape = not validate.is_gaussian(noise)
    validate.choice("simultaneous", simultaneous, (True, False))
    table = tables.table(X)
    d = table.values.shape[1]
    labels = table.labels
    vectors = None if directions is None else tables.directions(directions, labels, d)
    count = d if vectors is None else len(vectors)
    error = (1 - level) / (count if simultaneous else 1)

    results: list[tuple[float, float, bool]] = []
    with single_blas_thread, np.errstate(over="ignore"):  # a length that overflows is as long as any
        scales = None if cov is None else _scales(tables.covariance(cov, labels, d, table.unit), vectors)
        # Directions share a pass, unless each must leave out rows of its own.
        size = 1 if validate.choice("nan_policy", nan_policy, ("raise", "omit")) == "omit" else DIRECTIONS_PER_PASS
        for start in range(0, count, size):
            batch = slice(start, start + size)
            if vectors is None:
                used: Sequence[int] = range(d)[batch]
                weights = None
            else:
                used = range(d) if size > 1 else np.flatnonzero(vectors[start]).tolist()
                weights = np.ascontiguousarray(vectors[batch][:, used])
            rows = table.select(used).rows(nan_policy, workers)
            results += _intervals(
                rows, weights, None if scales is None else scales[batch], contamination, error, any_shape
            )

    low, high, fits = map(np.array, zip(*results, strict=True))
    if not fits.all():
        names = table.column_names if vectors is None else range(count)
        warnings.warn(
            f"no mixture of shifted {'copies' if any_shape else 'Gaussians'}"
            f"{'' if cov is None else ' with the given cov'} fits "
            f"{'column' if vectors is None else 'direction'} {[names[j] for j in np.flatnonzero(~fits)[:10]]}; "
            "returned the wider interval between quantiles, which needs only a majority of inliers",
            ModelWarning,
            stacklevel=2,
        )
    if vectors is not None:
        labels = Labels.of_index(directions) if np.ndim(directions) == 2 else Labels()
    low, high = (labels.attach(with_unit(bound, table.unit)) for bound in (low, high))
    return MeanInterval(low, high, labels.attach(fits), level, _names=labels.names)


def _scales(cov: Array, vectors: Array | None) -> Array:
    if vectors is None:
        return deviations_of(cov)
    return np.sqrt(np.maximum(np.einsum("ij,ij->i", vectors * cov if cov.ndim == 1 else vectors @ cov, vectors), 0))


def _intervals(
    rows: Rows, vectors: Array | None, scales: Array | None, contamination: float, error: float, any_shape: bool
) -> list[tuple[float, float, bool]]:
    sample = rows.sample(
        min(max(QUANTILE_VALUES // rows.d, LEAST_QUANTILE_ROWS), QUANTILE_ROWS), np.random.default_rng(0)
    )

    def projected(block: Block) -> Block:
        if vectors is None:
            return block
        with np.errstate(over="ignore", invalid="ignore"):
            return np.nan_to_num(block @ vectors.T, nan=np.finfo(float).max)

    ordered = np.sort(projected(sample).T.astype(float))
    lines = [(values, None if scales is None else scales[j]) for j, values in enumerate(ordered)]
    outlines = [Outline.of(*line, contamination, error) for line in lines]
    centers, units = np.array([(outline.center, outline.unit) for outline in outlines]).T
    whitening = Whitening.scaling(centers, inverse_of(units))
    fine = rows.sum(lambda block: histograms(projected(block), whitening, None, None, 1 / NODES_PER_UNIT, NODES, False))
    results = []
    for line, outline, counts in zip(lines, outlines, fine, strict=True):
        shapes = shape_bounds(*line, contamination, error)
        outline = outline.before_rounding(shapes.step)
        gaussian = outline.interval(counts, contamination, error)
        low, high = gaussian or outline.quantile_interval
        if any_shape or low == high:
            low = min(low, shapes.low)
            high = max(high, shapes.high)
        results.append((low, high, gaussian is not None or (any_shape and shapes.fits)))
    return results

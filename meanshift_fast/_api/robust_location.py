"""``robust_location`` and its result."""

import warnings
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from .._data import validate
from .._data.containers import Held, as_floats, held, is_dask
from .._data.missing import Policy, checked
from .._data.progress import Progress
from .._data.slices import Layout, Slices, aligned, axes_of, blocks, relabelled
from .._model.diagnostics import Diagnostics, ModelWarning, warning_text
from .._model.feature import Edges, Stated
from .._native.arrays import Array, Labelled
from .._univariate.feature import NOISES, diagnose
from .._univariate.fit import Seen
from .._univariate.slices import BLOCK_VALUES, Answers, fit_slices

DOUBTS = Seen.NO_MAJORITY | Seen.UNSETTLED | Seen.LONG_TAIL | Seen.SCALE_CONTRADICTED | Seen.NOT_GAUSSIAN


@dataclass(frozen=True, eq=False)
class Location:
    """The inliers' mean in each slice of an array. It holds no reference to the data.

    Each attribute has the shape that `numpy.median` would give: a plain number for a vector. It keeps pandas labels,
    xarray coordinates and astropy units.

    Attributes
    ----------
    mean, scale, stderr
        The inliers' mean and standard deviation, and the mean's standard error. With ``errors``, the scale is the
        factor on them.
    contamination
        The estimated share of shifted values.
    n_samples
        Values used. Where there are none, the others are NaN.
    model_ok
        False where the answer is a plain robust estimate, or rests on a choice that the values do not settle.
    diagnostics : tuple of Diagnostic
        Each thing that any slice saw, with the figures of the first slice that saw it.
    """

    mean: Labelled
    scale: Labelled
    stderr: Labelled
    contamination: Labelled
    n_samples: Labelled
    model_ok: Labelled
    diagnostics: Diagnostics = field(repr=False)
    _fields: dict[str, Any] = field(repr=False)
    _layout: Layout = field(repr=False)
    _weighted: bool = field(repr=False)

    @property
    def noise(self) -> Labelled:
        """For each slice, "gaussian" if the inliers pass for that, and otherwise "empirical"."""
        return self._layout.result(np.array(NOISES)[self._fields["gaussian"]])

    def inlier_proba(self, a: Any, *, errors: Any = None) -> Labelled:
        """Each value's probability of being unshifted, in the shape of ``a``. Below one half, it is rejected.

        The values may be new ones, and any number of them along the axes that were fitted. Missing ones get NaN.
        ``errors`` are needed if the fit had them. The probability falls from 1 to 0 as a logistic curve on each side,
        placed where the fitted explanation puts it.

        Examples
        --------
        >>> import meanshift_fast as msf
        >>> values = [9.0, 10.0, 11.0, 10.5, 40.0]
        >>> (msf.robust_location(values).inlier_proba(values) < 0.5).tolist()
        [False, False, False, False, True]
        """
        layout, data = self._layout, held(a, "a")
        shape = tuple(data.values.shape)
        expected = tuple(1 if axis in layout.axes else size for axis, size in enumerate(layout.shape))
        if len(shape) != len(expected) or any(
            shape[i] != expected[i] for i in range(len(shape)) if i not in layout.axes
        ):
            raise ValueError(f"a has shape {shape}, but the fit was along axes {layout.axes} of shape {layout.shape}")
        values = aligned(a, None, shape, layout.unit, "a")
        if validate.same_errors(errors, self._weighted):
            errors = aligned(errors, data.labelled, shape, layout.unit, "errors")
        order = layout.order_of(data)
        fitted = {name: np.broadcast_to(each[order].reshape(expected), shape) for name, each in self._fields.items()}
        chances = np.empty(shape)
        for index in blocks(shape, 16 * BLOCK_VALUES):
            own_errors = as_floats(errors[index]) if self._weighted else None
            block, own_errors = checked(as_floats(values[index]), own_errors, Policy(True, True), (0,) * len(shape))
            scale = fitted["scale"][index]
            with np.errstate(over="ignore"):
                offsets = (block - fitted["mean"][index]) / np.where(scale > 0, scale, 1)
                offsets /= 1 if own_errors is None else own_errors
            chances[index] = Edges(*(fitted[name][index] for name in Edges.__annotations__)).chance(offsets)
            chances[index][block == fitted["padding"][index]] = 0
        return relabelled(chances, data.labelled)


def robust_location(
    a: Any,
    axis: Any = 0,
    *,
    scale: Any = None,
    errors: Any = None,
    noise: Literal["auto", "gaussian"] = "auto",
    side: Literal["above", "below"] | None = None,
    nan_policy: Literal["raise", "omit"] = "raise",
    keepdims: bool = False,
    workers: int | None = None,
    progress: bool | None = None,
) -> Location:
    """The inliers' mean in each slice along an axis, when up to half of its values are shifted.

    It stands in for `numpy.median`, and for astropy's ``sigma_clipped_stats`` and ``biweight_location``.

    Parameters
    ----------
    a : array_like
        Of any shape and real type: an array, a masked array, a memory map, a Dask, HDF5 or Zarr array, a pandas or
        xarray object, or an astropy quantity. It is read in blocks, and never changed.
    axis : int, tuple of int or None
        The axes along which each slice lies. None makes all values one slice. pandas and xarray names serve too.
    scale : float or array_like, optional
        The inliers' standard deviation, if known. It broadcasts against the result.
    errors : array_like, optional
        Each value's standard error, so that its standard deviation is ``scale * errors``. It broadcasts against ``a``.
        The factor is estimated unless given; ``scale=1`` trusts the errors.
    noise : {"auto", "gaussian"}
        "auto" learns the inliers' shape. "gaussian" vouches for it, which resolves nearer shifts; it is still checked.
    side : {"above", "below"}, optional
        That shifts go only this way, as light does on the sky or delays do on a timing. The noise is then taken to be
        symmetric and learned from the clean side, so a longer tail on this side counts as shifts.
    nan_policy : {"raise", "omit"}
        What to do about NaN, infinity, and errors that are not positive. Masked entries are always skipped.
    keepdims : bool
        Keep the axes in the result, with length one.
    workers : int, optional
        Threads. The default is every core that the process may use. The answer does not depend on it.
    progress : bool, optional
        Show a progress bar. The default shows one in a terminal or a notebook, once a fit has run for seconds.

    Returns
    -------
    Location

    Warns
    -----
    ModelWarning
        At most once, with the number of slices in doubt. A short slice is not in doubt for being short.

    See Also
    --------
    robust_mean : For rows that are shifted as a whole.
    empirical_null : For discoveries among z-values.

    Notes
    -----
    With fewer than 30 values the answer is Tukey's biweight or, if the scale is given, a mean weighted by each value's
    chance of being Gaussian. From 30 on, noise shapes and shifted copies are fitted, and averaged by their evidence.
    The model of the shifts is that of [1]_.

    References
    ----------
    .. [1] I. Diakonikolas, G. Iakovidis, D. Kane and T. Pittas, ICML 2025, arXiv:2502.14772.

    Examples
    --------
    >>> import numpy as np, meanshift_fast as msf
    >>> frames = np.random.default_rng(0).normal(100, 1, (200, 2, 3))
    >>> frames[:50] += 5  # a trail in a quarter of the frames
    >>> msf.robust_location(frames).mean.round().ravel().tolist()
    [100.0, 100.0, 100.0, 100.0, 100.0, 100.0]
    >>> print(np.median(frames).round(1))
    100.4
    """
    stated, threads = Stated(0.0, validate.is_gaussian(noise), validate.side(side)), validate.threads(workers)
    validate.choice("keepdims", keepdims, (True, False))
    validate.choice("progress", progress, (None, True, False))
    data = held(a, "a")
    slices, layout, scales = prepare(data, axis, scale, errors, Policy(validate.omits(nan_policy)), keepdims)
    with closing(Progress(progress, "robust_location")) as bar:
        answers = fit_slices(slices, scales, stated, threads, bar)

    fields = answers.fields
    # A majority of identical values leaves no scale to estimate, which among a few rounded values is ordinary.
    doubtful = (fields["seen"] & DOUBTS > 0) | (fields["seen"] & (Seen.IDENTICAL | Seen.FEW_VALUES) == Seen.IDENTICAL)
    if doubtful.any():
        warnings.warn(_warning(answers, doubtful), ModelWarning, stacklevel=2)
    seen = (diagnose({**_as_dict(answer), "seen": bit}, given) for bit, (_, answer, given) in answers.examples.items())
    return Location(
        mean=layout.result(fields["mean"].copy(), has_unit=True),
        scale=layout.result(fields["scale"].copy(), has_unit=errors is None),
        stderr=layout.result(fields.pop("stderr"), has_unit=True),
        contamination=layout.result(fields.pop("contamination")),
        model_ok=layout.result(np.asarray(~doubtful & (fields["n"] > 0))),
        n_samples=layout.result(fields.pop("n")),
        diagnostics=sum(seen, ()),
        _fields=fields,
        _layout=layout,
        _weighted=errors is not None,
    )


def prepare(
    data: Held, axis: Any, scale: Any, errors: Any, policy: Policy, keepdims: bool
) -> tuple[Slices, Layout, Array]:
    """The slices, how results go back, and each slice's scale or zero."""
    values = data.values
    if is_dask(values) and np.isnan(values.shape).any():
        values = values.copy().compute_chunk_sizes()
    data = Held(values, data.columns, data.unit, data.labelled)
    axes, shape = axes_of(axis, data), tuple(values.shape)
    layout = Layout.of(data, axes, keepdims)
    own_errors = None if errors is None else aligned(errors, data.labelled, shape, data.unit, "errors")
    if is_dask(own_errors) and not is_dask(values):
        own_errors = as_floats(own_errors)
    slices = Slices(values, own_errors, axes, policy)
    if scale is None:
        return slices, layout, np.broadcast_to(0.0, slices.shape)
    unit = data.unit if errors is None else None
    scales = as_floats(aligned(scale, layout.template, layout.result_shape, unit, "scale"))
    if not (np.isfinite(scales) & (scales > 0)).all():
        raise ValueError(f"scale must be positive and finite, not {scale!r}")
    return slices, layout, scales.reshape(slices.shape)


def _as_dict(answer: Any) -> dict[str, Any]:
    return {name: answer[name] for name in answer.dtype.names}


def _warning(answers: Answers, doubtful: Any) -> str:
    examples = [example for bit, example in answers.examples.items() if bit & (DOUBTS | Seen.IDENTICAL)]
    place, answer, given = min(examples, key=lambda example: (not doubtful[example[0]], example[0]))
    text = warning_text(diagnose(answer, given), "scale")
    return f"{doubtful.sum()} of {doubtful.size} slices are in doubt; in {place}, {text}" if place else text

"""``robust_location``, and what the other functions of one feature share with it."""

import warnings
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, Literal

import numpy as np

from .._data import validate
from .._data.alignment import aligned, axes_of
from .._data.containers import Held, as_floats, held
from .._data.kinds import is_dask
from .._data.layout import Layout
from .._data.missing import Policy
from .._data.partition import Groups, keys_by_name
from .._data.progress import Progress
from .._data.slices import Slices
from .._model.diagnostics import Diagnostics, ModelWarning, warning_text
from .._model.feature import Stated
from .._native.arrays import Array
from .._univariate.feature import diagnose
from .._univariate.fit import Seen
from .._univariate.pooling import pooled_scales
from .._univariate.slices import Answers, fit_partition, fit_slices
from .location import Location

DOUBTS = Seen.NO_MAJORITY | Seen.UNSETTLED | Seen.LONG_TAIL | Seen.SCALE_CONTRADICTED | Seen.NOT_GAUSSIAN


def robust_location(
    a: Any,
    axis: Any = 0,
    *,
    by: Any = None,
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
        xarray object, or a quantity of astropy or pint. It is read in blocks, and never changed.
    axis : int, tuple of int or None
        The axes along which each slice lies. None makes all values one slice. pandas and xarray names serve too.
    by : array_like, or a list of them, optional
        A key for each value along ``axis``. Each group is fitted by itself, as in ``groupby(by).median()``: in sorted
        order, labelled by key, and without missing keys. The names of a frame's columns serve too.
    scale : float, array_like or "pooled", optional
        The inliers' standard deviation, if known. It broadcasts against the result. With "pooled" the slices share a
        detector or an assay: it is learned from all, as a smooth function of their level, and each keeps as much of
        its own as the data ask for. Otherwise no slice's answer depends on another slice.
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
    rolling_location : For windows.
    robust_mean : For rows that are shifted as a whole.
    empirical_null : For discoveries among z-values.

    Notes
    -----
    What lies beyond a gap or a valley goes. What joins the majority goes as far as a shifted copy of the noise explains
    it, as in the model of [1]_; without a scale, that takes about 30 values. The answer is Huber's mean of the rest,
    with a knee that grows with their number, so it lies from their median to their mean.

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
    a, by = keys_by_name(a, by)
    data = held(a, "a").sized()
    slices, layout = prepare(data, axis, errors, Policy(validate.omits(nan_policy)), keepdims)
    with closing(Progress(progress, "robust_location")) as bar:
        if by is None:
            fit = partial(fit_slices, slices, stated=stated, workers=threads, progress=bar)
            return located(fit, layout, slices.shape, scale, errors is not None)
        groups = Groups.of(by, data, along := one_axis(slices, "by"))
        layout = Layout.of(groups.labelling(data, along), (), False)
        fit = partial(fit_partition, slices, groups.partition(), stated=stated, workers=threads, progress=bar)
        return located(fit, layout, layout.shape, scale, errors is not None, _axis=along, _keys=groups.keys)


def prepare(data: Held, axis: Any, errors: Any, policy: Policy, keepdims: bool) -> tuple[Slices, Layout]:
    """The slices, and how their results go back."""
    layout = Layout.of(data, axes_of(axis, data), keepdims)
    own_errors = None if errors is None else aligned(errors, data, layout.spread_unit, "errors")
    if is_dask(own_errors) and not is_dask(data.values):
        own_errors = as_floats(own_errors)
    return Slices(data.values, own_errors, layout.axes, policy), layout


def one_axis(slices: Slices, what: str) -> int:
    if len(slices.axes) != 1:
        raise ValueError(f"{what} needs one axis, not {slices.axes}")
    return slices.axes[0]


def given_scales(scale: Any, layout: Layout, weighted: bool) -> Array:
    """In the shape of the results; zero for none."""
    if scale is None:
        return np.broadcast_to(0.0, layout.result_shape)
    if not isinstance(scale, str):
        scales = as_floats(aligned(scale, layout.like_results, None if weighted else layout.spread_unit, "scale"))
        if (np.isfinite(scales) & (scales > 0)).all():
            return scales
    raise ValueError(f"scale must be positive and finite, not {scale!r}")


def located(
    fit: Callable[[Array], Answers], layout: Layout, shape: tuple[int, ...], scale: Any, weighted: bool, **cut: Any
) -> Location:
    """The result of the fit, which takes the scales in this shape."""
    pooled = isinstance(scale, str) and scale == "pooled"
    answers = fit(given_scales(None if pooled else scale, layout, weighted).reshape(shape))
    if pooled:
        own = answers.fields
        answers = fit(pooled_scales(own["mean"], own["scale"], own["n"] * (1 - own["contamination"])))
        answers.forget(Seen.SCALE_CONTRADICTED)  # such a slice has kept its own

    fields, (model_ok, diagnostics, warning) = answers.fields, judged(answers, layout)
    if warning:
        warnings.warn(warning, stacklevel=3)
    return Location(
        mean=layout.result(fields["mean"].copy(), layout.unit),
        scale=layout.result(fields["scale"].copy(), None if weighted else layout.spread_unit),
        stderr=layout.result(fields.pop("stderr"), layout.spread_unit),
        contamination=layout.result(fields.pop("contamination")),
        model_ok=layout.result(model_ok),
        n_samples=layout.result(fields.pop("n")),
        diagnostics=diagnostics,
        _fields=fields,
        _layout=layout,
        _weighted=weighted,
        **cut,
    )


def judged(answers: Answers, layout: Layout, exact_is_ok: bool = False) -> tuple[Any, Diagnostics, ModelWarning | None]:
    """Which fits are sound, what any saw, and the one warning."""
    if exact_is_ok:
        answers.forget(Seen.IDENTICAL)
    bits = answers.fields["seen"]
    # A majority of identical values leaves no scale to estimate, which among a few rounded values is ordinary.
    doubtful = (bits & DOUBTS > 0) | (bits & (Seen.IDENTICAL | Seen.FEW_VALUES) == Seen.IDENTICAL)
    seen = (diagnose({**_as_dict(answer), "seen": bit}, given) for bit, (_, answer, given) in answers.examples.items())
    warning = ModelWarning(_warning(answers, doubtful, layout)) if doubtful.any() else None
    return np.asarray(~doubtful & (answers.fields["n"] > 0)), sum(seen, ()), warning


def _as_dict(answer: Any) -> dict[str, Any]:
    return {name: answer[name] for name in answer.dtype.names}


def _warning(answers: Answers, doubtful: Any, layout: Layout) -> str:
    examples = [example for bit, example in answers.examples.items() if bit & (DOUBTS | Seen.IDENTICAL)]
    place, answer, given = min(examples, key=lambda example: (not doubtful[example[0]], example[0]))
    text = warning_text(diagnose(answer, given), "scale")
    if not place:
        return text
    return f"{doubtful.sum()} of {doubtful.size} fits are in doubt (see model_ok). In {layout.name_of(place)}, {text}"

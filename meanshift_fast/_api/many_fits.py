"""What the functions that make many fits of one feature share: their arguments, their doubts and their result."""

import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._data import validate
from .._data.alignment import aligned, axes_of
from .._data.containers import Held, as_floats
from .._data.groups import Groups
from .._data.kinds import is_dask
from .._data.layout import Layout
from .._data.missing import Policy
from .._data.progress import Progress
from .._data.slices import Slices
from .._data.survey import Survey
from .._model.diagnostics import Diagnostics, ModelWarning, warning_text
from .._model.feature import Stated
from .._native.arrays import Array
from .._univariate.answers import Answers
from .._univariate.feature import diagnose
from .._univariate.pooling import pooled_scales
from .._univariate.reading import Seen
from .._univariate.slices import fit_partition, fit_slices
from .._univariate.surveyed import fit_surveyed
from .location import Location

DOUBTS = Seen.NO_MAJORITY | Seen.UNSETTLED | Seen.LONG_TAIL | Seen.SCALE_CONTRADICTED | Seen.NOT_GAUSSIAN | Seen.FENCED


@dataclass(frozen=True)
class Request:
    """The options of a fit to slices or groups, as the user gave them."""

    stated: Stated
    scale: Any
    errors: Any
    weights: Any
    cluster: Any
    omit: bool
    workers: Any
    progress: Any


def locate(
    data: Held, axis: Any, keepdims: bool, by: Any, request: Request, name: str, reference: int | None = None
) -> Location:
    """The fit of each slice, or of each group. ``by`` may be the groups themselves, with the index of a reference."""
    threads = validate.threads(request.workers)
    validate.choice("progress", request.progress, (None, True, False))
    slices, layout = prepare(data, axis, request.errors, Policy(request.omit), keepdims)
    survey = Survey.of(request.weights, request.cluster, data, slices.axes, request.omit)
    shape = slices.shape
    groups = None
    cut: dict[str, Any] = {}
    if by is not None:
        along = one_axis(slices, "by")
        groups = Groups.of(by, data, along)
        layout = Layout.of(groups.labelling(data, along), (), False)
        shape = layout.shape
        cut = {"_axis": along, "_keys": groups.keys}
    with closing(Progress(request.progress, name)) as bar:
        fit: Callable[..., Answers] = partial(fit_slices, slices)
        if survey is not None and all(shape):
            fit = partial(fit_surveyed, slices, survey, groups, reference)
        elif groups is not None:
            fit = partial(fit_partition, slices, groups.partition())
        fit = partial(fit, stated=request.stated, workers=threads, progress=bar)
        return located(fit, layout, shape, request.scale, request.errors is not None, 4, **cut)


def prepare(data: Held, axis: Any, errors: Any, policy: Policy, keepdims: bool) -> tuple[Slices, Layout]:
    """The slices, and how their results go back."""
    axes = axes_of(axis, data)
    if data.column_units and 1 in axes:  # the columns meet in each slice
        unit = next(iter(data.column_units.values()))
        data = replace(data, values=data.in_units(None, unit, "a"), unit=unit, column_units=None)
    layout = Layout.of(data, axes, keepdims)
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
    fit: Callable[[Array], Answers],
    layout: Layout,
    shape: tuple[int, ...],
    scale: Any,
    weighted: bool,
    stacklevel: int,
    pool: Callable[[Array, Array, Array], Array] = pooled_scales,
    **cut: Any,
) -> Location:
    """The result of the fit, which takes the scales in this shape."""
    pooled = isinstance(scale, str) and scale == "pooled"
    answers = fit(given_scales(None if pooled else scale, layout, weighted).reshape(shape))
    if pooled:
        own = answers.fields
        answers = fit(pool(own["mean"], own["scale"], own["n"] * (1 - own["contamination"])))
        answers.forget(Seen.SCALE_CONTRADICTED)  # such a slice has kept its own

    fields = answers.fields
    model_ok, diagnostics, warning = judged(answers, layout)
    if warning:
        warnings.warn(warning, stacklevel=stacklevel)
    return Location(
        mean=layout.result(fields["mean"].copy(), layout.unit),
        scale=layout.result(fields["scale"].copy(), None if weighted else layout.spread_unit),
        stderr=layout.result(fields.pop("stderr"), layout.spread_unit),
        contamination=layout.result(fields["contamination"].copy()),
        model_ok=layout.result(model_ok),
        n_samples=layout.result(fields["n"].copy()),
        diagnostics=diagnostics,
        _fields=fields,
        _layout=layout,
        _weighted=weighted,
        **cut,
    )


def judged(answers: Answers, layout: Layout) -> tuple[Any, Diagnostics, ModelWarning | None]:
    """Which fits are sound, what any saw, and the one warning."""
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

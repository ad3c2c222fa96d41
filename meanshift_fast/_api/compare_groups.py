"""``compare_groups`` and its result."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from .._data import validate
from .._data.alignment import axes_of
from .._data.containers import held
from .._data.groups import Groups
from .._data.layout import Layout
from .._data.names import by_name
from .._model.diagnostics import Diagnostics
from .._model.feature import Stated
from .._model.influence import for_few_values
from .._native.arrays import Labelled
from .location import Location
from .many_fits import Request, locate
from .plots import plot_differences
from .summaries import bare, brief, frame_of, student_pvalues, student_reaches


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Each group against the reference. It holds no reference to the data.

    Each attribute has an entry for each other group, labelled by key if the values or the keys were pandas objects. A
    frame of values adds an axis for its columns.

    Attributes
    ----------
    difference, stderr
        The group's mean less the reference's, both of their unshifted values, and its standard error.
    pvalue, dof
        Two-sided, from Student's t with these degrees of freedom.
    contamination, reference_contamination
        The share of the group, and of the reference, that was set aside. A difference between them can be the effect.
    model_ok
        False where the fit to either group is in doubt, or has too few values for an error.
    diagnostics : tuple of Diagnostic
    reference
        Its key.
    groups : Location
        The fit to every group, the reference too.
    """

    difference: Labelled
    stderr: Labelled
    pvalue: Labelled
    dof: Labelled
    contamination: Labelled
    reference_contamination: Labelled
    model_ok: Labelled
    diagnostics: Diagnostics
    reference: Any
    groups: Location
    _names: tuple[Any, ...]  # along each axis

    def to_frame(self, confidence_level: float = 0.95) -> Any:
        """A pandas frame with a row for each comparison: the difference, its interval, and what was set aside."""
        difference = bare(self.difference)
        reach = student_reaches(bare(self.stderr), bare(self.dof), confidence_level)
        table = {"difference": difference, "stderr": self.stderr, "low": difference - reach, "high": difference + reach}
        further = ("pvalue", "contamination", "reference_contamination", "model_ok")
        return frame_of(table | {name: getattr(self, name) for name in further}, self._names)

    def plot(self, confidence_level: float = 0.95, *, ax: Any = None) -> Any:
        """Draw each difference with its interval, in ``ax`` if that is given. Returns the Matplotlib figure."""
        return plot_differences(self.to_frame(confidence_level), self.reference, confidence_level, ax)

    def __repr__(self) -> str:
        names = ("difference", "stderr", "pvalue", "contamination", "reference_contamination")
        return f"Comparison(reference={self.reference!r}, {', '.join(f'{n}={brief(getattr(self, n))}' for n in names)})"


def compare_groups(
    a: Any,
    by: Any,
    *,
    reference: Any = None,
    axis: Any = 0,
    target: Literal["huber", "mean"] = "huber",
    scale: Any = None,
    errors: Any = None,
    weights: Any = None,
    cluster: Any = None,
    noise: Literal["auto", "gaussian"] = "auto",
    side: Literal["above", "below"] | None = None,
    nan_policy: Literal["raise", "omit"] = "raise",
    workers: int | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Whether groups differ from a reference in their unshifted values, as the arms of an A/B test may.

    It stands in for Welch's and Yuen's tests, which find a false difference if one group has more outliers.

    Parameters
    ----------
    a : array_like
        Whatever `robust_location` takes. Each column of a frame is compared by itself.
    by : array_like, or a list of them
        A key for each value along ``axis``. The names of a frame's columns serve too.
    reference : optional
        The key of the group that the others are compared with. The default is the first in sorted order.
    axis, target, scale, errors, weights, noise, side, nan_policy, workers, progress
        As in `robust_location`.
    cluster : array_like, optional
        As there. A cluster may lie in several groups, so a person's key makes the test a paired one.

    Returns
    -------
    Comparison

    Warns
    -----
    ModelWarning
        At most once, with the number of groups in doubt.

    See Also
    --------
    robust_regression : For differences that are adjusted for other predictors.

    Notes
    -----
    Each group gets the fit of `robust_location`. The degrees of freedom are Welch's, or the lesser of the two groups'
    if they share clusters. The p-values are not adjusted for the number of comparisons.

    Examples
    --------
    >>> import numpy as np, meanshift_fast as msf
    >>> rng = np.random.default_rng(0)
    >>> arm = np.repeat(["control", "new"], 2000)
    >>> seconds = rng.normal(30, 2, 4000) + 1.0 * (arm == "new")
    >>> seconds[-300:] += 20  # bots in one arm
    >>> found = msf.compare_groups(seconds, arm)
    >>> print(found.difference.round(0), found.contamination.round(2), found.pvalue < 0.001)
    [1.] [0.15] [ True]
    """
    stated = Stated(0.0, validate.is_gaussian(noise), validate.side(side), plain_mean=validate.is_plain_mean(target))
    a, by, errors, weights, cluster = by_name(a, by=by, errors=errors, weights=weights, cluster=cluster)
    request = Request(stated, scale, errors, weights, cluster, validate.omits(nan_policy), workers, progress)
    data = held(a, "a").sized()
    axes = axes_of(axis, data)
    if len(axes) != 1:
        raise ValueError(f"by needs one axis, not {axes}")
    groups = Groups.of(by, data, along := axes[0])
    place = _place_of(reference, groups)
    fit = locate(data, along, False, groups, request, "compare_groups", place)

    if not bare(fit.n_samples).take(place, along).any():
        raise ValueError(f"the reference, {groups.labels()[place]!r}, has no values that count; name another")

    others = np.delete(np.arange(len(groups.keys[0])), place)
    compared = replace(groups, keys=tuple(keys[others] for keys in groups.keys))
    layout = Layout.of(compared.labelling(data, along), (), False)

    def pair(values: Any) -> Any:
        return tuple(np.broadcast_arrays(bare(values).take(others, along), bare(values).take([place], along)))

    difference = np.subtract(*pair(fit.mean))
    covariance = pair(fit._fields["covariance"])[0] if "covariance" in fit._fields else 0.0
    stderr, dof = _of_difference(pair(_plain_stderr(fit, scale is not None)), pair(fit.dof), covariance)
    is_sound = np.logical_and(*pair(fit.model_ok)) & ~np.isnan(stderr)
    contamination, reference_contamination = pair(fit.contamination)
    names = list(layout.names)
    names[along] = compared.labels() if names[along] is None else names[along]
    return Comparison(
        difference=layout.result(difference, layout.spread_unit),
        stderr=layout.result(stderr, layout.spread_unit),
        pvalue=layout.result(student_pvalues(difference, stderr, dof)),
        dof=layout.result(dof),
        contamination=layout.result(contamination),
        reference_contamination=layout.result(reference_contamination.copy()),
        model_ok=layout.result(is_sound),
        diagnostics=fit.diagnostics,
        reference=groups.labels()[place],
        groups=fit,
        _names=tuple(names),
    )


def _place_of(reference: Any, groups: Groups) -> int:
    keys = groups.labels()
    if len(keys) < 2:
        raise ValueError(f"by has the keys {keys}, but a comparison needs at least two")
    if len(keys) == len(groups.codes):
        raise ValueError("by has another key for each value; pass all values as a, and each one's group as by")
    if reference is not None and reference not in keys:
        raise ValueError(f"reference is {reference!r}, which is not among the keys {keys[:10]}")
    return 0 if reference is None else keys.index(reference)


def _plain_stderr(fit: Location, has_scale: bool) -> Any:
    """Without its own allowance for few values, since Student's t will make that."""
    stderr = bare(fit.stderr)
    dof = bare(fit.dof)
    if has_scale or "dof" in fit._fields:
        return stderr
    return np.where(np.isnan(dof), np.nan, stderr / for_few_values(dof + 1))


def _of_difference(stderrs: tuple[Any, Any], dofs: tuple[Any, Any], covariance: Any) -> tuple[Any, Any]:
    """Its standard error and degrees of freedom."""
    apart = np.hypot(*stderrs)
    unit = np.where(apart > 0, apart, np.nan)
    welch = 1 / sum((stderr / unit) ** 4 / dof for stderr, dof in zip(stderrs, dofs, strict=True))
    dof = np.where((covariance == 0) & (apart > 0), welch, np.minimum(*dofs))
    return apart * np.sqrt(np.fmax(1 - 2 * np.nan_to_num(covariance / unit / unit), 0)), dof

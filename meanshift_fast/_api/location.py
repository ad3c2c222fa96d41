"""The result of ``robust_location`` and ``rolling_location``."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from .._data import validate
from .._data.alignment import aligned
from .._data.containers import Held, as_floats, held
from .._data.groups import Groups
from .._data.kinds import is_xarray
from .._data.layout import Layout, relabelled
from .._data.missing import Policy, checked
from .._data.names import by_name, only
from .._data.slices import blocks
from .._data.units import converted
from .._model.diagnostics import Diagnostics
from .._model.feature import Edges
from .._model.tails import bounds_of
from .._native.arrays import Array, Indices, Labelled, Mask
from .._univariate.feature import NOISES
from .plots import plot_locations
from .summaries import bare, brief, frame_of

# Values that are scored at a time.
SCORED_VALUES = 2**18
COLUMNS = ("mean", "stderr", "scale", "contamination", "n_samples", "model_ok")

# From values' offsets in their fit's scale, which of them are padding, and a way to get a field of their fits.
Judge = Callable[[Array, Mask, Callable[[str], Any]], Any]


@dataclass(frozen=True, eq=False, repr=False)
class Location:
    """The inliers' mean in each slice, group or window of an array. It holds no reference to the data.

    Each attribute has the shape that the median would have: a plain number for a vector. It keeps pandas labels, xarray
    coordinates, and astropy's or pint's units. ``float(fit)`` and ``np.asarray(fit)`` give the mean.

    Attributes
    ----------
    mean, scale, stderr
        The inliers' mean and standard deviation, and the mean's standard error. With ``errors``, the scale is the
        factor on them.
    contamination
        The share of the values that was set aside.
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
    diagnostics: Diagnostics
    _fields: dict[str, Any]
    _layout: Layout
    _weighted: bool
    # If an axis was cut up: which one, and the groups' keys or the step between windows.
    _axis: int | None = field(default=None, kw_only=True)
    _keys: tuple[Any, ...] | None = field(default=None, kw_only=True)
    _step: int = field(default=1, kw_only=True)
    _unstepped: Layout | None = field(default=None, kw_only=True)  # that of the values, if windows were skipped

    @property
    def noise(self) -> Labelled:
        """For each slice, "gaussian" if the inliers pass for that, and otherwise "empirical"."""
        return self._layout.result(np.array(NOISES)[self._fields["gaussian"]])

    @property
    def dof(self) -> Labelled:
        """The degrees of freedom of ``stderr``, for Student's t: one less than the effective count of the kept values,
        or of their clusters. Without weights or clusters, ``stderr`` already allows for them."""
        if "dof" in self._fields:
            return self._layout.result(self._fields["dof"].copy())
        kept = bare(self.n_samples) * (1 - bare(self.contamination))
        return self._layout.result(np.where(kept > 1, kept - 1, np.nan))

    @property
    def groups(self) -> Any:
        """With ``by``, each group's key, in order; a tuple of arrays if there were several keys. Otherwise None."""
        return self._keys and (self._keys[0] if len(self._keys) == 1 else self._keys)

    def inlier_proba(self, a: Any, *, errors: Any = None, by: Any = None) -> Labelled:
        """Each value's probability of being unshifted, in the shape of ``a``. Below one half, it is rejected.

        The values may be new ones, and any number of them along the axes that were fitted. They are matched by label
        and dimension name. Missing ones get NaN, and so do those of an unknown group. ``errors`` and ``by`` are needed
        if the fit had them. With windows, each value is scored in its own. The probability falls from 1 to 0 as a
        logistic curve on each side, placed where the fitted explanation puts it.

        Examples
        --------
        >>> import meanshift_fast as msf
        >>> values = [9.0, 10.0, 11.0, 10.5, 40.0]
        >>> (msf.robust_location(values).inlier_proba(values) < 0.5).tolist()
        [False, False, False, False, True]
        """
        return self._each_value(a, errors, by, self._fields, _chances, np.nan)

    def outliers(self, a: Any, *, errors: Any = None, by: Any = None, false_alarm: float = 0.001) -> Labelled:
        """True for each value that lies in a clear shifted group, or further out than an inlier goes with the chance
        ``false_alarm``. A missing value is False. The other arguments are those of `inlier_proba`.

        The chance follows the tails of the values that were kept, whatever their shape. With few values those are in
        doubt, so only plain spikes are flagged; ``noise="gaussian"`` or a ``scale`` finds smaller ones.

        Examples
        --------
        >>> import numpy as np, meanshift_fast as msf
        >>> values = np.random.default_rng(0).normal(size=300)
        >>> values[7] = 6
        >>> msf.robust_location(values).outliers(values).nonzero()[0].tolist()
        [7]
        """
        bounds = bounds_of(self._fields, validate.false_alarm(false_alarm))
        return self._each_value(a, errors, by, self._fields | bounds, _flags, False)

    def _each_value(
        self, a: Any, errors: Any, by: Any, fields: Mapping[str, Any], judge: Judge, blank: Any
    ) -> Labelled:
        layout = self._layout
        a, by, errors = by_name(a, by=by, errors=errors)
        a = only(a, layout.names[-1] if layout.names else None)
        turned = is_xarray(a) and layout.dims is not None and set(a.dims) == set(layout.dims)
        data = held(a.transpose(*layout.dims or ()) if turned else a, "a").sized()
        if layout.column_units or data.column_units:
            data = replace(data, values=data.in_units(layout.column_units, layout.unit, "a"), unit=None)
        positions = self._positions(data, by)
        shape = tuple(data.values.shape)
        if validate.same_errors(errors, self._weighted):
            errors = aligned(errors, data, layout.spread_unit, "errors")
        fitted_shape = [1 if axis in layout.axes else size for axis, size in enumerate(layout.shape)]
        found = np.full(shape, blank)
        for index in blocks(shape, SCORED_VALUES) if all(fitted_shape) else ():
            along = [own[part] for own, part in zip(positions, index, strict=True)]
            where = np.ix_(*(own[:1] if axis in layout.axes else own for axis, own in enumerate(along)))
            fitted = partial(_picked, fields, fitted_shape, where)
            block = converted(as_floats(data.values[index]), data.unit, layout.unit, "a")
            own_errors = as_floats(errors[index]) if self._weighted else None
            block, own_errors = checked(block, own_errors, Policy(True, True), (0,) * len(shape))
            scale = fitted("scale")
            with np.errstate(over="ignore"):
                offsets = (block - fitted("mean")) / np.where(scale > 0, scale, 1)
                offsets /= 1 if own_errors is None else own_errors
            own = judge(offsets, block == fitted("padding"), fitted)
            found[index] = own if self._axis is None else np.where(where[self._axis] < 0, blank, own)
        result = relabelled(found, data.labelled)
        return result.transpose(*a.dims) if turned else result

    def to_frame(self) -> Any:
        """A pandas frame with a row for each slice."""
        return frame_of({name: getattr(self, name) for name in COLUMNS}, self._result_names())

    def plot(
        self, a: Any = None, *, errors: Any = None, by: Any = None, false_alarm: float = 0.001, ax: Any = None
    ) -> Any:
        """Draw the means with their errors, or as an image if they form one, and mark the fits that are in doubt.

        Given the values of a single slice, or of a series of windows, it also marks their outliers. It draws in ``ax``
        if that is given, and returns the Matplotlib figure.
        """
        judged = None
        if a is not None and (np.ndim(self.mean) == 0 or (np.ndim(self.mean) == 1 and self._is_rolling)):
            chances = np.ravel(self.inlier_proba(a, errors=errors, by=by))
            flags = np.ravel(self.outliers(a, errors=errors, by=by, false_alarm=false_alarm))
            data = held(by_name(a, by=by, errors=errors)[0], "a")
            judged = converted(as_floats(data.values), data.unit, self._layout.unit, "a").ravel(), chances, flags
        stderr = as_floats(held(self.stderr, "stderr").values)
        step = self._step * self._is_rolling
        return plot_locations(np.asarray(self), stderr, self._is_in_doubt, self._result_names(), step, judged, ax)

    @property
    def _is_in_doubt(self) -> Any:
        return ~bare(self.model_ok) & (bare(self.n_samples) > 0)

    @property
    def _is_rolling(self) -> bool:
        return self._axis is not None and self._keys is None

    def _result_names(self) -> list[Any]:
        layout = self._layout
        names = [own for axis, own in enumerate(layout.names) if layout.keepdims or axis not in layout.axes]
        if self._axis is not None and self._keys is not None and names[self._axis] is None:
            names[self._axis] = self._keys[0] if len(self._keys) == 1 else list(zip(*self._keys, strict=True))
        return names

    def _positions(self, data: Held, by: Any) -> list[Indices]:
        if (by is None) != (self._keys is None) and not self._is_rolling:
            raise ValueError(
                f"the fit had {'no groups, so no by' if by is not None else 'groups, so by'} must be passed"
            )
        if self._axis is not None and self._keys is not None:
            positions = self._layout.positions(data, self._axis)
            positions[self._axis] = Groups.of(by, data, self._axis).among(self._keys)
            return positions
        if self._axis is None or self._unstepped is None:
            return self._layout.positions(data)
        # A value is judged in the first window that is not placed before it.
        positions = self._unstepped.positions(data)
        windows = -(-positions[self._axis] // self._step)
        positions[self._axis] = np.where(windows < self._layout.shape[self._axis], windows, -1)
        return positions

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._fields["mean"].reshape(self._layout.result_shape), dtype)

    def __float__(self) -> float:
        return float(np.asarray(self).item())

    def __repr__(self) -> str:
        shape = self._layout.result_shape
        doubts = np.count_nonzero(self._is_in_doubt)
        if not shape:
            return f"Location({', '.join(f'{name}={brief(getattr(self, name))}' for name in COLUMNS)})"
        return f"Location(shape={shape}, mean={brief(self.mean)}, stderr={brief(self.stderr)}, in_doubt={doubts})"


def _picked(fields: Mapping[str, Any], shape: list[int], where: Any, name: str) -> Any:
    return fields[name].reshape(shape)[where]


def _chances(offsets: Array, is_padding: Mask, fitted: Callable[[str], Any]) -> Array:
    return np.asarray(Edges(*map(fitted, Edges.__annotations__)).chance(offsets) * ~is_padding)


def _flags(offsets: Array, is_padding: Mask, fitted: Callable[[str], Any]) -> Mask:
    return np.asarray((offsets < -fitted("below")) | (offsets > fitted("above")) | is_padding)

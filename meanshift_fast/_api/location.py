"""The result of ``robust_location`` and ``rolling_location``."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._data import validate
from .._data.alignment import aligned
from .._data.containers import Held, as_floats, held
from .._data.kinds import is_xarray
from .._data.layout import Layout, relabelled
from .._data.missing import Policy, checked
from .._data.partition import Groups, keys_by_name
from .._data.slices import blocks
from .._data.units import converted
from .._model.diagnostics import Diagnostics
from .._model.feature import Edges
from .._native.arrays import Indices, Labelled
from .._univariate.feature import NOISES
from .plots import plot_locations
from .summaries import brief, frame_of

# Values that are scored at a time.
SCORED_VALUES = 2**18
COLUMNS = ("mean", "stderr", "scale", "contamination", "n_samples", "model_ok")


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
    diagnostics: Diagnostics
    _fields: dict[str, Any]
    _layout: Layout
    _weighted: bool
    # If an axis was cut up: which one, and the groups' keys or the step between windows.
    _axis: int | None = field(default=None, kw_only=True)
    _keys: tuple[Any, ...] | None = field(default=None, kw_only=True)
    _step: int = field(default=1, kw_only=True)

    @property
    def noise(self) -> Labelled:
        """For each slice, "gaussian" if the inliers pass for that, and otherwise "empirical"."""
        return self._layout.result(np.array(NOISES)[self._fields["gaussian"]])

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
        (a, by), layout = keys_by_name(a, by), self._layout
        turned = is_xarray(a) and layout.dims is not None and set(a.dims) == set(layout.dims)
        data = held(a.transpose(*layout.dims or ()) if turned else a, "a").sized()
        positions, shape = self._positions(data, by), tuple(data.values.shape)
        if validate.same_errors(errors, self._weighted):
            errors = aligned(errors, data, layout.spread_unit, "errors")
        fitted_shape = [1 if axis in layout.axes else size for axis, size in enumerate(layout.shape)]
        chances = np.full(shape, np.nan)
        for index in blocks(shape, SCORED_VALUES) if all(fitted_shape) else ():
            along = [own[part] for own, part in zip(positions, index, strict=True)]
            where = np.ix_(*(own[:1] if axis in layout.axes else own for axis, own in enumerate(along)))
            fitted = {name: each.reshape(fitted_shape)[where] for name, each in self._fields.items()}
            block = converted(as_floats(data.values[index]), data.unit, layout.unit, "a")
            own_errors = as_floats(errors[index]) if self._weighted else None
            block, own_errors = checked(block, own_errors, Policy(True, True), (0,) * len(shape))
            with np.errstate(over="ignore"):
                offsets = (block - fitted["mean"]) / np.where(fitted["scale"] > 0, fitted["scale"], 1)
                offsets /= 1 if own_errors is None else own_errors
            own = Edges(*(fitted[name] for name in Edges.__annotations__)).chance(offsets) * (
                block != fitted["padding"]
            )
            chances[index] = own if self._axis is None else np.where(where[self._axis] < 0, np.nan, own)
        result = relabelled(chances, data.labelled)
        return result.transpose(*a.dims) if turned else result

    def to_frame(self) -> Any:
        """A pandas frame with a row for each slice."""
        return frame_of({name: getattr(self, name) for name in COLUMNS}, self._result_names())

    def plot(self, a: Any = None, *, errors: Any = None, by: Any = None) -> Any:
        """Draw the means with their errors, or as an image if they form one. Returns the Matplotlib figure.

        Given the values of a single slice, or of a series of windows, it also shows which were set aside.
        """
        values = chances = None
        if a is not None and (np.ndim(self.mean) == 0 or (np.ndim(self.mean) == 1 and self._is_rolling)):
            data, chances = held(a, "a"), np.ravel(self.inlier_proba(a, errors=errors, by=by))
            values = converted(as_floats(data.values), data.unit, self._layout.unit, "a").ravel()
        stderr, names = as_floats(held(self.stderr, "stderr").values), self._result_names()
        return plot_locations(np.asarray(self), stderr, names, self._step * self._is_rolling, values, chances)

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
        if (by is None) != (self._keys is None):
            raise ValueError(
                f"the fit had {'no groups, so no by' if by is not None else 'groups, so by'} must be passed"
            )
        free = self._axis if by is not None or self._step > 1 else None
        positions = self._layout.positions(data, free)
        if free is not None and self._keys is not None:
            positions[free] = Groups.of(by, data, free).among(self._keys)
        elif free is not None:
            positions[free] = np.arange(len(positions[free])) // self._step
            positions[free][positions[free] >= self._layout.shape[free]] = -1
        return positions

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._fields["mean"].reshape(self._layout.result_shape), dtype)

    def __float__(self) -> float:
        return float(np.asarray(self).item())

    def __repr__(self) -> str:
        shape, doubts = self._layout.result_shape, np.count_nonzero(~np.asarray(self.model_ok) & (self.n_samples > 0))
        if not shape:
            return f"Location({', '.join(f'{name}={brief(getattr(self, name))}' for name in COLUMNS)})"
        return f"Location(shape={shape}, mean={brief(self.mean)}, stderr={brief(self.stderr)}, in_doubt={doubts})"

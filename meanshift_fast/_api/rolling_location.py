"""``rolling_location``."""

from contextlib import closing
from functools import partial
from typing import Any, Literal

from .._data import validate
from .._data.containers import held
from .._data.groups import Groups
from .._data.layout import Layout
from .._data.missing import Policy
from .._data.names import by_name
from .._data.progress import Progress
from .._data.windows import Windows, is_duration
from .._model.feature import Stated
from .._univariate.pooling import pooled_from_the_past, pooled_scales
from .._univariate.slices import fit_windows
from .location import Location
from .many_fits import located, one_axis, prepare


def rolling_location(
    a: Any,
    window: Any,
    *,
    axis: Any = 0,
    by: Any = None,
    center: bool = False,
    closed: Literal["right", "left", "both", "neither"] | None = None,
    min_periods: int | None = None,
    step: int = 1,
    target: Literal["huber", "mean"] = "huber",
    scale: Any = None,
    errors: Any = None,
    noise: Literal["auto", "gaussian"] = "auto",
    side: Literal["above", "below"] | None = None,
    nan_policy: Literal["raise", "omit"] = "raise",
    workers: int | None = None,
    progress: bool | None = None,
) -> Location:
    """The inliers' mean in each window along an axis, as `robust_location` would give it.

    It stands in for pandas' ``rolling(window).median()``, and is aligned in the same way.

    Parameters
    ----------
    a : array_like
        Whatever `robust_location` takes.
    window : int, str or timedelta
        A number of values; or, with an index of times, a duration such as ``"5min"``.
    axis : int or str
    by : optional
        Keys, as in `robust_location`. A window holds only its own group's values, as in ``groupby(by).rolling``, but
        the result is in the order of ``a``.
    center : bool
        Put each answer at the middle of its window, not at its end.
    closed : {"right", "left", "both", "neither"}, optional
        Which ends belong to a window, as in pandas. "left" leaves out the value itself.
    min_periods : int, optional
        A window with fewer values gets NaN. The default is ``window``, or 1 for a duration.
    step : int
        Fit only every so many windows.
    target, scale, errors, noise, side, nan_policy, workers, progress
        As in `robust_location`. Unless windows are centred, ``scale="pooled"`` learns only from earlier ones.

    Returns
    -------
    Location

    Warns
    -----
    ModelWarning
        At most once, with the number of windows in doubt.

    See Also
    --------
    robust_location : For whole slices, and for groups.

    Notes
    -----
    A window of over 64 values may start from the fit to an earlier one that has at least 92% of them, or 99.6% if the
    series wanders. Its mean is then typically within a tenth of a standard error of its own fit's, and its scale and
    error are the earlier one's. Where a small change makes that fit jump, the jump can come a few values late.

    Examples
    --------
    >>> import meanshift_fast as msf
    >>> readings = [10, 11, 9, 10, 50, 10, 11, 9]
    >>> msf.rolling_location(readings, 5).mean.round().tolist()
    [nan, nan, nan, nan, 10.0, 10.0, 10.0, 10.0]
    """
    stated = Stated(0.0, validate.is_gaussian(noise), validate.side(side), plain_mean=validate.is_plain_mean(target))
    threads = validate.threads(workers)
    validate.choice("center", center, (True, False))
    validate.choice("progress", progress, (None, True, False))
    size = None if is_duration(window) else validate.count("window", window)
    least = size or 1 if min_periods is None else min_periods and validate.count("min_periods", min_periods)
    if size is not None and least > size:
        raise ValueError(f"min_periods is {least}, which is more than the window of {size}")
    validate.choice("closed", closed, (None, "right", "left", "both", "neither"))
    windows = Windows(size or window, center, closed, least, validate.count("step", step))
    if by is not None and step > 1:
        raise ValueError("step must be one with by, since the result has a window for each value")
    a, by, errors = by_name(a, by=by, errors=errors)
    data = held(a, "a").sized()
    slices, _ = prepare(data, axis, errors, Policy(validate.omits(nan_policy)), False)
    along = one_axis(slices, "a window")
    partition = windows.partition(data, along, None if by is None else Groups.of(by, data, along))
    layout = Layout.of(windows.results(data, along), (), False)
    cut = {"_axis": along, "_step": step, "_unstepped": Layout.of(data, (), False) if step > 1 else None}
    with closing(Progress(progress, "rolling_location")) as bar:
        fit = partial(fit_windows, slices, partition, stated=stated, workers=threads, progress=bar)
        # Groups may be stacked, so the rows' order need not be that of their times.
        order = data.names[along].argsort(kind="stable") if size is None and by is not None else None
        pool = pooled_scales if center else partial(pooled_from_the_past, axis=along, order=order)
        return located(fit, layout, layout.shape, scale, errors is not None, 3, pool, **cut)

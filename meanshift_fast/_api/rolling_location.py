"""``rolling_location``."""

from contextlib import closing
from functools import partial
from typing import Any, Literal

from .._data import validate
from .._data.containers import held
from .._data.layout import Layout
from .._data.missing import Policy
from .._data.partition import is_duration, windows
from .._data.progress import Progress
from .._model.feature import Stated
from .._univariate.slices import fit_partition
from .location import Location
from .many_fits import located, one_axis, prepare


def rolling_location(
    a: Any,
    window: Any,
    *,
    axis: Any = 0,
    center: bool = False,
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
    """The inliers' mean in each window along an axis. Each gets the answer that `robust_location` would give it.

    It stands in for pandas' ``rolling(window).median()``, and is aligned in the same way.

    Parameters
    ----------
    a : array_like
        Whatever `robust_location` takes.
    window : int, str or timedelta
        A number of values; or, with an index of times, a duration such as ``"5min"``.
    axis : int or str
    center : bool
        Put each answer at the middle of its window, not at its end.
    min_periods : int, optional
        A window with fewer values gets NaN. The default is ``window``, or 1 for a duration.
    step : int
        Fit only every so many windows.
    target, scale, errors, noise, side, nan_policy, workers, progress
        As in `robust_location`.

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
    data = held(a, "a").sized()
    slices, _ = prepare(data, axis, errors, Policy(validate.omits(nan_policy)), False)
    along, step = one_axis(slices, "a window"), validate.count("step", step)
    partition, results = windows(data, along, size or window, center, least, step)
    layout = Layout.of(results, (), False)
    with closing(Progress(progress, "rolling_location")) as bar:
        fit = partial(fit_partition, slices, partition, stated=stated, workers=threads, progress=bar)
        return located(fit, layout, layout.shape, scale, errors is not None, 3, _axis=along, _step=step)

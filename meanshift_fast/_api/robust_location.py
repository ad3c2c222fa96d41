"""``robust_location``."""

from typing import Any, Literal

from .._data import validate
from .._data.containers import held
from .._data.names import by_name
from .._model.feature import Stated
from .location import Location
from .many_fits import Request, locate


def robust_location(
    a: Any,
    axis: Any = 0,
    *,
    by: Any = None,
    target: Literal["huber", "mean"] = "huber",
    scale: Any = None,
    errors: Any = None,
    weights: Any = None,
    cluster: Any = None,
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
    target : {"huber", "mean"}
        What is estimated of the unshifted values. "huber" is their mean if none counted as further out than three
        median distances, which for symmetric noise is the mean. "mean" is their plain mean, with zeros and long tails
        in full: use it for revenue, counts and rates.
    scale : float, array_like or "pooled", optional
        The inliers' standard deviation, if known. It broadcasts against the result. With "pooled" the slices share a
        detector or an assay: it is learned from all, as a smooth function of their level, and each keeps as much of
        its own as the data ask for. Otherwise no slice's answer depends on another slice.
    errors : array_like, optional
        Each value's standard error, so that its standard deviation is ``scale * errors``. It broadcasts against ``a``.
        The factor is estimated unless given; ``scale=1`` trusts the errors.
    weights : array_like, optional
        A sampling weight for each value along ``axis``, or a column's name. A value stands for so much of the
        population, in the majority's vote too. Only ratios count, and zero leaves a value out.
    cluster : array_like, or a list of them, optional
        A key for each value along ``axis``, or a column's name. Values with one key need not be independent, as a
        person's visits are not. It changes only ``stderr`` and ``dof``.
    noise : {"auto", "gaussian"}
        "auto" learns the inliers' shape. "gaussian" vouches for it, which resolves nearer shifts; it is still checked.
    side : {"above", "below"}, optional
        That shifts go only this way, as light does on the sky or delays do on a timing. The noise is then taken to be
        symmetric and learned from the clean side, so a longer tail on this side counts as shifts.
    nan_policy : {"raise", "omit"}
        What to do about NaN, infinity, errors that are not positive, and missing weights or clusters. Masked values
        are always skipped.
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
    it, as in the model of [1]_; without a scale, that takes about 30 values. The answer is the target of the rest.
    With a stated scale or Gaussian, a deconvolution removes shifts of any law. Under 352 values Huber's knee is lower,
    which moves the answer by less than a standard error. Whatever fewer than half of the values do, the default's
    answer stays within 1.5 median distances of the median.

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
    stated = Stated(0.0, validate.is_gaussian(noise), validate.side(side), plain_mean=validate.is_plain_mean(target))
    validate.choice("keepdims", keepdims, (True, False))
    a, by, errors, weights, cluster = by_name(a, by=by, errors=errors, weights=weights, cluster=cluster)
    request = Request(stated, scale, errors, weights, cluster, validate.omits(nan_policy), workers, progress)
    data = held(a, "a").sized()
    return locate(data, axis, keepdims, by, request, "robust_location")

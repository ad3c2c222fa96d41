"""The main entry point."""

import warnings
from contextlib import closing
from functools import partial
from typing import Any, Literal

from .._data import tables, validate
from .._data.names import by_name
from .._data.progress import Progress
from .._data.resample import column_of, resampled
from .._data.rows import Rows
from .._data.threads import single_blas_thread
from .._model.diagnostics import ModelWarning, in_doubt, warning_text
from .._multivariate.procedure import estimate
from .._multivariate.published import estimate_as_published
from .._multivariate.sample import Data
from .._paper.schedule import PaperSchedule
from .mean_estimate import MeanEstimate


def robust_mean(
    X: Any,
    *,
    target: Literal["huber", "mean"] = "huber",
    cov: Any = None,
    errors: Any = None,
    weights: Any = None,
    cluster: Any = None,
    noise: Literal["auto", "gaussian"] = "auto",
    method: Literal["refined", "spectral"] = "refined",
    schedule: PaperSchedule | None = None,
    refit_cov: bool = True,
    nan_policy: Literal["raise", "omit"] = "raise",
    rng: Any = 0,
    workers: int | None = None,
    progress: bool | None = None,
) -> MeanEstimate:
    """The inliers' mean, when up to half of the rows are shifted copies of the rest.

    Parameters
    ----------
    X : array_like, shape (n, d) or (n,)
        Rows by features: an array, a memory map, a data frame, or a Dask, HDF5 or Zarr array. It is never changed.
    target : {"huber", "mean"}
        What is estimated of the unshifted rows. "huber" is their mean if none counted as further out than
        ``1 + 2 / sqrt(d)`` median distances, which for symmetric noise is the mean. "mean" is their plain mean, with
        zeros and long tails in full.
    cov : float, array_like or scipy.stats.Covariance, optional
        The inliers' variance, variances or covariance matrix, which may be singular. The default estimates it.
    errors : array_like, shape (n,), optional
        Each row's standard error, so that its covariance is ``errors[i]**2 * cov``.
    weights, cluster : array_like, shape (n,), optional
        Each row's sampling weight, and the key of its cluster, as in `robust_location`.
    noise : {"auto", "gaussian"}
        "auto" learns the inliers' shape. "gaussian" vouches for it, as a given ``cov`` does, and more rows then remove
        shifts of any law. It is still checked.
    method : {"refined", "spectral"}
        "spectral" is the paper's method, for Gaussian noise. Without a schedule that is ``noise="gaussian"``.
    schedule : PaperSchedule, optional
        With ``method="spectral"``, run the paper's algorithm as published.
    refit_cov : bool
        If the data contradict ``cov``, estimate it and warn (True), or raise a ValueError (False).
    nan_policy : {"raise", "omit"}
        What to do about a NaN, an infinity or a masked entry. "omit" skips that cell, as `numpy.nanmean` does, and a
        column with no values gets NaN. It skips the whole row if its error is not positive, or the method is spectral.
    rng : int, numpy.random.Generator or None
        Whatever `numpy.random.default_rng` takes. The default is fixed, so the same call gives the same answer.
    workers : int, optional
        Threads. The default is every core that the process may use. The answer does not depend on it.
    progress : bool, optional
        Show a progress bar. The default shows one in a terminal or a notebook, once a fit has run for seconds.

    Returns
    -------
    MeanEstimate

    Warns
    -----
    ModelWarning
        If the answer is a plain robust estimate, rests on a choice that the data do not settle, or needed another
        ``cov``.

    See Also
    --------
    robust_location : For one quantity at a time, along any axis.
    mean_interval : For bounds that allow for shifts too small to detect.

    Notes
    -----
    The inliers keep their own skew, tails and groups. Candidate directions come from the columns,
    from the spectrum of a reweighted scatter as in [1]_, and from a search for splits. Along each, the fit of
    `robust_location` sets a group aside by degrees, as far as it is a shifted copy of the rest or plainly far.
    Where the noise is Gaussian, that spectrum of all rows spans the shifts, and a mixture in its subspace removes them.
    Under the default target, each column's answer stays within three median distances of its median.

    References
    ----------
    .. [1] I. Diakonikolas, G. Iakovidis, D. Kane and T. Pittas, "Efficient Multivariate Robust Mean Estimation Under
       Mean-Shift Contamination", ICML 2025, arXiv:2502.14772.

    Examples
    --------
    >>> import numpy as np, meanshift_fast as msf
    >>> X = np.random.default_rng(0).normal(10, 2, (50_000, 3))
    >>> X[:15_000, 0] += 6
    >>> fit = msf.robust_mean(X)
    >>> print(fit.mean.round(1), np.median(X, axis=0).round(1), round(fit.contamination, 2))
    [10. 10. 10.] [11.1 10.  10. ] 0.3
    """
    gaussian = validate.is_gaussian(noise) or (method == "spectral" and schedule is None)
    plain_mean = validate.is_plain_mean(target)
    validate.choice("method", method, ("refined", "spectral"))
    validate.choice("refit_cov", refit_cov, (True, False))
    validate.choice("progress", progress, (None, True, False))
    if schedule is not None and not (isinstance(schedule, PaperSchedule) and method == "spectral"):
        raise ValueError(f'schedule must be a PaperSchedule, with method="spectral"; got {schedule!r} and {method=}')
    if errors is not None and method == "spectral":
        raise ValueError('errors need method="refined": the spectral method takes rows of equal precision')
    X, errors, weights, cluster = by_name(X, errors=errors, weights=weights, cluster=cluster)
    table = tables.table(X)
    generator = validate.generator(rng)
    n, d = table.values.shape
    survey = table.survey(weights, cluster, X, nan_policy)
    tables.matrix_order(min(d, n))  # before anything is computed; an unknown length is checked later

    with single_blas_thread, closing(Progress(progress)) as bar:
        given = None if cov is None else tables.covariance(cov, table.labels, d, table.unit if errors is None else None)
        joined = table if errors is None else table.with_errors(errors, X, nan_policy)
        optional = slice(0, d * (method == "refined"))
        rows_of = partial(tables.Table.rows, nan_policy=nan_policy, workers=workers, progress=bar, optional=optional)
        if survey is None:
            rows: Rows = rows_of(joined)
        else:
            rows, surveyed = resampled(joined, survey, survey.draws(column_of(table, 0)), rows_of)
        tables.matrix_order(min(d, rows.n))
        data = Data(rows, errors is not None, given, gaussian, plain_mean)
        fit = estimate(data, generator) if schedule is None else estimate_as_published(data, schedule, generator)
        for seen in fit.diagnostics:
            if seen.code == "cov_contradicted" and not refit_cov:
                raise ValueError(f"{seen}; correct it, or pass refit_cov=True or cov=None to estimate it")
        result = MeanEstimate._of(fit, data, table, nan_policy)
        if survey is not None:
            result = result._under(fit, surveyed)
    if in_doubt(fit.diagnostics):
        warnings.warn(warning_text(fit.diagnostics), ModelWarning, stacklevel=2)
    return result

"""Estimators for scikit-learn."""

import math
from typing import Any, Literal

import numpy as np
import scipy
from scipy.linalg import pinvh

from ._api.optional import require
from ._api.robust_mean import robust_mean
from ._api.robust_regression import robust_regression
from ._api.summaries import bare
from ._data import validate
from ._data.batch import Batch
from ._data.containers import as_floats, held
from ._data.kinds import is_pandas
from ._native.arrays import Array
from ._native.matrices import NULL_EIGENVALUE
from ._paper.schedule import PaperSchedule

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, MultiOutputMixin, OutlierMixin, RegressorMixin  # noqa: E402
from sklearn.covariance import EmpiricalCovariance  # noqa: E402
from sklearn.metrics import accuracy_score, r2_score  # noqa: E402
from sklearn.utils.validation import check_array, check_is_fitted, validate_data  # noqa: E402

__all__ = ["RobustMean", "RobustRegressor"]

# A sparse matrix is made dense up to this size, which is 1 GiB.
MOST_DENSE_VALUES = 2**27


def _goes_as_given(X: Any) -> bool:
    """Frames, masked arrays, quantities and Dask arrays keep their labels, masks, units and chunks."""
    return any(hasattr(X, name) for name in ("columns", "chunks", "mask", "unit", "units"))


def _by_position(values: Any) -> Any:
    """scikit-learn pairs rows by position, whatever their labels."""
    if is_pandas(values):
        return values.to_numpy(float, na_value=np.nan)
    return values if values is None or _goes_as_given(values) else np.asarray(values)


def _dense(X: Any) -> Any:
    if not scipy.sparse.issparse(X):
        return X
    if math.prod(X.shape) > MOST_DENSE_VALUES:
        raise ValueError(f"X is a sparse matrix of shape {X.shape}, and more than 2**27 values are not made dense")
    return X.toarray()


def _rng(seed: Any) -> Any:
    return seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed


class RobustMean(OutlierMixin, BaseEstimator):
    """The majority's mean and covariance, and a detector of shifted rows.

    The parameters are those of `meanshift_fast.robust_mean`, with ``rng`` named ``random_state``, and two more.

    Parameters
    ----------
    false_alarm : float
        The chance that ``predict`` calls an inlier an outlier, as in `MeanEstimate.outliers`.
    contamination : float, optional
        The share of training rows that ``predict`` calls outliers, as in ``EllipticEnvelope``. If given, it
        takes the place of ``false_alarm``. Neither affects the fit.

    Attributes
    ----------
    location_ : ndarray, shape (d,)
    covariance_, precision_ : ndarray, shape (d, d)
        Built on access. For a singular covariance the precision is a generalised inverse.
    support_ : ndarray of bool, shape (n,)
        The training rows that are no outliers at ``false_alarm``, whatever ``contamination`` is.
    dist_ : ndarray, shape (n,)
        Their squared Mahalanobis distances.
    contamination_ : float
    offset_ : float
        ``decision_function`` is ``score_samples`` less this, which is 0 unless ``contamination`` is given.
    estimate_ : MeanEstimate
        The whole result.

    See Also
    --------
    meanshift_fast.robust_mean : The fit behind it, with its references.

    Notes
    -----
    Unlike ``EllipticEnvelope``, it needs no share of outliers, and does not take the inliers to be Gaussian.

    Examples
    --------
    >>> from meanshift_fast.datasets import make_contaminated
    >>> from meanshift_fast.sklearn import RobustMean
    >>> X, _, outliers = make_contaminated(5000, 4, shift=8.0)
    >>> bool(((RobustMean().fit_predict(X) == -1) == outliers).mean() > 0.999)
    True
    """

    def __init__(
        self,
        *,
        target: Literal["huber", "mean"] = "huber",
        cov: Any = None,
        false_alarm: float = 0.001,
        contamination: float | None = None,
        noise: Literal["auto", "gaussian"] = "auto",
        method: Literal["refined", "spectral"] = "refined",
        schedule: PaperSchedule | None = None,
        refit_cov: bool = True,
        nan_policy: Literal["raise", "omit"] = "raise",
        random_state: Any = 0,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> None:
        self.target = target
        self.cov = cov
        self.false_alarm = false_alarm
        self.contamination = contamination
        self.noise = noise
        self.method = method
        self.schedule = schedule
        self.refit_cov = refit_cov
        self.nan_policy = nan_policy
        self.random_state = random_state
        self.workers = workers
        self.progress = progress

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.nan_policy == "omit"
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "RobustMean":
        """Fit to the rows of X; y is ignored. ``sample_weight`` is `robust_mean`'s ``weights``."""
        options = self.get_params(deep=False)
        validate.false_alarm(options.pop("false_alarm"))
        seed = options.pop("random_state")
        share = options.pop("contamination")
        if share is not None and share != 0.5:
            validate.number("contamination", share, 0, 0.5)
        data = self._validated(X, reset=True)
        self.estimate_ = robust_mean(data, weights=_by_position(sample_weight), rng=_rng(seed), **options)
        self.location_ = bare(self.estimate_.mean)
        self.n_features_in_ = len(self.location_)
        self.contamination_ = self.estimate_.contamination
        scores = self.score_samples(X)
        self.offset_ = 0.0 if share is None else float(np.nanquantile(scores, share))
        self.support_ = scores >= 0
        self.dist_ = self.mahalanobis(X)
        return self

    @property
    def covariance_(self) -> Array:
        check_is_fitted(self)
        return bare(self.estimate_.cov)

    @property
    def precision_(self) -> Array:
        cov = np.nan_to_num(self.covariance_)
        # Inverting the correlations keeps columns in very different units from looking singular.
        deviations = np.sqrt(np.where(cov.diagonal() > 0, cov.diagonal(), 1))
        scales = np.outer(deviations, deviations)
        return pinvh(cov / scales, rtol=NULL_EIGENVALUE) / scales

    def get_precision(self) -> Array:
        """The same as ``precision_``."""
        return self.precision_

    def error_norm(self, comp_cov: Any, norm: str = "frobenius", scaling: bool = True, squared: bool = True) -> float:
        """The norm of ``comp_cov - covariance_``, with the options of scikit-learn's covariance estimators."""
        return float(EmpiricalCovariance.error_norm(self, comp_cov, norm, scaling, squared))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Without labels, the mean Gaussian log-likelihood of the rows, as ``MinCovDet`` gives it. With labels of 1 and
        -1, the accuracy of ``predict``, as ``EllipticEnvelope`` gives it."""
        if y is not None:
            return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))
        distances = np.ma.average(np.ma.masked_invalid(self.mahalanobis(X)), weights=sample_weight)
        seen = ~np.isnan(self.location_)
        return (
            float(np.linalg.slogdet(self.precision_[seen][:, seen])[1] - distances - seen.sum() * np.log(2 * np.pi)) / 2
        )

    def mahalanobis(self, X: Any) -> Array:
        """Squared Mahalanobis distances, as scikit-learn's covariance estimators give them; of present cells."""
        check_is_fitted(self)
        table = self.estimate_._new_rows(self._validated(X))
        squared = self.estimate_._squared_distances()
        return self.estimate_._each_row(table, lambda batch: squared(batch.values), self.nan_policy)

    def score_samples(self, X: Any) -> Array:
        """How normal each row is: negative for outliers, and lower the further out a row lies.

        Outliers, and the other rows, are each ranked by their Mahalanobis distance. ``estimate_.inlier_proba`` gives
        probabilities.
        """
        check_is_fitted(self)
        fit = self.estimate_
        squared = fit._squared_distances()

        def scores(batch: Batch) -> Array:
            lengths = np.log1p(np.minimum(squared(batch.values), np.finfo(float).max))
            return np.where(fit._classifier.outliers(batch, self.false_alarm), -1 - lengths, 1 / (1 + lengths))

        return fit._each_row(fit._new_rows(self._validated(X)), scores, self.nan_policy)

    def decision_function(self, X: Any) -> Array:
        """Negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Any:
        """-1 for outliers and for rows with no values, and 1 for the others."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def _validated(self, X: Any, reset: bool = False) -> Any:
        if _goes_as_given(X) and getattr(X, "ndim", 2) == 1:  # a Series is one feature
            return X
        X = _dense(X)
        return validate_data(self, X, reset=reset, skip_check_array=_goes_as_given(X), ensure_all_finite=False)


class RobustRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """The line that most responses follow. It stands in for ``HuberRegressor``, ``RANSACRegressor`` and
    ``TheilSenRegressor``.

    The parameters are those of `meanshift_fast.robust_regression`, with ``rng`` named ``random_state``; and
    ``false_alarm``, as in `Regression.outliers`.

    Attributes
    ----------
    coef_ : ndarray, shape (d,) or (responses, d)
        Those that ``predict`` uses. If the predictors are collinear they are one choice among many, and
        ``estimate_.coef`` has NaN there.
    intercept_, scale_, contamination_ : float or ndarray
    inlier_mask_, outliers_ : ndarray of bool
        The training responses that are no outliers at ``false_alarm``, and those that are. A missing one is in neither.
    estimate_ : Regression
        The whole result.

    Examples
    --------
    >>> from meanshift_fast.sklearn import RobustRegressor
    >>> RobustRegressor().fit([[0], [1], [2], [3], [4], [5]], [1, 3, 5, 70, 9, 11]).predict([[3]]).round().tolist()
    [7.0]
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        target: Literal["huber", "mean"] = "huber",
        false_alarm: float = 0.001,
        scale: Any = None,
        noise: Literal["auto", "gaussian"] = "auto",
        side: Literal["above", "below"] | None = None,
        nan_policy: Literal["raise", "omit"] = "raise",
        random_state: Any = 0,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.target = target
        self.false_alarm = false_alarm
        self.scale = scale
        self.noise = noise
        self.side = side
        self.nan_policy = nan_policy
        self.random_state = random_state
        self.workers = workers
        self.progress = progress

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.nan_policy == "omit"
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, errors: Any = None) -> "RobustRegressor":
        """``sample_weight`` is `robust_regression`'s ``weights``. ``errors`` are the rows' standard errors."""
        options = self.get_params(deep=False)
        false_alarm = validate.false_alarm(options.pop("false_alarm"))
        X = self._validated(X, ensure_min_samples=2)
        if y is None:
            raise ValueError("RobustRegressor requires y to be passed, but the target y is None")
        y = _by_position(y)
        errors = _by_position(errors)
        if not _goes_as_given(y):
            y = check_array(y, ensure_2d=False, ensure_all_finite=self.nan_policy == "raise", input_name="y")
        options |= {"weights": _by_position(sample_weight), "rng": _rng(options.pop("random_state"))}
        self.estimate_ = fit = robust_regression(X, y, errors=errors, **options)
        line = fit._lines.coefs.reshape(*np.shape(fit.intercept), -1)
        self.coef_ = line[..., 1:].copy()
        self.intercept_ = line[..., 0].copy()[()]
        self.scale_ = bare(fit.scale)[()]
        self.contamination_ = bare(fit.contamination)[()]
        self.outliers_ = bare(fit.outliers(X, y, errors=errors, false_alarm=false_alarm))
        self.inlier_mask_ = ~self.outliers_ & ~np.isnan(bare(fit.inlier_proba(X, y, errors=errors)))
        return self

    def predict(self, X: Any) -> Any:
        """The line at each row."""
        check_is_fitted(self)
        return bare(self.estimate_.predict(self._validated(X, reset=False)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination. With ``nan_policy="omit"``, of the rows that have all their values."""
        if self.nan_policy == "raise":
            return float(super().score(X, y, sample_weight))
        found = self.predict(X)
        y = as_floats(held(_by_position(y), "y").values)
        rows = np.isfinite(np.column_stack([found, y])).all(axis=1)
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(r2_score(y[rows], found[rows], sample_weight=weights))

    def _validated(self, X: Any, **options: Any) -> Any:
        X = _dense(X)
        finite = self.nan_policy == "raise"
        return validate_data(self, X, skip_check_array=_goes_as_given(X), ensure_all_finite=finite, **options)

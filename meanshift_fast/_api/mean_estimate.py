"""The result of ``robust_mean``."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._data import tables, validate
from .._data.algebra import orthonormalised
from .._data.batch import Batch
from .._data.gaps import Completion
from .._data.labels import Labels
from .._data.layout import relabelled
from .._data.names import by_name, only
from .._data.resample import Surveyed
from .._data.threads import single_blas_thread
from .._data.units import of_difference, with_unit
from .._data.whitening import Covariance, Whitening, deviations_of, inverse_of
from .._model.classifier import Classifier
from .._model.diagnostics import Diagnostics, in_doubt
from .._model.fit import CovSource, Fit
from .._model.spectrum import Round
from .._multivariate.sample import Data
from .._multivariate.surveyed import Terms, surveyed_mean
from .._native.arrays import Array, Block, Labelled, Mask
from .plots import PLOTTED_ROWS, plot_fit
from .summaries import bare, brief, frame_of


@dataclass(frozen=True, eq=False, repr=False)
class MeanEstimate:
    """The inliers' mean, and what the fit learned on the way.

    It is frozen and picklable, and holds no reference to the data. Pickles are not a stable format across versions.

    Attributes
    ----------
    mean : ndarray or Series, shape (d,)
        Labelled if the data were a pandas frame, and with their unit if they had one.
    stderr : ndarray or Series, shape (d,)
        Standard errors, with the doubt between the explanations that fit. They leave out the bias from shifts too small
        to detect, which `mean_interval` covers.
    contamination : float
        The share of the rows that was set aside, far ones included. The inliers' own tails do not count. A
        `PaperSchedule` counts only rows that are plainly far.
    model_ok : bool
        False if the answer is a plain robust estimate, rests on a choice that the data do not settle, or needed another
        ``cov``. A `ModelWarning` then said why.
    noise : str
        The inliers' shape: "gaussian" if they look it, "empirical" if not, and "none" for identical rows.
    diagnostics : tuple of Diagnostic
        What the fit saw.
    subspace : ndarray, shape (k, d)
        Orthonormal rows that span the directions, in the data's units, in which shifts were found. Rows too far to need
        a direction add none.
    rounds : tuple of Round
        Each spectrum that was examined.
    n_samples, n_omitted : int
        Rows with any value, and the rest.
    cov_source : {"given", "estimated", "regularised"}
    """

    mean: Labelled
    stderr: Labelled
    contamination: float
    model_ok: bool
    subspace: Array
    rounds: tuple[Round, ...]
    n_samples: int
    n_omitted: int
    cov_source: CovSource
    noise: str
    diagnostics: Diagnostics
    _cov: Covariance | Array = field(kw_only=True)
    _classifier: Classifier = field(kw_only=True)
    _labels: Labels = field(kw_only=True)
    _unit: Any = field(kw_only=True)
    _weighted: bool = field(kw_only=True)
    _nan_policy: str = field(kw_only=True)
    _center: Array = field(kw_only=True)  # the mean, with zero for a column that has no values
    _dof: Array | None = field(default=None, kw_only=True)  # under weights or clusters

    @classmethod
    def _of(cls, fit: Fit, data: Data, table: tables.Table, nan_policy: str) -> "MeanEstimate":
        cov = data.cov if fit.cov is None else fit.cov
        assert cov is not None
        spread_unit = of_difference(table.unit)
        present = data.rows.present[: data.d] if data.rows.has_gaps else np.inf
        return cls(
            table.labels.attach(with_unit(np.where(present > 0, fit.mean, np.nan), table.unit)),
            table.labels.attach(with_unit(np.where(present > (fit.cov is not None), fit.stderr, np.nan), spread_unit)),
            float(min(max(fit.contamination, 0), 1)),
            not in_doubt(fit.diagnostics),
            orthonormalised(fit.subspace),
            fit.rounds,
            data.rows.n,
            data.rows.n_omitted,
            fit.cov_source,
            fit.noise,
            fit.diagnostics,
            _cov=cov,
            _classifier=fit.classifier,
            _labels=table.labels,
            _unit=table.unit,
            _weighted=data.has_errors,
            _nan_policy=nan_policy,
            _center=fit.mean,
        )

    def _under(self, fit: Fit, rows: Surveyed) -> "MeanEstimate":
        """From this fit to a resample, the result under the rows' weights and clusters."""
        deviations = self._deviations()
        scaling = Whitening.scaling(self._center, inverse_of(np.where(deviations > 0, deviations, 1)))
        fit, dof = surveyed_mean(fit, Terms(fit, scaling, partial(self._batch, nan_policy=self._nan_policy)), rows)
        count = rows.count
        every = rows.rows.n + rows.rows.n_omitted
        return replace(
            self,
            mean=self._labels.attach(with_unit(np.where(self._empty, np.nan, fit.mean), self._unit)),
            stderr=self._labels.attach(with_unit(np.where(self._empty, np.nan, fit.stderr), of_difference(self._unit))),
            n_samples=count,
            n_omitted=every - count,
            _center=fit.mean,
            _dof=dof,
        )

    @property
    def dof(self) -> Labelled:
        """The degrees of freedom of each ``stderr``, as in `Location.dof`."""
        plain = self.n_samples * (1 - self.contamination) - 1
        return self._labels.attach(np.full(len(self._center), plain) if self._dof is None else self._dof.copy())

    @property
    def cov(self) -> Labelled:
        """The inliers' covariance, shape (d, d); with ``errors``, that of a row whose error is one.

        It is built on each access, so that a wide fit stays small.
        """
        tables.matrix_order(len(self.mean))
        if isinstance(self._cov, Covariance):
            with single_blas_thread:
                matrix = self._cov.dense()
        else:
            matrix = np.diag(self._cov) if self._cov.ndim == 1 else self._cov.copy()
        matrix[self._empty] = np.nan
        matrix[:, self._empty] = np.nan
        return self._labels.attach(with_unit(matrix, None if self._weighted else of_difference(self._unit, 2)))

    def inlier_proba(self, X: Any, *, errors: Any = None, nan_policy: str | None = None) -> Labelled:
        """Each row's probability of being unshifted. The rows may be new ones, and a far one gets zero.

        Labelled columns are matched by name. ``errors`` are needed if the fit had them. ``nan_policy`` is by default
        the fit's. With "omit", a row is scored on the cells that it has, and gets NaN if it has none.

        Examples
        --------
        >>> import meanshift_fast as msf
        >>> fit = msf.robust_mean(msf.datasets.make_contaminated(2000, 2, contamination=0).X)
        >>> fit.inlier_proba([[0, 2], [0, 8]]).tolist()
        [1.0, 0.0]
        """
        return self._by_row(X, errors, nan_policy, self._classifier)

    def outliers(
        self, X: Any, *, errors: Any = None, nan_policy: str | None = None, false_alarm: float = 0.001
    ) -> Labelled:
        """True for each row that lies in a clear shifted group, or further out than an inlier goes with the chance
        ``false_alarm``. A row with no values is False. The other arguments are those of `inlier_proba`.

        Examples
        --------
        >>> import meanshift_fast as msf
        >>> fit = msf.robust_mean(msf.datasets.make_contaminated(2000, 2, contamination=0).X)
        >>> fit.outliers([[0, 2], [0, 5]]).tolist()
        [False, True]
        """
        flags = partial(self._classifier.outliers, false_alarm=validate.false_alarm(false_alarm))
        return self._by_row(X, errors, nan_policy, flags) == 1

    def to_frame(self) -> Any:
        """A pandas frame with a row for each column: its mean, standard error and standard deviation."""
        scale = np.where(self._empty, np.nan, self._deviations())
        return frame_of({"mean": self.mean, "stderr": self.stderr, "scale": scale}, [self._labels.names])

    def plot(self, X: Any, *, errors: Any = None, false_alarm: float = 0.001) -> Any:
        """Draw each row's distance with the outliers marked, and the rows along the main shift.

        Returns the Matplotlib figure. With ``errors``, each row is drawn divided by its error, about the mean.
        """
        rows = self._new_rows(X, errors, "omit").rows("omit", optional=slice(0, len(self._center)))
        batch = self._batch(rows.sample(PLOTTED_ROWS, np.random.default_rng(0)), "omit")
        return plot_fit(batch, self._center, self._classifier, validate.false_alarm(false_alarm), self.model_ok)

    def _by_row(self, X: Any, errors: Any, nan_policy: str | None, function: Callable[[Batch], Any]) -> Labelled:
        table = self._new_rows(X, errors, nan_policy := nan_policy or self._nan_policy)
        values = self._each_row(table, function, nan_policy)
        if table.is_vector and len(self.mean) > 1:
            return values
        rows = tables.one_per_row(X, len(values), self._labels).labelled
        return relabelled(values, None if rows is None else rows.rename(None))

    @cached_property
    def _empty(self) -> Mask:
        """The columns that had no values."""
        return np.isnan(bare(self.mean))

    @cached_property
    def _completion(self) -> Completion:
        return Completion.like(self._center, self._cov)

    def _deviations(self) -> Array:
        return self._cov.deviations() if isinstance(self._cov, Covariance) else deviations_of(self._cov)

    def _each_row(self, table: tables.Table, function: Callable[[Batch], Array], nan_policy: str) -> Array:
        return table.each_row(
            lambda block: function(self._batch(block, nan_policy)), nan_policy, slice(0, len(self._center))
        )

    def _batch(self, block: Block, nan_policy: str) -> Batch:
        batch = Batch.of(block, self._weighted)
        if self._empty.any():  # what the fit has never seen says nothing
            batch = replace(batch, values=np.where(self._empty, self._center, batch.values))
        return batch if nan_policy == "raise" or np.isfinite(batch.values).all() else batch.completed(self._completion)

    def _new_rows(self, X: Any, errors: Any = None, nan_policy: str = "raise") -> tables.Table:
        X, errors = by_name(X, errors=errors)
        table = tables.new_rows(only(X, self._labels.names), self._labels, len(self.mean), unit=self._unit)
        like = None if table.is_vector and len(self.mean) > 1 else X
        return table.with_errors(errors, like, nan_policy) if validate.same_errors(errors, self._weighted) else table

    def _squared_distances(self) -> Callable[[Block], Array]:
        """The function that gives a block's squared Mahalanobis distances."""
        if isinstance(self._cov, Covariance):
            return self._cov.squared_distances(self._center)
        return Whitening.of_covariance(self._center, self._cov).squared_norms

    def __repr__(self) -> str:
        return (
            f"MeanEstimate(mean={brief(self.mean)}, contamination={self.contamination:.3f}, noise={self.noise!r}, "
            f"model_ok={self.model_ok}, n_samples={self.n_samples}, cov_source={self.cov_source!r})"
        )

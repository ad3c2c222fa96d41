"""The result of ``robust_mean``."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._data import tables, validate
from .._data.algebra import orthonormalised
from .._data.batch import Batch
from .._data.gaps import Completion
from .._data.labels import Labels
from .._data.layout import relabelled
from .._data.threads import single_blas_thread
from .._data.units import of_difference, with_unit
from .._data.whitening import Covariance, Whitening, deviations_of
from .._model.classifier import Classifier
from .._model.diagnostics import Diagnostics, in_doubt
from .._model.fit import CovSource, Fit
from .._model.spectrum import Round
from .._multivariate.sample import Data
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
        The estimated share of shifted rows, far ones included. The inliers' own tails do not count. A `PaperSchedule`
        counts only rows that are plainly far.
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
        matrix[self._empty], matrix[:, self._empty] = np.nan, np.nan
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
        table = self._new_rows(X, errors, nan_policy := nan_policy or self._nan_policy)
        probabilities = self._each_row(table, self._classifier, nan_policy)
        one_row = table.is_vector and len(self.mean) > 1
        rows = tables.one_per_row(X, len(probabilities), self._labels).labelled
        return probabilities if one_row else relabelled(probabilities, rows.rename(None) if rows is not None else None)

    def to_frame(self) -> Any:
        """A pandas frame with a row for each column: its mean, standard error and standard deviation."""
        deviations = self._cov.deviations() if isinstance(self._cov, Covariance) else deviations_of(self._cov)
        scale = np.where(self._empty, np.nan, deviations)
        return frame_of({"mean": self.mean, "stderr": self.stderr, "scale": scale}, [self._labels.names])

    def plot(self, X: Any, *, errors: Any = None) -> Any:
        """Draw the spectrum, and the rows along the main shift split into the inliers and the shifted.

        Returns the Matplotlib figure. With ``errors``, each row is drawn divided by its error, about the mean.
        """
        rows = self._new_rows(X, errors, "omit").rows("omit", optional=slice(0, len(self._center)))
        batch = self._batch(rows.sample(PLOTTED_ROWS, np.random.default_rng(0)), "omit")
        return plot_fit(batch, self._center, self._classifier, self.rounds, self.model_ok)

    @cached_property
    def _empty(self) -> Mask:
        """The columns that had no values."""
        return np.isnan(bare(self.mean))

    @cached_property
    def _completion(self) -> Completion:
        return Completion.like(self._center, self._cov)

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
        table = tables.new_rows(X, self._labels, len(self.mean), unit=self._unit)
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

"""The result of ``robust_mean``."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._data import validate
from .._data.algebra import orthonormalised
from .._data.batch import Batch
from .._data.containers import with_unit
from .._data.labels import Labels
from .._data.threads import single_blas_thread
from .._data.whitening import Covariance, Whitening
from .._model.classifier import Classifier
from .._model.diagnostics import Diagnostics, in_doubt
from .._model.fit import CovSource, Fit
from .._model.spectrum import Round
from .._multivariate.sample import Data
from .._native.arrays import Array, Block, Labelled
from .plots import PLOTTED_ROWS, plot_fit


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
        The estimated share of shifted rows, far ones included. The inliers' own tails do not count. The spectral method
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
        Rows used, and rows dropped as missing.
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

    @classmethod
    def _of(cls, fit: Fit, data: Data, table: validate.Table) -> "MeanEstimate":
        cov = data.cov if fit.cov is None else fit.cov
        assert cov is not None
        return cls(
            table.labels.attach(with_unit(fit.mean.copy(), table.unit)),
            table.labels.attach(with_unit(fit.stderr, table.unit)),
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
        )

    @property
    def cov(self) -> Labelled:
        """The inliers' covariance, shape (d, d); with ``errors``, that of a row whose error is one.

        It is built on each access, so that a wide fit stays small.
        """
        validate.matrix_order(len(self.mean))
        if isinstance(self._cov, Covariance):
            with single_blas_thread:
                matrix = self._cov.dense()
        else:
            matrix = np.diag(self._cov) if self._cov.ndim == 1 else self._cov.copy()
        return self._labels.attach(with_unit(matrix, None if self._weighted else self._unit, 2))

    def inlier_proba(self, X: Any, *, errors: Any = None, nan_policy: str = "raise") -> Labelled:
        """Each row's probability of being unshifted. The rows may be new ones, and a far one gets zero.

        Labelled columns are matched by name. ``errors`` are needed if the fit had them. With ``nan_policy="omit"``, a
        row with a missing value gets NaN.

        Examples
        --------
        >>> import meanshift_fast as msf
        >>> fit = msf.robust_mean(msf.datasets.make_contaminated(2000, 2, contamination=0).X)
        >>> fit.inlier_proba([[0, 2], [0, 8]]).tolist()
        [1.0, 0.0]
        """
        table = self._new_rows(X, errors, nan_policy)
        probabilities = table.each_row(self._on_batches(self._classifier), nan_policy)
        one_row = table.is_vector and len(self.mean) > 1
        return probabilities if one_row else Labels.of_index(X).attach(probabilities)

    def plot(self, X: Any, *, errors: Any = None) -> Any:
        """Draw the spectrum, and the rows along the main shift split into the inliers and the shifted.

        Returns the Matplotlib figure. Rows with missing values are left out. With ``errors``, each row is drawn divided
        by its error, about the mean.
        """
        sample = self._new_rows(X, errors, "omit").rows("omit").sample(PLOTTED_ROWS, np.random.default_rng(0))
        batch = Batch.of(sample, self._weighted)
        return plot_fit(batch, np.asarray(self.mean), self._classifier, self.rounds, self.model_ok)

    def _on_batches(self, function: Callable[[Batch], Array]) -> Callable[[Block], Array]:
        weighted = self._weighted
        return lambda block: function(Batch.of(block, weighted))

    def _new_rows(self, X: Any, errors: Any = None, nan_policy: str = "raise") -> validate.Table:
        table = validate.new_rows(X, self._labels, len(self.mean), unit=self._unit)
        like = None if table.is_vector and len(self.mean) > 1 else X
        return table.with_errors(errors, like, nan_policy) if validate.same_errors(errors, self._weighted) else table

    def _squared_distances(self) -> Callable[[Block], Array]:
        """The function that gives a block's squared Mahalanobis distances."""
        if isinstance(self._cov, Covariance):
            return self._cov.squared_distances(np.asarray(self.mean))
        return Whitening.of_covariance(np.asarray(self.mean), self._cov).squared_norms

    def __repr__(self) -> str:
        mean = np.array2string(np.asarray(self.mean), precision=4, threshold=6, edgeitems=2, separator=", ")
        return (
            f"MeanEstimate(mean={mean}, contamination={self.contamination:.3f}, noise={self.noise!r}, "
            f"model_ok={self.model_ok}, n_samples={self.n_samples}, cov_source={self.cov_source!r})"
        )

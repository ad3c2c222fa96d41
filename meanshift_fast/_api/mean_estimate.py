"""The result of ``robust_mean``."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._data import validate
from .._data.labels import Labels
from .._data.rows import Rows
from .._data.threads import single_blas_thread
from .._data.whitening import Covariance, Whitening
from .._kernels.arrays import Array, Block, Labelled
from .._model.classifier import Classifier
from .._model.diagnostics import Diagnostics, in_doubt
from .._model.fit import CovSource, Fit
from .._model.spectrum import Round
from .plots import plot_fit


@dataclass(frozen=True, eq=False, repr=False)
class MeanEstimate:
    """The majority's mean, and what the fit learned on the way. It holds no reference to the data.

    Where there is no mixture (``model_ok`` is False, or ``method="spectral"``), the fields describe the bulk:
    the rows that were not set aside.

    Attributes
    ----------
    mean : ndarray or Series, shape (d,)
    stderr : ndarray or Series, shape (d,)
        Standard errors if the fitted mixture is right. They leave out the bias from shifts too small to detect,
        which `mean_interval` covers.
    contamination : float
        The estimated share of shifted rows.
    model_ok : bool
        False if the data contradict the model or the given ``cov``; a `ModelWarning` then said why.
    subspace : ndarray, shape (k, d)
        Orthonormal rows that span the directions, in the data's units, in which shifts were found.
    rounds : tuple of Round
        Each round's dimension, beta, threshold and eigenvalues.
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

    @classmethod
    def _of(cls, fit: Fit, rows: Rows, given_cov: Array | None, labels: Labels) -> "MeanEstimate":
        cov = given_cov if fit.cov is None else fit.cov
        assert cov is not None
        return cls(
            labels.attach(fit.mean.copy()),
            labels.attach(fit.error.deviations()),
            float(np.clip(fit.contamination, 0, 1)),
            not in_doubt(fit.diagnostics),
            np.linalg.qr(fit.subspace.T)[0].T,
            fit.rounds,
            rows.n,
            rows.n_omitted,
            fit.cov_source,
            fit.noise,
            fit.diagnostics,
            _cov=cov,
            _classifier=fit.classifier,
            _labels=labels,
        )

    @property
    def cov(self) -> Labelled:
        """The inliers' covariance, shape (d, d). It is built on each access, so that a wide fit stays small."""
        validate.matrix_order(len(self.mean))
        if isinstance(self._cov, Covariance):
            with single_blas_thread:
                return self._labels.attach(self._cov.dense())
        return self._labels.attach(np.diag(self._cov) if self._cov.ndim == 1 else self._cov.copy())

    def inlier_proba(self, X: Any, *, nan_policy: str = "raise") -> Labelled:
        """Each row's probability of being unshifted. The rows may be new ones.

        Labelled columns are matched by name. With ``nan_policy="omit"``, a row with a missing value gets NaN.
        """
        table = self._new_rows(X)
        probabilities = table.each_row(self._classifier, nan_policy)
        one_row = table.is_vector and len(self.mean) > 1
        return probabilities if one_row else Labels.of_index(X).attach(probabilities)

    def _new_rows(self, X: Any) -> validate.Table:
        return validate.new_rows(X, self._labels, len(self.mean))

    def _squared_distances(self) -> Callable[[Block], Array]:
        """The function that gives a block's squared Mahalanobis distances."""
        if isinstance(self._cov, Covariance):
            return self._cov.squared_distances(np.asarray(self.mean))
        return Whitening.of_covariance(np.asarray(self.mean), self._cov).squared_norms

    def plot(self, X: Any) -> Any:
        """Draw the spectrum against the noise edge, and the rows along the main shift with the fitted parts.

        Returns the Matplotlib figure. Rows with missing values are left out.
        """
        rows = self._new_rows(X).rows("omit")
        return plot_fit(rows, np.asarray(self.mean), self._classifier, self.rounds, self.model_ok)

    def __repr__(self) -> str:
        mean = np.array2string(np.asarray(self.mean), precision=4, threshold=6, edgeitems=2, separator=", ")
        return (
            f"MeanEstimate(mean={mean}, contamination={self.contamination:.3f}, model_ok={self.model_ok}, "
            f"n_samples={self.n_samples}, cov_source={self.cov_source!r})"
        )

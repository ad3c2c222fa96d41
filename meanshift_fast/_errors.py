"""How a fit reports that the data disagree with what it assumed."""


class ModelWarning(UserWarning):
    """The data contradict the model or the given ``cov``. The message says what was seen and what was returned."""


class CovarianceContradictedError(Exception):
    """Raised by a stage that finds the given covariance wrong, and caught by ``robust_mean``."""

    def __init__(self, variance_ratio: float) -> None:
        super().__init__(variance_ratio)
        self.variance_ratio = variance_ratio

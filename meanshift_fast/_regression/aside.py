"""Where the rows that were set aside lie, and whether the remote ones should come back."""

import numpy as np

from .._model import settings
from .._native.arrays import Array, Block, Mask
from .outline import beyond_the_kept
from .predictors import Predictors
from .problem import Fits, Frame
from .sandwich import Sandwich

# A majority is clear if it passes one half by so many standard errors, as in the fit to one feature.
MAJORITY_ERRORS = 3
# Beside a row of a larger squared length, the others would be lost in rounding.
MOST_LENGTH = 1e10


def split_shares(predictors: Predictors, aside: Mask, present: Mask) -> Array:
    """For each response, the share that is kept of a part of the design with no clear majority, or else NaN. The masks
    are responses by rows.

    The part is where least squares on the other rows predicts that a row is as good as tied. For a factor that is a
    level, however it is coded.
    """
    rules = settings.regressions
    shares = np.full(len(aside), np.nan)
    some = aside.sum(axis=1) >= rules.doubted_rows
    if not some.any():
        return shares
    columns = predictors.columns
    aside = aside[some]
    present = present[some]
    margins = aside - rules.split_share * present
    predicted = margins @ columns.T @ columns - margins * np.einsum("ji,ji->i", columns, columns)
    part = present & (predicted > 0)
    lost = (aside & part).sum(axis=1)
    size = np.maximum(part.sum(axis=1), 1)
    lost_share = lost / size
    least_share = np.maximum(rules.split_share, 0.5 - MAJORITY_ERRORS * 0.5 / np.sqrt(size))
    is_split = (lost >= rules.doubted_rows) & (lost_share > least_share)
    shares[some] = np.where(is_split, 1 - lost_share, np.nan)
    return shares


def end_shares(values: Array, aside: Mask, present: Mask, remote: Array) -> Array:
    """For each response, the share of rows that are remote or lie beyond all kept rows at the worst end of a predictor,
    if they are many, or else NaN."""
    rules = settings.regressions
    counts = present.sum(axis=1) + remote
    least = np.maximum(rules.end_share * counts, rules.doubted_rows)
    lost = remote.astype(float)
    some = aside.sum(axis=1) + remote >= least
    if some.any():
        lost[some] += beyond_the_kept(np.array(values.T, float, order="C"), aside[some], (present & ~aside)[some])
    return np.where(lost >= least, lost / np.maximum(counts, 1), np.nan)


def vouched(far: Block, frame: Frame, fits: Fits) -> Mask:
    """Remote rows by responses: those that the line predicts, and that no ordinary predictor would explain.

    A sentinel stands for an ordinary value, so its row has an ordinary response. It would flatten the line, and an
    uncertain slope cannot speak against it. A response that equals the remote value is the same sentinel.
    """
    outline = frame.outline
    basis = frame.basis
    bound = settings.regressions.vouching_errors
    values = far[:, : frame.problem.d]
    responses = frame.centred(far)
    sandwich = Sandwich.of(fits.sums, basis.size)
    variances = sandwich.squares / np.maximum(sandwich.kept - sandwich.rank, 1)
    with np.errstate(over="ignore", invalid="ignore"):
        relative = outline.scales(values, fits.scale_slopes).T / sandwich.typical_scale
        noise = variances * (relative / frame.precisions(far)[:, None]) ** 2

        columns, lengths = basis.columns(values)
        line_variances = np.einsum("kij,ij->jk", sandwich.cov @ columns, columns)
        rounding = settings.regressions.rounding * np.abs(responses)
        errors = np.sqrt(noise + line_variances) + rounding
        is_predicted = np.abs(responses - (fits.coefs @ columns).T) <= bound * errors

        is_remote = np.abs(values - outline.median) > outline.reach
        columns = basis.columns(np.where(is_remote, outline.median, values))[0]
        effects = fits.coefs @ basis.in_units()[1:, : basis.size].T / basis.whitening.inverse_scale
        spreads = np.sqrt(noise + is_remote @ effects.T**2)
        is_ordinary = np.abs(responses - (fits.coefs @ columns).T) <= bound * spreads
    code = values[np.arange(len(values)), is_remote.argmax(axis=1)]
    is_code = far[:, frame.problem.responses] == code[:, None]
    return np.asarray(is_predicted & ~is_ordinary & ~is_code & (lengths < MOST_LENGTH)[:, None])

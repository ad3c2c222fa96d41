"""From the fit to a resample to the answer under weights and clusters."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._data.algebra import TINY
from .._data.batch import Batch
from .._data.resample import Design, Surveyed
from .._data.whitening import Whitening
from .._model.fit import Fit
from .._model.influence import as_fitted, spread_of
from .._native.arrays import Array, Block
from .centre import Knee


@dataclass(frozen=True)
class Terms:
    """Each present cell's pull on its column's mean, and the slope of that. Both are rows by columns."""

    fit: Fit
    scaling: Whitening  # about the mean, in units that keep squares in range
    read: Callable[[Block], Batch]  # completes the rows that have gaps

    def __call__(self, block: Block, design: Design) -> tuple[Array, Array]:
        batch = self.read(block)
        chances, distances = self.fit.classifier.with_distances(batch)
        chances = as_fitted(chances, design.draws, self.fit.contamination)
        masses = batch.standardised(chances * Knee(self.fit.knee)(distances), 2)
        slopes = masses[:, None] * np.isfinite(block[:, : len(self.fit.mean)])
        return slopes * self.scaling.whiten(batch.values), slopes


def surveyed_mean(fit: Fit, terms: Terms, rows: Surveyed) -> tuple[Fit, Array]:
    """And each column's degrees of freedom."""
    pull, mass, drawn_pull, drawn_mass, drawn_squares = rows.sum(partial(_totals, terms))
    mass = np.maximum(mass, TINY)
    drawn_mass = np.maximum(drawn_mass, TINY)
    spread = spread_of(rows, partial(_influences, terms, pull / mass, mass))
    own = (fit.stderr * terms.scaling.inverse_scale) ** 2
    # What the rows' influences leave out of the fit's own variance is mostly its doubt.
    doubt = np.maximum(own - drawn_squares / drawn_mass / drawn_mass, 0)
    variance = spread.products * spread.widening(fit.contamination) ** 2 + doubt
    mean = fit.mean + terms.scaling.displacements(pull / mass - drawn_pull / drawn_mass)
    return replace(fit, mean=mean, stderr=terms.scaling.displacements(np.sqrt(variance))), spread.dof


def _totals(terms: Terms, block: Block, design: Design) -> Array:
    pulls, slopes = terms(block, design)
    weights = design.weights
    draws = design.draws
    return np.array([weights @ pulls, weights @ slopes, draws @ pulls, draws @ slopes, draws @ pulls**2])


def _influences(terms: Terms, move: Array, mass: Array, block: Block, design: Design) -> tuple[Array, Array]:
    pulls, slopes = terms(block, design)
    shares = design.weights[:, None] / mass
    return (pulls - slopes * move) * shares, slopes * shares

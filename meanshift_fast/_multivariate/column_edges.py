"""Where the fit to each column alone begins to set cells aside. A row with gaps may show its shift in no other way."""

from dataclasses import dataclass

import numpy as np

from .._data.batch import Batch
from .._model import settings
from .._model.feature import Stated
from .._model.settings import ramps
from .._native.arrays import Array, Mask
from .columns import column_fits


@dataclass(frozen=True)
class ColumnEdges:
    center: Array
    reaches: Array  # below and above, for a row whose error is one

    @classmethod
    def pair_of(cls, batch: Batch, plain_mean: bool) -> tuple["ColumnEdges", "ColumnEdges"]:
        """The columns' own edges; and the same, moved out as far as what lies beyond them is few or near."""
        centers = []
        own = []
        remote = []
        for cells, errors, answers in column_fits(batch, Stated(plain_mean=plain_mean)):
            reaches = np.array([answers["reach_below"], answers["reach_above"]])
            reaches[:, ~(answers["scale"] > 0)] = np.inf
            with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
                offsets = cells - answers["mean"][:, None]
                if errors is not None:
                    offsets /= errors
                strength = _remoteness(offsets, reaches, answers["scale"], answers["n"])
                remote.append(np.where(strength > 0, reaches / strength, np.inf))
            centers.append(answers["mean"])
            own.append(reaches)
        center = np.concatenate(centers)
        return cls(center, np.concatenate(own, axis=1)), cls(center, np.concatenate(remote, axis=1))

    def passed(self, batch: Batch) -> Mask:
        """The rows that have a present cell beyond an edge."""
        which = np.isfinite(self.reaches).any(axis=0)
        values = batch.values[:, which]
        with np.errstate(over="ignore", invalid="ignore"):
            offsets = batch.standardised((values - self.center[which]).T).T
        beyond = (offsets < -self.reaches[0, which]) | (offsets > self.reaches[1, which])
        beyond &= np.isfinite(values)
        if batch.gaps is not None:
            beyond &= ~batch.gaps.missing[:, which]
        return np.asarray(beyond.any(axis=1))


def _remoteness(offsets: Array, reaches: Array, scales: Array, present: Array) -> Array:
    """For each side and column, how far the cells beyond its edge are a remote group."""
    rules = settings.many_columns
    beyond = np.array([-offsets, offsets]) > reaches[:, :, None]
    counts = beyond.sum(axis=2)
    distances = np.where(beyond, np.abs(offsets), 0).sum(axis=2) / counts
    return ramps(distances / scales, rules.remote) * ramps(counts / present / rules.column_group, (1, 2))

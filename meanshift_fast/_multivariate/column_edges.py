"""Where the fit to each column by itself begins to set cells aside. A row with gaps may show its shift in no other way."""

from dataclasses import dataclass

import numpy as np

from .._data.algebra import TINY
from .._data.batch import Batch
from .._model import settings
from .._model.feature import Stated
from .._native.arrays import Array, Mask
from .columns import column_fits


@dataclass(frozen=True)
class ColumnEdges:
    center: Array
    reaches: Array  # below and above, for a row whose error is one

    @classmethod
    def of(cls, batch: Batch, plain_mean: bool, only_remote: bool = False) -> "ColumnEdges":
        """With ``only_remote``, an edge recedes as far as what lies beyond it is few or near."""
        rules = settings.many_columns
        centers, reaches = [], []
        for cells, errors, answers in column_fits(batch, Stated(plain_mean=plain_mean)):
            own = np.array([answers["reach_below"], answers["reach_above"]])
            own[:, ~(answers["scale"] > 0)] = np.inf
            if only_remote:
                with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
                    offsets = (cells - answers["mean"][:, None]) / (1 if errors is None else errors)
                    beyond = np.array([-offsets, offsets]) > own[:, :, None]
                    distance = np.where(beyond, np.abs(offsets), 0).sum(axis=2) / (beyond.sum(axis=2) + TINY)
                    strength = settings.ramps(distance / answers["scale"], rules.remote)
                    strength *= settings.ramps(beyond.sum(axis=2) / answers["n"], (rules.column_group, 2 * rules.column_group))
                    own = np.where(strength > 0, own / strength, np.inf)
            centers.append(answers["mean"])
            reaches.append(own)
        return cls(np.concatenate(centers), np.concatenate(reaches, axis=1))

    def passed(self, batch: Batch) -> Mask:
        """The rows that have a cell beyond an edge."""
        which = np.isfinite(self.reaches).any(axis=0)
        with np.errstate(over="ignore", invalid="ignore"):
            offsets = batch.standardised((batch.values[:, which] - self.center[which]).T).T
        beyond = (offsets < -self.reaches[0, which]) | (offsets > self.reaches[1, which])
        present = np.isfinite(batch.values) if batch.gaps is None else ~batch.gaps.missing
        return np.asarray((beyond & present[:, which]).any(axis=1))

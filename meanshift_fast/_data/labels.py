"""Column labels: read from data frames, matched between arguments, and put back on results."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native.arrays import Array, Labelled
from .kinds import is_pandas, is_xarray


@dataclass(frozen=True)
class Labels:
    """Names along one axis: a pandas index, which results carry too; a list, only for matching; or None."""

    names: Any = None
    dim: Any = None  # the axis's own name, in an xarray
    units: dict[Any, Any] | None = None  # of the columns, if they differ

    @classmethod
    def of_index(cls, table: Any) -> "Labels":
        if is_xarray(table) and table.dims[0] in table.indexes:
            return cls(list(table.indexes[table.dims[0]]))
        return cls(table.index if is_pandas(table) else None)

    def positions_in(self, other: "Labels", argument: str) -> slice | list[int]:
        """The index that puts the other's entries in our order. Without names on both sides, order is position."""
        if self.names is None or other.names is None or list(self.names) == list(other.names):
            return slice(None)
        position = {name: i for i, name in enumerate(other.names)}
        if not len(position) == len(other.names) == len(self.names) or set(position) != set(self.names):
            raise ValueError(
                f"the labels of {argument}, {list(other.names)}, do not match the columns {list(self.names)} "
                "one to one; rename them, or pass a plain array to match by position"
            )
        return [position[name] for name in self.names]

    def attach(self, values: Array, columns: "Labels | None" = None) -> Labelled:
        """The values with these names on their first axis, and ``columns`` on a second."""
        if self.names is None or isinstance(self.names, list):
            return values
        import pandas

        if np.ndim(values) == 1:
            return pandas.Series(values, index=self.names)
        return pandas.DataFrame(values, index=self.names, columns=(columns or self).names)

"""Tables as dataclasses of arrays that share their first axis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

_BLANK = {"f": np.nan, "i": -1, "b": False}  # by NumPy's kind of data


@dataclass(frozen=True, eq=False)
class Columns:
    """A table whose fields are its columns. Indexing it selects rows."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    @classmethod
    def none(cls) -> Self:
        """Return a stand-in with no rows, whose columns have no particular shape or type."""
        return cls(**{column.name: np.empty(0) for column in fields(cls)})

    @classmethod
    def concatenate(cls, tables: Sequence[Self]) -> Self:
        """Return the rows of one or more tables."""
        return cls(*(np.concatenate([getattr(t, f.name) for t in tables]) for f in fields(cls)))


def concatenate_named(
    tables: Sequence[Mapping[str, np.ndarray]], lengths: Sequence[int]
) -> dict[str, np.ndarray]:
    """Return the rows of tables of these lengths, which need not have the same columns.

    Where a table lacks a column, its rows are blank: NaN, -1 or False.
    """
    dtypes = {name: column.dtype for table in tables for name, column in table.items()}
    joined = {}
    for name, dtype in dtypes.items():
        pieces = [
            table[name] if name in table else np.full(length, _BLANK[dtype.kind], dtype)
            for table, length in zip(tables, lengths, strict=True)
        ]
        joined[name] = np.concatenate(pieces)
    return joined

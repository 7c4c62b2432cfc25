"""A validated table: named columns of one length, and the weights of its rows."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from gsquare._jit import Ints
from gsquare.data.names import Names
from gsquare.data.numbers import read_weights
from gsquare.data.sources import Column, read_column, read_table

MAX_ROWS = 2**31 - 1


class Table(NamedTuple):
    names: Names
    columns: list[Column]
    weights: Ints | None
    source_rows: Ints | None  # Each row's place in the input, if rows of weight 0 were dropped.

    def source_row(self, row: int) -> int:
        return row if self.source_rows is None else int(self.source_rows[row])


def load_table(data: Any, weights: Any = None, min_columns: int = 2) -> Table:
    """Read and check `data`. `weights` is an array, or the name of a column to set aside."""
    if isinstance(data, Table) and weights is None:
        return data
    labels, columns = read_table(data)
    counts = None
    if isinstance(weights, Hashable) and not isinstance(weights, tuple | range | None):
        position = Names(labels).find(weights)
        counts = read_weights(columns.pop(position), labels.pop(position))
    elif weights is not None:
        counts = read_weights(read_column(weights, "weights"), "weights")
    _check_shape(labels, columns, counts, min_columns)
    return weighted_table(Names(labels), columns, counts)


def weighted_table(names: Names, columns: list[Column], weights: Ints | None) -> Table:
    """A table without its rows of weight 0."""
    if weights is None or weights.all():
        return Table(names, columns, weights, None)
    kept = np.flatnonzero(weights)
    columns = [column._replace(codes=column.codes[kept]) for column in columns]
    return Table(names, columns, weights[kept], kept)


def _check_shape(
    labels: list[Hashable], columns: list[Column], weights: Ints | None, min_columns: int
) -> None:
    if len(columns) < min_columns:
        raise ValueError(f"Expected at least {min_columns} columns, but found {len(columns)}.")
    n_rows = len(columns[0].codes)
    for label, column in zip(labels, columns, strict=True):
        if len(column.codes) != n_rows:
            raise ValueError(
                f"Column {label!r} has {len(column.codes)} rows and column {labels[0]!r} has "
                f"{n_rows}: all columns must have the same length."
            )
    if n_rows == 0:
        raise ValueError("The data has no rows. Expected one row for each sample.")
    if n_rows > MAX_ROWS:
        raise ValueError(f"{n_rows:,} rows exceed the limit of {MAX_ROWS:,}. Use weights.")
    if weights is not None and len(weights) != n_rows:
        raise ValueError(f"There are {len(weights)} weights for {n_rows} rows: give one a row.")

"""A validated table: named columns of one length, and the weights of its rows."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare._names import Names
from gsquare.data.columns import ByteColumns, Column, check_row_count
from gsquare.data.numbers import check_total_weight, check_weight_count, read_weights
from gsquare.data.sources import read_column, read_table


class Survey(NamedTuple):
    weights: Floats  # Those above zero have a mean of 1.
    clusters: Ints  # Numbered from 0. Without clusters, each row is its own.


class Table(NamedTuple):
    names: Names
    columns: Sequence[Column]
    weights: Ints | None
    source_rows: Ints | None  # Each row's place in the input, if rows of weight 0 were dropped.
    survey: Survey | None = None

    @property
    def n_rows(self) -> int:
        return _lengths(self.columns)[0]

    @property
    def total_weight(self) -> int:
        return self.n_rows if self.weights is None else int(self.weights.sum())

    def take(self, columns: Sequence[int] | None = None) -> "Table":
        """A table of some of the columns, or of all."""
        if columns is None:
            return self
        names = Names([self.names.labels[j] for j in columns])
        if isinstance(self.columns, ByteColumns):
            return self._replace(names=names, columns=ByteColumns(self.columns.matrix[:, columns]))
        return self._replace(names=names, columns=[self.columns[j] for j in columns])

    def changed(self, changes: Mapping[Any, Callable[[Column], Column]]) -> "Table":
        """The table with a function applied to each column that has one, by its name."""
        if changes.keys().isdisjoint(self.names.labels):
            return self
        pairs = zip(self.names.labels, self.columns, strict=True)
        return self._replace(columns=[changes[n](c) if n in changes else c for n, c in pairs])


def load_table(data: Any, weights: Any = None, min_columns: int = 2) -> Table:
    """Read and check `data`. `weights` is an array, or the name of a column to set aside."""
    if isinstance(data, Table) and weights is None:
        return data
    table, _ = make_table(*read_table(data), weights, min_columns)
    check_total_weight(table.total_weight)
    return table


def is_label(weights: Any) -> bool:
    return isinstance(weights, Hashable) and not isinstance(weights, tuple | range | None)


def make_table(
    labels: list[Hashable], columns: Sequence[Column], weights: Any, min_columns: int
) -> tuple[Table, int]:
    """The table, and how many rows there were before those of weight 0 went."""
    counts = None
    if is_label(weights):
        position, labels, columns = Names(labels).find(weights), list(labels), list(columns)
        counts = read_weights(columns.pop(position), labels.pop(position))
    elif weights is not None:
        counts = read_weights(read_column(weights, "weights"), "weights")
    check_width(len(columns), min_columns)
    n_rows = _check_rows(labels, columns, counts)
    return weighted_table(Names(labels), columns, counts), n_rows


def weighted_table(names: Names, columns: Sequence[Column], weights: Ints | None) -> Table:
    """A table without its rows of weight 0."""
    if weights is None or weights.all():
        return Table(names, columns, weights, None)
    kept = np.flatnonzero(weights)
    columns = [column._replace(codes=column.codes[kept]) for column in columns]
    return Table(names, columns, weights[kept], kept)


def _lengths(columns: Sequence[Column]) -> list[int]:
    if isinstance(columns, ByteColumns):
        return [len(columns.matrix)]
    return [len(column.codes) for column in columns]


def check_width(width: int, min_columns: int) -> None:
    if width < min_columns:
        raise ValueError(f"Expected at least {min_columns} columns, but found {width}.")


def _check_rows(labels: list[Hashable], columns: Sequence[Column], weights: Ints | None) -> int:
    n_rows, *lengths = _lengths(columns)
    for label, length in zip(labels[1:], lengths, strict=False):
        if length != n_rows:
            raise ValueError(
                f"Column {label!r} has {length} rows and column {labels[0]!r} has "
                f"{n_rows}: all columns must have the same length."
            )
    if n_rows == 0:
        raise ValueError("The data has no rows. Expected one row for each sample.")
    check_row_count(n_rows)
    if weights is not None:
        check_weight_count(weights, n_rows)
    return n_rows

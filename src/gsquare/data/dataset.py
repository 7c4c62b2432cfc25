"""Categorical columns packed into bytes, ready to be counted."""

import copy
import hashlib
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gsquare._jit import Indices, Ints
from gsquare.data.codebook import Codebook
from gsquare.data.columns import MISSING, ByteColumns, Column, Labels, narrowed
from gsquare.data.encoding import encode
from gsquare.data.kinds import is_real_valued
from gsquare.data.numbers import check_weight_count, read_weights
from gsquare.data.sources import read_column
from gsquare.data.table import Table, weighted_table

MAX_LEVELS = 2**24 - 1
Match = Mapping[int, NDArray[np.bool_]]  # For some columns, which of their codes match.


class Dataset(Codebook):
    """A private, encoded copy of a table.

    A column's codes take one row of `planes` for each byte that they need, low byte first. Column
    j is `planes[first_plane[j]:first_plane[j + 1]]`.
    """

    def __init__(self, table: Table, missing: str = "drop", threads: int = 1) -> None:
        columns = table.columns
        if isinstance(columns, ByteColumns):
            labels = [Labels(np.arange(256).astype(columns.matrix.dtype))] * len(columns)
        else:
            labels = [Labels(column.labels, column.declared, column.ordered) for column in columns]
        self.weights = np.empty(0, np.int64) if table.weights is None else table.weights
        self.planes, self.first_plane, coding = encode(columns, table.n_rows, self.weights, threads)
        super().__init__(table.names, labels, coding, table.n_rows, missing)
        self._source_rows, self.survey = table.source_rows, table.survey
        if missing == "raise" and (gaps := first_gaps(self)):
            raise missing_value(self, gaps, self.find_rows(gaps)[0])

    def row_weights(self) -> Ints:
        return self.weights if len(self.weights) else np.ones(self.n_rows, np.int64)

    def reweighted(self, weights: Any) -> "Dataset":
        """The same codes, shared and not copied, with other weights. These may be zero."""
        weights = read_weights(read_column(weights, "weights"), "weights")
        check_weight_count(weights, self.n_rows)
        other = copy.copy(self)
        for derived in "total_weight", "observed_weights", "entropies":
            vars(other).pop(derived, None)
        other.kinds = self.kinds  # A resample must not change a column's kind.
        other.weights, other.totals = weights, np.zeros_like(self.totals)
        as_floats = weights.astype(np.float64)  # Or `bincount` would convert them for each column.
        for column, start in enumerate(self.first_code):
            totals = np.bincount(self.codes(column), as_floats)
            other.totals[start : start + len(totals)] = totals
        return other

    def find_rows(self, match: Match) -> tuple[int, int]:
        """The first row of the caller's table that matches in every column, and how many do."""
        rows = np.logical_and.reduce([codes[self.codes(j)] for j, codes in match.items()])
        first = int(rows.argmax())
        first = first if self._source_rows is None else int(self._source_rows[first])
        return first, int(np.count_nonzero(rows))

    def codes(self, column: int, rows: Any = slice(None)) -> Indices:
        planes = self.planes[self.first_plane[column] : self.first_plane[column + 1], rows]
        codes: Indices = planes[0].astype(np.uint32)
        for byte in range(1, len(planes)):
            codes |= planes[byte].astype(np.uint32) << 8 * byte
        return codes

    def column(self, column: int) -> Column:
        """One column by itself, labelled by its ranks if it has an order, and else by its codes."""
        codes, kept = self.codes(column), int(self.kept[column])
        ranks = self.ranks[self.first_code[column] :][: self.sizes[column]]
        if ranks.max() >= 0:  # "Missing" has no rank, so it stays missing under every policy.
            return narrowed(ranks[codes], range(ranks.max() + 1), declared=True, ordered=True)
        signed = np.where(codes < kept, codes.view(np.int32), MISSING)
        return narrowed(signed, range(kept), declared=True)

    def as_table(self) -> Table:
        columns = list(map(self.column, range(len(self.names))))
        return weighted_table(self.names, columns, self.weights if len(self.weights) else None)

    def digest(self) -> str:
        """A hash of every value and weight. Files store it, so it must not follow the encoding."""
        digest = hashlib.sha256(self.weights.astype("<i8").data)
        for column in range(len(self.names)):
            order, levels = self.level_order(column), self.levels(column)
            digest.update(str([str(levels[code]) for code in order]).encode())
            digest.update(bytes([int(self.has_missing[column])]))
            digest.update(np.argsort(order).astype("<u4")[self.codes(column)].data)
        return digest.hexdigest()


def first_gaps(data: Codebook) -> Match:
    """Matches the missing values of the first column that has any; empty if none has."""
    gappy = np.flatnonzero(data.has_missing)[:1].tolist()
    return {j: np.arange(data.sizes[j]) == data.sizes[j] - 1 for j in gappy}


def missing_value(data: Codebook, gaps: Match, row: int) -> ValueError:
    return ValueError(
        f"Column {data.names.labels[min(gaps)]!r} has a missing value in row {row}. Pass "
        'missing="drop" to leave such rows out of its tests, or missing="category".'
    )


def categorical(table: Table) -> Table:
    """`table`, if all its columns can be categories."""
    if not isinstance(table.columns, ByteColumns):
        for name, column in zip(table.names.labels, table.columns, strict=True):
            check_categorical(name, column)
    return table


def check_categorical(name: Hashable, column: Column) -> None:
    if is_real_valued(column):
        raise ValueError(
            f"Column {name!r} is real-valued ({len(column.labels):,} distinct values), and this "
            "test is for categories. Use DiscCITest (in causal-learn, DiscGSquare), which bins it, "
            "or give it a categorical type."
        )
    if len(column.labels) > MAX_LEVELS:
        raise ValueError(
            f"Column {name!r} has {len(column.labels):,} levels, above the limit of "
            f"{MAX_LEVELS:,}. Drop it if it is an identifier, or merge levels."
        )

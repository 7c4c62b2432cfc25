"""Categorical columns packed into bytes, ready to be counted."""

import copy
import hashlib
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gsquare._checks import check_choice
from gsquare._jit import Bytes, Floats, Indices, Ints, entry_point
from gsquare.data.numbers import is_real_valued
from gsquare.data.sources import MISSING, Column, narrowed
from gsquare.data.table import Table

MAX_LEVELS = 2**24 - 1
MISSING_POLICIES = ("drop", "category", "raise")


class Dataset:
    """A private, encoded copy of a table.

    A column's commonest level has code 0, the other levels that occur follow, and "missing"
    comes last. Its codes take one row of `planes` for each byte that they need, low byte first.

    Attributes:
        first_plane: Column j is `planes[first_plane[j]:first_plane[j + 1]]`.
        sizes: How many codes each column has.
        kept: How many of them a test keeps: all, or all but "missing".
        totals: The total weight of each code; column j's start at `first_code[j]`.
    """

    def __init__(self, table: Table, missing: str = "drop") -> None:
        check_choice("missing", missing, MISSING_POLICIES)
        for name, column in zip(table.names.labels, table.columns, strict=True):
            check_categorical(name, column)
        self.names = table.names
        self.missing = missing
        self.n_rows = len(table.columns[0].codes)
        self.weights = np.empty(0, np.int64) if table.weights is None else table.weights
        self.total_weight = int(self.weights.sum()) or self.n_rows
        self._source = table._replace(columns=[])
        self._labels = [column.labels for column in table.columns]
        self._declared = [column.declared for column in table.columns]
        self._pack(table.columns)
        last_labels = self._label_of_code[self.first_code + self.sizes - 1]
        self.has_missing = last_labels == MISSING
        self.kept = self.sizes - self.has_missing * (missing == "drop")
        if missing == "raise" and self.has_missing.any():
            self._refuse_missing(int(self.has_missing.argmax()))

    def _pack(self, columns: list[Column]) -> None:
        room = np.array([len(column.labels) + 1 for column in columns])
        self.first_plane = np.cumsum([0, *(1 + (room > 2**8) + (room > 2**16))], dtype=np.int64)
        self.first_code = np.cumsum(room, dtype=np.int64) - room
        self.planes = np.empty((self.first_plane[-1], self.n_rows), np.uint8)
        self.sizes = np.empty(len(columns), np.int64)
        self.totals = np.zeros(room.sum(), np.int64)
        self._label_of_code = np.zeros(room.sum(), np.int64)
        scratch = np.empty((4, room.max()), np.int64)
        planes, starts = self.first_plane.tolist(), self.first_code.tolist()
        for j, column in enumerate(columns):
            own = slice(starts[j], starts[j] + len(column.labels) + 1)
            self.sizes[j] = _encode(
                _canonical(column.codes),
                self.weights,
                self.planes[planes[j] : planes[j + 1]],
                self.totals[own],
                self._label_of_code[own],
                scratch,
            )

    def _refuse_missing(self, column: int) -> None:
        row = self.source_row(int(self.codes(column).argmax()))
        raise ValueError(
            f"Column {self.names.labels[column]!r} has a missing value in row {row}. Pass "
            'missing="drop" to leave such rows out of its tests, or missing="category".'
        )

    def row_weights(self) -> Ints:
        return self.weights if len(self.weights) else np.ones(self.n_rows, np.int64)

    def reweighted(self, weights: Ints) -> "Dataset":
        """The same codes, shared and not copied, with other weights. These may be zero."""
        other = copy.copy(self)
        other.weights, other.total_weight = weights, int(weights.sum())
        other.totals = np.zeros_like(self.totals)
        for column, start in enumerate(self.first_code):
            totals = np.bincount(self.codes(column), weights)
            other.totals[start : start + len(totals)] = totals
        return other

    def source_row(self, row: int) -> int:
        """A row's position in the caller's table."""
        return self._source.source_row(row)

    def codes(self, column: int, rows: Any = slice(None)) -> Indices:
        planes = self.planes[self.first_plane[column] : self.first_plane[column + 1], rows]
        codes: Indices = planes[0].astype(np.uint32)
        for byte in range(1, len(planes)):
            codes |= planes[byte].astype(np.uint32) << 8 * byte
        return codes

    def column(self, column: int) -> Column:
        """One column by itself, labelled by its codes."""
        codes, kept = self.codes(column), int(self.kept[column])
        return narrowed(np.where(codes < kept, codes.view(np.int32), MISSING), range(kept))

    def entropies(self) -> Floats:
        """Each column's entropy in nats, over the codes that tests keep."""
        totals = self.totals.astype(np.float64)
        totals[(self.first_code + self.kept)[self.kept < self.sizes]] = 0
        n = np.maximum(np.add.reduceat(totals, self.first_code), 1)
        sums = np.add.reduceat(totals * np.log(np.maximum(totals, 1)), self.first_code)
        return np.log(n) - sums / n

    def levels(self, column: int) -> list[Any]:
        """The label of each code; None stands for missing."""
        start = self.first_code[column]
        labels = [*as_list(self._labels[column]), None]
        return [labels[i] for i in self._label_of_code[start : start + self.sizes[column]]]

    def declared_levels(self, column: int) -> list[Any]:
        """The categories of a categorical column, used or not; otherwise none."""
        return as_list(self._labels[column]) if self._declared[column] else []

    def level_order(self, column: int) -> list[int]:
        """The codes as people list them: as declared or else sorted, and missing last."""
        levels = self.levels(column)
        declared = {level: place for place, level in enumerate(self.declared_levels(column))}

        def key(code: int) -> tuple[bool, str, Any]:
            level = declared.get(levels[code], levels[code])
            if isinstance(level, Real):
                return False, "", level
            return level is None, type(level).__name__, str(level)

        return sorted(range(len(levels)), key=key)

    def digest(self) -> str:
        """A hash of every value and weight. Files store it, so it must not follow the encoding."""
        digest = hashlib.sha256(self.weights.astype("<i8").data)
        for column in range(len(self.names)):
            order, levels = self.level_order(column), self.levels(column)
            digest.update(str([str(levels[code]) for code in order]).encode())
            digest.update(bytes([int(self.has_missing[column])]))
            digest.update(np.argsort(order).astype("<u4")[self.codes(column)].data)
        return digest.hexdigest()


def as_list(labels: Any) -> list[Any]:
    plain = hasattr(labels, "tolist") and labels.dtype.kind not in "mM"  # Dates would become ints.
    return list(labels.tolist() if plain else labels)


def _canonical(codes: NDArray[Any]) -> NDArray[Any]:
    """The codes in one of two array types, since each further type would be compiled anew."""
    view = np.ascontiguousarray(codes, np.int8 if codes.itemsize == 1 else np.int32).view()
    view.flags.writeable = False
    return view


def check_categorical(name: object, column: Column) -> None:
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


@entry_point
def _encode(
    source: NDArray[Any],
    weights: Ints,
    planes: Bytes,
    totals: Ints,
    label_of_code: Ints,
    scratch: Ints,
) -> int:
    """Fill one column's planes, totals and labels, and return how many codes it has."""
    slots = len(totals)  # Slot 0 is for missing, slot i + 1 for label i.
    for lane in range(4):
        for slot in range(slots):
            scratch[lane, slot] = 0
    for row in range(len(source)):  # Four tallies, so that a run of one label does not stall.
        scratch[row & 3, np.uint32(source[row] + 1)] += weights[row] if len(weights) else 1
    tally, code_of_slot = scratch[0], scratch[1]
    commonest = 0
    for slot in range(slots):
        tally[slot] += scratch[1, slot] + scratch[2, slot] + scratch[3, slot]
        if commonest == 0 or tally[slot] > tally[commonest]:
            commonest = slot
    size = 0
    for turn in range(1, slots + 1):
        slot = 0 if turn == slots else commonest if turn == 1 else turn - (turn <= commonest)
        if tally[slot]:
            code_of_slot[slot], totals[size], label_of_code[size] = size, tally[slot], slot - 1
            size += 1
    for byte in range(len(planes)):
        plane = planes[byte]
        for row in range(len(source)):
            plane[row] = (code_of_slot[np.uint32(source[row] + 1)] >> 8 * byte) & 255
    return size

"""Lists the occupied cells of a table, in time that follows the rows however large the table is.

A cell's *key* has the columns' codes as its digits, with the first column's the lowest. Rows that
lack a value are in no cell.
"""

import threading
from typing import NamedTuple

import numpy as np

from gsquare._jit import Indices, Ints, kernel
from gsquare.counting.cache import Cache
from gsquare.counting.dense import count_dense, dense_size, list_offsets
from gsquare.counting.histogram import add_scaled
from gsquare.counting.sparse import drop_missing
from gsquare.counting.store import (
    BLOCK_ROWS,
    END_PLANE,
    FIRST_PLANE,
    KEPT,
    OFFSETS,
    Scratch,
    Store,
)

MAX_KEYS = 2**23  # Only the pages of the tally that are touched take memory: at most 64 MB.
_ROWS_PER_DENSE_CELL = (
    2  # With fewer rows, visiting the empty cells takes longer than listing keys.
)


class CellList(NamedTuple):
    """One thread's working memory. The first entries of `keys` and `counts` are the list."""

    keys: Indices
    counts: Ints
    tally: Ints  # Room for every key, twice over. It is all zeros between uses.
    row_keys: Indices


_local = threading.local()


def thread_cell_list(n_rows: int) -> CellList:
    """This thread's list, with room for any table of so many rows."""
    room = min(n_rows, MAX_KEYS) + 2
    cells: CellList | None = getattr(_local, "cells", None)
    if cells is None or len(cells.keys) < room:
        keys, row_keys = np.empty(room, np.uint32), np.empty(BLOCK_ROWS, np.uint32)
        tally = cells.tally if cells else np.zeros(2 * MAX_KEYS, np.int64)
        cells = _local.cells = CellList(keys, np.empty(room, np.int64), tally, row_keys)
    return cells


@kernel
def key_count(kept: Ints, columns: Ints) -> int:
    """How many keys the table of `columns` has, or 0 if that is above `MAX_KEYS`."""
    count = 1
    for axis in range(len(columns)):
        count *= kept[columns[axis]]
        if count > MAX_KEYS:
            return 0
    return count


@kernel
def list_cells(store: Store, cache: Cache, columns: Ints, scratch: Scratch, cells: CellList) -> int:
    """Fill the list for `columns`, whose `key_count` must not be 0, and return its length."""
    keys, counts, length = cells.keys, cells.counts, 0
    most_cells = min(store.planes.shape[1] // _ROWS_PER_DENSE_CELL, len(scratch.table))
    if not 0 < dense_size(store, columns) <= most_cells:
        return _tally_rows(store, columns, cells)
    count_dense(store, cache, columns, scratch)
    offsets = scratch.buffers[OFFSETS]
    for key in range(list_offsets(store.layout[KEPT], columns, scratch.axes, offsets)):
        keys[length], counts[length] = key, scratch.table[offsets[key]]
        length += int(counts[length] > 0)
    return length


@kernel
def _tally_rows(store: Store, columns: Ints, cells: CellList) -> int:
    keys, tally, length = cells.keys, cells.tally, 0
    n_rows = store.planes.shape[1]
    for start in range(0, n_rows, BLOCK_ROWS):
        row_keys, weights = cells.row_keys[: min(n_rows - start, BLOCK_ROWS)], store.weights[start:]
        _find_keys(store, columns, start, row_keys)
        for row in range(len(row_keys)):
            key, weight = row_keys[row], weights[row] if len(weights) else 1
            count = tally[key]
            tally[key], keys[length] = count + weight, key
            length += int((count == 0) & (weight > 0))
    kept = 0
    for cell in range(length):
        key = keys[cell]
        keys[kept], cells.counts[kept], tally[key] = key, tally[key], 0
        kept += int(key != MAX_KEYS)
    return kept


@kernel
def _find_keys(store: Store, columns: Ints, start: int, keys: Indices) -> None:
    """The keys of the rows from `start` on. A row that lacks a value gets `MAX_KEYS`."""
    for row in range(len(keys)):
        keys[row] = 0
    stride = 1
    for axis in range(len(columns)):
        column, scale = columns[axis], stride
        for plane in range(store.layout[FIRST_PLANE, column], store.layout[END_PLANE, column]):
            add_scaled(keys, store.planes[plane][start:], scale)
            scale <<= 8
        stride *= store.layout[KEPT, column]
    for axis in range(len(columns)):
        drop_missing(store, columns[axis], start, keys, MAX_KEYS)

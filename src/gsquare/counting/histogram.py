"""Counts a table in one pass over the rows' codes."""

import numpy as np

from gsquare._jit import Bytes, Indices, Ints, Shorts, kernel
from gsquare.counting.store import (
    BLOCK_ROWS,
    END_PLANE,
    FIRST_PLANE,
    LANES,
    MAX_SMALL_CELLS,
    Scratch,
    Store,
)

# More copies of the table spare more waiting, but must be cleared, added up and kept in the
# processor's cache.
_MOST_LANES, _MOST_LANED_CELLS, _ROWS_PER_LANED_CELL = 4, 4096, 2
# These are weighed against the costs in `bitmaps`, so only their ratios to those matter.
_NANOSECONDS_PER_ROW = 0.48
_NANOSECONDS_PER_VALUE = 0.06


@kernel
def histogram_cost(store: Store, n_axes: int) -> float:
    """The expected nanoseconds."""
    return float(store.planes.shape[1] * (_NANOSECONDS_PER_ROW + _NANOSECONDS_PER_VALUE * n_axes))


@kernel
def count_with_histogram(
    store: Store, columns: Ints, strides: Ints, table: Ints, scratch: Scratch
) -> None:
    """Fill `table`."""
    n_rows, cells = store.planes.shape[1], len(table)
    # Neighbouring rows go to separate copies of the table, or each would wait for the last.
    lanes = _MOST_LANES
    while lanes > 1 and lanes * cells > min(_MOST_LANED_CELLS, n_rows // _ROWS_PER_LANED_CELL):
        lanes //= 2
    counts = scratch.buffers[LANES] if lanes > 1 else table
    for cell in range(lanes * cells):
        counts[cell] = 0
    if cells <= MAX_SMALL_CELLS:
        _tally_blocks(store, columns, strides, lanes, counts[: lanes * cells], scratch.cell_of)
    else:
        _tally_blocks(store, columns, strides, lanes, counts, scratch.large_cell_of)
    for lane in range(lanes if lanes > 1 else 0):
        own = counts[lane * cells :]
        for cell in range(cells):
            table[cell] = own[cell] + (table[cell] if lane else 0)


@kernel
def _tally_blocks(
    store: Store, columns: Ints, strides: Ints, lanes: int, counts: Ints, cell_of: Shorts | Indices
) -> None:
    n_rows, cells = store.planes.shape[1], len(counts) // lanes
    lane_of = cell_of[BLOCK_ROWS:]  # Copying these is quicker than computing them.
    for row in range(min(n_rows, BLOCK_ROWS)):
        lane_of[row] = (row & (lanes - 1)) * cells
    for start in range(0, n_rows, BLOCK_ROWS):
        index, weights = cell_of[: min(n_rows - start, BLOCK_ROWS)], store.weights[start:]
        for row in range(len(index)):
            index[row] = lane_of[row]
        for axis in range(len(columns)):
            column, stride = columns[axis], strides[axis]
            for plane in range(store.layout[FIRST_PLANE, column], store.layout[END_PLANE, column]):
                add_scaled(index, store.planes[plane][start:], stride)
                stride <<= 8
        for row in range(len(index) if len(weights) else 0):
            counts[index[row]] += weights[row]
        # Four at a time, since the loop itself takes as long as an addition.
        whole = 0 if len(weights) else len(index) & -4
        for row in range(0, whole, 4):
            a, b, c, d = index[row], index[row + 1], index[row + 2], index[row + 3]
            counts[a] += 1
            counts[b] += 1
            counts[c] += 1
            counts[d] += 1
        for row in range(whole, 0 if len(weights) else len(index)):
            counts[index[row]] += 1


@kernel
def add_scaled(index: Shorts | Indices, plane: Bytes, scale: int) -> None:
    for row in range(len(index)):
        index[row] += np.int64(plane[row]) * scale

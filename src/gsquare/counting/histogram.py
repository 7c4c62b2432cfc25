"""Counts a table in one pass over the rows' codes."""

import numpy as np

from gsquare._jit import Bytes, Indices, Ints, Shorts, kernel
from gsquare.counting.store import BLOCK_ROWS, END_PLANE, FIRST_PLANE, LANES, Scratch, Store

_MOST_LANES = 8
_MOST_LANED_CELLS = 16384
_NANOSECONDS_A_ROW = 0.48
_NANOSECONDS_A_VALUE = 0.06


@kernel
def histogram_cost(store: Store, n_axes: int) -> float:
    """The expected nanoseconds."""
    return float(store.planes.shape[1] * (_NANOSECONDS_A_ROW + _NANOSECONDS_A_VALUE * n_axes))


@kernel
def count_with_histogram(
    store: Store, columns: Ints, strides: Ints, table: Ints, scratch: Scratch
) -> None:
    """Fill `table`."""
    n_rows, cells = store.planes.shape[1], len(table)
    # Neighbouring rows go to separate copies of the table, or each would wait for the last.
    lanes = _MOST_LANES
    while lanes > 1 and lanes * cells > min(_MOST_LANED_CELLS, n_rows // 8):
        lanes //= 2
    counts = scratch.buffers[LANES] if lanes > 1 else table
    for cell in range(lanes * cells):
        counts[cell] = 0
    lane_of = scratch.cell_of[BLOCK_ROWS:]  # Copying these is quicker than computing them.
    for row in range(min(n_rows, BLOCK_ROWS)):
        lane_of[row] = row & (lanes - 1)
    for start in range(0, n_rows, BLOCK_ROWS):
        index = scratch.cell_of[: min(n_rows - start, BLOCK_ROWS)]
        for row in range(len(index)):
            index[row] = lane_of[row]
        for axis in range(len(columns)):
            stride = lanes * strides[axis]
            column = columns[axis]
            for plane in range(store.layout[FIRST_PLANE, column], store.layout[END_PLANE, column]):
                add_scaled(index, store.planes[plane][start:], stride)
                stride <<= 8
        _tally(counts, index, store.weights[start:])
    if lanes > 1:
        for cell in range(cells):
            table[cell] = 0
            for lane in range(lanes):
                table[cell] += counts[lanes * cell + lane]


@kernel
def add_scaled(index: Shorts | Indices, plane: Bytes, scale: int) -> None:
    for row in range(len(index)):
        index[row] += np.int64(plane[row]) * scale


@kernel
def _tally(counts: Ints, index: Shorts, weights: Ints) -> None:
    if len(weights):
        for row in range(len(index)):
            counts[index[row]] += weights[row]
    else:
        for row in range(len(index)):
            counts[index[row]] += 1

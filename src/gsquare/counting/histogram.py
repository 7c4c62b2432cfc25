"""Counts a table in one pass over the rows' codes."""

import numpy as np

from gsquare._jit import Bytes, Indices, Ints, kernel
from gsquare.counting.store import BLOCK_ROWS, END_PLANE, FIRST_PLANE, Scratch, Store

_LANES = 4
_MAX_LANED_CELLS = 1024
_NANOSECONDS_A_ROW = 0.42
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
    laned = cells <= _MAX_LANED_CELLS and 16 * cells <= n_rows
    lanes = _LANES if laned else 1
    counts = scratch.spare if laned else table
    for cell in range(lanes * cells):
        counts[cell] = 0
    for start in range(0, n_rows, BLOCK_ROWS):
        index = scratch.index[: n_rows - start]
        for row in range(len(index)):
            index[row] = np.uint32(row) & np.uint32(lanes - 1)
        for axis in range(len(columns)):
            stride = lanes * strides[axis]
            column = columns[axis]
            for plane in range(store.layout[FIRST_PLANE, column], store.layout[END_PLANE, column]):
                add_scaled(index, store.planes[plane][start:], stride)
                stride <<= 8
        _tally(counts, index, store.weights[start:])
    if laned:
        for cell in range(cells):
            at = _LANES * cell
            table[cell] = counts[at] + counts[at + 1] + counts[at + 2] + counts[at + 3]


@kernel
def add_scaled(index: Indices, plane: Bytes, scale: int) -> None:
    if scale < 2**15:  # Known to be narrow, the product takes a much faster instruction.
        narrow = scale & 0x7FFF
        for row in range(len(index)):
            index[row] += np.uint32(plane[row]) * np.uint32(narrow)
    else:
        for row in range(len(index)):
            index[row] += np.uint32(plane[row]) * np.uint32(scale & 0xFFFFFFFF)


@kernel
def _tally(counts: Ints, index: Indices, weights: Ints) -> None:
    if len(weights):
        for row in range(len(index)):
            counts[index[row]] += weights[row]
    else:
        for row in range(len(index)):
            counts[index[row]] += 1

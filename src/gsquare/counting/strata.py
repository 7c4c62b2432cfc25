"""Lays a query's counts out as *strata*: one X-by-Y table for each value of Z.

Strata follow each other in one array, each as [height, width, n, row totals, column totals,
row ids, column ids, cells]. An id names the same level in every stratum; for a single column it is
the code. Empty rows and columns are left out, and so are strata with a single row or column, which
say nothing about dependence.
"""

import numpy as np

from gsquare._jit import Indices, Ints, kernel
from gsquare.counting.cache import MISSES, OUTGROWN, Cache, copy
from gsquare.counting.dense import count_dense, dense_size, list_offsets
from gsquare.counting.sparse import (
    DROPPED,
    ORDER,
    X_IDS,
    X_LINES,
    Y_IDS,
    Y_LINES,
    Z_IDS,
    number_rows,
)
from gsquare.counting.store import KEPT, LANES, OFFSETS, Scratch, Store

HEADER = 3
_HEIGHT, _WIDTH, _N = range(HEADER)
NO_ROOM = -1
X, Y = range(2)  # The sides of a stratum: its rows, and its columns.


@kernel
def stratum_at(strata: Ints, at: int) -> tuple[int, Ints, Ints, int]:
    """A stratum's n, row totals and column totals, and where the next stratum starts."""
    height, width = strata[at + _HEIGHT], strata[at + _WIDTH]
    middle = at + HEADER + height
    end = at + HEADER + 2 * (height + width) + height * width
    return strata[at + _N], strata[at + HEADER : middle], strata[middle : middle + width], end


@kernel
def lines_at(strata: Ints, at: int, side: int) -> tuple[Ints, Ints]:
    """The totals and the ids of a stratum's rows, or of its columns."""
    height, width = strata[at + _HEIGHT], strata[at + _WIDTH]
    start, count = (at + HEADER, height) if side == X else (at + HEADER + height, width)
    ids = start + height + width
    return strata[start : start + count], strata[ids : ids + count]


@kernel
def count_strata(
    store: Store, cache: Cache, columns: Ints, n_x: int, n_y: int, scratch: Scratch
) -> tuple[int, int]:
    """Fill `scratch.strata` for `columns`: `n_x` of X, `n_y` of Y, then those of Z.

    Returns the length filled, or `NO_ROOM`; and the total weight of the rows used. A length
    beyond `scratch.strata` is the room that was needed.
    """
    cells = dense_size(store, columns)
    lacks_room = cells > len(scratch.table) if cells else scratch.ids.shape[1] == 0
    if cache.state[OUTGROWN] or lacks_room:
        return NO_ROOM, 0
    if cells:
        count_dense(store, cache, columns, scratch)
        return strata_of_table(store.layout[KEPT], scratch.table, columns, n_x, n_y, scratch)
    x, y, z = columns[:n_x], columns[n_x : n_x + n_y], columns[n_x + n_y :]
    cache.state[MISSES] += 1
    ids, sorted_by, n_rows = scratch.ids, scratch.sorted_by, store.planes.shape[1]
    for side in range(3):
        if side == Z_IDS and _same(z, sorted_by):  # Tests in a row on one Z share its sorted rows.
            break
        part = x if side == X_IDS else y if side == Y_IDS else z
        if number_rows(store, part, ids[side], side == Z_IDS, scratch):
            sorted_by[0] = -1
        if side == Z_IDS:
            _put_in_order(ids[Z_IDS], ids[ORDER][:n_rows], ids[X_LINES])
    if len(z) < len(sorted_by):
        sorted_by[0] = len(z)
        copy(z, sorted_by[1:])
    for side in X_IDS, Y_IDS:
        _put_in_order(ids[side], ids[ORDER][:n_rows], ids[X_LINES])
    return _from_sorted_rows(ids, n_rows, store.weights, scratch.strata)


@kernel
def _put_in_order(values: Indices, order: Indices, spare: Indices) -> None:
    """In a loop of their own, these scattered reads overlap instead of each waiting for memory."""
    for i in range(len(order)):
        spare[i] = values[order[i]]
    for i in range(len(order)):
        values[i] = spare[i]


@kernel
def _same(columns: Ints, sorted_by: Ints) -> bool:
    same = sorted_by[0] == len(columns)
    for axis in range(len(columns)):
        same = same and sorted_by[axis + 1] == columns[axis]
    return bool(same)


@kernel
def strata_of_table(
    kept: Ints, table: Ints, columns: Ints, in_x: int, in_y: int, scratch: Scratch
) -> tuple[int, int]:
    """`count_strata`, from a dense table whose axes are in `scratch`."""
    x, y, z = columns[:in_x], columns[in_x : in_x + in_y], columns[in_x + in_y :]
    strata, offsets = scratch.strata, scratch.buffers[OFFSETS]
    n_x = list_offsets(kept, x, scratch.axes, offsets)
    n_y = list_offsets(kept, y, scratch.axes, offsets[n_x:])
    n_z = list_offsets(kept, z, scratch.axes, offsets[n_x + n_y :])
    x_offsets, y_offsets, z_offsets = offsets, offsets[n_x:], offsets[n_x + n_y :]
    live = offsets[n_x + n_y + n_z :]  # The ids of a stratum's non-empty rows, then columns.
    column_totals = scratch.buffers[LANES][:n_y]
    at = total = 0
    for k in range(n_z):
        cells, margins = table[z_offsets[k] :], strata[at + HEADER :]
        lines = n = 0
        for j in range(n_y):
            column_totals[j] = 0
        for i in range(n_x):
            row_total = 0
            for j in range(n_y):
                count = cells[x_offsets[i] + y_offsets[j]]
                row_total, column_totals[j] = row_total + count, column_totals[j] + count
            margins[lines], live[lines] = row_total, i
            lines, n = lines + (row_total > 0), n + row_total
        total, height = total + n, lines
        if height < 2:
            continue
        for j in range(n_y):
            margins[lines], live[lines] = column_totals[j], j
            lines += column_totals[j] > 0
        if lines - height < 2:
            continue
        strata[at + _HEIGHT], strata[at + _WIDTH], strata[at + _N] = height, lines - height, n
        for line in range(lines):
            margins[lines + line] = live[line]
            live[line] = x_offsets[live[line]] if line < height else y_offsets[live[line]]
        at += HEADER + 2 * lines
        for i in range(height):
            for j in range(height, lines):
                strata[at] = cells[live[i] + live[j]]
                at += 1
    return at, total


@kernel
def _from_sorted_rows(ids: Indices, n_rows: int, weights: Ints, strata: Ints) -> tuple[int, int]:
    x_ids, y_ids, z_ids, order = ids[X_IDS], ids[Y_IDS], ids[Z_IDS], ids[ORDER]
    x_lines, y_lines = ids[X_LINES], ids[Y_LINES]  # An id's line in this stratum, from 1.
    for i in range(max(n_rows, 256)):
        x_lines[i] = y_lines[i] = 0
    at = total = stop = 0
    while stop < n_rows:
        start, stratum = stop, z_ids[stop]
        height = width = n = 0
        while stop < n_rows and z_ids[stop] == stratum:
            x, y, weight = x_ids[stop], y_ids[stop], weights[order[stop]] if len(weights) else 1
            if max(stratum, x, y) == DROPPED or weight == 0:
                x_ids[stop] = DROPPED
            else:  # A branch for a new line would be mispredicted.
                height, width = height + (x_lines[x] == 0), width + (y_lines[y] == 0)
                x_lines[x] += height * (x_lines[x] == 0)
                y_lines[y] += width * (y_lines[y] == 0)
                n += weight
            stop += 1
        total += n
        end = at + HEADER + 2 * (height + width) + height * width
        if height > 1 and width > 1 and end <= len(strata):
            strata[at + _HEIGHT], strata[at + _WIDTH], strata[at + _N] = height, width, n
            _tabulate(ids, start, stop, weights, height, width, strata[at + HEADER : end])
        else:
            for row in range(start, stop):
                if x_ids[row] != DROPPED:
                    x_lines[x_ids[row]] = y_lines[y_ids[row]] = 0
        at = end if height > 1 and width > 1 else at
    return at, total


@kernel
def _tabulate(
    ids: Indices, start: int, stop: int, weights: Ints, height: int, width: int, stratum: Ints
) -> None:
    """Fill a stratum after its header, and clear its lines."""
    lines = height + width
    for at in range(len(stratum)):
        stratum[at] = 0
    for row in range(start, stop):
        x, y = ids[X_IDS, row], ids[Y_IDS, row]
        if x != DROPPED:
            i, j = np.int64(ids[X_LINES, x]) - 1, np.int64(ids[Y_LINES, y]) - 1
            weight = weights[ids[ORDER, row]] if len(weights) else 1
            stratum[i] += weight
            stratum[height + j] += weight
            stratum[lines + i], stratum[lines + height + j] = x, y
            stratum[2 * lines + i * width + j] += weight
    for line in range(lines):
        ids[X_LINES if line < height else Y_LINES, stratum[lines + line]] = 0

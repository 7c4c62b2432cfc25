"""Pools a stratum's rows, or its columns, that have equal totals and so equal null laws.

A large table has many cells but few distinct totals, so this saves most of the work. Where even
the distinct totals are many, a line can be shared among the five nearest totals on a grid. A sum
over the lines then interpolates each one's term, by Lagrange's formula in the total's logarithm.
"""

import math

import numpy as np

from gsquare._jit import Floats, Ints, kernel

# The rows of a `pool`, which has a list for each side. The tally is all zeros between uses.
_TALLY, TOTAL, REPEATS = range(3)
NONE = -1
MANY_LINES = 16  # With fewer, a grid has about as many totals as the lines do.
COARSEST, FINEST, EQUAL_ONLY = 0, 2, 3  # Values of `grid`. The last stands for none.
_NEAREST = 5  # Totals on the grid that share a line. With 3, the grid must be twice as fine.


def _grid(per_doubling: int) -> Ints:
    """Every small total, and then geometric steps."""
    steps = np.rint(4 * per_doubling * np.exp2(np.arange(50 * per_doubling) / per_doubling))
    return np.concatenate([np.arange(1, steps[0]), steps]).astype(np.int64)


_GRIDS = np.array([np.resize(_grid(per_doubling), 432) for per_doubling in (2, 4, 8)])
_LOG_GRIDS = np.log(_GRIDS)


def new_pool(most_lines: int) -> Floats:
    return np.zeros((2, 3, 2 * most_lines))


@kernel
def pool_lines(totals: Ints, without: int, n: int, grid: int, pool: Floats) -> int:
    """List each `TOTAL` with its `REPEATS`, but for line `without`; return how many there are."""
    small, count = pool.shape[1] // 2, 0
    if grid != EQUAL_ONLY and len(totals) >= MANY_LINES:
        return _share_lines(totals, without, n, grid, pool)
    for line in range(len(totals)):
        total = totals[line]
        if line != without and total < small:
            pool[TOTAL, count] = total
            count += pool[_TALLY, total] == 0
            pool[_TALLY, total] += 1
    for i in range(count):
        total = int(pool[TOTAL, i])
        pool[REPEATS, i], pool[_TALLY, total] = pool[_TALLY, total], 0
    for line in range(len(totals)):
        if line != without and totals[line] >= small:
            if count == pool.shape[1]:  # Thousands of distinct totals.
                return _share_lines(totals, without, n, FINEST, pool)
            pool[TOTAL, count], pool[REPEATS, count] = totals[line], 1
            count += 1
    return count


@kernel
def _share_lines(totals: Ints, without: int, n: int, grid: int, pool: Floats) -> int:
    tally, nodes, logs = pool[_TALLY], _GRIDS[grid], _LOG_GRIDS[grid]
    count = beyond = 0
    for line in range(len(totals)):
        total, place = totals[line], 0
        if line == without:
            continue
        while nodes[place] < total:
            place += 1
        first = place - _NEAREST // 2
        if nodes[place] == total:
            tally[place] += 1
        elif 3 * nodes[first + _NEAREST - 1] > n:  # Nearer to n, a line's term changes too quickly.
            pool[TOTAL, count], pool[REPEATS, count] = total, 1
            count += 1
        else:
            _add_weights(math.log(total), logs[first:], tally[first:])
        beyond = max(beyond, place + _NEAREST)
    for place in range(beyond):
        pool[TOTAL, count], pool[REPEATS, count] = nodes[place], tally[place]
        count += tally[place] != 0
        tally[place] = 0
    return count


@kernel
def _add_weights(x: float, nodes: Floats, weights: Floats) -> None:
    for node in range(_NEAREST):
        above = below = 1.0
        for other in range(_NEAREST):
            above *= x - nodes[other] if other != node else 1.0
            below *= nodes[node] - nodes[other] if other != node else 1.0
        weights[node] += above / below

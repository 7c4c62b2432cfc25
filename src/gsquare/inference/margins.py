"""Pools a stratum's rows, or its columns, that have equal totals and so equal null laws.

A large table has many cells but few distinct totals, so this saves most of the work. Where even
the distinct totals are many, a line can be shared among three nearby totals on a grid. A sum over
the lines then interpolates each one's term quadratically.
"""

import numpy as np

from gsquare._jit import Floats, Ints, kernel

# The rows of a `pool`, which has a list for each side. The tally is all zeros between uses.
_TALLY, TOTAL, REPEATS = range(3)
NONE = -1
EQUAL_ONLY = 0  # As `digits`: no grid.
_FINEST = 7  # For thousands of distinct totals, which the pool cannot list. Errors are near 1e-7.
MANY_LINES = 16  # With fewer, the grid has about as many totals as the lines do.


def new_pool(most_lines: int) -> Floats:
    return np.zeros((2, 3, 2 * most_lines))


@kernel
def pool_lines(totals: Ints, without: int, n: int, digits: int, pool: Floats) -> int:
    """List each `TOTAL` with its `REPEATS`, but for line `without`; return how many there are.

    The totals on the grid have `digits` significant binary digits.
    """
    small, count = pool.shape[1] // 2, 0
    if digits != EQUAL_ONLY and len(totals) >= MANY_LINES:
        return _share_lines(totals, without, n, digits, pool)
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
            if count == pool.shape[1]:
                return _share_lines(totals, without, n, _FINEST, pool)
            pool[TOTAL, count], pool[REPEATS, count] = totals[line], 1
            count += 1
    return count


@kernel
def _share_lines(totals: Ints, without: int, n: int, digits: int, pool: Floats) -> int:
    """Place s × `half` + m on the grid has the total m × 2ˢ, where m ≥ `half` unless s is 0."""
    tally, half, count, highest = pool[_TALLY], 1 << (digits - 1), 0, 0
    for line in range(len(totals)):
        total, shift = totals[line], 0
        if line == without:
            continue
        if 4 * total > n:  # Near n, a line's term changes too quickly.
            pool[TOTAL, count], pool[REPEATS, count] = total, 1
            count += 1
            continue
        while total >> shift >= 2 * half:
            shift += 1
        middle = total >> shift | 1
        offset, place = total / (1 << shift) - middle, shift * half + middle
        tally[place - 1] += offset * (offset - 1) / 2
        tally[place] += 1 - offset * offset
        tally[place + 1] += offset * (offset + 1) / 2
        highest = max(highest, place + 1)
    for place in range(highest + 1):
        shift = max(place >> (digits - 1), 1) - 1
        pool[TOTAL, count], pool[REPEATS, count] = (place - shift * half) << shift, tally[place]
        count += tally[place] != 0
        tally[place] = 0
    return count

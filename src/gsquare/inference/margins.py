"""Pools a stratum's rows, or its columns, that have equal totals and so equal null laws.

A large sparse table has many cells but few distinct totals, so this saves most of the work.
"""

import numpy as np

from gsquare._jit import Ints, kernel

# The rows of a `pool`. The tally is all zeros between uses.
_TALLY, TOTAL, REPEATS = range(3)
NONE = -1


def new_pool(most_lines: int) -> Ints:
    return np.zeros((3, most_lines), np.int64)


@kernel
def tally_lines(totals: Ints, without: int, pool: Ints) -> None:
    """Count the small totals, but for line `without`. `claim_lines` must then visit them all."""
    for line in range(len(totals)):
        if line != without and totals[line] < pool.shape[1]:
            pool[_TALLY, np.uint64(totals[line])] += 1


@kernel
def claim_lines(total: int, pool: Ints) -> int:
    """How many lines one with this total stands for: 0 if an earlier one stood for it."""
    if total >= pool.shape[1]:
        return 1
    repeats, pool[_TALLY, np.uint64(total)] = pool[_TALLY, np.uint64(total)], 0
    return int(repeats)


@kernel
def pool_lines(totals: Ints, without: int, pool: Ints) -> int:
    """List each `TOTAL` with its `REPEATS`, and return how many there are."""
    tally_lines(totals, without, pool)
    count = 0
    for line in range(len(totals)):
        repeats = claim_lines(totals[line], pool) if line != without else 0
        pool[TOTAL, count], pool[REPEATS, count] = totals[line], repeats
        count += repeats > 0
    return count

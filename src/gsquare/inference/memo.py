"""Remembers sums over null laws by their margins, which recur wherever strata are small.

An entry is exactly what the sum would give again, so no p-value depends on what is remembered.
"""

import numpy as np

from gsquare._jit import Floats, Ints, kernel

# An entry is up to six values, then a key, and the probability at which the sum stopped.
_KEY, _CUTOFF = 6, 7
_WIDTH = 8
_SLOT_BITS = 13  # 512 KB. More slots are overwritten less often, but leave the processor's cache.
_BITS = 9  # Of n. Margins of larger strata seldom recur, and would push out those that do.
_MOST_ROWS = 16  # The same, for all of a stratum's margins together.
_MIXER = 0x61C88647  # 2³² over the golden ratio squared, which spreads near keys far apart.

CELL, FOURFOLD, _STRATUM = range(1, 4)
NO_KEY = 0


def new_memo() -> Floats:
    return np.zeros((2**_SLOT_BITS, _WIDTH))


@kernel
def cell_key(kind: int, n: int, row: int, column: int) -> int:
    if n >> _BITS:
        return NO_KEY
    return ((n << _BITS | row) << _BITS | column) << 2 | kind


@kernel
def stratum_key(n: int, rows: Ints, columns: Ints) -> int:
    """The totals in unary: each is a 1, shifted by as many places."""
    if n > _MOST_ROWS:
        return NO_KEY
    key = 0
    for total in rows:
        key = (key << 1 | 1) << (total - 1)
    for total in columns:
        key = (key << 1 | 1) << (total - 1)
    return int(key << 2 | _STRATUM)


@kernel
def slot_of(key: int) -> int:
    folded = (key ^ key >> 17) & 0xFFFFFFFF
    return (folded * _MIXER & 0xFFFFFFFF) >> (32 - _SLOT_BITS)


@kernel
def holds(entry: Floats, key: int, cutoff: float) -> bool:
    return bool(key != NO_KEY and entry[_KEY] == key and entry[_CUTOFF] == cutoff)


@kernel
def label(entry: Floats, key: int, cutoff: float) -> None:
    """Mark an entry whose values have just been filled."""
    entry[_KEY], entry[_CUTOFF] = key, cutoff

"""Numbers the combinations of labels that occur, and sums over the rows of each."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from gsquare._jit import Floats, Ints

_MAX_KEY = 2**62  # Keeps combined keys within an int64.
_TALLY_SLOTS_PER_ROW = 4  # With a wider range of keys than this, sorting beats a tally.


def compact(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct keys, rising, and each key's place among them. No key may be negative."""
    if keys.max(initial=0) > _TALLY_SLOTS_PER_ROW * len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.bincount(keys) > 0
    return np.flatnonzero(present), (present.cumsum() - 1)[keys]


def combine(labellings: Iterable[NDArray[np.integer]], n_rows: int) -> Ints:
    """Number the combinations of labels that occur, from 0 in sorted order."""
    keys, n_keys = np.zeros(n_rows, np.int64), 1
    for labels in labellings:
        base = int(labels.max(initial=0)) + 1
        if n_keys * base > _MAX_KEY:
            keys, n_keys = compact(keys)[1], n_rows
        keys, n_keys = keys * base + labels, n_keys * base
    return compact(keys)[1]


def number(codes: Ints) -> Ints:
    """Equal rows of `codes` get equal numbers, from 0 in sorted order."""
    return combine(codes.T, len(codes))


def representatives(groups: Ints) -> Ints:
    """One row of each group."""
    rows = np.empty(groups.max(initial=-1) + 1, np.int64)
    rows[groups] = np.arange(len(groups))
    return rows


def sums(groups: Ints, values: NDArray[np.number]) -> Floats:
    return np.asarray(np.bincount(groups, values), np.float64)

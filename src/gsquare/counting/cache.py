"""Dense tables keyed by their set of columns, in a ring of fixed size that threads share.

An entry is the number of columns, the columns in rising order, then the cells. Positions grow
without end and wrap only when used, so an entry is alive while it is within a lap of the head.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gsquare._jit import Ints, exchange, kernel

# Entries of `Cache.state`.
LOCK, HEAD, STORED, WIDEST, HITS, MISSES = range(6)
_PROBES = 4
_LOCK_ATTEMPTS = 2000


class Cache(NamedTuple):
    state: Ints
    ring: Ints
    slots: Ints  # A hash table of positions.
    recent: Ints  # The newest entries' column signatures and positions, to search for supersets.


@dataclass(frozen=True)
class CacheInfo:
    """Tables served from the cache, tables counted from the rows, and the bytes now held."""

    hits: int
    misses: int
    bytes: int


def new_cache(limit_bytes: int, n_columns: int) -> Cache:
    words = limit_bytes // 8
    wanted = min(max(16 * n_columns**2, 2**10), 2**22, words // 8)
    n_slots = (1 << wanted.bit_length()) // 2
    n_recent = min(n_slots // 4, 2**12)
    ring_words = words - n_slots - 2 * n_recent if n_slots >= _PROBES else 0
    state = np.zeros(6, np.int64)
    state[HEAD] = 2 * ring_words  # So that position 0, in an unused slot, is long dead.
    return Cache(
        state,
        np.empty(ring_words, np.int64),
        np.zeros(n_slots, np.int64),
        np.zeros((2, n_recent), np.int64),
    )


def cache_info(cache: Cache) -> CacheInfo:
    state, capacity = cache.state.tolist(), len(cache.ring)
    return CacheInfo(state[HITS], state[MISSES], 8 * min(state[HEAD] - 2 * capacity, capacity))


@kernel
def try_lock(cache: Cache) -> bool:
    """Take the lock or give up soon. Counting is always an option, so no thread ever blocks."""
    attempts = 0
    while attempts < _LOCK_ATTEMPTS and exchange(cache.state, 1):
        attempts += 1
    return attempts < _LOCK_ATTEMPTS


@kernel
def unlock(cache: Cache) -> None:
    exchange(cache.state, 0)


@kernel
def _first_slot(cache: Cache, columns: Ints, without: int) -> int:
    key = 0
    for axis in range(len(columns)):
        if axis != without:
            key = (key + columns[axis] + 1) * 1_103_515_245 & 0x7FFFFFFF
            key ^= key >> 15
    return int(key & (len(cache.slots) - _PROBES))


@kernel
def _signature(columns: Ints) -> int:
    signature = 0
    for axis in range(len(columns)):
        signature |= 1 << columns[axis] % 61
    return signature


@kernel
def find_table(cache: Cache, columns: Ints, without: int) -> int:
    """Where in the ring the cells for `columns`, less axis `without`, start; or -1."""
    ring, n_axes = cache.ring, len(columns) - (without >= 0)
    if len(ring) == 0:
        return -1
    first = _first_slot(cache, columns, without)
    for slot in range(first, first + _PROBES):
        if cache.slots[slot] < cache.state[HEAD] - len(ring):
            continue
        at = cache.slots[slot] % len(ring)
        if ring[at] == n_axes:
            axis = 0
            while axis < n_axes and ring[at + 1 + axis] == columns[axis + (0 <= without <= axis)]:
                axis += 1
            if axis == n_axes:
                return int(at + 1 + n_axes)
    return -1


@kernel
def find_superset(cache: Cache, columns: Ints, most_tried: int) -> int:
    """Where in the ring a recent entry with all of `columns` and more starts; or -1."""
    state, ring, n_recent = cache.state, cache.ring, cache.recent.shape[1]
    if state[WIDEST] <= len(columns):
        return -1
    signature = _signature(columns)
    for age in range(min(most_tried, min(state[STORED], n_recent))):
        entry = (state[STORED] - 1 - age) & (n_recent - 1)
        if cache.recent[0, entry] & signature != signature:
            continue
        if cache.recent[1, entry] < state[HEAD] - len(ring):
            break
        at, found = cache.recent[1, entry] % len(ring), 0
        for axis in range(ring[at]):
            if found < len(columns) and ring[at + 1 + axis] == columns[found]:
                found += 1
        if found == len(columns):
            return int(at)
    return -1


@kernel
def store_table(cache: Cache, columns: Ints, table: Ints) -> None:
    """Add an entry, over the oldest ones."""
    state, ring, length = cache.state, cache.ring, 1 + len(columns) + len(table)
    if length > len(ring):
        return
    at = state[HEAD] % len(ring)
    if at + length > len(ring):
        state[HEAD] += len(ring) - at
        at = 0
    ring[at] = len(columns)
    copy(columns, ring[at + 1 :])
    copy(table, ring[at + 1 + len(columns) :])
    oldest = first = _first_slot(cache, columns, -1)
    for slot in range(first, first + _PROBES):
        if cache.slots[slot] < cache.slots[oldest]:
            oldest = slot
    entry = state[STORED] & (cache.recent.shape[1] - 1)
    cache.recent[0, entry] = _signature(columns)
    cache.slots[oldest] = cache.recent[1, entry] = state[HEAD]
    state[HEAD] += length
    state[STORED] += 1
    state[WIDEST] = max(state[WIDEST], len(columns))


@kernel
def copy(source: Ints, target: Ints) -> None:
    # Slice assignment would need to allocate, and takes a second to compile.
    for i in range(len(source)):
        target[i] = source[i]

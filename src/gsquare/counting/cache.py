"""Dense tables keyed by their set of columns, in a ring that threads share.

An entry is the number of columns, the columns in rising order, then the cells. Positions grow
without end and wrap only when used, so an entry is alive while it is within a lap of the head.
The ring starts small, and a larger one replaces it before it wraps, until it is at its limit.
"""

import contextlib
import threading
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gsquare._jit import Ints, exchange, kernel
from gsquare.counting.store import MAX_AXES, MAX_SMALL_CELLS

# Entries of `Cache.state`.
LOCK, HEAD, STORED, WIDEST, HITS, MISSES, CAN_GROW, OUTGROWN = range(8)
_SIGNATURE, _POSITION = range(2)  # Rows of `Cache.recent`.
_FIRST_POSITION = 1  # An unused slot holds 0.
_LONGEST_ENTRY = 1 + MAX_AXES + MAX_SMALL_CELLS
_FIRST_WORDS, _GROWTH = 2**17, 16  # Few steps, as each copies the ring.
_PROBES = 4  # Slots that a table may take. More lose fewer tables, and make each look-up slower.
_LOCK_ATTEMPTS = 2000  # Waiting longer than this takes about as long as counting a small table.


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


class GrowingCache:
    """Owns a `Cache`, and replaces it once it is outgrown."""

    def __init__(self, limit_bytes: int, n_columns: int) -> None:
        words = limit_bytes // 8
        wanted = min(max(16 * n_columns**2, 2**10), 2**22, words // 8)
        n_slots = (1 << wanted.bit_length()) // 2
        n_recent = min(n_slots // 4, 2**12)
        self._most_words = words - n_slots - 2 * n_recent if n_slots >= _PROBES else 0
        state, ring = np.zeros(8, np.int64), np.empty(min(self._most_words, _FIRST_WORDS), np.int64)
        state[HEAD], state[CAN_GROW] = _FIRST_POSITION, len(ring) < self._most_words
        slots, recent = np.zeros(n_slots, np.int64), np.zeros((2, n_recent), np.int64)
        self._cache, self._lock = Cache(state, ring, slots, recent), threading.Lock()

    def current(self) -> Cache:
        if self._cache.state[OUTGROWN]:
            with self._lock:
                if self._cache.state[OUTGROWN]:
                    self._cache = self._grown(self._cache)
        return self._cache

    def _grown(self, old: Cache) -> Cache:
        # Threads may still hold `old`, but it stays locked, so its other arrays can be taken over.
        state, ring = old.state.copy(), old.ring
        with contextlib.suppress(MemoryError):  # Then the ring keeps its size for good.
            ring = np.empty(min(_GROWTH * len(ring), self._most_words), np.int64)
            ring[: state[HEAD]] = old.ring[: state[HEAD]]
        state[LOCK] = state[OUTGROWN] = 0
        state[CAN_GROW] = len(old.ring) < len(ring) < self._most_words
        return old._replace(state=state, ring=ring)

    def info(self) -> CacheInfo:
        state, capacity = self._cache.state.tolist(), len(self._cache.ring)
        held = min(state[HEAD] - _FIRST_POSITION, capacity)
        return CacheInfo(state[HITS], state[MISSES], 8 * held)


NO_CACHE = GrowingCache(0, 0).current()
NO_CACHE.state[OUTGROWN] = 1  # So that no thread waits for its lock.


@kernel
def try_lock(cache: Cache) -> bool:
    """Take the lock or give up soon. Counting is always an option, so no thread ever blocks."""
    for _ in range(0 if cache.state[OUTGROWN] else _LOCK_ATTEMPTS):
        if not exchange(cache.state[LOCK:], 1):
            return True
    return False


@kernel
def unlock(cache: Cache) -> None:
    """Release the lock; or keep it for good, if the next entry might need a larger ring."""
    if cache.state[CAN_GROW] and cache.state[HEAD] + _LONGEST_ENTRY > len(cache.ring):
        exchange(cache.state[OUTGROWN:], 1)
    else:
        exchange(cache.state[LOCK:], 0)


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
        if cache.slots[slot] < max(cache.state[HEAD] - len(ring), _FIRST_POSITION):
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
        if cache.recent[_SIGNATURE, entry] & signature != signature:
            continue
        if cache.recent[_POSITION, entry] < state[HEAD] - len(ring):
            break
        at, found = cache.recent[_POSITION, entry] % len(ring), 0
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
    if length > min(len(ring), _LONGEST_ENTRY):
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
    cache.recent[_SIGNATURE, entry] = _signature(columns)
    cache.slots[oldest] = cache.recent[_POSITION, entry] = state[HEAD]
    state[HEAD] += length
    state[STORED] += 1
    state[WIDEST] = max(state[WIDEST], len(columns))


@kernel
def copy(source: Ints, target: Ints) -> None:
    # Slice assignment would need to allocate, and takes a second to compile.
    for i in range(len(source)):
        target[i] = source[i]

"""Counts a dataset that is in memory."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from gsquare._jit import Indices, Ints, entry_point
from gsquare.counting.cache import Cache, CacheInfo, GrowingCache
from gsquare.counting.dense import count_dense, dense_size
from gsquare.counting.sparse import DROPPED, Z_IDS, number_rows
from gsquare.counting.store import (
    MAX_DENSE_CELLS,
    Scratch,
    Store,
    build_store,
    new_scratch,
    thread_scratch,
)
from gsquare.counting.strata import NO_ROOM, count_strata
from gsquare.counting.tables import MAX_TABLE_SIZE, MAX_TABLE_SIZE_PER_ROW, Tables, cells_of
from gsquare.data.dataset import Dataset, Match
from gsquare.data.table import Table


class Counter(Tables):
    """Threads share its cache, each with its own scratch. A copy has neither."""

    data: Dataset

    def __init__(
        self, data: Dataset, cache_bytes: int, with_bitmaps: bool = True, threads: int = 1
    ) -> None:
        self.__setstate__((data, build_store(data, with_bitmaps, threads)), cache_bytes)

    def __getstate__(self) -> tuple[Dataset, Store]:
        return self.data, self.store

    def __setstate__(self, state: tuple[Dataset, Store], cache_bytes: int = 0) -> None:
        self.data, self.store = state
        self.growing_cache = GrowingCache(cache_bytes, len(self.data.names))
        self.size_limit = max(MAX_TABLE_SIZE, MAX_TABLE_SIZE_PER_ROW * self.data.n_rows)
        self._local = threading.local()

    def find_rows(self, match: Match) -> tuple[int, int]:
        return self.data.find_rows(match)

    def derived(self, step: Callable[[Table], Table], cache_bytes: int) -> "Counter":
        return Counter(Dataset(step(self.data.as_table())), cache_bytes)

    def cache_info(self) -> CacheInfo:
        return self.growing_cache.info()

    @property
    def cache(self) -> Cache:
        """Read this and `scratch` again whenever a kernel asks for room."""
        return self.growing_cache.current()

    @property
    def scratch(self) -> Scratch:
        return getattr(self._local, "scratch", None) or thread_scratch()

    def make_room(self, columns: Ints, n_tested: int = 0, length: int = NO_ROOM) -> Scratch:
        """Grow this thread's scratch for `columns`, whose strata need `length`, or refuse."""
        if length > self.size_limit:
            self.refuse_size(columns[:n_tested], length)
        old, cells = self.scratch, dense_size(self.store, columns)
        rows = old.ids.shape[1] if cells else max(self.data.n_rows, 256)
        if rows > old.ids.shape[1] or length > len(old.strata) or cells > len(old.table):
            strata = min(max(len(old.strata), 2 * length), self.size_limit)
            cells = MAX_DENSE_CELLS if cells > len(old.table) else len(old.table)
            self._local.scratch = new_scratch(strata, rows, cells)
        return self.scratch

    def strata(self, columns: Ints, n_x: int, n_y: int) -> Ints:
        """The strata of `n_x` columns against `n_y`, given the rest. The next count reuses them."""
        scratch = self.scratch
        while True:
            length = _count_strata(self.store, self.cache, columns, n_x, n_y, scratch)
            if NO_ROOM < length <= len(scratch.strata):
                return scratch.strata[:length]
            scratch = self.make_room(columns, n_x + n_y, length)

    def occurring(self, subset: Sequence[int]) -> tuple[Ints, Ints]:
        data, columns = self.data, np.array(subset, np.int64)
        scratch = self.make_room(columns)
        if cells := dense_size(self.store, columns):
            _count_dense(self.store, self.cache, columns, scratch)
            table = scratch.table[:cells].reshape(data.sizes[np.sort(columns)])
            return cells_of(table, subset, data.kept)
        ids = scratch.ids[Z_IDS][: data.n_rows]
        _number_rows(self.store, columns, ids, scratch)
        rows = np.flatnonzero(ids != DROPPED)
        counts = np.bincount(ids[rows], data.weights[rows] if len(data.weights) else None)
        examples = np.empty(len(counts), np.int64)
        examples[ids[rows]] = rows
        codes = np.column_stack([data.codes(j, examples[counts > 0]) for j in subset])
        return codes.astype(np.int64), counts[counts > 0].astype(np.int64)


@entry_point
def _count_strata(
    store: Store, cache: Cache, columns: Ints, n_x: int, n_y: int, scratch: Scratch
) -> int:
    return count_strata(store, cache, columns, n_x, n_y, scratch)[0]


@entry_point
def _count_dense(store: Store, cache: Cache, columns: Ints, scratch: Scratch) -> None:
    count_dense(store, cache, columns, scratch)


@entry_point
def _number_rows(store: Store, columns: Ints, ids: Indices, scratch: Scratch) -> None:
    scratch.sorted_by[0] = -1
    number_rows(store, columns, ids, False, scratch)

"""Counts a table that is held in parts. Tables add across rows, so only tables move."""

import functools
import itertools
import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import cachetools
import numpy as np

from gsquare._jit import Ints, entry_point
from gsquare._names import Names
from gsquare.counting.cache import CacheInfo
from gsquare.counting.counter import Counter
from gsquare.counting.dense import arrange_axes
from gsquare.counting.part import Agreement, Cells, Part, Request
from gsquare.counting.store import MAX_AXES, MAX_SMALL_CELLS, Scratch, thread_scratch
from gsquare.counting.strata import X, Y, lines_at, strata_of_table, stratum_at
from gsquare.counting.tables import MAX_TABLE_SIZE, MAX_TABLE_SIZE_PER_ROW, Tables, cells_of
from gsquare.data.columns import narrowed
from gsquare.data.dataset import Dataset, Match, first_gaps, missing_value
from gsquare.data.groups import number, representatives, sums
from gsquare.data.stored.agreement import agree
from gsquare.data.stored.lazy import LazyTable
from gsquare.data.stored.parts import SpillFile, make_parts
from gsquare.data.table import Table

Subset = tuple[int, ...]  # Columns, rising.
Counts = Ints | Cells  # A dense table, or the cells that occur.
_CELLS_PER_ROUND = 1 << 22  # Larger rounds make fewer passes over the parts, and use more memory.
_ENTRY_BYTES = 300  # What Python spends on a cached table, besides its cells.


class PartitionedCounter(Tables):
    """Half of `cache_bytes` is for whole tables, and half is spread over the parts."""

    def __init__(self, table: LazyTable, missing: str, cache_bytes: int, threads: int) -> None:
        self._table, self._threads = table, threads
        make = functools.partial(Part, spill=None if table.client else SpillFile())
        self._parts = make_parts(table, make, threads)
        summaries = [c.made for c in self._parts.map(Part.summarise) if c.made is not None]
        self.data = data = agree(summaries, missing)
        if missing == "raise" and (gaps := first_gaps(data)):
            raise missing_value(data, gaps, self.find_rows(gaps)[0])
        self.size_limit = MAX_TABLE_SIZE_PER_ROW * MAX_TABLE_SIZE
        self._agreement = self._parts.share(Agreement(data, cache_bytes // 2 // len(summaries)))
        self._cache = cachetools.LRUCache[Subset, Counts](cache_bytes // 2, _bytes)
        self._hits = self._misses = 0
        self._lock = threading.Lock()
        self._sizes: list[int] = data.sizes.tolist()

    def find_rows(self, match: Match) -> tuple[int, int]:
        levels = {j: list(itertools.compress(self.data.levels(j), match[j])) for j in match}
        chunks = self._parts.map(functools.partial(Part.find_rows, levels=levels))
        starts = np.cumsum([0, *(chunk.n_rows for chunk in chunks)]).tolist()
        found = [(at, *c.made) for at, c in zip(starts, chunks, strict=False) if c.made]
        first = min((at + row for at, row, count in found if count), default=0)
        return first, sum(count for *_, count in found)

    def derived(self, step: Callable[[Table], Table], cache_bytes: int) -> "PartitionedCounter":
        table = self._table.then(step)
        return PartitionedCounter(table, self.data.missing, cache_bytes, self._threads)

    def cache_info(self) -> CacheInfo:
        return CacheInfo(self._hits, self._misses, int(self._cache.currsize))

    def occurring(self, subset: Sequence[int]) -> Cells:
        return next(self.occurring_in_each([subset]))[1]

    def occurring_in_each(self, subsets: Sequence[Sequence[int]]) -> Iterator[tuple[int, Cells]]:
        """Each subset's place in the list and its `occurring`, from as few rounds as can be."""
        askers = defaultdict(list)
        for i, subset in enumerate(subsets):
            askers[tuple(sorted(subset))].append(i)
        for rising, counts in self.count(askers):
            for i in askers[rising]:
                if isinstance(counts, np.ndarray):
                    yield i, cells_of(counts, subsets[i], self.data.kept)
                else:
                    axes = list(map(rising.index, subsets[i]))
                    yield i, (counts[0][:, axes].astype(np.int64), counts[1])

    def count(self, subsets: Iterable[Subset]) -> Iterator[tuple[Subset, Counts]]:
        """Each subset's table, from the cache or else in as few rounds as memory allows."""
        waiting, cells = list[Subset](), 0
        for subset in subsets:
            with self._lock:
                counts = self._cache.get(subset)
                self._hits += counts is not None
            if counts is not None:
                yield subset, counts
                continue
            waiting.append(subset)
            cells += _ENTRY_BYTES + (self._dense_size(subset) or self._most_cells(subset))
            if cells >= _CELLS_PER_ROUND:
                yield from self._round(waiting)
                waiting, cells = [], 0
        if waiting:
            yield from self._round(waiting)

    def _dense_size(self, subset: Subset) -> int:
        cells = math.prod(map(self._sizes.__getitem__, subset))
        return cells if cells <= MAX_SMALL_CELLS and len(subset) <= MAX_AXES else 0

    def _most_cells(self, subset: Subset) -> int:
        return min(math.prod(map(self._sizes.__getitem__, subset)), self.data.n_rows)

    def _round(self, subsets: list[Subset]) -> Iterable[tuple[Subset, Counts]]:
        dense = [subset for subset in subsets if self._dense_size(subset)]
        sparse = [subset for subset in subsets if not self._dense_size(subset)]
        starts = np.cumsum([0, *map(self._dense_size, dense)]).tolist()
        rows = np.zeros((len(dense), 2 + max(map(len, dense), default=0)), np.int64)
        for row, start, subset in zip(rows, starts, dense, strict=False):
            row[: 2 + len(subset)] = start, len(subset), *subset
        ask = functools.partial(Part.count, request=Request(rows, starts[-1], sparse))
        flat, cells = self._parts.total(ask, _add, self._agreement)
        tables: dict[Subset, Counts] = dict(zip(sparse, cells, strict=True))
        for subset, start, stop in zip(dense, starts, starts[1:], strict=False):
            tables[subset] = flat[start:stop].reshape([self._sizes[j] for j in subset]).copy()
        with self._lock:
            self._misses += len(tables)
            self._cache.update(
                (s, t) for s, t in tables.items() if _bytes(t) <= self._cache.maxsize
            )
        return tables.items()

    def strata(self, counts: Counts, columns: Ints, n_x: int, n_y: int) -> tuple[Ints, int]:
        """As `Counter.strata`, from the table of `columns`; and the total weight used."""
        if not isinstance(counts, np.ndarray):
            return self._sparse_strata(*counts, columns, n_x, n_y)
        scratch, table = thread_scratch(), counts.reshape(-1)
        length, n = _dense_strata(
            self.data.sizes, self.data.kept, table, columns, n_x, n_y, scratch
        )
        return scratch.strata[:length], n

    def _sparse_strata(
        self, codes: Ints, counts: Ints, columns: Ints, n_x: int, n_y: int
    ) -> tuple[Ints, int]:
        """The cells that occur are just weighted rows."""
        if not len(counts):
            return counts, 0
        rising = np.sort(columns)
        names = Names(self.data.names.labels[j] for j in rising)
        own = [narrowed(codes[:, i], range(self._sizes[j])) for i, j in enumerate(rising)]
        counter = Counter(Dataset(Table(names, own, counts, None)), 0, with_bitmaps=False)
        places = np.searchsorted(rising, columns)
        strata = counter.strata(places, n_x, n_y)
        for side, place, width in (X, places[0], n_x), (Y, places[n_x], n_y):
            if width == 1:  # That counter has codes of its own, and its labels are this one's.
                _rename(strata, side, np.array(counter.data.levels(place), np.int64))
        return strata, int(counts.sum())


def _bytes(counts: Counts) -> int:
    arrays = [counts] if isinstance(counts, np.ndarray) else counts
    return _ENTRY_BYTES + sum(array.nbytes for array in arrays)


def _add(a: tuple[Ints, list[Cells]], b: tuple[Ints, list[Cells]]) -> tuple[Ints, list[Cells]]:
    return a[0] + b[0], list(map(_merge, a[1], b[1]))


def _merge(a: Cells, b: Cells) -> Cells:
    if not len(a[1]) or not len(b[1]):
        return a if len(a[1]) else b
    codes, counts = np.concatenate([a[0], b[0]]), np.concatenate([a[1], b[1]])
    cells = number(codes[:, ::-1])
    if cells.max() >= MAX_TABLE_SIZE:
        raise ValueError(
            f"A test's {codes.shape[1]} columns take over {MAX_TABLE_SIZE:,} combinations, the "
            "limit for data that is read in parts. Condition on fewer, or set max_depth."
        )
    return codes[representatives(cells)], sums(cells, counts).astype(np.int64)


@entry_point
def _rename(strata: Ints, side: int, new_ids: Ints) -> None:
    at = 0
    while at < len(strata):
        _, ids = lines_at(strata, at, side)
        for line in range(len(ids)):
            ids[line] = new_ids[ids[line]]
        at = stratum_at(strata, at)[-1]


@entry_point
def _dense_strata(
    sizes: Ints, kept: Ints, table: Ints, columns: Ints, n_x: int, n_y: int, scratch: Scratch
) -> tuple[int, int]:
    arrange_axes(sizes, columns, scratch)
    return strata_of_table(kept, table, columns, n_x, n_y, scratch)

"""Runs queries on a wide stored table, reading only the columns that each few of them need."""

import functools
from collections.abc import Iterator

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare._threads import thread_count
from gsquare.citest.engines.base import NO_GROUPS, Engine, Runner
from gsquare.citest.options import Options
from gsquare.citest.queries import HEADER
from gsquare.citest.support import Support
from gsquare.counting.cache import CacheInfo
from gsquare.data.stored.lazy import LazyTable
from gsquare.data.table import Table
from gsquare.inference.calibrate import FULL_RESULT, N_FIELDS


class BlockEngine(Runner):
    """Each block of columns is an in-memory test of its own, on a thread or a worker."""

    def __init__(self, table: LazyTable, options: Options) -> None:
        self._table, self._options = table, options
        rules = options.support.impossible if isinstance(options.support, Support) else ()
        self._ruled = np.array([table.names.find(name) for rule in rules for name in rule], int)
        self._hits = self._misses = 0

    @functools.cached_property
    def _whole(self) -> Engine:
        table, options = self._table, self._options
        return options.engine(options.encode(table.take()) if table.fits else table)

    def whole(self) -> Engine:
        return self._whole

    @property
    def n_rows(self) -> int:
        return self._table.stored.n_rows or 0

    def cache_info(self) -> CacheInfo:
        info = self._whole.cache_info() if "_whole" in vars(self) else CacheInfo(0, 0, 0)
        return CacheInfo(info.hits + self._hits, info.misses + self._misses, info.bytes)

    def engine_for(self, row: list[int]) -> tuple[Engine, list[int]]:
        if self._table.fits:  # Whoever asks one at a time will ask again.
            return self._whole, row
        columns, queries = self._localise(np.array([row]))
        options = self._options.for_one_thread()
        return options.engine(options.encode(self._table.take(columns))), queries[0].tolist()

    def run(
        self,
        queries: Ints,
        groups: Ints = NO_GROUPS,
        log_alpha: float = 0.0,
        log_decisive: float = FULL_RESULT,
    ) -> Floats:
        if "_whole" in vars(self):
            return self._whole.run(queries, groups, log_alpha, log_decisive)
        batches, blocks = list(self._batches(queries)), []
        options = self._options if len(batches) == 1 else self._options.for_one_thread()
        for batch in batches:
            columns, local = self._localise(queries[batch])
            blocks.append((columns, functools.partial(_run_block, options, local, log_decisive)))
        answers = self._table.map_blocks(blocks, thread_count(self._options.n_jobs))
        outcomes = np.empty((len(queries), N_FIELDS))
        for batch, (answer, info) in zip(batches, answers, strict=True):
            outcomes[batch] = answer
            self._hits, self._misses = self._hits + info.hits, self._misses + info.misses
        return outcomes

    def _batches(self, queries: Ints) -> Iterator[Ints]:
        """The queries' indices, in runs that need at most about a block of columns."""
        if not len(queries):
            return
        width, columns = self._table.stored.block_width, _used_columns(queries)
        order, length = np.lexsort(columns.T[::-1] // (width // 2)), width

        def fits(count: int) -> bool:
            return bool(len(np.unique(columns[order[:count]])) <= width + columns.shape[1])

        while len(order):
            while length < len(order) and fits(2 * length):
                length *= 2
            while not fits(length):
                length //= 2
            yield order[:length]
            order = order[length:]

    def _localise(self, queries: Ints) -> tuple[list[int], Ints]:
        """The columns to read, and the queries in terms of those."""
        used, local = _used_columns(queries), queries.copy()
        columns = np.union1d(used, self._ruled)
        local[:, HEADER:] = np.searchsorted(columns, used)
        return columns.tolist(), local


def _used_columns(queries: Ints) -> Ints:
    """Each query's columns, with its first in place of any padding."""
    columns = queries[:, HEADER:]
    real = np.arange(columns.shape[1]) < queries[:, :HEADER].sum(axis=1, keepdims=True)
    return np.where(real, columns, columns[:, :1])


def _run_block(
    options: Options, queries: Ints, log_decisive: float, table: Table
) -> tuple[Floats, CacheInfo]:
    engine = options.engine(options.encode(table))
    return engine.run(np.array(queries), log_decisive=log_decisive), engine.cache_info()

"""Tests on a wide stored table, reading only the columns that each batch of queries needs."""

import functools
from collections.abc import Iterator

import numpy as np

from gsquare._jit import Ints
from gsquare.citest.engines.factory import make_tester, open_counter
from gsquare.citest.options import Options
from gsquare.citest.outcomes import Outcomes
from gsquare.citest.queries import Queries
from gsquare.citest.support import Support
from gsquare.citest.tester import Tester
from gsquare.counting.cache import CacheInfo
from gsquare.data.stored.lazy import LazyTable
from gsquare.data.table import Table
from gsquare.inference.calibrate import FULL_RESULT


class BlockTester(Tester):
    """Each block of columns is an in-memory test of its own, on a thread or a worker."""

    wave_growth = 1 << 20  # Reading the columns again costs more than any needless query.

    def __init__(self, table: LazyTable, options: Options) -> None:
        self.table, self._options = table, options
        rules = options.support.impossible if isinstance(options.support, Support) else ()
        self._ruled = np.array([table.names.find(name) for rule in rules for name in rule], int)
        self.hits = self.misses = 0

    def test(self, queries: Queries, log_floor: float = FULL_RESULT) -> Outcomes:
        batches, blocks = list(self._batches(queries.columns)), []
        options = self._options if len(batches) == 1 else self._options.for_one_thread()
        for batch in batches:
            columns, local = self.localise(queries[batch])
            blocks.append((columns, functools.partial(_test_block, options, local, log_floor)))
        answers = self.table.map_blocks(blocks, self._options.threads)
        outcomes = Outcomes.unknown(len(queries))
        for batch, (answer, info) in zip(batches, answers, strict=True):
            outcomes[batch] = answer
            self.hits, self.misses = self.hits + info.hits, self.misses + info.misses
        return outcomes

    def localise(self, queries: Queries) -> tuple[list[int], Queries]:
        """The columns to read, and the queries in terms of those."""
        columns = np.union1d(queries.columns, self._ruled)
        places = np.zeros(len(self.table.names), np.int64)
        places[columns] = np.arange(len(columns))
        return columns.tolist(), queries.renumbered(places)

    def _batches(self, columns: Ints) -> Iterator[Ints]:
        """The queries' indices, in runs that need at most about a block of columns."""
        width = self.table.stored.block_width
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


def _test_block(
    options: Options, queries: Queries, log_floor: float, table: Table
) -> tuple[Outcomes, CacheInfo]:
    counter = open_counter(table, options)
    return make_tester(counter, options).test(queries, log_floor), counter.cache_info()

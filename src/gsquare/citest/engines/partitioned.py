"""Tests on a table held in parts: a few rounds of counting there, then inference here."""

from collections import defaultdict

from gsquare._jit import Ints, entry_point
from gsquare.citest.outcomes import Outcomes
from gsquare.citest.queries import Queries, Query, query_at
from gsquare.citest.tester import Tester
from gsquare.counting.partitioned import PartitionedCounter
from gsquare.inference.calibrate import (
    FULL_RESULT,
    Method,
    Records,
    Workspace,
    thread_workspace,
)
from gsquare.inference.infer import infer


class PartitionedTester(Tester):
    wave_growth = 3

    def __init__(self, counter: PartitionedCounter, method: Method) -> None:
        self.counter, self._method = counter, method

    def strata(self, query: Query) -> Ints:
        columns, n_x, n_y = query_at(Queries.of([query]).rows, 0)
        ((_, counts),) = self.counter.count([tuple(sorted(columns.tolist()))])
        return self.counter.strata(counts, columns, n_x, n_y)[0]

    def test(self, queries: Queries, log_floor: float = FULL_RESULT) -> Outcomes:
        outcomes, work = Outcomes.unknown(len(queries)), thread_workspace(self.counter.size_limit)
        askers, rows = defaultdict(list), queries.rows.copy()
        for i, (x, y, z) in enumerate(queries):
            askers[tuple(sorted([*x, *y, *z]))].append(i)
        for subset, counts in self.counter.count(askers):
            for i in askers[subset]:
                columns, n_x, n_y = query_at(rows, i)
                strata, n = self.counter.strata(counts, columns, n_x, n_y)
                ranks = self._ranks_of(columns[0], n_x), self._ranks_of(columns[n_x], n_y)
                _infer(strata, n, *ranks, self._method, log_floor, work, outcomes.records[i:])
        return outcomes

    def _ranks_of(self, column: int, n_columns: int) -> Ints:
        """A side's ranks, from its first column. Several columns taken jointly have none."""
        data = self.counter.data
        return data.ranks[data.first_code[column] :][: data.sizes[column] * (n_columns == 1)]


@entry_point
def _infer(
    strata: Ints,
    n: int,
    x_ranks: Ints,
    y_ranks: Ints,
    method: Method,
    log_floor: float,
    work: Workspace,
    outcomes: Records,
) -> None:
    infer(strata, n, x_ranks, y_ranks, method, log_floor, work, outcomes[0])

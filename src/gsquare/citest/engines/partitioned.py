"""Runs queries on a table held in parts: a few rounds of counting there, then inference here."""

from collections import defaultdict

import numpy as np

from gsquare._jit import Floats, Ints, entry_point
from gsquare.citest.engines.base import NO_GROUPS, Engine
from gsquare.citest.queries import HEADER, unpack
from gsquare.counting.partitioned import Counts, PartitionedCounter
from gsquare.inference.calibrate import FULL_RESULT, LOG_P, N_FIELDS, N, Workspace, infer

_GROWTH = 3


class PartitionedEngine(Engine):
    counter: PartitionedCounter

    def run(
        self,
        queries: Ints,
        groups: Ints = NO_GROUPS,
        log_alpha: float = 0.0,
        log_decisive: float = FULL_RESULT,
    ) -> Floats:
        """Groups advance together in waves that grow, since most stop at their first queries."""
        outcomes, dofs = np.full((len(queries), N_FIELDS), np.nan), self._dofs(queries)
        waiting = np.arange(len(queries))
        groups = groups if len(groups) else waiting
        turns, reach = waiting - np.searchsorted(groups, groups), 1
        while len(waiting):
            wave, waiting = waiting[turns[waiting] < reach], waiting[turns[waiting] >= reach]
            askers = defaultdict(list)
            for i, row in zip(wave.tolist(), queries[wave].tolist(), strict=True):
                askers[tuple(sorted(row[HEADER : HEADER + sum(row[:HEADER])]))].append(i)
            for subset, counts in self.counter.count(askers):
                for i in askers[subset]:
                    dof = dofs[i] if len(dofs) else -1.0
                    self._answer(queries[i], counts, dof, log_decisive, outcomes[i])
            stopped = groups[wave[outcomes[wave, LOG_P] > log_alpha]]
            waiting, reach = waiting[~np.isin(groups[waiting], stopped)], _GROWTH * reach
        return outcomes

    def _answer(
        self, query: Ints, counts: Counts, dof: float, log_decisive: float, outcome: Floats
    ) -> None:
        strata, outcome[N] = self.counter.strata(counts, *unpack(query))
        _infer(strata, self._pearson, self._method, dof, log_decisive, self._workspace(), outcome)
        self._resample(lambda: strata, outcome)


@entry_point
def _infer(
    strata: Ints,
    pearson: bool,
    method: int,
    dof: float,
    log_decisive: float,
    work: Workspace,
    outcome: Floats,
) -> None:
    infer(strata, pearson, method, dof, log_decisive, work, outcome)

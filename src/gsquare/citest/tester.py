"""The one interface through which tests are asked, and the adapters to it."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from gsquare._jit import Ints
from gsquare._threads import stop_if_cancelled
from gsquare.citest.outcomes import Outcomes
from gsquare.citest.queries import Queries, Query
from gsquare.inference.calibrate import FULL_RESULT


class Tester(Protocol):
    """Answers queries. A subclass needs only `test`, and overrides the rest where it is faster."""

    wave_growth: int = 1  # Above 1 where a batch costs much more than a needless query does.

    def test(self, queries: Queries, log_floor: float = FULL_RESULT) -> Outcomes:
        """Each query's outcome. An ln p that is certainly below `log_floor` may be approximate."""

    def test_one(self, query: Query, log_floor: float = FULL_RESULT) -> Outcomes:
        """One query's outcome, which this thread's next call may overwrite."""
        return self.test(Queries.of([query]), log_floor)

    def first_independent(self, queries: Queries, groups: Ints, log_alpha: float) -> Outcomes:
        """Test the queries of each group in turn, until one has an ln p above `log_alpha`.

        `groups` numbers the queries' groups, and never falls. A query that was skipped has an ln p
        of NaN. Here all the groups advance together, in waves.
        """
        outcomes, waiting = Outcomes.unknown(len(queries)), np.arange(len(queries))
        turns, reach = waiting - np.searchsorted(groups, groups), 1
        while len(waiting):
            wave, waiting = waiting[turns[waiting] < reach], waiting[turns[waiting] >= reach]
            outcomes[wave] = self.test(queries[wave], log_alpha)
            stopped = groups[wave[outcomes.log_p[wave] > log_alpha]]
            waiting = waiting[~np.isin(groups[waiting], stopped)]
            reach = max(reach + 1, self.wave_growth * reach)
        return outcomes


class FunctionTester(Tester):
    """Asks a function `log_pvalue(x, y, z)` about one pair of columns at a time."""

    def __init__(self, log_pvalue: Callable[[int, int, Sequence[int]], float]) -> None:
        self._log_pvalue = log_pvalue

    @classmethod
    def of_pvalues(cls, test: Callable[[int, int, Sequence[int]], float]) -> "FunctionTester":
        def log_pvalue(x: int, y: int, z: Sequence[int]) -> float:
            pvalue = float(test(x, y, z))
            if pvalue < 0 or pvalue > 1:
                raise ValueError(
                    f"The test must return a p-value, but gave {pvalue} for {x, y, z}."
                )
            return math.log(pvalue) if pvalue > 0 else -math.inf  # NaN shows no independence.

        return cls(log_pvalue)

    def test(self, queries: Queries, log_floor: float = FULL_RESULT) -> Outcomes:
        outcomes = Outcomes.unknown(len(queries))
        for i, ((x,), (y,), z) in enumerate(queries):
            stop_if_cancelled()
            outcomes.log_p[i] = self._log_pvalue(x, y, z)
        return outcomes


class Renumbered(Tester):
    """Another tester, with its column `columns[i]` as column i."""

    def __init__(self, tester: Tester, columns: Ints) -> None:
        self._tester, self._columns = tester, columns

    def test(self, queries: Queries, log_floor: float = FULL_RESULT) -> Outcomes:
        return self._tester.test(queries.renumbered(self._columns), log_floor)

    def first_independent(self, queries: Queries, groups: Ints, log_alpha: float) -> Outcomes:
        return self._tester.first_independent(queries.renumbered(self._columns), groups, log_alpha)

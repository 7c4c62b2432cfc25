"""Keeps a mostly missing conditioner from removing an edge merely by dropping its evidence."""

import math

import numpy as np

from gsquare._jit import Ints
from gsquare.citest.outcomes import Outcomes
from gsquare.citest.queries import Queries
from gsquare.citest.tester import Tester
from gsquare.discovery.problem import Problem
from gsquare.inference.calibrate import FULL_RESULT

_FEW_ROWS = 0.25  # Of those that have both ends of the edge.
# An excess of G² that a test all but surely finds: this, and so many null standard deviations.
_SURE_EXCESS, _SURE_DEVIATIONS = 20, 4


def with_enough_rows(problem: Problem) -> Tester:
    if problem.test and problem.test.counter.data.drops_rows.any():
        return _EnoughRows(problem.tester, problem.plain_g2(problem.test))
    return problem.tester


class _EnoughRows(Tester):
    """A test on a small share of the rows may lack the power to see the pair's dependence.

    It then cannot remove the edge, and its group of queries goes on.
    """

    def __init__(self, tester: Tester, g2: Tester) -> None:
        self._tester, self._g2 = tester, g2

    def test(self, queries: Queries, log_floor: float = FULL_RESULT) -> Outcomes:
        return self._tester.test(queries, log_floor)

    def first_independent(self, queries: Queries, groups: Ints, log_alpha: float) -> Outcomes:
        outcomes, asked = Outcomes.unknown(len(queries)), np.arange(len(queries))
        while len(asked):
            outcomes[asked] = self._tester.first_independent(
                queries[asked], groups[asked], log_alpha
            )
            found = asked[outcomes.log_p[asked] > log_alpha]
            pairs = self._g2.test(Queries.pairs(*queries[found].columns.T[:2]))
            share = outcomes.n[found] / np.maximum(pairs.n, 1)
            needed = _SURE_EXCESS + _SURE_DEVIATIONS * np.sqrt(2 * outcomes.dof[found])
            weak = found[(share < _FEW_ROWS) & (share * (pairs.g2 - pairs.dof) < needed)]
            outcomes.log_p[weak] = -math.inf
            (asked,) = (np.isnan(outcomes.log_p) & np.isin(groups, groups[weak])).nonzero()
        return outcomes

"""Keeps a mostly missing conditioner from removing an edge merely by dropping its evidence."""

import math

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.citest.engines.base import NO_GROUPS, Engine
from gsquare.citest.queries import HEADER, pair_queries
from gsquare.discovery.tester import Tester
from gsquare.inference.calibrate import DOF, FULL_RESULT, G2, LOG_P, N

_FEW_ROWS = 0.25  # Of those that have both ends of the edge.
# An excess of G² that a test all but surely finds: this, and so many null standard deviations.
_SURE_EXCESS, _SURE_DEVIATIONS = 20, 4


class EnoughRows:
    """A `Tester` that finds no independence on rows too few to show even the pair's whole tie."""

    def __init__(self, tester: Tester, tables: Engine) -> None:
        self._tester, self._tables = tester, tables

    def run(
        self,
        queries: Ints,
        groups: Ints = NO_GROUPS,
        log_alpha: float = 0.0,
        log_decisive: float = FULL_RESULT,
    ) -> Floats:
        outcomes = self._tester.run(queries, groups, log_alpha, log_decisive)
        unchecked = np.arange(len(queries))
        while len(blind := self._blind(queries, outcomes, unchecked, log_alpha)):
            outcomes[blind, LOG_P] = -math.inf
            # Their groups stopped there, and must go on.
            (unchecked,) = (np.isnan(outcomes[:, LOG_P]) & np.isin(groups, groups[blind])).nonzero()
            outcomes[unchecked] = self._tester.run(
                queries[unchecked], groups[unchecked], log_alpha, log_decisive
            )
        return outcomes

    def _blind(self, queries: Ints, outcomes: Floats, among: Ints, log_alpha: float) -> Ints:
        found = among[outcomes[among, LOG_P] > log_alpha]
        pairs = self._tables.run(
            pair_queries(queries[found, HEADER], queries[found, HEADER + 1], ())
        )
        share = outcomes[found, N] / np.maximum(pairs[:, N], 1)
        needed = _SURE_EXCESS + _SURE_DEVIATIONS * np.sqrt(2 * outcomes[found, DOF])
        expected = share * (pairs[:, G2] - pairs[:, DOF])
        blind: Ints = found[(share < _FEW_ROWS) & (expected < needed)]
        return blind

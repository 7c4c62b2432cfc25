"""How well a set of parents explains a node."""

from typing import NamedTuple, Protocol

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.citest.queries import Queries
from gsquare.citest.tester import Tester

_COST_OF_A_DOF = 1.2  # Akaike's 1, and a margin for G²'s excess on sparse tables.


class Gains(NamedTuple):
    """For each family, its penalised log-likelihood less that of the node without parents."""

    values: Floats
    variances: Floats  # Of each value as an estimate, if some rows lack the family's columns.


class LocalScore(Protocol):
    def gains(self, nodes: Ints, parents: Ints, sizes: Ints) -> Gains:
        """Score each node with the first `sizes[i]` parents in its row, which is at least one."""


class TableScore(LocalScore):
    """A distribution of the node for each combination of its parents."""

    def __init__(self, g2: Tester, total_weight: int) -> None:
        self._g2, self._total_weight = g2, total_weight

    def gains(self, nodes: Ints, parents: Ints, sizes: Ints) -> Gains:
        outcomes = self._g2.test(Queries.joint(nodes, parents, sizes))
        # With missing values each family has its own rows, so gains are scaled up to all rows.
        scale = self._total_weight / np.maximum(outcomes.n, 1)
        values = (outcomes.g2 / 2 - _COST_OF_A_DOF * outcomes.dof) * scale
        return Gains(values, scale * (scale - 1) * outcomes.g2)

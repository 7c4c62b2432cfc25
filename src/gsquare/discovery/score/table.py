"""The score of a node that has its own distribution for each combination of its parents."""

import copy
import math
from typing import Self

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.citest.discrete import CITest
from gsquare.citest.engines.factory import make_evidence
from gsquare.citest.queries import Queries
from gsquare.discovery.problem import Problem
from gsquare.discovery.score.gaussian import GRID, NO_MODEL
from gsquare.discovery.score.local import Effort, LocalScore, cost_of_a_parent
from gsquare.graph.knowledge import Flags

_PAIRS_A_BATCH = 1 << 17
_COST_OF_POOLING = 1.0  # In nats, since it is a second model to choose from.
_MOST_SCALED = 2.0  # A family's evidence on some of the rows counts at most this many times.


class TableScore(LocalScore):
    """The log Bayes factor of `inference.evidence`, less a cost for each parent.

    A weak parent may instead be pooled: its distributions are then shrunk towards those that the
    stronger parents give, and it does not have to pay for a whole new table.
    """

    model = NO_MODEL

    def __init__(self, problem: Problem, test: CITest, usable: Flags) -> None:
        self._data, self._size_limit = test.counter.data, test.counter.size_limit
        self._evidence, self._columns = make_evidence(test.counter, test.options), problem.columns
        self._usable, self._cost = usable, cost_of_a_parent(problem)
        self._observed, self._gaps = self._data.observed_weights, self._data.drops_rows.any()
        self._may_overflow = (self._data.kept.max() + 4) * (
            self._data.n_rows + 4
        ) > self._size_limit
        self.effort = Effort(20, -self._cost, -self._cost - 1, 64, 4, 0)

    def among(self, nodes: Ints) -> Self:
        other = copy.copy(self)
        other._columns, other._usable = self._columns[nodes], self._usable[nodes]
        return other

    def pair_gains(self, pairs: Flags | None = None) -> Floats:
        """The child is the one of lower entropy, which no order of the columns changes."""
        entropies = self._data.entropies()[self._columns].astype(np.float32)
        place = np.argsort(np.argsort(entropies, kind="stable"))
        wanted = (place[:, None] < place) & self._usable & self._usable[:, None]
        children, parents = np.nonzero(wanted if pairs is None else wanted & pairs)
        gains = np.full(wanted.shape, -math.inf)
        for start in range(0, len(children), _PAIRS_A_BATCH):
            a, b = (each[start : start + _PAIRS_A_BATCH] for each in (parents, children))
            gains[a, b] = gains[b, a] = self.gains(b, a[:, None], np.ones_like(b))[0]
        return gains

    def gains(self, nodes: Ints, parents: Ints, sizes: Ints) -> tuple[Floats, Floats]:
        nodes, parents = self._columns[nodes], self._columns[parents]
        whole, added = np.full((2, len(nodes)), -math.inf)
        asked = self._affordable(nodes, parents, sizes)
        if len(rows := np.flatnonzero(asked & (sizes > 1))):
            pooled = self._scaled(
                Queries.nested(nodes[rows], parents[rows], sizes[rows]), nodes[rows]
            )
            added[rows] = pooled - self._cost - _COST_OF_POOLING
            asked[rows] = pooled > 0  # What shows nothing when pooled will show even less whole.
        if len(rows := np.flatnonzero(asked)):
            joint = self._scaled(
                Queries.joint(nodes[rows], parents[rows], sizes[rows]), nodes[rows]
            )
            whole[rows] = joint - self._cost * sizes[rows]
        return whole, added

    def _affordable(self, nodes: Ints, parents: Ints, sizes: Ints) -> Flags:
        if not self._may_overflow:
            return np.ones(len(nodes), np.bool_)
        levels, used = self._data.kept, np.arange(parents.shape[1]) < sizes[:, None]
        combinations = levels[parents].prod(axis=1, dtype=np.float64, where=used)
        cells = (levels[nodes] + 6) * (np.minimum(combinations, self._data.n_rows) + 6)
        return np.asarray(cells < self._size_limit)

    def _scaled(self, queries: Queries, children: Ints) -> Floats:
        outcomes = self._evidence.test(queries)
        evidence = outcomes.statistic
        if self._gaps:
            # Each family has its own rows. Scaling up to the child's adds noise, which is deducted.
            scale = np.clip(self._observed[children] / np.maximum(outcomes.n, 1), 1, _MOST_SCALED)
            found = np.maximum(evidence, 0)
            evidence = evidence + found * (scale - 1) - np.sqrt(2 * found * scale * (scale - 1))
        return np.rint(evidence * GRID) / GRID

"""How well a set of parents explains a node."""

import math
from typing import NamedTuple, Protocol, Self

from gsquare._jit import Floats, Ints
from gsquare.discovery.problem import Problem
from gsquare.discovery.score.gaussian import Regression

_FREE_COLUMNS = 100  # With more, a parent costs more, as there are more to pick by chance.


class Effort(NamedTuple):
    """How hard the search over orders tries. More effort finds better graphs, more slowly.

    Attributes:
        most_candidates: A node's possible parents are this many, those that score best alone.
        least_gain: A possible parent must score more than this alone.
        screened: Whether candidates that a third node accounts for sit out most of the search.
        hopeless: A parent that changes one family's score by less is not tried in larger ones.
        n_sweeps: How many times the annealing moves each node.
        most_parents: The size of a family during the annealing. Families may grow after it.
        restart_nodes: A small search is repeated until it has placed this many nodes.
    """

    most_candidates: int
    least_gain: float
    screened: bool
    hopeless: float
    n_sweeps: int
    most_parents: int
    restart_nodes: int


class LocalScore(Protocol):
    """A score is a penalised log-likelihood, less that of the node without parents."""

    model: Regression  # Lets kernels score a family themselves, unless it has no features.
    effort: Effort

    def among(self, nodes: Ints) -> Self:
        """The same score, with `nodes[i]` as node i."""

    def pair_gains(self) -> Floats:
        """For each pair, the score of one with the other as its only parent."""

    def gains(self, nodes: Ints, parents: Ints, sizes: Ints) -> tuple[Floats, Floats]:
        """Score each node with the first `sizes[i]` parents in its row, the weakest first.

        Also gives what that weakest one adds to the others under a model of its own, or −∞.
        """


def cost_of_a_parent(problem: Problem) -> float:
    return math.log(max(len(problem.columns) / _FREE_COLUMNS, 1)) - problem.log_alpha

"""Forward selection and backward elimination around one node, with a bound on the tests."""

import itertools
from collections.abc import Sequence

import numpy as np

from gsquare._jit import Ints
from gsquare.citest.queries import Queries
from gsquare.citest.tester import Tester
from gsquare.discovery.constraint.screening import screen
from gsquare.discovery.problem import Problem, as_queries

MOST_CANDIDATES = 4000  # Bounds the time and memory. Candidates weaker than these are missed.
# A node is tested given each subset of the 4 members most dependent on it, and then given the
# first 5 to 8 together. More would remove a few more false members, at twice the time for each.
_EVERY_SUBSET, _LARGEST_SET = 4, 8


def dependent_on(problem: Problem, target: int, candidates: Ints) -> list[int]:
    """The candidates that depend on `target` with nothing given, strongest first."""
    log_p, strength = screen(problem, target, candidates)
    order = np.argsort(-strength, kind="stable")
    found: list[int] = candidates[order[log_p[order] <= problem.log_alpha]].tolist()
    return found[:MOST_CANDIDATES]


class Selection:
    """Decides which nodes stay dependent on `target`.

    Args:
        problem: Gives α and the largest set.
        target: The node of interest.
        ranker: A quick tester, whose G² says which members are likeliest to separate a node.
        forward: The tester for admitting a node.
        backward: The tester for removing a member.

    Attributes:
        separators: The set that separated each node that was rejected.
    """

    def __init__(
        self, problem: Problem, target: int, ranker: Tester, forward: Tester, backward: Tester
    ) -> None:
        self._problem, self._target, self._ranker = problem, target, ranker
        self._forward, self._backward = forward, backward
        self._failed: set[tuple[int, frozenset[int]]] = set()
        self.separators: dict[int, Sequence[int]] = {}

    def neighbours(self, candidates: Ints) -> list[int]:
        """Admit the candidates strongest first, so that of several near-copies one stays."""
        members: list[int] = []
        for node in dependent_on(self._problem, self._target, candidates):
            if self.admits(node, members):
                members.append(node)
        return self.prune(members)

    def admits(self, node: int, members: Sequence[int], always: Sequence[int] = ()) -> bool:
        """Whether `node` stays dependent given `always` and the likeliest sets of `members`."""
        return self._survives(self._forward, node, members, always)

    def prune(self, members: Sequence[int], others: Sequence[int] = ()) -> list[int]:
        """Remove, weakest first, the members that the rest and `others` separate."""
        kept = list(members)
        for node in reversed(members):
            if not self._survives(self._backward, node, [*kept, *others], ()):
                kept.remove(node)
        return kept

    def _survives(
        self, tester: Tester, node: int, members: Sequence[int], always: Sequence[int]
    ) -> bool:
        pool = self._likeliest(node, [m for m in members if m != node and m not in always])
        subsets = [
            subset
            for size in range(1, _EVERY_SUBSET + 1)
            for subset in itertools.combinations(pool[:_EVERY_SUBSET], size)
        ]
        subsets += [tuple(pool[:size]) for size in range(_EVERY_SUBSET + 1, len(pool) + 1)]
        sets = [
            given
            for subset in subsets
            if len(given := (*always, *subset)) <= self._problem.max_depth
            if (node, frozenset(given)) not in self._failed
        ]
        if not sets:
            return True
        queries = as_queries((self._target, node, given) for given in sets)
        log_alpha = self._problem.log_alpha
        log_p = tester.first_independent(queries, np.zeros(len(sets), np.int64), log_alpha).log_p
        if (log_p > log_alpha).any():
            self.separators[node] = sets[int(np.argmax(log_p > log_alpha))]
            return False
        self._failed.update((node, frozenset(given)) for given in sets)
        return True

    def _likeliest(self, node: int, members: list[int]) -> list[int]:
        if len(members) < 2:
            return members
        outcomes = self._ranker.test(Queries.pairs(node, np.array(members)))
        # Rounded, so that strengths which are equal in theory tie.
        order = np.argsort((outcomes.dof - outcomes.g2).astype(np.float32), kind="stable")
        return [members[i] for i in order[:_LARGEST_SET]]

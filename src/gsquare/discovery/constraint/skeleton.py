"""Which nodes are adjacent, with the test behind each pair."""

import copy
import functools
from collections.abc import Sequence
from typing import Self

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.discovery.problem import Question
from gsquare.graph.knowledge import Constraints, Flags


def pairs_in(flags: Flags) -> Ints:
    """A row (a, b) for each entry that is set above the diagonal."""
    pairs = np.array(flags.nonzero()).T
    return pairs[pairs[:, 0] < pairs[:, 1]]


class Skeleton:
    """It starts from tests with nothing given. A phase that changes it returns a changed copy.

    Attributes:
        log_p: For each pair, ln p of the test that came closest to separating it; NaN if none ran.
        dependent: The pairs that are dependent with nothing given, or were not tested.
        untested: The pairs never observed together, or with an end that is constant when they are.
            They have no edge, but nothing separated them.
        barred: The pairs that must stay apart, whatever later phases find.
        remarks: What is special about a pair, for `Graph.explain`.
    """

    def __init__(
        self,
        log_p: Floats,
        strength: Floats,
        log_alpha: float,
        known: Constraints,
        untested: Flags | None = None,
    ) -> None:
        self.untested = np.zeros(log_p.shape, np.bool_) if untested is None else untested
        self.log_p, self.log_alpha, self.dependent = log_p, log_alpha, ~(log_p > log_alpha)
        self.barred = known.forbidden & known.forbidden.T
        self.barred.flat[:: len(log_p) + 1] = True
        self.adjacent = self.dependent & ~self.barred | known.required | known.required.T
        self._strength = strength
        self.remarks: dict[frozenset[int], str] = {}
        # Each pair's set is in `members` from `set_at`, after its length. Set 0 is the empty one.
        self.set_at, self.members = np.zeros(log_p.shape, np.int32), np.zeros(64, np.int32)
        self._used = 1

    @functools.cached_property
    def likely(self) -> Ints:
        """For each node, all nodes from the most dependent on it to the least."""
        return np.argsort(-self._strength, axis=1, kind="stable")

    def copy(self) -> Self:
        other = copy.copy(self)
        for name in "log_p", "barred", "adjacent", "remarks", "set_at", "members":
            setattr(other, name, getattr(self, name).copy())
        return other

    def given(self, a: int, b: int) -> list[int]:
        """The conditioning set of the pair's closest test."""
        at = self.set_at.item(a, b)
        given: list[int] = (
            self.members[at + 1 : at + 1 + self.members.item(at)].tolist() if at else []
        )
        return given

    def neighbours(self) -> list[set[int]]:
        neighbours: list[set[int]] = [set() for _ in self.adjacent]
        for a, b in np.argwhere(self.adjacent).tolist():
            neighbours[a].add(b)
        return neighbours

    def separator(self, a: int, b: int) -> Sequence[int] | None:
        """The set that separated two nodes, or None if none did."""
        separated = self.log_p[a, b] > self.log_alpha and not self.untested[a, b]
        return self.given(a, b) if separated else None

    def removable(self, known: Constraints) -> Ints:
        """The edges that are not required."""
        return pairs_in(self.adjacent & ~known.required & ~known.required.T)

    def record(self, pairs: Ints, given: Ints, log_p: Floats | float) -> None:
        """Make these the pairs' closest tests. `given` has a row for each pair."""
        (a, b), (count, size) = pairs.T, given.shape
        start, self._used = self._used, self._used + count * (size + 1)
        if self._used > len(self.members):
            self.members = np.resize(self.members, 2 * self._used)
        rows = self.members[start : self._used].reshape(count, size + 1)
        rows[:, 0], rows[:, 1:] = size, given
        self.set_at[a, b] = self.set_at[b, a] = np.arange(start, self._used, size + 1)
        self.log_p[a, b] = self.log_p[b, a] = log_p

    def note(self, question: Question, log_p: float) -> None:
        a, b, given = question
        self.record(np.array([(a, b)]), np.array([given], np.int64), log_p)

    def link(self, a: Ints | int, b: Ints | int, adjacent: bool) -> None:
        self.adjacent[a, b] = self.adjacent[b, a] = adjacent

"""A directed acyclic graph on numbered nodes."""

from collections.abc import Callable
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np

from gsquare.graph.knowledge import Flags


class DAG(NamedTuple):
    order: list[int]  # Parents come before their children.
    parents: list[set[int]]

    def arcs(self) -> list[tuple[int, int]]:
        return [(a, b) for b, own in enumerate(self.parents) for a in sorted(own)]

    def adjacency(self) -> Flags:
        adjacent = np.zeros((len(self.parents),) * 2, np.bool_)
        for node, own in enumerate(self.parents):
            adjacent[node, list(own)] = True
        return adjacent | adjacent.T

    def ancestry(self) -> Flags:
        """[a, b] is whether b is a or one of its ancestors."""
        ancestors = np.eye(len(self.parents), dtype=np.bool_)
        for node in self.order:
            for parent in self.parents[node]:
                ancestors[node] |= ancestors[parent]
        return ancestors

    def connected(self) -> Flags:
        """The pairs that may be dependent with nothing given: those with a common ancestor."""
        shared, done = np.eye(len(self.parents), dtype=np.bool_), np.zeros(len(self.parents), bool)
        for node in self.order:
            for parent in self.parents[node]:
                shared[node] |= shared[parent] & done
            shared[:, node], done[node] = shared[node], True
        return shared

    def separator(self) -> Callable[[int, int], list[int]]:
        """Gives a set that separates any two nodes without an edge: the later one's parents."""
        place = np.argsort(self.order)
        return lambda a, b: sorted(self.parents[a if place[a] > place[b] else b] - {a, b})

    def joined(self, a: int, b: int, forbidden: Flags) -> "DAG":
        """With the arc a → b, or else b → a, if either is allowed and closes no cycle."""
        ancestors = self.ancestry()
        for cause, effect in (a, b), (b, a):
            if not forbidden[cause, effect] and not ancestors[cause, effect]:
                parents = [*self.parents]
                parents[effect] = parents[effect] | {cause}
                order = TopologicalSorter({node: sorted(parents[node]) for node in self.order})
                return DAG(list(order.static_order()), parents)
        return self

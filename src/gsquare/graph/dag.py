"""A directed acyclic graph on numbered nodes."""

import contextlib
from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter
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
        size = len(self.parents)
        adjacent.put([a * size + b for b, own in enumerate(self.parents) for a in own], True)
        return adjacent | adjacent.T

    def connected(self) -> Flags:
        """The pairs that may be dependent with nothing given: those with a common ancestor."""
        # A node's row is a set of bits: all the descendants of its ancestors.
        size = len(self.parents)
        reached = [1 << node for node in range(size)]
        for node in reversed(self.order):
            for parent in self.parents[node]:
                reached[parent] |= reached[node]
        for node in self.order:
            for parent in self.parents[node]:
                reached[node] |= reached[parent]
        packed = b"".join([row.to_bytes(size // 8 + 1, "little") for row in reached])
        rows = np.frombuffer(packed, np.uint8).reshape(size, -1)
        return np.unpackbits(rows, axis=1, count=size, bitorder="little").view(np.bool_)

    def separator(self) -> Callable[[int, int], list[int]]:
        """Gives a set that separates any two nodes without an edge: the later one's parents."""
        place = np.argsort(self.order)
        return lambda a, b: sorted(self.parents[a if place[a] > place[b] else b] - {a, b})

    def joined(self, a: int, b: int, forbidden: Flags) -> "DAG":
        """With the arc a → b, or else b → a, if either is allowed and closes no cycle."""
        for cause, effect in (a, b), (b, a):
            parents = [*self.parents]
            parents[effect] = parents[effect] | {cause}
            if forbidden[cause, effect]:
                continue
            if self.order.index(cause) < self.order.index(effect):
                return DAG(self.order, parents)
            with contextlib.suppress(CycleError):
                order = TopologicalSorter({node: sorted(parents[node]) for node in self.order})
                return DAG(list(order.static_order()), parents)
        return self

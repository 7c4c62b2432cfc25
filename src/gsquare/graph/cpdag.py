"""Partly directed acyclic graphs, and PC's rules for directing their edges."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gsquare.graph.knowledge import Constraints

TAIL, ARROW, CIRCLE = -1, 1, 2
POINTEDNESS = {TAIL: 0, CIRCLE: 1, ARROW: 2}  # An edge's target has the more pointed mark.
Marks = list[dict[int, int]]  # `marks[a][b]` is the mark at a on the edge between a and b.
Triple = tuple[int, int, int]
Reason = tuple[str, tuple[int, ...]]  # A sentence, and the nodes whose names fill its blanks.
_COLLIDER = "{} → {} ← {} is a collider"
_ADDED_COLLIDER = "the tests fit no DAG, and the collider {} → {} ← {} was added to make one"


def node_sets(matrix: NDArray[Any]) -> list[set[int]]:
    """For each row, the nodes whose entries are not zero."""
    return [set(np.flatnonzero(row).tolist()) for row in matrix]


class Pattern:
    """A graph of arcs and undirected edges that never gains a directed cycle."""

    def __init__(self, neighbours: list[set[int]]) -> None:
        self.neighbours = neighbours
        self.undirected = [set(each) for each in neighbours]
        self.parents: list[set[int]] = [set() for _ in neighbours]
        self.children: list[set[int]] = [set() for _ in neighbours]
        self.reasons: dict[tuple[int, int], Reason] = {}

    def marks(self) -> Marks:
        sides = zip(self.neighbours, self.parents, strict=True)
        return [{b: ARROW if b in parents else TAIL for b in around} for around, parents in sides]

    def allows(self, a: int, b: int) -> bool:
        """Whether a → b is, or could be, in the graph: no directed path runs from b to a."""
        seen, waiting = {b}, [b]
        while waiting and a not in seen:
            new = self.children[waiting.pop()] - seen
            seen |= new
            waiting += new
        return a not in seen

    def direct(self, a: int, b: int, reason: Reason) -> bool:
        """Turn a — b into a → b if that is allowed, and say whether it was done."""
        if b not in self.undirected[a] or not self.allows(a, b):
            return False
        return self.force(a, b, reason)

    def force(self, a: int, b: int, reason: Reason) -> bool:
        """`direct` without the search for a cycle, for an arc of a known DAG."""
        if b not in self.undirected[a]:
            return False
        self.undirected[a].remove(b)
        self.undirected[b].remove(a)
        self.children[a].add(b)
        self.parents[b].add(a)
        self.reasons[a, b] = reason
        return True

    def remove(self, a: int, b: int) -> None:
        for links in self.neighbours, self.undirected:
            links[a].discard(b)
            links[b].discard(a)


def unshielded(around: list[set[int]], neighbours: list[set[int]]) -> Iterator[Triple]:
    """The triples (a, b, c) with a and c in `around[b]` and not adjacent to each other."""
    for b, members in enumerate(around):
        for a, c in itertools.combinations(sorted(members), 2):
            if c not in neighbours[a]:
                yield a, b, c


def orient(neighbours: list[set[int]], colliders: Iterable[Triple], known: Constraints) -> Pattern:
    """Direct edges by knowledge, then by `colliders` (earlier ones win), then by Meek's rules.

    Tests on a finite sample can contradict each other, so that no DAG has just those colliders.
    The result is always the class of a DAG: one that keeps the arcs and adds few colliders.
    """
    colliders = list(colliders)
    pattern = Pattern(neighbours)
    for a, b, reason in known.directions(neighbours):
        if not pattern.direct(a, b, (reason, ())) and b in pattern.undirected[a]:
            pattern.remove(a, b)  # One direction is forbidden and the other closes a cycle.
    for a, b, c in colliders:
        if b in neighbours[a] & neighbours[c] and pattern.allows(a, b) and pattern.allows(c, b):
            for end in a, c:
                pattern.direct(end, b, (_COLLIDER, (a, b, c)))
    _apply_meek_rules(pattern, pattern.direct)
    valid = class_of(parents_under(causal_order(pattern), neighbours), known)
    found = {(end, b) for a, b, c in colliders for end in (a, c)}
    for arc, (text, nodes) in valid.reasons.items():
        if text == _COLLIDER and arc in found:
            valid.reasons[arc] = pattern.reasons.get(arc, (text, nodes))
        elif text == _COLLIDER:
            valid.reasons[arc] = pattern.reasons.get(arc, (_ADDED_COLLIDER, nodes))
    return valid


def class_of(parents: Sequence[set[int]], known: Constraints) -> Pattern:
    """The arcs shared by all DAGs that are equivalent to this one and, like it, obey `known`."""
    neighbours = [set(each) for each in parents]
    for b, members in enumerate(parents):
        for a in members:
            neighbours[a].add(b)
    pattern = Pattern(neighbours)
    for a, b, reason in known.directions(neighbours):
        pattern.force(a, b, (reason, ()))
    for b, members in enumerate(parents):
        for a in members if len(members) > 1 else ():
            c = next((c for c in members if c != a and c not in neighbours[a]), None)
            if c is not None:
                pattern.force(a, b, (_COLLIDER, (min(a, c), b, max(a, c))))
    _apply_meek_rules(pattern, pattern.force)
    return pattern


def _apply_meek_rules(pattern: Pattern, direct: Callable[[int, int, Reason], bool]) -> None:
    """Apply the rules until none fits, looking again only at the edges near a new arc."""
    undirected, parents = pattern.undirected, pattern.parents
    waiting = deque(node for node, others in enumerate(undirected) if others)
    queued = set(waiting)
    while waiting:
        queued.remove(node := waiting.popleft())
        for other in sorted(undirected[node]):
            for a, b in (node, other), (other, node):
                rules = _MEEK_RULES if parents[a] or parents[b] else ()
                found = next(filter(None, (rule(pattern, a, b) for rule in rules)), None)
                if found and direct(a, b, found):
                    near = {v for v in (a, b, *pattern.children[b]) if undirected[v]} - queued
                    waiting += sorted(near)
                    queued |= near
                    break


def _no_new_collider(pattern: Pattern, a: int, b: int) -> Reason | None:
    """Rule 1: c → a — b with c and b apart. Were a a collider, it would have been found."""
    for c in pattern.parents[a] - pattern.neighbours[b]:
        return "the reverse would make a collider with {} (Meek's rule 1)", (c,)
    return None


def _no_cycle(pattern: Pattern, a: int, b: int) -> Reason | None:
    """Rule 2: a → c → b."""
    for c in pattern.children[a] & pattern.parents[b]:
        return "the reverse would close a cycle through {} (Meek's rule 2)", (c,)
    return None


def _two_parents_apart(pattern: Pattern, a: int, b: int) -> Reason | None:
    """Rule 3: a — c → b and a — d → b with c and d apart. b → a would force c → a ← d."""
    for c, d in itertools.combinations(pattern.undirected[a] & pattern.parents[b], 2):
        if d not in pattern.neighbours[c]:
            return "the reverse would make a collider of {} and {} (Meek's rule 3)", (c, d)
    return None


def _chain_from_apart(pattern: Pattern, a: int, b: int) -> Reason | None:
    """Rule 4: a — c → d → b with c and b apart. b → a would force c → a ← b."""
    for d in pattern.parents[b] & pattern.neighbours[a]:
        for c in pattern.parents[d] & pattern.undirected[a] - pattern.neighbours[b]:
            return "the reverse would make a cycle or a collider with {} (Meek's rule 4)", (c,)
    return None


_MEEK_RULES = _no_new_collider, _no_cycle, _two_parents_apart, _chain_from_apart


def causal_order(pattern: Pattern) -> list[int]:
    """An order of the nodes that directs every edge, making as few new colliders as it can.

    Nodes are peeled from the end (Dor and Tarsi). If any order makes none, this finds one.
    """
    left, order = set(range(len(pattern.neighbours))), []

    costs: dict[int, int] = {}  # A node's changes only when a neighbour is peeled.

    def peel(node: int) -> None:
        left.remove(node)
        order.append(node)
        for other in pattern.neighbours[node]:
            costs.pop(other, None)

    def new_colliders(node: int) -> int:
        if node in costs:
            return costs[node]
        around = pattern.neighbours[node] & left
        undirected = pattern.undirected[node] & left
        costs[node] = sum(
            len(around) - len(around & pattern.neighbours[other]) - 1 for other in undirected
        )
        return costs[node]

    while left:
        before = len(left)
        for node in sorted(left, reverse=True):
            if left.isdisjoint(pattern.children[node]) and not new_colliders(node):
                peel(node)
        if len(left) == before:
            sinks = (node for node in sorted(left) if left.isdisjoint(pattern.children[node]))
            peel(min(sinks, key=new_colliders))
    return order[::-1]


def parents_under(order: list[int], neighbours: list[set[int]]) -> list[set[int]]:
    """Each node's neighbours that come before it."""
    place = {node: i for i, node in enumerate(order)}
    return [{a for a in around if place[a] < place[b]} for b, around in enumerate(neighbours)]

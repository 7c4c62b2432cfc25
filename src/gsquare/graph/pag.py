"""Partial ancestral graphs, and FCI's rules for their marks (Zhang 2008).

Each rule looks at one circle, the mark at `a` on the edge to `b`, and settles it if it can.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from gsquare.graph.cpdag import ARROW, CIRCLE, TAIL, Reason, Triple
from gsquare.graph.knowledge import Constraints, Flags

Step = tuple[int, int]
_UNDECIDED = [(a, b) for a in (CIRCLE, TAIL) for b in (CIRCLE, TAIL)]


class PAG:
    """`marks[a][b]` is the mark at a on the edge between a and b. Only circles ever change.

    Tests on a finite sample can contradict each other. A mark that would keep the graph from being
    ancestral is refused, so the earlier evidence wins and the circle stays.
    """

    def __init__(
        self, neighbours: list[set[int]], separator: Callable[[int, int], Sequence[int] | None]
    ) -> None:
        self.marks = [dict.fromkeys(sorted(around), CIRCLE) for around in neighbours]
        self.separator = separator
        self.reasons: dict[tuple[int, int], Reason] = {}
        self.forbidden: Flags | None = None  # [a, b]: no directed path may run from a to b.

    def edge(self, a: int, b: int) -> tuple[int, int] | None:
        """The marks at a and at b."""
        return (self.marks[a][b], self.marks[b][a]) if b in self.marks[a] else None

    def into(self, node: int) -> list[int]:
        return [other for other, mark in self.marks[node].items() if mark == ARROW]

    def separated(self, a: int, b: int) -> bool:
        """Whether two nodes are non-adjacent and also have a known separating set."""
        return a != b and b not in self.marks[a] and self.separator(a, b) is not None

    def settle(self, a: int, b: int, mark: int, reason: Reason) -> None:
        if self.marks[a][b] == CIRCLE and self._allows(a, b, mark):
            self.marks[a][b] = mark
            self.reasons[b, a] = reason

    def direct(self, a: int, b: int, reason: Reason) -> None:
        """Make the edge a → b. A tail alone would claim selection bias, so it comes second."""
        self.settle(b, a, ARROW, reason)
        if self.marks[b][a] == ARROW:
            self.settle(a, b, TAIL, reason)

    def _allows(self, a: int, b: int, mark: int) -> bool:
        far = self.marks[b][a]
        if mark == TAIL:
            if far == ARROW:
                return self._allows_arc(a, b)
            return not (self.into(a) or (far == TAIL and self.into(b)))
        if any(self.edge(a, c) == (TAIL, TAIL) for c in self.marks[a]):
            return False
        return b not in self._along(a, (TAIL, ARROW)) and (far != TAIL or self._allows_arc(b, a))

    def _allows_arc(self, a: int, b: int) -> bool:
        """Whether a → b creates no ancestry that an arrowhead or the knowledge rules out."""
        above, below = self._along(a, (ARROW, TAIL)), self._along(b, (TAIL, ARROW))
        if any(not below.isdisjoint(self.into(node)) for node in above):
            return False
        return self.forbidden is None or not self.forbidden[list(above)][:, list(below)].any()

    def _along(self, start: int, *marks: tuple[int, int]) -> set[int]:
        """`start`, and the nodes that edges with these marks lead to from it."""
        seen, waiting = {start}, [start]
        for node in waiting:
            new = [c for c in self.marks[node] if c not in seen and self.edge(node, c) in marks]
            seen.update(new)
            waiting += new
        return seen

    def connected(self) -> Flags:
        """The pairs that may be marginally dependent: some path has no definite collider."""
        above, spouses = np.eye(len(self.marks), dtype=np.float32), np.eye(len(self.marks))
        for start, row in enumerate(above):
            row[list(self._along(start, (ARROW, TAIL), (ARROW, CIRCLE), *_UNDECIDED))] = 1
            bidirected = [b for b in self.marks[start] if self.edge(start, b) == (ARROW, ARROW)]
            spouses[start, bidirected] = 1
        return np.asarray(above @ spouses.astype(np.float32) @ above.T > 0)

    def could_lead(self, a: int, b: int) -> bool:
        """Whether the edge could be a → b."""
        return self.marks[a][b] != ARROW and self.marks[b][a] != TAIL

    def uncovered_walks(
        self, first: Step, allowed: Callable[[int, int], bool]
    ) -> dict[Step, Step | None]:
        """The steps on walks from `first` with no shielded triple, and the step before each.

        The rules ask for paths. Their proofs hold for walks too, which take linear time to find.
        """
        before: dict[Step, Step | None] = {first: None}
        waiting = [first]
        for a, b in waiting:
            for c in self.marks[b]:
                if (
                    (b, c) not in before
                    and c != first[0]
                    and allowed(b, c)
                    and self.separated(a, c)
                ):
                    before[b, c] = a, b
                    waiting.append((b, c))
        return before


def orient_pag(pag: PAG, colliders: Iterable[Triple], known: Constraints) -> None:
    """Set the marks by knowledge, then by `colliders` (earlier ones win), then by the rules."""
    for a, b, reason in known.directions([set(marks) for marks in pag.marks]):
        pag.settle(b, a, ARROW, (reason, ()))
        if known.required[a, b]:
            pag.settle(a, b, TAIL, (reason, ()))
        elif pag.marks[b][a] != ARROW:  # b may not cause a, yet required edges lead from b to a.
            del pag.marks[a][b], pag.marks[b][a]
    pag.forbidden = known.forbidden if known.forbidden.any() else None
    for a, b, c in colliders:
        for end in (a, c) if a in pag.marks[b] and c in pag.marks[b] else ():
            pag.settle(b, end, ARROW, ("{} → {} ← {} is a collider", (a, b, c)))
    # Tails are sought only when no arrowhead is left to find: their rules assume as much.
    while any(_apply(pag, rules) for rules in RULES):
        pass


def _apply(pag: PAG, rules: Sequence[Callable[[PAG, int, int], None]]) -> bool:
    settled = len(pag.reasons)
    for rule in rules:
        for a, marks in enumerate(pag.marks):
            for b in marks:
                if marks[b] == CIRCLE:
                    rule(pag, a, b)
    return len(pag.reasons) > settled


def rule_1_no_new_collider(pag: PAG, a: int, b: int) -> None:
    """c *→ a o-* b with c and b separated gives a → b."""
    for c in pag.into(a):
        if pag.separated(c, b):
            reason = "an arrowhead would make a collider with {} (rule 1)", (c,)
            pag.direct(a, b, reason)


def rule_2_no_cycle(pag: PAG, a: int, b: int) -> None:
    """b → c *→ a or b *→ c → a gives b *→ a."""
    for c in pag.into(a):
        if pag.marks[c].get(b) == ARROW and TAIL in (pag.marks[b][c], pag.marks[c][a]):
            pag.settle(a, b, ARROW, ("a tail would close a cycle through {} (rule 2)", (c,)))


def rule_3_two_parents_apart(pag: PAG, a: int, b: int) -> None:
    """c *→ a ←* d and c *-o b o-* d with c and d separated gives b *→ a."""
    for c, d in itertools.combinations(pag.into(a), 2):
        if pag.marks[b].get(c) == pag.marks[b].get(d) == CIRCLE and pag.separated(c, d):
            pag.settle(a, b, ARROW, ("a tail would make a collider of {} and {} (rule 3)", (c, d)))


def rule_4_discriminating_path(pag: PAG, a: int, b: int) -> None:
    """On a discriminating path d *→ ... ↔ c ←* a o-* b, a is a collider unless it separates.

    Every node between d and a is a collider and a parent of b. If a is in the set that separates d
    from b, then a → b. Otherwise c ↔ a ↔ b.
    """
    waiting = [
        c for c in pag.marks[a] if pag.marks[c][a] == ARROW and pag.edge(c, b) == (TAIL, ARROW)
    ]
    start = {c: c for c in waiting}
    for node in waiting:
        for d in pag.into(node):
            if pag.separated(d, b):
                reason = "a discriminating path runs from {} (rule 4)", (d,)
                if a in (pag.separator(d, b) or ()):
                    pag.direct(a, b, reason)
                else:
                    for end, other in (a, b), (b, a), (a, start[node]):
                        pag.settle(end, other, ARROW, reason)
                return
            if d not in start and pag.marks[d][node] == ARROW and pag.edge(d, b) == (TAIL, ARROW):
                start[d] = start[node]
                waiting.append(d)


def rule_5_circle_cycle(pag: PAG, a: int, b: int) -> None:
    """A cycle of o-o edges with no chord can hold no arrowhead, so all become undirected."""

    def circles(c: int, d: int) -> bool:
        return pag.edge(c, d) == (CIRCLE, CIRCLE)

    for first in pag.marks[a]:
        if circles(a, b) and circles(a, first) and pag.separated(first, b):
            before = pag.uncovered_walks((a, first), circles)
            step = next((s for s in before if s[1] == b and pag.separated(s[0], a)), None)
            cycle = [(a, b)] if step else []
            while step:
                cycle.append(step)
                step = before[step]
            for c, d in cycle + [(d, c) for c, d in cycle]:
                pag.settle(c, d, TAIL, ("it lies on a cycle of circles with no chord (rule 5)", ()))


def rule_6_beside_undirected(pag: PAG, a: int, b: int) -> None:
    """c — a o-* b gives a -* b: no arrowhead meets an undirected edge."""
    for c in pag.marks[a]:
        if pag.edge(c, a) == (TAIL, TAIL):
            pag.settle(a, b, TAIL, ("the edge to {} is undirected (rule 6)", (c,)))


def rule_7_beyond_tail(pag: PAG, a: int, b: int) -> None:
    """c -o a o-* b with c and b separated gives a -* b."""
    for c in pag.marks[a]:
        if pag.edge(c, a) == (TAIL, CIRCLE) and pag.separated(c, b):
            pag.settle(
                a, b, TAIL, ("an arrowhead would conflict with the edge from {} (rule 7)", (c,))
            )


def rule_8_ancestor_by_chain(pag: PAG, a: int, b: int) -> None:
    """a → c → b or a -o c → b, with a o→ b, gives a → b."""
    for c in pag.into(b) if pag.marks[b][a] == ARROW else ():
        if pag.marks[c][b] == TAIL and pag.edge(a, c) in ((TAIL, ARROW), (TAIL, CIRCLE)):
            pag.settle(a, b, TAIL, ("it is an ancestor through {} (rule 8)", (c,)))


def rule_9_ancestor_by_path(pag: PAG, a: int, b: int) -> None:
    """a o→ b gives a → b if an uncovered, potentially directed path a, c, ..., b exists.

    c and b must be separated.
    """
    for c in pag.marks[a] if pag.marks[b][a] == ARROW else ():
        if pag.separated(c, b) and b in _reached(pag, a, c):
            pag.settle(
                a, b, TAIL, ("either way it is an ancestor, directly or by {} (rule 9)", (c,))
            )
            return


def rule_10_ancestor_by_fork(pag: PAG, a: int, b: int) -> None:
    """a o→ b gives a → b if uncovered, potentially directed paths lead to two parents of b.

    The nodes that follow a on the two paths must be separated.
    """
    parents = {c for c in pag.into(b) if pag.marks[c][b] == TAIL}
    if pag.marks[b][a] == ARROW and len(parents) > 1:
        ends = {c: found for c in pag.marks[a] if (found := _reached(pag, a, c) & parents)}
        for c, d in itertools.combinations(ends, 2):
            if pag.separated(c, d) and len(ends[c] | ends[d]) > 1:
                pag.settle(a, b, TAIL, ("it is an ancestor through {} or {} (rule 10)", (c, d)))


def _reached(pag: PAG, a: int, first: int) -> set[int]:
    walks = pag.uncovered_walks((a, first), pag.could_lead) if pag.could_lead(a, first) else {}
    return {end for _, end in walks}


RULES = (
    (rule_1_no_new_collider, rule_2_no_cycle, rule_3_two_parents_apart, rule_4_discriminating_path),
    (rule_5_circle_cycle, rule_6_beside_undirected, rule_7_beyond_tail),
    (rule_8_ancestor_by_chain, rule_9_ancestor_by_path, rule_10_ancestor_by_fork),
)

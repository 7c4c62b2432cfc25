"""FCI's Possible-D-Sep phase: finds the separations that need more than neighbours.

Trying every subset of Possible-D-Sep takes exponential time. With a perfect test, two facts from
Claassen, Mooij and Heskes (2013) find the same separations quickly: such an edge x — y always
lies on a path u ↔ x ↔ y ↔ v, and some neighbours of x and y separate it once they are joined by
every node that separates two of them, and so on.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from gsquare.discovery.search import Search
from gsquare.discovery.tester import Question

_SETS_A_BATCH = 256


def remove_by_possible_dsep(search: Search) -> None:
    tried: set[tuple[int, int, frozenset[int]]] = set()
    changed = True
    while changed:  # One separation can be the key to another.
        changed, neighbours = False, search.skeleton.neighbours()
        for x, y in search.removable_edges().tolist():
            sets = (z for z in _candidate_sets(search, neighbours, x, y) if (x, y, z) not in tried)
            while batch := list(dict.fromkeys(itertools.islice(sets, _SETS_A_BATCH))):
                tried.update((x, y, z) for z in batch)
                if found := _first_separation(search, x, y, sorted(batch, key=len)):
                    search.skeleton.note(*_shrink(search, *found))
                    search.skeleton.link(x, y, False)
                    search.remarks[frozenset((x, y))] = "The Possible-D-Sep phase found this set."
                    changed = True
                    break
        search.report("Possible-D-Sep", 1, 1)


def _candidate_sets(
    search: Search, neighbours: list[set[int]], x: int, y: int
) -> Iterator[frozenset[int]]:
    """The sets that could separate x and y, if neither is an ancestor of the other."""

    def could_be_ancestor(node: int, of: int, not_through: int) -> bool:
        given = () if node in neighbours[of] else search.skeleton.given(node, of)
        return node != of and search.dependent[node, of] and not_through not in given

    us = [u for u in sorted(neighbours[x]) if could_be_ancestor(u, y, x)]
    vs = [v for v in sorted(neighbours[y]) if could_be_ancestor(v, x, y)]
    ends = [
        {u, v}
        for u, v in itertools.product(us, vs)
        if u != v and v not in neighbours[u] and {x, y}.isdisjoint(search.skeleton.given(u, v))
    ]
    pool = [
        node
        for near, far in ((x, y), (y, x))
        for node in sorted(neighbours[near] - {far})
        if near not in (() if node in neighbours[far] else search.skeleton.given(node, far))
    ]
    pool = list(dict.fromkeys(pool)) if ends else []
    for size in range(2, min(len(pool), search.inquiry.max_depth) + 1):
        for base in map(set, itertools.combinations(pool, size)):
            if any(pair <= base for pair in ends):
                z = _with_separators(search, {x, y, *base}) - {x, y}
                tested = z <= neighbours[x] or z <= neighbours[y]
                if not tested and len(z) <= search.inquiry.max_depth:
                    yield z


def _with_separators(search: Search, nodes: set[int]) -> frozenset[int]:
    members = list(nodes)
    for i, a in enumerate(members):  # The list grows as it is read.
        for b in members[:i]:
            if not search.skeleton.adjacent[a, b]:
                members += (node for node in search.skeleton.given(a, b) if node not in members)
    return frozenset(members)


def _first_separation(
    search: Search, x: int, y: int, sets: Iterable[Iterable[int]]
) -> tuple[Question, float] | None:
    questions: Sequence[Question] = [(x, y, sorted(z)) for z in sets]
    answers = zip(questions, search.inquiry.log_pvalues(questions), strict=True)
    return next((answer for answer in answers if answer[1] > search.inquiry.log_alpha), None)


def _shrink(search: Search, question: Question, log_p: float) -> tuple[Question, float]:
    """Drop nodes from a separating set while it still separates: the rules need minimal sets."""
    x, y, z = question
    smaller = _first_separation(search, x, y, itertools.combinations(z, len(z) - 1)) if z else None
    return _shrink(search, *smaller) if smaller else (question, log_p)

"""FCI's Possible-D-Sep phase: finds the separations that need more than neighbours.

Trying every subset of Possible-D-Sep takes exponential time. With a perfect test, two facts from
Claassen, Mooij and Heskes (2013) find the same separations quickly:

1. Such an edge x — y always lies on a path u ↔ x ↔ y ↔ v.
2. It is separated by a *base* of neighbours of x and y, extended repeatedly with the separating
   set of any two members.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

from gsquare.discovery.constraint.skeleton import Skeleton
from gsquare.discovery.problem import Problem, Question

_SETS_PER_BATCH = 256  # Larger batches make fewer calls, but run more tests past a separation.
# Bases tried for one edge: every subset of up to 14 neighbours. More take longer, and find
# separations among more neighbours.
_MOST_BASES = 2**14


def remove_by_possible_dsep(problem: Problem, skeleton: Skeleton) -> Skeleton:
    tried: set[tuple[int, int, frozenset[int]]] = set()
    skeleton, changed = skeleton.copy(), True
    while changed:  # A new separating set can make another separation possible.
        changed, neighbours = False, skeleton.neighbours()
        for x, y in skeleton.removable(problem.constraints).tolist():
            candidates = _candidate_sets(problem, skeleton, neighbours, x, y)
            sets = (z for z in candidates if (x, y, z) not in tried)
            while batch := list(dict.fromkeys(itertools.islice(sets, _SETS_PER_BATCH))):
                tried.update((x, y, z) for z in batch)
                batch.sort(key=len)
                if found := _first_separation(problem, x, y, batch):
                    skeleton.note(*_shrink(problem, *found))
                    skeleton.link(x, y, False)
                    skeleton.remarks[frozenset((x, y))] = "The Possible-D-Sep phase found this set."
                    changed = True
                    break
        problem.report("Possible-D-Sep", 1, 1)
    return skeleton


def _candidate_sets(
    problem: Problem, skeleton: Skeleton, neighbours: list[set[int]], x: int, y: int
) -> Iterator[frozenset[int]]:
    """The sets that could separate x and y, if neither is an ancestor of the other.

    Each member of a minimal separating set is an ancestor of one of the two that it separates.
    """

    def given(a: int, b: int) -> list[int]:
        return [] if b in neighbours[a] else skeleton.given(a, b)

    def could_collide(near: int, u: int) -> bool:
        """Whether some node's path to `near` could collide at u, directly or past its parents."""
        beyond = neighbours[u].union(*(neighbours[w] for w in neighbours[u] & neighbours[near]))
        return any(
            u not in (z := given(near, w)) and (w in neighbours[u] or neighbours[u].intersection(z))
            for w in beyond - neighbours[near] - {near}
        )

    pools = [
        [node for node in sorted(neighbours[near] - {far}) if near not in given(node, far)]
        for near, far in ((x, y), (y, x))
    ]
    us = [u for u in pools[0] if skeleton.dependent[u, y]]
    vs = [v for v in pools[1] if skeleton.dependent[v, x]]
    ends = [
        {u, v}
        for u, v in itertools.product(us, vs)
        if u != v and v not in neighbours[u] and {x, y}.isdisjoint(given(u, v))
        if u not in given(x, v) and v not in given(y, u)
        if could_collide(x, u) and could_collide(y, v)
    ]
    pool = list(dict.fromkeys(pools[0] + pools[1])) if ends else []
    sizes = range(2, min(len(pool), problem.max_depth) + 1)
    bases = (set(base) for size in sizes for base in itertools.combinations(pool, size))
    for base in itertools.islice(bases, _MOST_BASES):
        if any(pair <= base for pair in ends):
            z = _with_separators(problem, skeleton, x, y, base)
            if not (z <= neighbours[x] or z <= neighbours[y]):  # Those have been tried.
                yield z


def _with_separators(
    problem: Problem, skeleton: Skeleton, x: int, y: int, base: set[int]
) -> frozenset[int]:
    """Extend `base` with the separating set of any two members, counting x and y as members.

    Returns the empty set if the result is too large to test.
    """
    members = [x, y, *base]
    for i, a in enumerate(members):  # The list grows as it is read.
        for b in members[:i]:
            if not skeleton.adjacent[a, b]:
                members += (node for node in skeleton.given(a, b) if node not in members)
        if not _testable(problem, members):
            return frozenset()
    return frozenset(members[2:])


def _testable(problem: Problem, nodes: list[int]) -> bool:
    """Whether their table has no more cells than rows. A sparser one would remove any edge."""
    shallow = len(nodes) - 2 <= problem.max_depth
    if not (shallow and problem.test):
        return shallow
    data = problem.test.counter.data
    return bool(math.prod(data.kept[problem.columns[nodes]].tolist()) <= data.total_weight)


def _first_separation(
    problem: Problem, x: int, y: int, sets: Iterable[Iterable[int]]
) -> tuple[Question, float] | None:
    questions: Sequence[Question] = [(x, y, sorted(z)) for z in sets]
    answers = zip(questions, problem.log_pvalues(questions), strict=True)
    return next((answer for answer in answers if answer[1] > problem.log_alpha), None)


def _shrink(problem: Problem, question: Question, log_p: float) -> tuple[Question, float]:
    """Drop nodes from a separating set while it still separates: the rules need minimal sets."""
    x, y, z = question
    smaller = _first_separation(problem, x, y, itertools.combinations(z, len(z) - 1)) if z else None
    return _shrink(problem, *smaller) if smaller else (question, log_p)

"""From the score's DAG to what FCI needs, as in GFCI (Ogarrio, Spirtes and Ramsey 2016).

A DAG can imitate a hidden cause only by adding edges, each of which closes a triangle. Tests
remove those edges, and the sets that did so show the colliders that they were hiding.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np

from gsquare._jit import Ints
from gsquare.discovery.constraint.skeleton import Skeleton
from gsquare.discovery.constraint.stable import thin
from gsquare.discovery.guards.power import with_enough_rows
from gsquare.discovery.problem import Problem
from gsquare.discovery.scored import SUBSETS, Scored, plainly_dependent
from gsquare.graph.cpdag import Triple, unshielded
from gsquare.graph.dag import DAG
from gsquare.graph.pag import PAG, orient_pag

Separator = Callable[[int, int], Sequence[int] | None]
_LARGEST_SET = 3  # Larger sets cost much, and separate more true edges than false ones.


def find_pag(scored: Scored) -> tuple[Skeleton, PAG]:
    """Edges that go together may leave a dependence unexplained, and some are then put back."""
    problem, full = scored.problem, scored.skeleton
    skeleton, connected = _remove_imitations(problem, full), scored.dag.connected()
    while True:
        separator = functools.partial(
            _separator, skeleton, scored.dag, np.argsort(scored.dag.order)
        )
        pag = PAG(skeleton.neighbours(), separator)
        orient_pag(pag, _colliders(scored, skeleton, separator), problem.constraints)
        removed, lost = full.adjacent & ~skeleton.adjacent, np.zeros_like(connected)
        if removed.any():
            a, b = plainly_dependent(problem, connected & ~pag.connected())[0].T
            lost[a, b] = lost[b, a] = True
        touched = np.asarray(lost.any(axis=1))
        choices = removed & lost, removed & (touched | touched[:, None]), removed & lost.any()
        if (back := next((each for each in choices if each.any()), None)) is None:
            return skeleton, pag
        skeleton.adjacent |= back
        skeleton.log_p[back], skeleton.set_at[back] = full.log_p[back], full.set_at[back]


def _remove_imitations(problem: Problem, skeleton: Skeleton) -> Skeleton:
    edges, adjacent = skeleton.removable(problem.constraints), skeleton.adjacent
    in_triangle = (adjacent[edges[:, 0]] & adjacent[edges[:, 1]]).any(axis=1)
    shallow = dataclasses.replace(problem, max_depth=min(problem.max_depth, _LARGEST_SET))
    tester = with_enough_rows(problem, dense=True)
    return thin(shallow, skeleton, edges[in_triangle], SUBSETS, start=0, tester=tester)


def _separator(skeleton: Skeleton, dag: DAG, place: Ints, a: int, b: int) -> Sequence[int] | None:
    """The set that a test found, or else the one that the DAG implies."""
    if (found := skeleton.separator(a, b)) is not None:
        return found
    return sorted(dag.parents[a if place[a] > place[b] else b] - {a, b})


def _colliders(scored: Scored, skeleton: Skeleton, separator: Separator) -> list[Triple]:
    """The DAG's colliders, and then those that the tests' sets imply. Earlier ones win."""
    neighbours, parents = skeleton.neighbours(), scored.dag.parents
    triples = [
        (a, b, c)
        for a, b, c in unshielded(neighbours, neighbours)
        if {a, c} <= parents[b] or skeleton.separator(a, c) is not None
        if b not in (separator(a, c) or ())
    ]
    return sorted(triples, key=lambda triple: not {triple[0], triple[2]} <= parents[triple[1]])

"""Turns the DAG of the score search into a PAG, as GFCI does (Ogarrio, Spirtes and Ramsey 2016).

A DAG can imitate a hidden cause only by adding edges, each of which closes a triangle. Tests
remove those edges, and their separating sets reveal the colliders that the edges shielded.
"""

from collections.abc import Callable, Sequence

import numpy as np

from gsquare.discovery.constraint.skeleton import Skeleton
from gsquare.discovery.constraint.stable import thin
from gsquare.discovery.guards.power import with_enough_rows
from gsquare.discovery.problem import Problem
from gsquare.discovery.scored import SUBSETS, Scored, plainly_dependent
from gsquare.graph.cpdag import unshielded
from gsquare.graph.pag import PAG, orient_pag

Separator = Callable[[int, int], Sequence[int] | None]
_LARGEST_SET = 3  # Larger sets cost much, and separate more true edges than false ones.


def find_pag(scored: Scored) -> tuple[Skeleton, PAG]:
    """Remove the edges that imitate hidden causes, and orient the rest.

    If that disconnects a clearly dependent pair, removed edges are restored: first those between
    such pairs, then those that touch them, then all.
    """
    full, connected = scored.skeleton, scored.dag.connected()
    skeleton = _remove_imitations(scored.problem, full)
    while True:
        pag, lost = _orient(scored, skeleton, skeleton.separator), np.zeros_like(connected)
        a, b = plainly_dependent(scored.problem, connected & ~pag.connected())[0].T
        if not len(a):
            return skeleton, pag
        lost[a, b] = lost[b, a] = True
        removed, touched = full.adjacent & ~skeleton.adjacent, np.asarray(lost.any(axis=1))
        choices = removed & lost, removed & (touched | touched[:, None]), removed
        if (back := next((each for each in choices if each.any()), None)) is None:
            return skeleton, _orient(scored, skeleton, lambda _a, _b: None)  # By the DAG alone.
        skeleton.adjacent |= back
        skeleton.log_p[back], skeleton.set_at[back] = full.log_p[back], full.set_at[back]


def _remove_imitations(problem: Problem, skeleton: Skeleton) -> Skeleton:
    edges, adjacent = skeleton.removable(problem.constraints), skeleton.adjacent
    in_triangle = (adjacent[edges[:, 0]] & adjacent[edges[:, 1]]).any(axis=1)
    shallow = problem.up_to_depth(_LARGEST_SET)
    tester = with_enough_rows(problem, dense=True)
    return thin(shallow, skeleton, edges[in_triangle], SUBSETS, start=0, tester=tester)


def _orient(scored: Scored, skeleton: Skeleton, found: Separator) -> PAG:
    """The DAG's colliders come first, and so win over those that the `found` sets imply."""
    parents, neighbours = scored.dag.parents, skeleton.neighbours()
    implied = scored.dag.separator()

    def separator(a: int, b: int) -> Sequence[int]:
        if (given := found(a, b)) is not None:
            return given
        return implied(a, b)

    colliders = [
        (a, b, c)
        for a, b, c in unshielded(neighbours, neighbours)
        if {a, c} <= parents[b] or found(a, c) is not None
        if b not in separator(a, c)
    ]
    colliders.sort(key=lambda triple: not {triple[0], triple[2]} <= parents[triple[1]])
    orient_pag(pag := PAG(neighbours, separator), colliders, scored.problem.constraints)
    return pag

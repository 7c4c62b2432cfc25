"""From the score's DAG to what FCI needs, as in GFCI (Ogarrio, Spirtes and Ramsey 2016).

A DAG can imitate a hidden cause only by adding edges, each of which closes a triangle. Tests
remove those edges, and the sets that did so show the colliders that they were hiding.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from gsquare.discovery.constraint.skeleton import Skeleton
from gsquare.discovery.constraint.stable import thin
from gsquare.discovery.guards.power import with_enough_rows
from gsquare.discovery.problem import Problem
from gsquare.discovery.scored import SUBSETS, Scored
from gsquare.graph.cpdag import Triple, unshielded
from gsquare.graph.dag import DAG

Separator = Callable[[int, int], Sequence[int] | None]


def remove_imitations(problem: Problem, skeleton: Skeleton) -> Skeleton:
    edges, adjacent = skeleton.removable(problem.constraints), skeleton.adjacent
    in_triangle = (adjacent[edges[:, 0]] & adjacent[edges[:, 1]]).any(axis=1)
    tester = with_enough_rows(problem, dense=True)
    return thin(problem, skeleton, edges[in_triangle], SUBSETS, start=0, tester=tester)


def separators(scored: Scored, skeleton: Skeleton) -> Separator:
    """The set that a test found, or else the one that the DAG implies."""
    return functools.partial(
        _separator, skeleton, scored.dag, np.argsort(scored.dag.order).tolist()
    )


def _separator(
    skeleton: Skeleton, dag: DAG, place: list[int], a: int, b: int
) -> Sequence[int] | None:
    if (found := skeleton.separator(a, b)) is not None:
        return found
    return sorted(dag.parents[max(a, b, key=place.__getitem__)] - {a, b})


def confirmed_colliders(scored: Scored, skeleton: Skeleton, separator: Separator) -> list[Triple]:
    """The colliders that the separating sets imply and that a test confirms, clearest first."""
    problem, neighbours = scored.problem, skeleton.neighbours()
    triples = [
        (a, b, c, given)
        for a, b, c in unshielded(neighbours, neighbours)
        if b not in (given := separator(a, c) or ())
        if {a, c} <= scored.dag.parents[b] or skeleton.separator(a, c) is not None
    ]
    questions = [
        (a, c, [*given, b][-problem.max_depth or len(given) + 1 :]) for a, b, c, given in triples
    ]
    log_p = np.round(problem.log_pvalues(questions), 6)
    return [triples[i][:3] for i in np.argsort(log_p, kind="stable") if log_p[i] < TUNE[0]]


TUNE = [0.0]

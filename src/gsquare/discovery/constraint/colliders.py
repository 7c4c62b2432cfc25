"""Finds colliders from the sets that separated their ends."""

import numpy as np

from gsquare.discovery.constraint.skeleton import Skeleton
from gsquare.discovery.problem import Problem
from gsquare.graph.cpdag import Triple, unshielded


def find_colliders(problem: Problem, skeleton: Skeleton) -> list[Triple]:
    """The unshielded triples whose middle was not needed to separate the ends, clearest first.

    Conditioning on a true collider makes the ends dependent. So a triple is dropped if adding its
    middle to the separating set does not lower p: the middle was left out of that set by chance.
    """
    neighbours = skeleton.neighbours()
    triples = [
        (a, b, c, given)
        for a, b, c in unshielded(neighbours, neighbours)
        if (given := skeleton.separator(a, c)) is not None and b not in given
    ]
    checked = [len(given) < problem.max_depth for *_, given in triples]
    questions = [
        (a, c, [*given, b]) for (a, b, c, given), ok in zip(triples, checked, strict=True) if ok
    ]
    log_p = np.full(len(triples), problem.log_alpha)
    log_p[checked] = problem.log_pvalues(questions)
    change = np.round(log_p - [skeleton.log_p[a, c] for a, _, c, _ in triples], 6)
    return [triples[i][:3] for i in np.argsort(change, kind="stable") if change[i] < 0]

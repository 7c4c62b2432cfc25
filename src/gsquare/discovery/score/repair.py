"""PC's repair phase: a likelihood score proposes changes, and the test confirms each one.

PC's errors are mostly edges lost to chance or to near-determinism, and the wrong colliders that
follow. A graph with such errors explains the data badly, which a score can see.
"""

import math
from collections.abc import Sequence

import numpy as np

from gsquare.discovery.constraint.skeleton import Skeleton
from gsquare.discovery.problem import Problem, Question
from gsquare.discovery.score.candidates import MAX_CANDIDATES, find_candidates
from gsquare.discovery.score.families import score_families
from gsquare.discovery.score.local import TableScore
from gsquare.discovery.score.ordering import best_order
from gsquare.graph.cpdag import Pattern, causal_order, orient, parents_under, unshielded

# Where PC and the score disagree on an edge, it needs a p-value this many times below α.
_LOG_EXTRA_EVIDENCE = math.log(50)


def repair_by_score(
    problem: Problem, skeleton: Skeleton, cpdag: Pattern
) -> tuple[Skeleton, Pattern]:
    test, known = problem.test, problem.constraints
    if not test or test.binned or known.required.sum(axis=0).max() > MAX_CANDIDATES:
        return skeleton, cpdag
    score = TableScore(problem.plain_g2(test), test.counter.data.total_weight)
    start, before, candidates = (
        causal_order(cpdag),
        cpdag.neighbours,
        find_candidates(skeleton, known),
    )
    place, skeleton = np.argsort(start), skeleton.copy()
    families = score_families(
        problem, score, candidates, skeleton.adjacent & (place[:, None] < place)
    )
    order, parents = best_order(candidates.nodes, families, start)
    dropped = [
        (a, b, sorted(parents[b]))
        for b, earlier in enumerate(parents_under(order, before))
        for a in sorted(earlier - parents[b])
        if len(parents[b]) <= problem.max_depth
    ]
    _retest(problem, skeleton, dropped)
    # A parent that the score wanted only in place of one that has stayed is not needed.
    kept = parents_under(order, skeleton.neighbours())
    added = [
        (a, b, sorted(given))
        for b, chosen in enumerate(parents)
        for a in sorted(chosen - before[b])
        if len(given := (chosen | kept[b]) - {a}) <= problem.max_depth
    ]
    _retest(problem, skeleton, added)
    neighbours = skeleton.neighbours()
    colliders = list(unshielded(parents_under(order, neighbours), neighbours))
    return skeleton, orient(neighbours, colliders, known)


def _retest(problem: Problem, skeleton: Skeleton, questions: Sequence[Question]) -> None:
    """Give each pair an edge if its test finds strong evidence, and otherwise none."""
    for question, log_p in zip(questions, problem.log_pvalues(questions), strict=True):
        a, b, _ = question
        dependent = log_p <= problem.log_alpha - _LOG_EXTRA_EVIDENCE
        if dependent != skeleton.adjacent[a, b]:
            skeleton.link(a, b, dependent)
            skeleton.note(question, log_p)
            skeleton.remarks[frozenset((a, b))] = (
                "The repair phase restored the edge: the graph could not explain this dependence."
                if dependent
                else "The repair phase removed the edge: the parents explain the dependence."
            )

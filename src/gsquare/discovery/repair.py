"""PC's repair phase: a likelihood score proposes changes, and the test confirms each one.

PC's errors are mostly edges lost to chance or to near-determinism, and the wrong colliders that
follow. A graph with such errors explains the data badly, which a score can see.
"""

import math
from collections.abc import Sequence

import numpy as np

from gsquare.citest.engines.base import Engine
from gsquare.discovery.candidates import MAX_CANDIDATES, find_candidates
from gsquare.discovery.families import score_families
from gsquare.discovery.ordering import best_order
from gsquare.discovery.pattern import (
    Pattern,
    Triple,
    causal_order,
    parents_under,
    unshielded,
)
from gsquare.discovery.search import Search
from gsquare.discovery.tester import Question

# Where PC and the score disagree on an edge, it needs a p-value this many times below α.
_LOG_EXTRA_EVIDENCE = math.log(50)


def repair_by_score(search: Search, tables: Engine, pattern: Pattern) -> list[Triple] | None:
    """Mend the search's skeleton, and return its colliders; None if it has too many parents."""
    inquiry, skeleton, required = search.inquiry, search.skeleton, search.constraints.required
    if required.sum(axis=0).max() > MAX_CANDIDATES:
        return None
    start, before, candidates = causal_order(pattern), pattern.neighbours, find_candidates(search)
    place = np.argsort(start)
    current = skeleton.adjacent & (place[:, None] < place)
    families = score_families(inquiry, tables, candidates, required, current)
    order, parents = best_order(candidates.nodes, families, start)
    dropped = [
        (a, b, sorted(parents[b]))
        for b, earlier in enumerate(parents_under(order, before))
        for a in sorted(earlier - parents[b])
        if len(parents[b]) <= inquiry.max_depth
    ]
    _retest(search, dropped)
    # A parent that the score wanted only in place of one that has stayed is not needed.
    kept = parents_under(order, skeleton.neighbours())
    added = [
        (a, b, sorted(given))
        for b, chosen in enumerate(parents)
        for a in sorted(chosen - before[b])
        if len(given := (chosen | kept[b]) - {a}) <= inquiry.max_depth
    ]
    _retest(search, added)
    neighbours = skeleton.neighbours()
    return list(unshielded(parents_under(order, neighbours), neighbours))


def _retest(search: Search, questions: Sequence[Question]) -> None:
    """Give each pair an edge if its test finds strong evidence, and otherwise none."""
    inquiry, skeleton = search.inquiry, search.skeleton
    for question, log_p in zip(questions, inquiry.log_pvalues(questions), strict=True):
        a, b, _ = question
        dependent = log_p <= inquiry.log_alpha - _LOG_EXTRA_EVIDENCE
        if dependent != skeleton.adjacent[a, b]:
            skeleton.link(a, b, dependent)
            skeleton.note(question, log_p)
            search.remarks[frozenset((a, b))] = (
                "The repair phase restored the edge: the graph could not explain this dependence."
                if dependent
                else "The repair phase removed the edge: the parents explain the dependence."
            )

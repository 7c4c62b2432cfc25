"""PC and FCI."""

from typing import Any

import numpy as np

from gsquare.discovery.graph import Graph
from gsquare.discovery.knowledge import Knowledge
from gsquare.discovery.pag import ARROW, CIRCLE, PAG, TAIL, orient_pag
from gsquare.discovery.pattern import Triple, orient, unshielded
from gsquare.discovery.possible_dsep import remove_by_possible_dsep
from gsquare.discovery.progress import reporter
from gsquare.discovery.repair import repair_by_score
from gsquare.discovery.results import assemble
from gsquare.discovery.search import Search
from gsquare.discovery.source import open_source


def pc(
    data_or_test: Any,
    alpha: float = 0.05,
    max_depth: int | None = None,
    knowledge: Knowledge | None = None,
    repair: bool = True,
    *,
    progress: bool = False,
    **options: Any,
) -> Graph:
    """Learn the class of DAGs that fit the data (a CPDAG), assuming no hidden common cause.

    Args:
        data_or_test: A table, a test or an `Oracle`.
        alpha: The level of each test. Smaller values give fewer edges.
        max_depth: The largest conditioning set, in every phase.
        knowledge: Forbidden and required edges, and time tiers.
        repair: Whether to mend the errors of the textbook algorithm: copies among the columns,
            edges that missing values invent, and edges and colliders that fit the data badly.
        progress: Whether to show a progress bar on stderr once a run takes over a second.
        **options: For the test, if given a table.
    """
    source = open_source(data_or_test, options)
    with reporter(progress) as report:
        search = Search(source, alpha, max_depth, knowledge, report)
        search.find_skeleton(repair, prune_from=2)
        pattern = orient(search.skeleton.neighbours(), _colliders(search), search.constraints)
        if repair and source.tables and not source.binned:
            colliders = repair_by_score(search, source.tables, pattern)
            if colliders is not None:
                pattern = orient(search.skeleton.neighbours(), colliders, search.constraints)
    marks = [
        {b: ARROW if b in parents else TAIL for b in around}
        for around, parents in zip(pattern.neighbours, pattern.parents, strict=True)
    ]
    return assemble(search, "cpdag", marks, pattern.reasons, TAIL)


def fci(
    data_or_test: Any,
    alpha: float = 0.05,
    max_depth: int | None = None,
    knowledge: Knowledge | None = None,
    repair: bool = True,
    *,
    progress: bool = False,
    **options: Any,
) -> Graph:
    """Learn a partial ancestral graph (PAG), allowing for hidden common causes and selection.

    The arguments are those of `pc`. `repair` covers copies and missing values, but uses no score:
    that would take a hidden cause for missing edges.
    """
    source = open_source(data_or_test, options)
    with reporter(progress) as report:
        search = Search(source, alpha, max_depth, knowledge, report)
        # Pruning can be wrong under selection bias, so it waits until the sets grow costly.
        search.find_skeleton(repair, prune_from=3)
        remove_by_possible_dsep(search)
        pag = PAG(search.skeleton.neighbours(), search.separator)
        orient_pag(pag, _colliders(search), search.constraints)
    return assemble(search, "pag", pag.marks, pag.reasons, CIRCLE)


def _colliders(search: Search) -> list[Triple]:
    """The unshielded triples whose middle was not needed to separate the ends, clearest first.

    A true collider makes the ends dependent once it is given. Where the test finds them more
    independent than before, its absence from the separating set was chance.
    """
    neighbours, inquiry = search.skeleton.neighbours(), search.inquiry
    triples = [
        (a, b, c, given)
        for a, b, c in unshielded(neighbours, neighbours)
        if (given := search.separator(a, c)) is not None and b not in given
    ]
    checked = [len(given) < inquiry.max_depth for *_, given in triples]
    questions = [
        (a, c, [*given, b]) for (a, b, c, given), ok in zip(triples, checked, strict=True) if ok
    ]
    log_p = np.full(len(triples), inquiry.log_alpha)
    log_p[checked] = inquiry.log_pvalues(questions)
    before = [search.skeleton.log_p[a, c] for a, _, c, _ in triples]
    change = np.round(log_p - before, 6)
    return [triples[i][:3] for i in np.argsort(change, kind="stable") if change[i] < 0]

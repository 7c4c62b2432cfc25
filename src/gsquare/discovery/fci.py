"""The FCI algorithm, which allows for hidden common causes and for selection."""

from collections.abc import Hashable, Iterable
from typing import Any

from gsquare.discovery.adjacencies import find_adjacencies
from gsquare.discovery.confounding import find_pag
from gsquare.discovery.constraint.colliders import find_colliders
from gsquare.discovery.constraint.possible_dsep import remove_by_possible_dsep
from gsquare.discovery.explanation import assemble
from gsquare.discovery.problem import pose
from gsquare.discovery.progress import reporter
from gsquare.discovery.scored import can_score, learn_dag
from gsquare.graph.graph import Graph
from gsquare.graph.knowledge import AnyKnowledge
from gsquare.graph.pag import PAG, orient_pag

# Pruning the candidate conditioners saves tests, but can be wrong under selection bias. So it
# starts only at sets of this size, which are costly.
_PRUNE_FROM = 3


def fci(
    data_or_test: Any,
    alpha: float = 0.05,
    max_depth: int | None = None,
    knowledge: AnyKnowledge | None = None,
    repair: bool = True,
    *,
    progress: bool | None = None,
    names: Iterable[Hashable] | None = None,
    **options: Any,
) -> Graph:
    """Learn a partial ancestral graph (PAG), allowing for hidden common causes and selection.

    The arguments are those of `pc`. Here, forbidding a → b means that a is no cause of b, whether
    direct or indirect.
    """
    with reporter(progress) as report:
        problem = pose(data_or_test, names, options, alpha, max_depth, knowledge, report)
        if repair and problem.test and can_score(problem):
            problem, skeleton, noticed, dag = scored = learn_dag(problem, problem.test)
            skeleton, pag = find_pag(scored)
        else:
            problem, skeleton, noticed = find_adjacencies(problem, repair, _PRUNE_FROM)
            dag = None
            skeleton = remove_by_possible_dsep(problem, skeleton)
            pag = PAG(skeleton.neighbours(), skeleton.separator)
            orient_pag(pag, find_colliders(problem, skeleton), problem.constraints)
    return assemble(problem, skeleton, noticed, dag, "pag", pag.marks, pag.reasons)

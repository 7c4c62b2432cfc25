"""The PC algorithm, which assumes that no common cause is hidden."""

from collections.abc import Hashable, Iterable
from typing import Any

from gsquare.discovery.adjacencies import find_adjacencies
from gsquare.discovery.constraint.colliders import find_colliders
from gsquare.discovery.constraint.screening import screen_pairs
from gsquare.discovery.explanation import assemble
from gsquare.discovery.problem import pose
from gsquare.discovery.progress import reporter
from gsquare.graph.cpdag import orient
from gsquare.graph.graph import Graph
from gsquare.graph.knowledge import Knowledge


def pc(
    data_or_test: Any,
    alpha: float = 0.05,
    max_depth: int | None = None,
    knowledge: Knowledge | None = None,
    repair: bool = True,
    *,
    progress: bool = False,
    names: Iterable[Hashable] | None = None,
    **options: Any,
) -> Graph:
    """Learn the class of DAGs that fit the data (a CPDAG), assuming no hidden common cause.

    Args:
        data_or_test: A table, a test, an `Oracle`, or any function `test(x, y, z)` that gives the
            p-value for the columns at those positions.
        alpha: The level of each test. Smaller values give fewer edges.
        max_depth: The largest conditioning set, in every phase.
        knowledge: Forbidden and required edges, and time tiers.
        repair: Whether to mend the errors of the textbook algorithm: copies among the columns,
            edges that missing values invent, and edges and colliders that fit the data badly.
        progress: Whether to show a progress bar on stderr once a run takes over a second.
        names: The columns' names, if given a function.
        **options: For the test, if given a table.
    """
    with reporter(progress) as report:
        problem = pose(data_or_test, names, options, alpha, max_depth, knowledge, report)
        problem, skeleton = screen_pairs(problem)
        skeleton, noticed = find_adjacencies(problem, skeleton, repair, prune_from=2)
        cpdag = orient(
            skeleton.neighbours(), find_colliders(problem, skeleton), problem.constraints
        )
        if repair:
            skeleton, cpdag = repair_by_score(problem, skeleton, cpdag)
    return assemble(problem, skeleton, noticed, "cpdag", cpdag.marks(), cpdag.reasons)

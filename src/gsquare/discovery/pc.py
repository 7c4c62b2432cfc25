"""The PC algorithm, which assumes that no common cause is hidden."""

from collections.abc import Hashable, Iterable
from typing import Any

from gsquare.discovery.adjacencies import find_adjacencies
from gsquare.discovery.constraint.colliders import find_colliders
from gsquare.discovery.explanation import assemble
from gsquare.discovery.problem import pose
from gsquare.discovery.progress import reporter
from gsquare.discovery.scored import can_score, learn_dag
from gsquare.graph.cpdag import class_of, orient
from gsquare.graph.graph import Graph
from gsquare.graph.knowledge import AnyKnowledge


def pc(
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
    """Learn the class of DAGs that fit the data (a CPDAG), assuming no hidden common cause.

    Args:
        data_or_test: A table, a test, an `Oracle`, or any function `test(x, y, z)` that gives the
            p-value for the columns at those positions.
        alpha: The level of each test; the score charges −ln(alpha) for an edge.
            Smaller values give fewer edges.
        max_depth: The largest conditioning set, in every phase.
        knowledge: Forbidden and required edges, and time tiers.
        repair: Whether a score leads the search, with guards against copies, identifiers and
            missing values. False gives the textbook PC-stable.
        progress: Whether to show a progress bar on stderr once a run takes over a second. By
            default it shows if stderr is a terminal.
        names: The columns' names, if given a function.
        **options: For the test, if given a table.
    """
    with reporter(progress) as report:
        problem = pose(data_or_test, names, options, alpha, max_depth, knowledge, report)
        if repair and problem.test and can_score(problem):
            problem, skeleton, noticed, dag = learn_dag(problem, problem.test)
            cpdag = class_of(dag.parents, problem.constraints)
        else:
            problem, skeleton, noticed = find_adjacencies(problem, repair, prune_from=2)
            dag = None
            colliders = find_colliders(problem, skeleton)
            cpdag = orient(skeleton.neighbours(), colliders, problem.constraints)
    return assemble(problem, skeleton, noticed, dag, "cpdag", cpdag.marks(), cpdag.reasons)

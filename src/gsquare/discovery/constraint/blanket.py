"""Searches around one variable, at a cost that follows the columns and not their pairs."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gsquare._jit import Ints
from gsquare.discovery.constraint.screening import screen
from gsquare.discovery.constraint.skeleton import Skeleton
from gsquare.discovery.constraint.stable import thin
from gsquare.discovery.problem import Problem, pose

_MOST_CANDIDATES = 4000


def find_neighbours(
    problem: Problem, target: int, candidates: Ints
) -> tuple[list[int], dict[int, Sequence[int]]]:
    """The candidates that no set of the others separates from `target`, strongest first.

    Also returns the separating sets that are not empty.
    """
    log_p, strength = screen(problem, target, candidates)
    order = np.argsort(-strength, kind="stable")
    nodes = np.array([target, *candidates[order[log_p[order] <= problem.log_alpha]]])
    nodes = nodes[: _MOST_CANDIDATES + 1]
    size = len(nodes)
    local, blank = problem.among(nodes), np.zeros((size, size))
    skeleton = Skeleton(blank - np.inf, blank, local.log_alpha, local.constraints)
    skeleton.adjacent[1:] = False  # Only the target has neighbours, so only they are given.
    skeleton = thin(local, skeleton, np.argwhere(skeleton.adjacent))
    # Near-copies separate each other and would all be lost. Take back the strongest, in turn.
    for i in range(1, size):
        if not skeleton.adjacent[0, i] and not skeleton.adjacent[0, skeleton.given(0, i)].all():
            skeleton.adjacent[0, i], skeleton.log_p[0, i] = True, -np.inf
            skeleton = thin(local, skeleton, np.array([(0, i)]))
    kept = skeleton.adjacent[0]
    lost = (i for i in range(1, size) if not kept[i])
    separators = {int(nodes[i]): nodes[skeleton.given(0, i)].tolist() for i in lost}
    return nodes[kept].tolist(), separators


def markov_blanket(
    data_or_test: Any,
    target: Hashable,
    alpha: float = 0.05,
    max_depth: int | None = None,
    *,
    names: Iterable[Hashable] | None = None,
    **options: Any,
) -> list[Hashable]:
    """The columns that make all others irrelevant to `target`: its neighbours, then its spouses.

    Args:
        data_or_test: A table, a test, an `Oracle` or a function, as for `pc`.
        target: The column of interest.
        alpha: About the chance of including any unrelated column; each test uses alpha over the
            number of columns.
        max_depth: The largest conditioning set.
        names: The columns' names, if given a function.
        **options: For the test, if given a table.
    """
    problem = pose(data_or_test, names, options, alpha, max_depth, local=True)
    columns = problem.columns
    problem = replace(problem, alpha=problem.alpha / max(len(columns) - 1, 1))
    centre = columns.tolist().index(problem.names.find(target))

    def around(node: int) -> tuple[list[int], dict[int, Sequence[int]]]:
        return find_neighbours(problem, node, np.delete(np.arange(len(columns)), node))

    candidates, separators = around(centre)
    # A descendant can pass for a neighbour from one end, but not from both.
    second = {node: around(node) for node in candidates}

    def confirmed(node: int) -> bool:
        adjacent, own = second[node]
        # Being displaced by a near-copy, which the node displaces in turn, does not count.
        return centre in adjacent or any(
            separators.get(other) == [node] for other in own.get(centre, ())
        )

    neighbours = list(filter(confirmed, candidates))
    separators |= {node: second[node][1].get(centre, ()) for node in candidates}
    # A spouse becomes dependent once the child that it shares with the target is given.
    questions = [
        (centre, spouse, [*given, child])
        for child in neighbours
        for spouse in second[child][0]
        if spouse != centre and spouse not in neighbours
        if child not in (given := separators.get(spouse, ())) and len(given) < problem.max_depth
    ]
    answers = zip(questions, problem.log_pvalues(questions), strict=True)
    spouses = [spouse for (_, spouse, _), log_p in answers if log_p <= problem.log_alpha]
    return [problem.names.labels[columns[node]] for node in dict.fromkeys(neighbours + spouses)]

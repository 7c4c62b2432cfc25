"""Searches around one variable, whose cost grows with the number of columns, not of pairs."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gsquare._jit import Ints
from gsquare.citest.discrete import CITest
from gsquare.citest.power import Power, Powered, reads_by_blocks
from gsquare.discovery.constraint.selection import Selection, dependent_on
from gsquare.discovery.constraint.skeleton import Skeleton
from gsquare.discovery.constraint.stable import thin
from gsquare.discovery.problem import Problem, pose


def find_neighbours(
    problem: Problem, target: int, candidates: Ints
) -> tuple[list[int], dict[int, Sequence[int]]]:
    """The candidates that no set of the others separates from `target`, strongest first.

    Also returns the separating sets that are not empty.
    """
    nodes = np.array([target, *dependent_on(problem, target, candidates)])
    size = len(nodes)
    local, blank = problem.among(nodes), np.zeros((size, size))
    skeleton = Skeleton(blank - np.inf, blank, local.log_alpha, local.constraints)
    skeleton.adjacent[1:] = False  # Only the target has neighbours, so sets come only from those.
    skeleton = thin(local, skeleton, np.argwhere(skeleton.adjacent))
    # Near-copies separate each other and would all be lost, so retry each, strongest first.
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
    test = problem.test
    members = _selected(problem, test, centre) if test else _exhaustive(problem, centre)
    return [problem.labels[node] for node in members]


def _selected(problem: Problem, test: CITest, centre: int) -> list[int]:
    """The blanket from data, by a bounded number of tests for each column."""
    ranker = problem.tester if reads_by_blocks(test) else problem.plain_g2(test)
    guarded = problem.tester, Power(test), problem.columns, problem.log_alpha
    # A near-copy of a member adds nothing, so the forward phase lets that member separate it.
    forward, backward = Powered(*guarded, redundant=False), Powered(*guarded)
    selection = Selection(problem, centre, ranker, forward, backward)
    nodes = np.arange(len(problem.columns))
    neighbours = selection.neighbours(np.delete(nodes, centre))
    others = np.delete(nodes, [centre, *neighbours])
    # A spouse becomes dependent once the child that it shares with the target is given.
    questions = [
        (centre, spouse, [*given, child])
        for child in (neighbours if len(others) else ())
        for spouse in dependent_on(problem, child, others)
        if child not in (given := selection.separators.get(spouse, ()))
        if len(given) < problem.max_depth
    ]
    log_p, spouses = problem.log_pvalues(questions), list[int]()
    for i in np.argsort(log_p, kind="stable").tolist():
        _, spouse, (*_, child) = questions[i]
        candidate = log_p[i] <= problem.log_alpha and spouse not in spouses
        if candidate and selection.admits(spouse, neighbours + spouses, [child]):
            spouses.append(spouse)
    # A descendant can look like a neighbour until the spouses are conditioned on too.
    return selection.prune(neighbours, spouses) + spouses


def _exhaustive(problem: Problem, centre: int) -> list[int]:
    """The blanket from a function, by every subset of neighbours: exact if the function is."""
    columns = problem.columns

    def around(node: int) -> tuple[list[int], dict[int, Sequence[int]]]:
        return find_neighbours(problem, node, np.delete(np.arange(len(columns)), node))

    candidates, separators = around(centre)
    # A descendant can look adjacent in the target's search, but not in its own search too.
    second = {node: around(node) for node in candidates}

    def confirmed(node: int) -> bool:
        adjacent, own = second[node]
        # Keep the node if only a near-copy separates it, and it separates that near-copy in turn.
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
    return list(dict.fromkeys(neighbours + spouses))

"""Searches around one variable, at a cost that follows the columns and not their pairs."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from gsquare._checks import check_alpha
from gsquare._jit import Ints
from gsquare.discovery.knowledge import NO_TIER
from gsquare.discovery.skeleton import Skeleton, thin
from gsquare.discovery.source import depth_limit, open_source
from gsquare.discovery.tester import Inquiry

_MOST_CANDIDATES = 4000


def find_neighbours(
    inquiry: Inquiry, target: int, candidates: Ints
) -> tuple[list[int], dict[int, Sequence[int]]]:
    """The candidates that no set of the others separates from `target`, strongest first.

    Also returns the separating sets that are not empty.
    """
    log_p, strength = inquiry.screen(target, candidates)
    order = np.argsort(-strength, kind="stable")
    nodes = np.array([target, *candidates[order[log_p[order] <= inquiry.log_alpha]]])
    nodes = nodes[: _MOST_CANDIDATES + 1]
    size = len(nodes)
    local = Inquiry(inquiry.tester, inquiry.columns[nodes], inquiry.alpha, inquiry.max_depth)
    blank = np.zeros((size, size))
    skeleton = Skeleton(blank > 0, blank - np.inf, blank, np.full(size, NO_TIER))
    kept = skeleton.adjacent[0]  # Only the target has neighbours, so only they are conditioned on.
    kept[1:] = True
    thin(local, skeleton, np.array([(0, i) for i in range(1, size)], np.int64).reshape(-1, 2))
    # Near-copies separate each other and would all be lost. Take back the strongest, in turn.
    for i in range(1, size):
        if not kept[i] and not kept[skeleton.given(0, i)].all():
            kept[i], skeleton.log_p[0, i] = True, -np.inf
            thin(local, skeleton, np.array([(0, i)]))
    lost = (i for i in range(1, size) if not kept[i])
    separators = {int(nodes[i]): nodes[skeleton.given(0, i)].tolist() for i in lost}
    return nodes[kept].tolist(), separators


def markov_blanket(
    data_or_test: Any,
    target: Hashable,
    alpha: float = 0.05,
    max_depth: int | None = None,
    **options: Any,
) -> list[Hashable]:
    """The columns that make all others irrelevant to `target`: its neighbours, then its spouses.

    Args:
        data_or_test: A table, a test or an `Oracle`.
        target: The column of interest.
        alpha: About the chance of including any unrelated column; each test uses alpha over the
            number of columns.
        max_depth: The largest conditioning set.
        **options: For the test, if given a table.
    """
    source = open_source(data_or_test, options, whole=False)
    columns = np.array(source.names.sorted_positions())
    level = check_alpha(alpha) / max(len(columns) - 1, 1)
    inquiry = Inquiry(source.tester, columns, level, depth_limit(max_depth, source))
    centre = columns.tolist().index(source.names.find(target))

    def around(node: int) -> tuple[list[int], dict[int, Sequence[int]]]:
        return find_neighbours(inquiry, node, np.delete(np.arange(len(columns)), node))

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
        if child not in (given := separators.get(spouse, ())) and len(given) < inquiry.max_depth
    ]
    answers = zip(questions, inquiry.log_pvalues(questions), strict=True)
    spouses = [spouse for (_, spouse, _), log_p in answers if log_p <= inquiry.log_alpha]
    return [source.names.labels[columns[node]] for node in dict.fromkeys(neighbours + spouses)]

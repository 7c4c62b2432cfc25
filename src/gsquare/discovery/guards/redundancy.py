"""Finds columns that others determine. They break the reasoning behind every PC-like search."""

from typing import NamedTuple

import numpy as np

from gsquare._jit import Ints
from gsquare.citest.discrete import CITest
from gsquare.citest.queries import Queries
from gsquare.discovery.constraint.skeleton import Skeleton
from gsquare.discovery.constraint.stable import Shortcuts, thin
from gsquare.discovery.problem import Problem

_NEARLY_ALL = 0.7  # Missing values can keep a function's information below its entropy.


class Redundancy(NamedTuple):
    functions: set[tuple[int, int]]  # The (a, b) in which b's value determines a's.
    copies: dict[int, int]  # For each node that only relabels an earlier one, the earliest.


def find_redundancy(problem: Problem, skeleton: Skeleton) -> Redundancy:
    if not (test := problem.test):
        return Redundancy(set(), {})
    found = _find_functions(problem, test, np.argwhere(np.triu(skeleton.dependent, 1)))
    # A value's bin does not determine the value, but columns that share all their bins are copies.
    binned = {node for node, name in enumerate(problem.labels) if name in test.binned}
    functions = {
        (a, b) for a, b in found if not {a, b} & binned or ({a, b} <= binned and (b, a) in found)
    }
    copies = dict[int, int]()
    for a, b in sorted(functions):
        if a < b and b not in copies and (b, a) in functions:
            pair = problem.columns[[a, b]].tolist()
            together = test.counter.occurring(pair)[1].sum()
            if all(test.counter.data.observed(j) == together for j in pair):
                copies[b] = copies.get(a, a)
    return Redundancy(functions, copies)


def _find_functions(problem: Problem, test: CITest, pairs: Ints) -> set[tuple[int, int]]:
    data, columns = test.counter.data, problem.columns
    outcomes = problem.plain_g2(test).test(Queries.pairs(pairs[:, 0], pairs[:, 1]))
    information = outcomes.g2 / (2 * np.maximum(outcomes.n, 1))
    complete = np.logical_and(*~data.drops_rows[columns[pairs.T]])
    needed = np.where(complete, 1 - 1e-9, _NEARLY_ALL)[:, None] * data.entropies()[columns[pairs]]
    functions = set()
    for i, side in np.argwhere(information[:, None] >= needed).tolist():
        a, b = pairs[i, side].item(), pairs[i, 1 - side].item()
        if not complete[i]:
            codes, _ = test.counter.occurring(columns[[b, a]].tolist())
            if len(set(codes[:, 0].tolist())) < len(codes):
                continue
        functions.add((a, b))
    return functions


def without_copies(
    problem: Problem, skeleton: Skeleton, copies: dict[int, int]
) -> tuple[Skeleton, dict[int, int]]:
    """Each copy would separate the others from everything, so one stands in for the rest."""
    required, groups, stand_ins = (
        problem.constraints.required,
        dict[int, list[int]](),
        dict[int, int](),
    )
    for copy, first in copies.items():
        groups.setdefault(first, [first]).append(copy)
    for group in groups.values():
        # The required edges of the one chosen speak for all.
        chosen = max(group, key=lambda node: bool(required[node].any() or required[:, node].any()))
        stand_ins |= {copy: chosen for copy in group if copy != chosen}
    skeleton = skeleton.copy() if stand_ins else skeleton
    for copy in stand_ins:
        others = np.flatnonzero(~required[copy] & ~required[:, copy])
        skeleton.link(copy, others, False)
        skeleton.barred[copy, others] = skeleton.barred[others, copy] = True
    return skeleton, stand_ins


def restore_determined(
    problem: Problem, skeleton: Skeleton, functions: set[tuple[int, int]], shortcuts: Shortcuts
) -> Skeleton:
    """If b determines a and each separates the other from a third node, a keeps the edge."""
    skeleton, names = skeleton.copy() if functions else skeleton, problem.labels
    for a, b in sorted(functions):
        apart = ~skeleton.adjacent[a] & ~skeleton.adjacent[b] & ~skeleton.barred[a]
        for other in np.flatnonzero(apart & skeleton.dependent[a]).tolist():
            if skeleton.given(a, other) == [b] and skeleton.given(b, other) == [a]:
                was_adjacent = bool(skeleton.adjacent[a, b])
                skeleton.link(a, b, False)  # The pair is tried again without b.
                skeleton.link(a, other, True)
                skeleton.note((a, other, ()), -np.inf)
                skeleton = thin(problem, skeleton, np.array([(a, other)]), shortcuts)
                skeleton.link(a, b, was_adjacent)
                if skeleton.adjacent[a, other]:
                    remark = f"Only {names[b]} separates them, and it determines {names[a]}."
                    skeleton.remarks[frozenset((a, other))] = remark
    return skeleton

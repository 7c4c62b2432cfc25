"""Finds columns that others determine. They break the reasoning behind every PC-like search."""

from typing import NamedTuple

import numpy as np

from gsquare._jit import Ints
from gsquare.citest.discrete import CITest
from gsquare.citest.queries import Queries
from gsquare.discovery.constraint.skeleton import pairs_in
from gsquare.discovery.problem import Problem
from gsquare.graph.knowledge import Constraints, Flags

_NEARLY_ALL = 0.7  # Missing values can keep a function's information below its entropy.


class Redundancy(NamedTuple):
    functions: set[tuple[int, int]]  # The (a, b) in which b's value determines a's.
    copies: dict[int, int]  # For each node that only relabels an earlier one, the earliest.


def find_redundancy(problem: Problem, suspects: Flags) -> Redundancy:
    if not (test := problem.test) or not suspects.any():
        return Redundancy(set(), {})
    found = _find_functions(problem, test, pairs_in(suspects))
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
    needed = np.where(complete, 1 - 1e-9, _NEARLY_ALL)[:, None] * data.entropies[columns[pairs]]
    functions = set()
    for i, side in np.argwhere(information[:, None] >= needed).tolist():
        a, b = pairs[i, side].item(), pairs[i, 1 - side].item()
        if not complete[i]:
            codes, _ = test.counter.occurring(columns[[b, a]].tolist())
            if len(set(codes[:, 0].tolist())) < len(codes):
                continue
        functions.add((a, b))
    return functions


def choose_stand_ins(known: Constraints, copies: dict[int, int]) -> dict[int, int]:
    """Copies would share each other's edges at random, so one of a group stands for the rest."""
    groups, stand_ins = dict[int, list[int]](), dict[int, int]()
    for copy, first in copies.items():
        groups.setdefault(first, [first]).append(copy)

    def freedom(node: int) -> tuple[bool, int, int]:
        """Required edges speak for all. Otherwise the earliest is best placed to be a cause."""
        required = bool(known.required[node].any() or known.required[:, node].any())
        return required, -int(known.forbidden[node].sum()), -int(known.forbidden[:, node].sum())

    for group in groups.values():
        chosen = max(group, key=freedom)
        stand_ins |= {copy: chosen for copy in group if copy != chosen}
    return stand_ins

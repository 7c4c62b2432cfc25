"""Finds columns that others determine. They break the reasoning behind every PC-like search."""

import numpy as np

from gsquare._jit import Ints
from gsquare.citest.engines.base import Engine
from gsquare.citest.queries import pair_queries
from gsquare.inference.calibrate import G2, N

_NEARLY_ALL = 0.7  # Missing values can keep a function's information below its entropy.


def find_functions(tables: Engine, columns: Ints, pairs: Ints) -> set[tuple[int, int]]:
    """The (a, b), among `pairs` of nodes either way round, in which b's value fixes a's."""
    data = tables.data
    outcomes = tables.run(pair_queries(columns[pairs[:, 0]], columns[pairs[:, 1]], ()))
    information = outcomes[:, G2] / (2 * np.maximum(outcomes[:, N], 1))
    complete = (data.kept == data.sizes)[columns[pairs]].all(axis=1)
    needed = np.where(complete, 1 - 1e-9, _NEARLY_ALL)[:, None] * data.entropies()[columns[pairs]]
    functions = set()
    for i, side in np.argwhere(information[:, None] >= needed).tolist():
        a, b = pairs[i, side].item(), pairs[i, 1 - side].item()
        if not complete[i]:
            codes, _ = tables.counter.occurring(columns[[b, a]].tolist())
            if len(set(codes[:, 0].tolist())) < len(codes):
                continue
        functions.add((a, b))
    return functions


def find_copies(tables: Engine, columns: Ints, functions: set[tuple[int, int]]) -> dict[int, int]:
    """For each node that only relabels an earlier one, and is missing with it, the earliest."""
    data, originals = tables.data, dict[int, int]()
    for a, b in sorted(functions):
        if a < b and b not in originals and (b, a) in functions:
            pair = columns[[a, b]].tolist()
            together = tables.counter.occurring(pair)[1].sum()
            if all(data.observed(j) == together for j in pair):
                originals[b] = originals.get(a, a)
    return originals

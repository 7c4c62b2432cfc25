"""From a score to a DAG: choose each node's candidate parents, then search over orders."""

import math
from graphlib import TopologicalSorter

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.discovery.problem import Problem
from gsquare.discovery.score.families import MAX_CANDIDATES
from gsquare.discovery.score.local import LocalScore
from gsquare.discovery.score.ordering import best_order
from gsquare.graph.dag import DAG
from gsquare.graph.knowledge import Flags

# Larger families fit the noise of nearly collinear columns, and slowly.
_ALWAYS_AFFORDABLE, _PARENTS_A_ROOT_ROW = 8, 0.55


def best_dag(
    problem: Problem, score: LocalScore, pair_gains: Floats, allowed: Flags, likely: Flags
) -> DAG:
    """The best DAG that the search finds, of arcs that are `allowed` or required.

    It spends most of its effort on the pairs that are `likely`.
    """
    _, required, tiers = problem.constraints
    strength = np.where(allowed | allowed.T, pair_gains, -math.inf)
    # A column that is tied to no other takes no part, so it cannot change the search's path.
    tied = np.asarray(((strength > 0) | required | required.T).any(axis=1))
    nodes, parents = np.flatnonzero(tied), [set[int]() for _ in tied]
    if not len(nodes):
        return DAG(list(range(len(tied))), parents)
    grid, effort = np.ix_(nodes, nodes), score.effort
    strength, required = strength[grid], required[grid]
    claims = np.where(required, math.inf, np.where(allowed[grid], strength, -math.inf)).T
    width = min(effort.most_candidates + required.sum(axis=0).max(), MAX_CANDIDATES)
    candidates = np.argsort(-claims.astype(np.float32), axis=1, kind="stable")[:, :width]
    rows = np.arange(len(nodes))[:, None]
    masks = required.T[rows, candidates] @ (1 << np.arange(candidates.shape[1]))
    candidates = np.where(claims[rows, candidates] > effort.least_gain, candidates, -1)
    likely = (likely[grid] | required.T)[rows, candidates]
    start, scales = _first_order(required, tiers[nodes]), strength.max(axis=1, initial=0)
    n_rows = problem.test.counter.data.total_weight if problem.test else 0
    affordable = max(_ALWAYS_AFFORDABLE, int(_PARENTS_A_ROOT_ROW * math.sqrt(n_rows)))
    most_parents = min(problem.max_depth + 1, affordable)
    order, found = best_order(
        score.among(nodes),
        candidates,
        likely,
        masks,
        most_parents,
        start,
        scales,
        problem.report,
    )
    numbers = nodes.tolist()
    for node, own in zip(numbers, found, strict=True):
        parents[node] = {numbers[a] for a in own}
    return DAG([*nodes[order].tolist(), *np.flatnonzero(~tied).tolist()], parents)


def _first_order(required: Flags, tiers: Ints) -> Ints:
    order = np.argsort(tiers, kind="stable")
    if not required.any():
        return order
    earlier = {node: np.flatnonzero(required[:, node]).tolist() for node in order.tolist()}
    return np.array(list(TopologicalSorter(earlier).static_order()))

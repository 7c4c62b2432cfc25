"""From a score to a DAG: choose each node's candidate parents, then search over orders."""

import math
from graphlib import TopologicalSorter

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.discovery.problem import Problem
from gsquare.discovery.score.annealing import best_order
from gsquare.discovery.score.candidates import choose_candidates
from gsquare.discovery.score.local import LocalScore
from gsquare.graph.dag import DAG
from gsquare.graph.knowledge import Flags

# A family may have 8 parents, or 0.55 √rows if that is more. Larger families fit the noise of
# nearly collinear columns, and slowly.
_ALWAYS_AFFORDABLE, _PARENTS_PER_ROOT_ROW = 8, 0.55


def best_dag(
    problem: Problem, score: LocalScore, pair_gains: Floats, allowed: Flags, screen: bool = False
) -> DAG:
    """The best DAG that the search finds, of arcs that are `allowed` or required.

    With `screen`, it spends little effort on the pairs that a third node accounts for.
    """
    _, required, tiers = problem.constraints
    strength = np.where(allowed | allowed.T, pair_gains, -math.inf)
    # A column that is tied to no other takes no part, so it cannot change the search's path.
    tied = np.asarray(((strength > 0) | required | required.T).any(axis=1))
    (nodes,), parents = tied.nonzero(), [set[int]() for _ in range(len(tied))]
    if not len(nodes):
        return DAG(list(range(len(tied))), parents)
    if len(nodes) < len(tied):
        strength, allowed, required = (
            each[nodes][:, nodes] for each in (strength, allowed, required)
        )
        score, tiers = score.among(nodes), tiers[nodes]
    candidates = choose_candidates(score, strength, allowed, required, screen)
    n_rows = problem.test.counter.data.total_weight if problem.test else 0
    affordable = max(_ALWAYS_AFFORDABLE, int(_PARENTS_PER_ROOT_ROW * math.sqrt(n_rows)))
    most_parents = min(problem.max_depth + 1, affordable)
    start, scales = _first_order(required, tiers), strength.max(axis=1, initial=0)
    order, masks = best_order(score, candidates, most_parents, start, scales, problem.report)
    found, sizes = candidates.parents(masks)
    for node, row, size in zip(nodes.tolist(), nodes[found].tolist(), sizes.tolist(), strict=True):
        parents[node].update(row[:size])
    return DAG(nodes[order].tolist() + (~tied).nonzero()[0].tolist(), parents)


def _first_order(required: Flags, tiers: Ints) -> Ints:
    order = tiers.argsort(kind="stable")
    if not required.any():
        return order
    earlier = {node: np.flatnonzero(required[:, node]).tolist() for node in order.tolist()}
    return np.array(list(TopologicalSorter(earlier).static_order()))

"""From a score to a DAG: choose each node's candidate parents, then search over orders."""

import math
from graphlib import TopologicalSorter

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.discovery.problem import Problem
from gsquare.discovery.score.families import MAX_CANDIDATES
from gsquare.discovery.score.local import TUNE, LocalScore
from gsquare.discovery.score.ordering import best_order
from gsquare.graph.knowledge import Flags


def best_dag(problem: Problem, score: LocalScore, pair_gains: Floats, allowed: Flags) -> list[set[int]]:
    """Each node's parents, from among the arcs that are `allowed` or required."""
    _, required, tiers = problem.constraints
    strength = np.where(allowed | allowed.T, np.maximum(pair_gains, pair_gains.T), -math.inf)
    # Columns that are tied to no other take no part, and the rest are numbered by the data. So
    # neither an unrelated column nor the order of the columns can change the search's path.
    ties = np.maximum(strength, 0).sum(axis=1).astype(np.float32) + (required | required.T).any(axis=1)
    nodes = np.argsort(-ties, kind="stable")[: np.count_nonzero(ties)]
    parents: list[set[int]] = [set() for _ in strength]
    if len(nodes) < 2:
        return parents
    grid = np.ix_(nodes, nodes)
    strength, required = strength[grid], required[grid]
    claims = np.where(required, math.inf, np.where(allowed[grid], strength, -math.inf)).T
    width = min(max(score.most_candidates, required.sum(axis=0).max()), MAX_CANDIDATES)
    candidates = np.argsort(-claims.astype(np.float32), axis=1, kind="stable")[:, :width]
    rows = np.arange(len(nodes))[:, None]
    masks = required.T[rows, candidates] @ (1 << np.arange(candidates.shape[1]))
    candidates = np.where(claims[rows, candidates] > (-TUNE['slack']-3 if score.hopeless>-math.inf else -math.inf), candidates, -1)
    scales = np.maximum(strength.max(axis=1), 0)
    start, among = _first_order(required, tiers[nodes]), Among(score, nodes)
    _, found = best_order(among, candidates, masks, problem.max_depth + 1, start, scales, problem.report)
    numbers = nodes.tolist()
    for node, own in zip(numbers, found, strict=True):
        parents[node] = {numbers[a] for a in own}
    return parents


class Among(LocalScore):
    def __init__(self, score, nodes):
        self._score, self._nodes = score, nodes
        self.hopeless, self.schedule = score.hopeless, score.schedule
        m = self.model = score.model
        if len(m.first):
            lengths = np.diff(m.first)[nodes]; first = np.append(0, lengths.cumsum())
            f = np.arange(first[-1]) + np.repeat(m.first[nodes] - first[:-1], lengths)
            self.model = m._replace(correlations=m.correlations[np.ix_(f, f)], first=first, curve=first[:-1] + (m.curve - m.first[:-1])[nodes], curved=m.curved[np.ix_(nodes, nodes)])

    def gains(self, nodes, parents, sizes):
        TUNE["count"] = TUNE.get("count", 0) + len(nodes); TUNE["rounds"] = TUNE.get("rounds", 0) + 1
        return self._score.gains(self._nodes[nodes], self._nodes[parents], sizes)


def _first_order(required: Flags, tiers: Ints) -> Ints:
    order = np.argsort(tiers, kind="stable")
    if not required.any():
        return order
    earlier = {node: np.flatnonzero(required[:, node]).tolist() for node in order.tolist()}
    return np.array(list(TopologicalSorter(earlier).static_order()))

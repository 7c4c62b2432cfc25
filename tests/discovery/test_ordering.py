"""The search over orders comes close to the best of all orders, found by brute force."""

import functools
import itertools
import math

import numpy as np
import pytest

from gsquare import Knowledge
from gsquare.discovery.problem import pose
from gsquare.discovery.score.annealing import best_order
from gsquare.discovery.score.candidates import Candidates
from gsquare.discovery.score.regression import RegressionScore
from gsquare.discovery.score.search import best_dag

SIZE = 6


def linear_problem(seed, knowledge=None, max_depth=None):
    rng = np.random.default_rng(seed)
    data = rng.normal(size=(200, SIZE))
    for b, a in itertools.combinations(rng.permutation(SIZE), 2):
        data[:, a] += rng.uniform(0.3, 1) * data[:, b] * (rng.random() < 0.5)
    problem = pose(data, None, {}, 0.05, max_depth, knowledge)
    return problem, RegressionScore(problem, problem.test.measurements, np.ones(SIZE, bool))


def family_score(score, node, parents):
    row = np.array([sorted(parents)], np.int64)
    return score.gains(np.array([node]), row, np.array([len(parents)]))[0][0]


def total(score, parents):
    return sum(family_score(score, node, own) for node, own in enumerate(parents))


def best_total(score, admissible=lambda _node, _parents: True):
    @functools.cache
    def best_among(node, earlier):
        own = family_score(score, node, earlier) if admissible(node, earlier) else -math.inf
        return max([own, *(best_among(node, earlier - {a}) for a in earlier)])

    return max(
        sum(best_among(node, frozenset(order[:i])) for i, node in enumerate(order))
        for order in itertools.permutations(range(SIZE))
    )


def assert_parents_come_first(order, parents):
    assert sorted(order) == list(range(SIZE))
    assert all(parents[node] <= set(order[:i]) for i, node in enumerate(order))


def assert_near_the_best(shortfalls):
    assert min(shortfalls) > -1e-3
    assert max(shortfalls) < 0.25  # In nats.


def shortfall_of_the_order(seed):
    _, score = linear_problem(seed)
    others = np.array([np.delete(range(SIZE), node) for node in range(SIZE)])
    candidates = Candidates(others, np.zeros(SIZE, np.int64), others >= 0)
    scales = score.pair_gains().max(axis=1)
    order, masks = best_order(score, candidates, SIZE, np.arange(SIZE), scales)
    parents = [set(row[:size]) for row, size in zip(*candidates.parents(masks), strict=True)]
    assert_parents_come_first(order, parents)
    return best_total(score) - total(score, parents)


def test_the_order_is_near_the_best():
    assert_near_the_best([shortfall_of_the_order(seed) for seed in range(40)])


def shortfall_with_knowledge(seed):
    knowledge = Knowledge(required=[(4, 1)], forbidden=[(0, 2), (3, 5), (5, 3)])
    problem, score = linear_problem(seed, knowledge)
    forbidden, required, _ = problem.constraints

    def admissible(node, parents):
        needed = set(np.flatnonzero(required[:, node]))
        return needed <= parents and not forbidden[list(parents), node].any()

    dag = best_dag(problem, score, score.pair_gains(), ~forbidden)
    assert_parents_come_first(*dag)
    assert all(admissible(node, own) for node, own in enumerate(dag.parents))
    return best_total(score, admissible) - total(score, dag.parents)


def test_the_dag_is_near_the_best_that_obeys_the_knowledge():
    assert_near_the_best([shortfall_with_knowledge(seed) for seed in range(10)])


@pytest.mark.parametrize("max_depth", [0, 1])
def test_max_depth_limits_the_parents(max_depth):
    problem, score = linear_problem(0, max_depth=max_depth)
    pairs = ~np.eye(SIZE, dtype=bool)
    dag = best_dag(problem, score, score.pair_gains(), pairs)
    assert max(map(len, dag.parents)) == max_depth + 1

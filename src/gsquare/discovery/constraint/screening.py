"""The first phase of every search: test each pair with nothing given."""

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.citest.outcomes import Outcomes
from gsquare.citest.queries import Queries
from gsquare.discovery.constraint.skeleton import Skeleton
from gsquare.discovery.problem import Problem

_PAIRS_PER_BATCH = 1 << 17  # Larger batches make fewer calls, and use more memory.


def screen(problem: Problem, xs: Ints | int, ys: Ints) -> tuple[Floats, Floats]:
    """Each pair's ln p, and a strength to rank the pairs by."""
    outcomes = problem.tester.test(Queries.pairs(xs, ys), problem.log_alpha)
    return outcomes.log_p, _strength(outcomes)


def _strength(outcomes: Outcomes) -> Floats:
    # Rounded, so that strengths which are equal in theory tie whatever the order of the sums.
    strength = (outcomes.statistic - outcomes.dof).astype(np.float32)
    strength[np.isnan(strength)] = 0  # A function gives no statistic.
    return strength.astype(np.float64)


def screen_pairs(problem: Problem) -> tuple[Problem, Skeleton]:
    """Join the dependent pairs, and renumber the nodes by their total dependence.

    The numbers then come from the data, so the order of the columns cannot matter.
    """
    forbidden = problem.constraints.forbidden
    log_p, strength = np.full(forbidden.shape, np.nan), np.zeros(forbidden.shape)
    untested = np.zeros_like(forbidden)
    xs, ys = np.nonzero(np.triu(~(forbidden & forbidden.T), 1))
    for start in range(0, len(xs), _PAIRS_PER_BATCH):
        x, y = xs[start : start + _PAIRS_PER_BATCH], ys[start : start + _PAIRS_PER_BATCH]
        outcomes = problem.tester.test(Queries.pairs(x, y), problem.log_alpha)
        log_p[x, y] = log_p[y, x] = outcomes.log_p
        strength[x, y] = strength[y, x] = _strength(outcomes)
        if problem.test:
            empty = (outcomes.n_informative == 0) & (outcomes.log_p == 0)
            untested[x[empty], y[empty]] = untested[y[empty], x[empty]] = True
        problem.report("Pairs", start + len(x), len(xs))
    order = np.argsort(-strength.sum(axis=1).astype(np.float32), kind="stable")
    problem, grid = problem.among(order), np.ix_(order, order)
    return problem, Skeleton(
        log_p[grid], strength[grid], problem.log_alpha, problem.constraints, untested[grid]
    )

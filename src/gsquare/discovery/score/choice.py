"""Chooses between the two scores. One serves a whole graph, as their likelihoods do not mix."""

import math

import numpy as np

from gsquare._jit import Floats
from gsquare.citest.discrete import CITest
from gsquare.citest.engines.factory import make_tester
from gsquare.citest.options import Options
from gsquare.citest.queries import Queries
from gsquare.discovery.problem import Problem
from gsquare.discovery.score.local import LocalScore
from gsquare.discovery.score.regression import RegressionScore
from gsquare.discovery.score.table import TableScore
from gsquare.graph.knowledge import Flags

# Shares of all the dependence, so that an unrelated column has no say. Tables are used if
# unordered columns hold the first, or if regressions miss the second.
_MOSTLY_UNORDERED, _MISSED = 0.5, 0.03
_FEW_MEASUREMENTS = 0.2  # Above this share, tables of bins would lose too much.
_PARTNERS = 3  # The two models are compared on so many parents. More make the tables too sparse.
_WEIGHT_STEPS = 1024  # Sums take whole weights, so the mean weight becomes this.


def choose_score(problem: Problem, test: CITest, usable: Flags) -> tuple[LocalScore, Floats]:
    """The score that suits the data, and its gain for each pair."""
    if test.survey and test.survey_tester:  # Tables of counts cannot allow for a design.
        weights = test.survey.weights * test.rows("A survey").row_weights()
        source = test.reweighted(np.rint(_WEIGHT_STEPS * weights)).measurements
        weighted = RegressionScore(problem, source, usable, test.survey_tester.effective_rows())
        return weighted, weighted.pair_gains()
    data, tables = test.counter.data, TableScore(problem, test, usable)
    continuous = np.array([name in test.binned for name in problem.labels])
    unordered = data.unordered[problem.columns] & usable
    table_gains = tables.pair_gains() if unordered.any() else None
    if (
        table_gains is not None
        and _hold_at_most(_FEW_MEASUREMENTS, continuous, table_gains)
        and not _hold_at_most(_MOSTLY_UNORDERED, unordered, table_gains)
    ):
        return tables, table_gains
    regressions = RegressionScore(problem, test.measurements, usable)
    gains = regressions.pair_gains()
    measured = not _hold_at_most(_FEW_MEASUREMENTS, continuous, gains)
    if measured or _share_missed(problem, test, regressions, gains, continuous) < _MISSED:
        return regressions, gains
    return tables, tables.pair_gains() if table_gains is None else table_gains


def _hold_at_most(share: float, nodes: Flags, pair_gains: Floats) -> bool:
    """Whether `nodes` have at most this share of the nodes' strongest ties."""
    ties = pair_gains.max(axis=1, initial=0)
    return bool(ties[nodes].sum() <= share * ties.sum())


def _share_missed(
    problem: Problem, test: CITest, score: RegressionScore, pair_gains: Floats, continuous: Flags
) -> float:
    """How much more tables explain than regressions do, of each node by its closest partners."""
    n, columns = score.model.n, problem.columns
    partners = np.argsort(-pair_gains.astype(np.float32), axis=1, kind="stable")[:, :_PARTNERS]
    tied = np.take_along_axis(pair_gains, partners, axis=1) > 0
    nodes, sizes = np.flatnonzero(tied[:, 0]), tied.sum(axis=1)
    explained = -np.expm1(-2 * np.maximum(score.fits(nodes, partners[nodes], sizes[nodes]), 0) / n)
    levels = test.counter.data.kept[columns]
    # Pearson's X² for a normal child cut into r levels is about n (R² + R⁴ + ...), to r − 1 terms.
    expected = n * explained * (1 - explained ** (levels[nodes] - 1)) / (1 - explained + 1e-12)
    cells = levels[nodes] * levels[partners[nodes]].prod(
        axis=1, dtype=np.float64, where=tied[nodes]
    )
    counted = ~continuous[nodes] & ~(continuous[partners] & tied)[nodes].any(axis=1)
    (rows,) = np.nonzero(counted & (cells < math.sqrt(test.counter.size_limit) * 64))
    pearson = make_tester(test.counter, Options("pearson", "chi2", n_jobs=test.options.n_jobs))
    queries = Queries.joint(nodes[rows], partners[nodes[rows]], sizes[nodes[rows]])
    outcomes = pearson.test(queries.renumbered(columns))
    missed = outcomes.statistic - outcomes.dof - np.sqrt(2 * outcomes.dof) - expected[rows]
    return float(np.maximum(missed, 0).sum() / max(n * explained.sum(), 1))

"""The score of a node that is a linear or additive function of its parents, plus noise."""

import copy
import math
from typing import Self

import numpy as np

from gsquare._jit import Floats, Ints, entry_point
from gsquare.citest.engines.factory import make_tester
from gsquare.citest.options import Options
from gsquare.citest.queries import Queries
from gsquare.counting import features as op
from gsquare.counting.features import Program
from gsquare.counting.measurements import Measurements, Shape
from gsquare.data.scales import N_KNOTS
from gsquare.discovery.problem import Problem
from gsquare.discovery.score.families import MAX_CANDIDATES
from gsquare.discovery.score.gaussian import MOST_TERMS, Regression, regression_gain
from gsquare.discovery.score.local import Effort, LocalScore, cost_of_a_parent
from gsquare.graph.knowledge import Flags

_MOST_LEVELS = 24  # Of an unordered column, that get a feature each.
_MOST_FEATURES = 6000  # With splines. Their cross-products then take 0.3 GB.
_ROWS_PER_PIECE = 14  # A spline of k pieces needs this many rows, times k².
_FEW_SHARED, _COMPLETION_ROUNDS = 0.1, 2  # The share is of the gappier column's rows.
# Costs in nats. Higher ones give fewer false edges and fewer true ones.
_COST_PER_DOF = 1.3
_BIC_FROM = 500  # Rows, beyond which a parent's cost rises as in the BIC.
# A curve must also gain this much for each row. Slight bends come from cutting a measurement into
# levels, and would favour one direction of an edge for no causal reason.
_COST_OF_A_CURVE, _LEAST_BEND = 2.0, 0.002


class RegressionScore(LocalScore):
    """An unordered column enters as the indicators of its levels (Andrews et al. 2019)."""

    effort = Effort(
        most_candidates=MAX_CANDIDATES,
        least_gain=-math.inf,
        screened=False,
        hopeless=-math.inf,
        n_sweeps=16,
        most_parents=MAX_CANDIDATES,
        restart_nodes=96,
    )

    def __init__(self, problem: Problem, source: Measurements, usable: Flags, n: float = 0) -> None:
        """`n` is the effective number of rows, if that is not their total weight."""
        n, size, self._usable = n or float(source.data.total_weight), len(usable), usable
        correlations, first, curve = _feature_correlations(source, problem.columns.tolist(), n)
        _complete(correlations, first, _never_seen_together(problem))
        parent_cost = (
            cost_of_a_parent(problem) + _COST_PER_DOF + max(math.log(n / _BIC_FROM), 0) / 2
        )
        curve_cost, curved = _COST_OF_A_CURVE + _LEAST_BEND * n, np.zeros((size, size), np.bool_)
        costs = parent_cost, _COST_PER_DOF, curve_cost
        spans = np.array([first[:-1], curve, first[1:]])
        scratch = np.empty((MOST_TERMS, MOST_TERMS)), np.empty(MOST_TERMS, np.int64)
        self.model = model = Regression(correlations, spans, curved, n, *costs, *scratch)
        if (curve < first[1:]).any():
            # Other parents add noise to a pair's own fit, so half the usual evidence will do.
            lenient = model._replace(curved=~curved, curve_cost=curve_cost / 2)
            curved[:] = _single_parents(lenient) > _single_parents(model)

    def among(self, nodes: Ints) -> Self:
        other, model = copy.copy(self), self.model
        spans, curved = model.spans[:, nodes].copy(), model.curved[np.ix_(nodes, nodes)]
        other.model, other._usable = model._replace(spans=spans, curved=curved), self._usable[nodes]
        return other

    def gains(self, nodes: Ints, parents: Ints, sizes: Ints) -> tuple[Floats, Floats]:
        return _gains(self.model, nodes, parents, sizes), np.full(len(nodes), -math.inf)

    def fits(self, nodes: Ints, parents: Ints, sizes: Ints) -> Floats:
        """The families' gains in log-likelihood, less only what chance would give."""
        return _gains(
            self.model._replace(parent_cost=0.5, dof_cost=0.5, curve_cost=0.0),
            nodes,
            parents,
            sizes,
        )

    def pair_gains(self) -> Floats:
        gains = _single_parents(self.model)
        gains[~self._usable] = gains[:, ~self._usable] = -math.inf
        np.fill_diagonal(gains, -math.inf)
        return np.maximum(gains, gains.T)


def _single_parents(model: Regression) -> Floats:
    size = len(model.curved)
    gains, step = np.empty((size, size)), max((1 << 20) // size, 1)
    for start in range(0, size, step):
        parents, nodes = np.indices(gains[start : start + step].shape).reshape(2, -1)
        found = _gains(model, nodes, start + parents[:, None], np.ones_like(nodes))
        gains[start : start + step] = found.reshape(-1, size)
    return gains


def _gains(model: Regression, nodes: Ints, parents: Ints, sizes: Ints) -> Floats:
    gains = np.empty(len(nodes))
    _fill_gains(model, nodes, parents, sizes, gains)
    return gains


@entry_point
def _fill_gains(model: Regression, nodes: Ints, parents: Ints, sizes: Ints, gains: Floats) -> None:
    for i in range(len(nodes)):
        gains[i] = regression_gain(model, nodes[i], parents[i][: sizes[i]])


def _feature_correlations(
    source: Measurements, columns: list[int], n: float
) -> tuple[Floats, Ints, Ints]:
    """Correlations of each column's features, made orthonormal; where each starts, and its curve.

    A missing value counts as a typical one, so that every family is scored on the same rows.
    """
    most = max(min(math.sqrt(n / _ROWS_PER_PIECE), _MOST_FEATURES // len(columns) - 1), 0)
    pieces = next(k for k in (6, 4, 3, 2, 1, 0) if k <= most)
    steps, first, curve = [(op.CONSTANT, 0, 0, 0)], [0], []
    for slot, column in enumerate(columns):
        if source.data.drops_rows[column]:  # Taken out of the other features, and then dropped.
            steps.append((op.GAP, slot, 0, 0))
        linear, curved = _steps(source.variable(column).shape, slot, len(steps), pieces)
        steps += linear + curved
        curve.append(len(steps) - 1 - len(curved))
        first.append(len(steps) - 1)
    nothing = np.empty(0, np.int64)
    program = Program(np.array(steps), nothing, np.arange(len(steps)), nothing)
    inputs = source.inputs(columns, 0, 0, 1)._replace(dropping=False)
    products = source.sums([(program, inputs)])[0].products
    products = products * (n / source.data.total_weight)
    means = products[1:, 0] / n
    covariance = products[1:, 1:] + np.tril(products[1:, 1:], -1).T - n * np.outer(means, means)
    kept = np.empty(len(covariance), np.bool_)
    _orthonormalise(covariance, np.array(first), kept)
    kept &= program.steps[1:, 0] != op.GAP
    places = np.append(0, kept.cumsum())
    return (
        covariance if kept.all() else covariance[np.ix_(kept, kept)],
        places[first],
        places[curve],
    )


def _never_seen_together(problem: Problem) -> Flags:
    """The pairs whose gaps leave too few shared rows for their correlation to mean anything."""
    assert problem.test
    data = problem.test.counter.data
    gappy, observed = data.drops_rows[problem.columns], data.observed_weights[problem.columns]
    apart = np.triu(gappy | gappy[:, None], 1)
    if apart.any():
        a, b = np.nonzero(apart)
        tables = make_tester(problem.test.counter, Options("g2", "chi2"))
        shared = tables.test(Queries.pairs(a, b).renumbered(problem.columns)).n_informative
        apart[a, b] = shared < _FEW_SHARED * np.minimum(observed[a], observed[b])
    return apart | apart.T


def _complete(correlations: Floats, first: Ints, unknown: Flags) -> None:
    """Give unknown pairs the correlation that the others imply, which calls for no edge."""
    owner = np.repeat(np.arange(len(unknown)), np.diff(first))
    for node in np.tile(np.flatnonzero(unknown.any(axis=1)), _COMPLETION_ROUNDS).tolist():
        own, far = owner == node, unknown[node, owner]
        near = ~(own | far)
        ridged = correlations[np.ix_(near, near)] + 1e-6 * np.eye(near.sum())
        slopes = np.linalg.solve(ridged, correlations[np.ix_(near, own)])
        correlations[np.ix_(far, own)] = implied = correlations[np.ix_(far, near)] @ slopes
        correlations[np.ix_(own, far)] = implied.T


Step = tuple[int, int, int, int]


def _steps(shape: Shape, slot: int, at: int, pieces: int) -> tuple[list[Step], list[Step]]:
    """A column's linear features and its curved ones, to be placed in a program from step `at`."""
    levels = [(op.LEVEL, slot, k, 0) for k in range(shape.n_marks)]
    if not shape.ordered:
        return levels[:_MOST_LEVELS], []
    if shape.n_levels:
        pieces = next(k for k in (4, 3, 2, 1, 0) if k <= min(pieces, max(shape.n_levels - 2, 0)))
    width = (N_KNOTS - 1) // max(pieces, 1)
    splines = [(op.SPLINE, at, k * width, (k + 1) * width) for k in range(pieces)]
    masses = len(levels) - shape.marks_missing
    return [(op.VALUE, slot, 0, 0), *levels[masses:]], splines + levels[: masses if pieces else 0]


@entry_point
def _orthonormalise(covariance: Floats, first: Ints, kept: Flags) -> None:
    """Gram–Schmidt within each column's features. Those that the others span are not `kept`."""
    for column in range(len(first) - 1):
        for i in range(first[column], first[column + 1]):
            before = covariance[i, i]
            for j in range(first[column], i + 1):
                if j == i:
                    kept[i] = covariance[i, i] > 1e-9 * max(before, 1.0)
                slope = covariance[i, j] if j < i else 1 - 1 / math.sqrt(covariance[i, i])
                for k in range(len(covariance) if kept[j] else 0):
                    covariance[i, k] -= slope * covariance[j, k]
                for k in range(len(covariance) if kept[j] else 0):
                    covariance[k, i] = covariance[i, k] - (k == i) * slope * covariance[i, j]

"""How well a set of parents explains a node: by its contingency table, or by a regression."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from gsquare._jit import Floats, Ints, entry_point
from gsquare.citest.discrete import CITest
from gsquare.citest.engines.factory import make_evidence
from gsquare.citest.queries import Queries
from gsquare.citest.tester import Renumbered
from gsquare.counting import features as op
from gsquare.counting.features import Program
from gsquare.counting.measurements import Measurements, Shape
from gsquare.data.scales import N_KNOTS
from gsquare.discovery.problem import Problem
from gsquare.discovery.score.gaussian import MOST_TERMS, Regression, regression_gain

_FREE_COLUMNS = 100  # With more, a parent costs more, as there are more to pick by chance.
_MOST_LEVELS = 24  # Of an unordered column, that get a feature each.
_MOST_FEATURES = 6000  # Their cross-products then take 0.3 GB.
_ROWS_A_PIECE = 12  # A spline of k pieces needs this many rows, times k².
_MOST_SCALED = 2.0  # A family's evidence on some of the rows counts at most this many times.
TUNE = dict(ac=0.5, tc=0.5, hopeless=-1.0, tsched=((0.1, 10),), rsched=((0.1, 10), (0.05, 10)), pc=1.2, bic=0.5, dof=1.3, eps=0.002, cc=2.0, pieces=6, K=20, slack=3, per=8, idle=2, first=3, growth=2, caps=(99,)*9)


class LocalScore(Protocol):
    """Scores are penalised log-likelihoods, less that of the node without parents."""

    model: Regression  # Lets kernels score a family themselves, unless it has no features.
    hopeless: float  # A parent that loses this much in one family would lose in larger ones too.
    schedule: Sequence[tuple[float, int]]  # Runs of annealing: the first temperature, and sweeps.
    most_candidates: int

    def gains(self, nodes: Ints, parents: Ints, sizes: Ints) -> Floats:
        """Score each node with the first `sizes[i]` parents in its row, which is at least one."""

    def pair_gains(self) -> Floats:
        """[a, b] is b's score with a as its only parent."""


def _cost_of_a_parent(problem: Problem) -> float:
    return math.log(max(len(problem.columns) / _FREE_COLUMNS, 1)) - problem.log_alpha


class TableScore(LocalScore):
    """A distribution of the node for each combination of its parents."""

    def __init__(self, problem: Problem, test: CITest) -> None:
        data, self._size_limit = test.counter.data, test.counter.size_limit
        self._evidence = Renumbered(make_evidence(test.counter, test.options), problem.columns)
        self._entropies = data.entropies()[problem.columns]
        self._cost = _cost_of_a_parent(problem) + TUNE["tc"]
        self._levels, self._n_rows = data.kept[problem.columns].astype(np.float64), data.n_rows
        self._observed = np.array([data.observed(j) for j in problem.columns.tolist()]) if data.drops_rows.any() else None
        self.model, self.hopeless = _NO_MODEL, TUNE["hopeless"] - self._cost
        self.schedule, self.most_candidates = TUNE["tsched"], TUNE["K"]

    def gains(self, nodes: Ints, parents: Ints, sizes: Ints) -> Floats:
        gains, fits = np.full(len(nodes), -math.inf), slice(None)
        if (self._levels.max() + 2) * self._n_rows > self._size_limit:
            used = np.arange(parents.shape[1]) < sizes[:, None]
            combinations = np.minimum(self._levels[parents].prod(axis=1, where=used), self._n_rows)
            fits = np.flatnonzero((self._levels[nodes] + 4) * (combinations + 4) < self._size_limit)
        family = nodes[fits], parents[fits], sizes[fits]
        gains[fits] = self._scaled(Queries.joint(*family), family[0]) - self._cost * family[2]
        added, (several,) = np.full(len(nodes), -math.inf), (np.isfinite(gains) & (sizes > 1)).nonzero()
        if len(several):
            queries = Queries.nested(nodes[several], parents[several], sizes[several])
            added[several] = self._scaled(queries, nodes[several]) - self._cost - TUNE["ac"]
        return gains, added

    def _scaled(self, queries: Queries, nodes: Ints) -> Floats:
        outcomes = self._evidence.test(queries)
        evidence = outcomes.statistic
        if self._observed is not None:
            # Each family has its own rows. Scaling up to the node's adds noise, which is deducted.
            scale = np.clip(self._observed[nodes] / np.maximum(outcomes.n, 1), 1, _MOST_SCALED)
            found = np.maximum(evidence, 0)
            evidence = evidence + found * (scale - 1) - np.sqrt(2 * found * scale * (scale - 1))
        return evidence.round(5)  # So that scores equal in theory tie.

    def pair_gains(self) -> Floats:
        size = len(self._levels)
        order = np.argsort(self._entropies.astype(np.float32), kind="stable")
        gains, (children, parents) = np.full((size, size), -math.inf), order[np.array(np.triu_indices(size, 1))]
        for start in range(0, len(children), 1 << 17):
            a, b = parents[start : start + (1 << 17)], children[start : start + (1 << 17)]
            gains[a, b] = gains[b, a] = self.gains(b, a[:, None], np.ones_like(b))[0]
        return gains


class RegressionScore(LocalScore):
    """Linear and additive models. An unordered column enters as indicators of its levels."""

    hopeless, most_candidates = -math.inf, 62

    def __init__(self, problem: Problem, source: Measurements) -> None:
        n, size = float(source.data.total_weight), len(problem.columns)
        correlations, first, curve = _feature_correlations(source, problem.columns.tolist(), n)
        cost = _cost_of_a_parent(problem) + TUNE["pc"] + TUNE["bic"] * max(math.log(n / 500), 0)
        costs = cost, TUNE["dof"], TUNE["cc"] + TUNE["eps"] * n
        scratch = np.empty((MOST_TERMS, MOST_TERMS)), np.empty(MOST_TERMS, np.int64)
        curved = np.zeros((size, size), np.bool_)
        self.model = Regression(correlations, first, curve, curved, n, *costs, *scratch)
        self.schedule = TUNE["rsched"]
        if len(correlations) > (curve - first[:-1]).sum():
            linear = self.pair_gains()
            curved[:] = True
            # Other parents add noise to a pair's own fit, so half the usual evidence will do.
            self.model = self.model._replace(curve_cost=costs[2] / 2)
            curved[:] = self.pair_gains() > linear
            self.model = self.model._replace(curve_cost=costs[2])

    def gains(self, nodes: Ints, parents: Ints, sizes: Ints) -> Floats:
        gains = np.empty(len(nodes))
        _regression_gains(self.model, nodes, parents, sizes, gains)
        return gains

    def pair_gains(self) -> Floats:
        size = len(self.model.curve)
        gains, step = np.empty((size, size)), max((1 << 20) // size, 1)
        for start in range(0, size, step):
            parents, nodes = np.indices(gains[start : start + step].shape).reshape(2, -1)
            found = self.gains(nodes, start + parents[:, None], np.ones_like(nodes))
            gains[start : start + step] = found.reshape(-1, size)
        np.fill_diagonal(gains, -math.inf)
        return gains


@entry_point
def _regression_gains(model: Regression, nodes: Ints, parents: Ints, sizes: Ints, gains: Floats) -> None:
    for i in range(len(nodes)):
        gains[i] = regression_gain(model, nodes[i], parents[i][: sizes[i]])


def _feature_correlations(source: Measurements, columns: list[int], n: float) -> tuple[Floats, Ints, Ints]:
    """Correlations of each column's features, made orthonormal; where each starts, and its curve.

    A missing value counts as a typical one, so that every family is scored on the same rows.
    """
    pieces = next(k for k in (TUNE["pieces"], 4, 3, 2, 1, 0) if _ROWS_A_PIECE * k * k <= n / 1.2 and ((k + 1) * len(columns) <= _MOST_FEATURES or not k))
    steps, first, curve = [(op.CONSTANT, 0, 0, 0)], [0], []
    for slot, column in enumerate(columns):
        linear, curved = _steps(source.variable(column).shape, slot, len(steps), pieces)
        steps += linear + curved
        curve.append(first[-1] + len(linear))
        first.append(len(steps) - 1)
    nothing = np.empty(0, np.int64)
    program = Program(np.array(steps), nothing, np.arange(len(steps)), nothing)
    inputs = source.inputs(columns, 0, 0, 1)._replace(dropping=False)
    products = source.sums([(program, inputs)])[0].products
    means = products[1:, 0] / n
    covariance = products[1:, 1:] + np.tril(products[1:, 1:], -1).T - n * np.outer(means, means)
    kept = np.empty(len(covariance), np.bool_)
    _orthonormalise(covariance, np.array(first), kept)
    places = np.append(0, kept.cumsum())
    return covariance if kept.all() else covariance[np.ix_(kept, kept)], places[first], places[curve]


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
def _orthonormalise(covariance: Floats, first: Ints, kept: np.ndarray) -> None:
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


_NO_INTS = np.empty(0, np.int64)
_NO_MODEL = Regression(np.empty((0, 0)), _NO_INTS, _NO_INTS, np.empty((0, 0), np.bool_), 0.0, 0.0, 0.0, 0.0, np.empty((0, 0)), _NO_INTS)

"""Both scores equal their formulas, computed slowly from the rows."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import gammaln, xlogy

import gsquare
from gsquare.discovery.problem import pose
from gsquare.discovery.score.regression import RegressionScore
from gsquare.discovery.score.table import TableScore

ALPHA = 0.05
NEWTON_ERROR = 0.25  # In nats. The last step towards the best concentration is extrapolated.


def gains(score, child, parents):
    whole, added = score.gains(np.array([child]), np.array([parents]), np.array([len(parents)]))
    return whole[0], added[0]


def log_bayes_factor(data, child, parents, strata=()):
    """The best Dirichlet-multinomial evidence, less the likelihood under independence."""
    frame = pd.DataFrame(data)
    groups = [group for _, group in frame.groupby(list(strata))] if strata else [frame]
    tables = [pd.crosstab(g[child], [g[a] for a in parents]).to_numpy() for g in groups]

    def evidence(table, concentration, centred):
        shares = table.sum(axis=1) / table.sum() if centred else np.full(len(table), 1 / len(table))
        prior = concentration * shares[:, None]
        cells = gammaln(prior + table) - gammaln(prior)
        totals = gammaln(concentration + table.sum(axis=0)) - gammaln(concentration)
        return cells.sum() - totals.sum()

    grid = np.geomspace(1 / 8, 128, 200)
    best, concentration = max((sum(evidence(t, c, True) for t in tables), c) for c in grid)
    if concentration < 4 and not strata:
        best = max(best, *(evidence(tables[0], c, False) - 1 for c in grid))
    return best - sum(xlogy(t.sum(axis=1), t.sum(axis=1) / t.sum()).sum() for t in tables)


@pytest.mark.parametrize("n", [150, 5000])
@pytest.mark.parametrize("noise", [0.0, 0.1, 0.4])
def test_the_table_score_is_a_dirichlet_bayes_factor(n, noise, rng):
    a, b, unrelated = rng.integers(0, [3, 2, 4], (n, 3)).T
    child = np.where(rng.random(n) < noise, rng.integers(0, 3, n), (a + b) % 3)
    data = np.column_stack([a, b, unrelated, child])
    problem = pose(data, None, {}, ALPHA, None)
    score, cost = TableScore(problem, problem.test, np.ones(4, bool)), -math.log(ALPHA)
    for parent in range(3):
        expected = log_bayes_factor(data, 3, [parent]) - cost
        assert gains(score, 3, [parent])[0] == pytest.approx(expected, abs=NEWTON_ERROR)
    whole, added = gains(score, 3, [1, 0])
    assert whole == pytest.approx(log_bayes_factor(data, 3, [0, 1]) - 2 * cost, abs=NEWTON_ERROR)
    assert added == pytest.approx(log_bayes_factor(data, 3, [1], [0]) - cost - 1, abs=NEWTON_ERROR)


def regression_score(data):
    problem = pose(data, None, {}, ALPHA, None)
    return RegressionScore(problem, problem.test.measurements, np.ones(len(problem.columns), bool))


def likelihood_gain(child, predictors):
    """Of the least-squares fit of one or more columns, over their means alone."""
    n = len(child)
    child, design = child.reshape(n, -1), np.column_stack([np.ones(n), predictors])
    residuals = child - design @ np.linalg.lstsq(design, child)[0]
    before, after = (np.linalg.slogdet(x.T @ x)[1] for x in (child - child.mean(0), residuals))
    return n / 2 * (before - after)


def cost_of_parents(model, dofs):
    return sum(
        (model.parent_cost + model.dof_cost * (dof - 1)) * model.n / (model.n - i - 3)
        for i, dof in enumerate(dofs)
    )


@pytest.mark.parametrize("n", [60, 2000])
def test_the_regression_score_is_penalised_least_squares(n, rng):
    data = rng.uniform(-1, 1, (n, 4)) @ np.triu(rng.uniform(0.5, 1, (4, 4))) * [1, 1e3, 1e-3, 1] + 7
    score = regression_score(data)
    score.model.curved[:] = False
    for size in 2, 3, 4:
        for child, *parents in itertools.permutations(range(4), size):
            fit = likelihood_gain(data[:, child], data[:, parents])
            expected = fit - cost_of_parents(score.model, [1] * len(parents))
            assert gains(score, child, parents)[0] == pytest.approx(expected, rel=1e-4, abs=1e-3)


def test_an_unordered_column_enters_as_indicators(rng):
    group = rng.integers(0, 4, 500)
    x = rng.uniform(-1, 1, 500) + np.array([0, 1, -1, 0.5])[group]
    score = regression_score({"a": np.array(list("pqrs"))[group], "b": x})
    score.model.curved[:] = False
    indicators, cost = np.eye(4)[group, 1:], cost_of_parents(score.model, [3])
    assert gains(score, 1, [0])[0] == pytest.approx(likelihood_gain(x, indicators) - cost, rel=1e-4)
    assert gains(score, 0, [1])[0] == pytest.approx(likelihood_gain(indicators, x) - cost, rel=1e-4)


def test_a_curve_scores_nearly_as_well_as_its_true_form(rng):
    x = rng.uniform(-1, 1, 2000)
    y = x**2 + rng.uniform(-0.3, 0.3, 2000)
    found = gains(regression_score({"x": x, "y": y}), 1, [0])[0]
    assert found == pytest.approx(likelihood_gain(y, x**2), rel=0.05)


@pytest.mark.parametrize("by_tables", [False, True])
def test_a_required_family_too_large_to_score_is_kept(rng, by_tables):
    data = pd.DataFrame(rng.integers(0, 40, (3000, 9))).add_prefix("v")
    if by_tables:  # A dependence between unordered columns makes the search choose tables.
        data["v8"] = (data["v7"] + rng.integers(0, 3, 3000)) % 40
    required = [(f"v{i}", "v6") for i in range(6)]
    graph = gsquare.pc(data.astype("category"), knowledge=gsquare.Knowledge(required=required))
    assert [(edge.source, edge.target) for edge in graph.edges][:6] == required

"""The trend and pooled components on several strata, against outside and slow references."""

import math

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable, Table

from gsquare import CITest
from gsquare.inference.calibrate import thread_workspace
from gsquare.inference.pooled import find_pooled
from gsquare.inference.scores import choose_contrasts, score_side
from gsquare.inference.trend import find_trend, log_trend_tail
from tests import reference

SMALL = [[[2, 1, 0], [0, 1, 1], [0, 0, 1]], [[1, 0, 1], [1, 1, 0], [0, 0, 0]]]


def scored(tables, x_ordered=True, y_ordered=True):
    """The tables' strata, their scores, and how many contrasts each side has."""
    strata = []
    for table in map(np.array, tables):
        ids = np.flatnonzero(table.sum(1)), np.flatnonzero(table.sum(0))
        t = table[np.ix_(*ids)]
        if min(t.shape) > 1:
            strata += [*t.shape, t.sum(), *t.sum(1), *t.sum(0), *ids[0], *ids[1], *t.flat]
    strata, scores = np.array(strata), thread_workspace(100).scores
    x, y = (
        score_side(strata, k, np.arange(np.shape(tables)[1 + k] * ordered), scores[k])
        for k, ordered in enumerate((x_ordered, y_ordered))
    )
    return strata, scores, choose_contrasts(x, y, scores[0]), choose_contrasts(y, x, scores[1])


def trend_of(tables):
    return find_trend(*scored(tables)[:2])


def pooled_of(tables, *ordered):
    return find_pooled(*scored(tables, *ordered), thread_workspace(100).sums)


def result_for(tables):
    data, weights = reference.rows_of(tables)
    return CITest(data, weights=weights).test(0, 1, 2)


def sparse_tables(seed):
    """Strata that lack some rows and columns, of which a few say nothing."""
    rng = np.random.default_rng(seed)
    return rng.poisson(rng.uniform(0.05, 1.2, (12, 1, 1)), (12, 4, 5))


def test_the_trend_of_one_table_equals_statsmodels(rng):
    table = rng.integers(1, 30, (4, 5))
    trend = trend_of([table])
    expected = Table(table).test_ordinal_association(*map(reference.scale_scores, table.shape))
    assert trend.total / math.sqrt(trend.variance) == pytest.approx(expected.zscore)


def test_the_pooled_statistic_of_one_table_is_pearsons(rng):
    table = rng.integers(1, 30, (4, 5))
    pearson = stats.chi2_contingency(table)[0]
    assert pooled_of([table], False, False) == pytest.approx((pearson * (1 - 1 / table.sum()), 12))


@pytest.mark.parametrize("most", [3, 30, 3000])
def test_on_fourfold_strata_both_equal_statsmodels(rng, most):
    tables = rng.integers(1, most, (9, 2, 2))
    expected = StratifiedTable(list(tables)).test_null_odds(correction=False).statistic
    trend = trend_of(tables)
    assert trend.total**2 / trend.variance == pytest.approx(expected)
    assert pooled_of(tables) == pytest.approx((expected, 1))


@pytest.mark.parametrize("seed", range(5))
def test_the_trend_equals_the_reference(seed):
    tables = sparse_tables(seed)
    excess, covariance = reference.excess_and_covariance(tables)
    scores = np.kron(reference.scale_scores(4), reference.scale_scores(5))
    assert trend_of(tables)[:2] == pytest.approx((scores @ excess, scores @ covariance @ scores))


@pytest.mark.parametrize("seed", range(5))
def test_the_pooled_statistic_equals_the_reference(seed):
    tables = sparse_tables(seed)
    u, v = reference.scale_scores(4), reference.scale_scores(5)
    for ordered, contrasts in {
        (True, True): ([u, u * u], [v, v * v]),
        (True, False): (u, np.eye(5)),
        (False, True): (np.eye(4), v),
        (False, False): (np.eye(4), np.eye(5)),
    }.items():
        expected = reference.mantel_haenszel(tables, *contrasts)
        assert pooled_of(tables, *ordered) == pytest.approx(expected)


def test_the_null_moments_equal_those_of_enumeration():
    lists, chances = reference.stratified_law(SMALL)
    totals = np.array([trend_of(tables).total for tables in lists])
    assert chances @ totals == pytest.approx(0, abs=1e-12)
    assert chances @ totals**2 == pytest.approx(trend_of(SMALL).variance)
    statistics, dofs = np.transpose([pooled_of(tables, False, False) for tables in lists])
    assert set(dofs) == {4}
    assert chances @ statistics == pytest.approx(4)


@pytest.mark.parametrize("hits", [(1, 1, 1, 1), (2, 2, 1, 1), (3, 2, 2, 1)])
def test_the_trends_tail_is_near_the_exact_one_for_a_rare_level(hits):
    tables = [[[90 + hit, 5 - hit], [5 - hit, hit]] for hit in hits]
    law = np.ones(1)
    for _ in tables:
        law = np.convolve(law, stats.hypergeom.pmf(np.arange(6), 100, 5, 5))
    strata, scores, _, _ = scored(tables)
    log_p = log_trend_tail(strata, find_trend(strata, scores), scores, thread_workspace(100).sums)
    # Poisson cells have a longer tail than hypergeometric ones, so p errs upwards far out.
    assert 0.7 < math.exp(log_p) / law[sum(hits) :].sum() < 4


def test_the_default_keeps_its_level_over_all_tables():
    lists, chances = reference.stratified_law([*SMALL, [[2, 0, 0], [0, 0, 0], [0, 0, 2]]])
    pvalues = np.array([result_for(tables).pvalue for tables in lists])
    for alpha in 0.01, 0.05, 0.1:
        assert chances[pvalues <= alpha].sum() <= 1.2 * alpha
    assert pvalues.min() < 0.05


@pytest.mark.parametrize(
    ("component", "first", "second"),
    [
        ("trend", np.outer([-1, 0, 1], [-1, 0, 1]), 1),
        ("pooled", np.outer([1, -2, 1], [-1, 0, 1]), 1),
        ("table", np.outer([-1, 0, 1], [-1, 0, 1]), -1),
    ],
)
def test_each_component_reports_the_effect_that_it_is_for(component, first, second):
    result = result_for([30 + 12 * first, 30 + 12 * second * first] * 4)
    assert result.component == component
    assert result.pvalue < 0.01


@pytest.mark.parametrize("statistic", ["auto", "g2", "pearson"])
def test_earlier_tests_change_no_p_value(alarm, rng, statistic):
    test = CITest(alarm[:300], statistic, n_jobs=1)
    queries = [rng.permutation(37)[: 2 + i % 5].tolist() for i in range(400)]
    backwards = [test.test(x, y, z).pvalue for x, y, *z in reversed(queries)]
    assert [test(x, y, z) for x, y, *z in queries] == backwards[::-1]

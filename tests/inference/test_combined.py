import math

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import Table

from gsquare import CITest
from gsquare.citest.queries import Queries
from gsquare.inference.calibrate import thread_workspace
from gsquare.inference.pooled import find_pooled
from gsquare.inference.scores import choose_contrasts, score_side
from gsquare.inference.trend import find_trend


def scored(tables, ordered):
    """Strata of full tables, their scores, and how many contrasts each side has."""
    lines = [
        [*t.shape, t.sum(), *t.sum(1), *t.sum(0), *range(len(t)), *range(len(t.T)), *t.flat]
        for t in tables
    ]
    strata, scores = np.concatenate(lines), thread_workspace(100).scores
    x, y = (
        score_side(strata, k, np.arange(tables[0].shape[k] * ordered), scores[k]) for k in (0, 1)
    )
    return strata, scores, choose_contrasts(x, y, scores[0]), choose_contrasts(y, x, scores[1])


def related(rng, n=300):
    z = rng.integers(4, size=(n, 3))
    e, f = rng.normal(size=(2, n))
    x, y = (np.digitize(v + z[:, 0] / 2, [0, 0.7, 1.5, 2, 3]) for v in (e, f + e / 4))
    return np.c_[x, y, z]


def test_the_trend_equals_statsmodels(rng):
    table = rng.integers(1, 30, (4, 5))
    trend = find_trend(*scored([table], True)[:2])
    expected = Table(table).test_ordinal_association().zscore
    assert trend.total / math.sqrt(trend.variance) == pytest.approx(expected)


def test_the_pooled_statistic_of_one_table_is_pearsons(rng):
    table = rng.integers(1, 30, (4, 5))
    statistic, dof = find_pooled(*scored([table], False), thread_workspace(100).sums)
    assert dof == 12
    assert statistic == pytest.approx(stats.chi2_contingency(table)[0] * (1 - 1 / table.sum()))


def test_one_fourfold_table_gets_plain_g2(rng):
    data = rng.integers(2, size=(60, 2))
    assert CITest(data)(0, 1) == CITest(data, "g2")(0, 1)


def test_matched_pairs_are_informative_and_near_the_sign_test():
    x = np.tile([0, 1], 30)
    data = np.c_[x, np.where(np.arange(60) < 46, x, 1 - x), np.arange(60) // 2]
    result = CITest(data).test(0, 1, 2)
    assert (result.informative, result.component, result.sign) == (True, "trend", 1)
    assert 0.7 < result.pvalue / stats.binomtest(23, 30).pvalue < 2


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("text", [False, True])
def test_p_ignores_order_direction_and_labels(seed, text):
    rng = np.random.default_rng(seed)
    data, z = related(rng), [2, 3, 4][: seed % 4]
    other = rng.permutation(rng.permutation(6)[data] if text else 7 - 3 * data)
    if text:
        data, other = data.astype(str), other.astype(str)
    expected = CITest(data).test(0, 1, z).log_pvalue
    assert CITest(other).test(1, 0, z[::-1]).log_pvalue == pytest.approx(expected, rel=1e-7)


def test_a_level_of_weight_zero_is_as_good_as_absent(rng):
    data = related(rng)
    kept = data[:, 0] != 2
    assert CITest(data).reweighted(kept * 1)(0, 1, 2) == pytest.approx(CITest(data[kept])(0, 1, 2))


@pytest.mark.parametrize("alpha", [0.05, 0.005])
def test_shortcuts_change_no_decision(alarm, rng, alpha):
    picks = (rng.permutation(37)[: 2 + i % 4].tolist() for i in range(3000))
    queries, tester = Queries.of([([x], [y], z) for x, y, *z in picks]), CITest(alarm).tester
    floor = math.log(alpha)
    assert (
        (tester.test(queries, floor).log_p > floor) == (tester.test(queries).log_p > floor)
    ).all()

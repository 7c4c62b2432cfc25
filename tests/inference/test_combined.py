import math

import numpy as np
import pytest
from scipy import stats

from gsquare import CITest
from gsquare.citest.queries import Queries


def related(rng, n=300):
    z = rng.integers(4, size=(n, 3))
    e, f = rng.normal(size=(2, n))
    x, y = (np.digitize(v + z[:, 0] / 2, [0, 0.7, 1.5, 2, 3]) for v in (e, f + e / 4))
    return np.c_[x, y, z]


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

import math

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gsquare import CITest, Permutation
from gsquare.inference.ceilings import moment_ceilings
from gsquare.inference.margins import new_pool
from gsquare.inference.tails import log_gamma_tail, log_tail_bound
from tests import reference

STATISTICS = st.sampled_from(["g2", "pearson"])


def result_for(tables, **options):
    data, weights = reference.rows_of(tables)
    return CITest(data, weights=weights, **{"statistic": "g2", **options}).test(0, 1, 2)


def table_with(rows, columns):
    return stats.random_table(rows, columns).rvs(random_state=0).astype(int).tolist()


@st.composite
def small_tables(draw, most_rows=14, most_levels=4):
    pair = st.tuples(st.integers(0, most_levels - 1), st.integers(0, 2))
    return reference.strata(draw(st.lists(pair, min_size=2, max_size=most_rows)), 0, 1, [])[0]


@given(st.lists(small_tables(), min_size=1, max_size=3), STATISTICS)
def test_moments_equal_full_enumeration(tables, statistic):
    moments = [reference.null_moments(*reference.margins(table), statistic) for table in tables]
    mean, variance = np.sum(moments, axis=0)
    result = result_for(tables, statistic=statistic, calibration="moments")
    assert result.null_mean == pytest.approx(mean, rel=1e-8)
    assert result.null_var == pytest.approx(variance, rel=0.002, abs=1e-9)
    assert result.informative == (variance > 1e-9)


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        ([30, 5, 2], [20, 10, 6, 1]),
        ([990, 7, 3], [980, 15, 5]),
        ([20, 20, 20], [30, 30]),
        ([2, 1, 2, 1, 6], [3, 3, 5, 1]),
        ([60, 50, 40], [80, 70]),
        ([600, 500], [800, 300]),
        ([900, 80, 4], [500, 484]),
    ],
)
@pytest.mark.parametrize(("calibration", "error"), [("moments", 1e-5), ("auto", 1e-3)])
def test_moments_of_larger_tables(rows, columns, calibration, error):
    mean, variance = reference.null_moments(rows[::-1], columns[::-1])
    result = result_for([table_with(rows, columns)], calibration=calibration)
    assert result.null_mean == pytest.approx(mean, rel=error)
    assert result.null_var == pytest.approx(variance, rel=0.01)


@pytest.mark.parametrize("n", [10**6, 10**9, 10**12])
def test_rare_levels_among_very_many_rows(n):
    """Almost all the variance is the chance that a rare row meets a rare column."""
    result = result_for([[[n, 6, 5], [7, 0, 0], [4, 0, 0]]], calibration="moments")
    variance = 0.0
    for row, column in (7, 6), (7, 5), (4, 6), (4, 5):
        jump = reference.statistic([[n, column - 1], [row - 1, 1]])
        variance += row * column / n * jump**2
    assert result.null_var == pytest.approx(variance, rel=0.01)


@given(st.lists(small_tables(most_rows=7, most_levels=3), min_size=1, max_size=2), STATISTICS)
def test_auto_is_exact_on_tiny_tables_unless_p_is_plainly_large(tables, statistic):
    result, exact = (
        result_for(tables, statistic=statistic),
        reference.exact_pvalue(tables, statistic),
    )
    if result.calibration == "exact":
        assert result.pvalue == pytest.approx(exact, rel=1e-8)
    else:
        assert min(result.pvalue, exact) > 0.2


@pytest.mark.parametrize(
    ("table", "method"),
    [
        ([[5000, 5100], [4900, 5000]], "chi2"),
        ([[20, 22, 25, 19], [21, 30, 18, 22], [25, 17, 21, 20]], "moments"),
        ([[990, 8], [1, 1]], "exact"),
    ],
)
def test_auto_says_which_method_ran(table, method):
    assert result_for([table]).calibration == method


def test_auto_tracks_a_large_permutation_test(alarm, rng):
    picks = (rng.permutation(37)[: 2 + i % 4].tolist() for i in range(500))
    queries = [(x, y, z) for x, y, *z in picks]
    default = CITest(alarm, "g2").test_many(queries).pvalue
    middle = np.flatnonzero((default > 0.002) & (default < 0.1))
    shuffle = CITest(alarm, calibration=Permutation(100_000, stop_after=200))
    ratios = default[middle] / shuffle.test_many([queries[i] for i in middle]).pvalue
    assert len(ratios) > 30
    assert np.mean(abs(np.log(ratios)) < math.log(1.5)) >= 0.97


def test_the_default_holds_its_level_where_chi2_does_not(rng):
    data = np.column_stack([rng.integers(0, 64, 1000), rng.integers(0, 4, (1000, 100))])
    assert np.mean(CITest(data, calibration="chi2").pairwise(given=0).pvalue <= 0.05) > 0.9
    assert 0.04 < np.mean(CITest(data).pairwise(given=0).pvalue <= 0.05) < 0.06


@pytest.mark.parametrize(("levels", "n_rows"), [(150, 100), (50, 30), (200, 60)])
def test_the_default_holds_its_level_with_more_levels_than_rows(levels, n_rows, rng):
    pvalues = CITest(rng.integers(0, levels, (n_rows, 100))).pairwise().pvalue
    assert np.mean(pvalues <= 0.05) <= 0.05
    assert np.mean(pvalues <= 0.01) <= 0.01


@pytest.mark.parametrize("hits", [2, 3, 4])
def test_stray_levels_against_a_rare_outcome_follow_the_hypergeometric_law(hits):
    """G² rises with the cases among the strays, and depends on nothing else."""
    table = [[1880 + hits, 20 - hits], *[[0, 1]] * hits, *[[1, 0]] * (100 - hits)]
    exact = stats.hypergeom.sf(hits - 1, 2000, 20, 100)
    assert 0.9 < result_for([table]).pvalue / exact < 1.3


@pytest.mark.parametrize("shape", [1e-6, 0.01, 0.5, 3, 40.5, 1e4])
@pytest.mark.parametrize("z", [-0.9, 0, 1, 3, 30, 3000])
def test_gamma_tail_equals_mpmath(shape, z):
    x = max(shape + z * max(shape, 1) ** 0.5, 1e-3)
    with mpmath.workdps(40):
        expected = float(mpmath.log(mpmath.gammainc(shape, x, regularized=True)))
    assert log_gamma_tail(shape, x) == pytest.approx(expected, rel=1e-8)


MARGIN_SHARES = st.lists(st.floats(0.001, 1), min_size=2, max_size=6)


@given(st.sampled_from([1, 5, 30, 1000, 10**6]), MARGIN_SHARES, MARGIN_SHARES)
def test_the_ceilings_lie_above_the_moments(scale, down, across):
    table = (scale * np.outer(down, across)).astype(int)
    table[:, 0] += 1
    table[0] += 1
    result = result_for([table.tolist()], calibration="moments")
    ids = *range(len(down)), *range(len(across))
    strata = np.array([*table.shape, table.sum(), *table.sum(1), *table.sum(0), *ids, *table.flat])
    mean, variance = moment_ceilings(strata, new_pool(100))
    assert result.null_mean * (1 - 1e-6) <= mean <= 1.5 * result.null_mean
    assert result.null_var <= variance


def test_the_bound_holds_for_every_small_fourfold_table():
    """G² is a sum of ν such terms, so this bound on their generating function extends to any."""
    for n in range(2, 41):
        for row in range(1, n // 2 + 1):
            for column in range(row, n // 2 + 1):
                values, masses = reference.null_law([row, n - row], [column, n - column])
                t = np.linspace(0.001, 0.499, 50)
                assert (np.exp(np.outer(t, values)) @ masses <= (1 - 2 * t) ** -1.5).all()
                assert log_tail_bound(values.max(), 1) >= math.log(masses[values.argmax()])


@pytest.mark.parametrize("statistic", ["g2", "pearson"])
@pytest.mark.parametrize(
    "tables",
    [
        [[[3, 0, 1], [0, 2, 2]], [[2, 1], [0, 3]], [[2, 1], [0, 3]]],
        [[[60, 45], [40, 55]]],
        [[[9000, 35], [3000, 5]]],
    ],
)
def test_permutation_converges_to_enumeration(tables, statistic):
    exact = reference.exact_pvalue([[row[::-1] for row in table] for table in tables], statistic)
    result = result_for(tables, statistic=statistic, calibration=Permutation(200_000))
    assert result.calibration == "permutation"
    assert result.pvalue == pytest.approx(exact, abs=4 * math.sqrt(exact / 200_000))


def test_permutation_on_billions_of_rows_agrees_with_chi2():
    tables = [[[10**10, 10**10 + 300_000], [10**10, 10**10]]]
    expected = result_for(tables, calibration="chi2").pvalue
    assert result_for(tables, calibration=Permutation(50_000)).pvalue == pytest.approx(
        expected, rel=0.05
    )


def test_permutation_counts_itself_and_stops_early_only_when_p_is_large():
    strong, weak = [[[30, 0], [0, 30]]], [[[16, 14], [14, 16]]]
    assert result_for(strong, calibration=Permutation(99, stop_after=5)).pvalue == pytest.approx(
        0.01
    )
    early = result_for(weak, calibration=Permutation(10**12, stop_after=400)).pvalue
    assert early == pytest.approx(reference.exact_pvalue(weak), rel=0.1)


def test_the_seed_decides_the_draws():
    tables = [[[16, 10], [12, 16]]]
    pvalues = [result_for(tables, calibration=Permutation(rng=seed)).pvalue for seed in (1, 1, 2)]
    assert pvalues[0] == pvalues[1] != pvalues[2]


@pytest.mark.parametrize("seed", range(12))
def test_interpolated_moments_stay_within_their_tolerances(seed):
    rng = np.random.default_rng(seed)
    n, (height, width) = int(10 ** rng.uniform(2.5, 4.5)), rng.integers([16, 2], 150)
    x = rng.choice(height, n, p=rng.dirichlet([10 ** rng.uniform(-1, 2)] * height))
    # Against a column of nearly distinct values, the variance is tiny beside the mean.
    y = rng.integers(0, width if seed % 3 else 20 * n, n)
    quick, precise = (
        CITest({"x": x, "y": y}, statistic="g2", calibration=name).test("x", "y")
        for name in ("auto", "moments")
    )
    assert quick.null_mean == pytest.approx(precise.null_mean, abs=0.025 * precise.null_var**0.5)
    assert quick.null_var == pytest.approx(precise.null_var, rel=0.005)

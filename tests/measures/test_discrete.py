import itertools
import math

import dit
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gsquare import CITest, Permutation, Support, measures
from gsquare.measures import Probabilities


def parity(n):
    return np.array([(*bits, sum(bits) % 2) for bits in itertools.product((0, 1), repeat=n - 1)])


def giant_bit(n):
    return np.array([[0] * n, [1] * n])


@pytest.fixture(params=range(6))
def distribution(request):
    """The same random distribution as samples, as probabilities, and in dit."""
    rng = np.random.default_rng(request.param)
    counts = rng.integers(0, 3 + 9 * (request.param % 2), (2, 3, 2, 2, 3))
    cells = np.argwhere(counts)
    theirs = dit.Distribution(list(map(tuple, cells.tolist())), counts[counts > 0] / counts.sum())
    return (
        np.repeat(cells, counts[counts > 0], axis=0),
        Probabilities(counts / counts.sum()),
        theirs,
    )


@pytest.mark.parametrize("given", [[], [4]])
def test_values_equal_dits(distribution, given):
    samples, table, theirs = distribution
    groups, close = [[0], [1], [2], [3]], lambda value: pytest.approx(value, abs=1e-9)
    assert measures.entropy(samples, [0, 1], given) == close(
        dit.multivariate.entropy(theirs, [[0, 1]], given)
    )
    total = dit.multivariate.total_correlation(theirs, groups, given)
    assert measures.total_correlation(samples, range(4), given).bits == close(total)
    for ours, other, orders in (
        (measures.kirkwood, dit.multivariate.kirkwood_mutual_information, [None, 0, 1, 2]),
        (measures.ouroboros, dit.multivariate.ouroboros_mutual_information, [None, 1]),
    ):
        for order, parts in [(order, groups) for order in orders] + [(None, [[0, 1], [2], [3]])]:
            expected = close(other(theirs, parts, given, order))
            assert ours(samples, parts, given, order) == expected
            assert ours(table, parts, given, order) == expected


def test_the_textbook_values():
    assert [measures.kirkwood(giant_bit(n)) for n in (3, 4, 5)] == pytest.approx([0, 0, 0])
    assert [measures.kirkwood(parity(n)) for n in (3, 4, 5)] == pytest.approx([1, 1, 1])
    assert [measures.kirkwood(giant_bit(4), order=k) for k in range(4)] == pytest.approx(
        [3, 3, 0, 0]
    )
    triadic = [[*(2 * row + bit), free] for row in parity(3) for bit in (0, 1) for free in (0, 1)]
    values = measures.kirkwood(triadic), *(measures.ouroboros(triadic, order=k) for k in (1, 2))
    assert values == pytest.approx([0, 1, 0], abs=1e-12)


def test_the_approximations_on_three_variables(distribution):
    samples, table, _ = distribution
    p = table.table.sum(axis=(3, 4))
    yz, xz, xy = (p.sum(axis, keepdims=True) for axis in range(3))
    x, y, z = xy.sum(1, keepdims=True), xy.sum(0, keepdims=True), xz.sum(0, keepdims=True)
    kirkwood = measures.kirkwood_approximation(samples, [0, 1, 2], normalise=False)
    assert kirkwood == pytest.approx(xy * xz * yz / (x * y * z))
    lancaster = measures.lancaster_approximation(table, [0, 1, 2])
    assert lancaster == pytest.approx(xy * z + xz * y + yz * x - 2 * x * y * z)


def test_a_vast_product_space_is_refused(rng):
    with pytest.raises(ValueError, match="above the limit"):
        measures.kirkwood(rng.integers(0, 2, (100, 40)))
    with pytest.raises(ValueError, match="Lower the order"):
        measures.kirkwood(rng.integers(0, 2, (100, 20)))


def test_miller_madow():
    values = {"x": list("aabbbc"), "noise": np.linspace(0, 1, 6)}
    plain = stats.entropy([2, 3, 1], base=2)
    assert measures.entropy(values, "x") == pytest.approx(plain)
    assert measures.entropy(values, "x", corrected=True) == pytest.approx(
        plain + 2 / (12 * math.log(2))
    )


def test_mutual_information_from_rows_or_counts(chain):
    test = CITest(chain, "g2")
    assert measures.mutual_information(chain, 2, 0, given=1) == test.test(2, 0, 1)
    assert measures.total_correlation(chain, [0, 3], 1).pvalue == pytest.approx(test(0, 3, 1))
    for z in None, 1:
        counts = test.table(0, 3, z).counts.squeeze()
        assert measures.mutual_information_from_counts(counts).pvalue == pytest.approx(
            test(0, 3, z)
        )


@pytest.mark.parametrize("fitted", [0, 1])
@pytest.mark.parametrize(("statistic", "power"), [("g2", 0), ("pearson", 1)])
def test_goodness_of_fit_equals_scipy(fitted, statistic, power):
    counts, odds = np.array([315, 108, 101, 32]), np.array([9, 3, 3, 1])
    options = {"weights": counts, "statistic": statistic, "calibration": "chi2"}
    result = measures.goodness_of_fit({"pea": list("abcd")}, "pea", odds, fitted, **options)
    theirs = stats.power_divergence(counts, odds / 16 * counts.sum(), fitted, lambda_=power)
    assert (result.statistic, result.pvalue) == pytest.approx(tuple(theirs), rel=1e-9)
    assert (result.dof, result.n) == (3 - fitted, 556)


def test_goodness_of_fit_is_exact_on_a_small_sample():
    chances = {"a": 0.7, "b": 0.25, "c": 0.05}
    tables = np.array([(6 - b - c, b, c) for b in range(7) for c in range(7 - b)])
    g2 = stats.power_divergence(
        tables, 6 * np.array([*chances.values()]), axis=1, lambda_=0
    ).statistic
    result = measures.goodness_of_fit({"x": list("aabbcc")}, "x", chances)
    exact = stats.multinomial.pmf(tables, 6, [*chances.values()])[
        g2 >= result.statistic - 1e-9
    ].sum()
    assert result.pvalue == pytest.approx(exact, rel=1e-6)
    shuffled = measures.goodness_of_fit(
        {"x": list("aabbcc")}, "x", chances, calibration=Permutation(99_999)
    )
    assert shuffled.pvalue == pytest.approx(exact, rel=0.1)


@pytest.mark.parametrize(
    ("reference", "fitted", "message"),
    [
        ({"a": 0.5, "B": 0.5}, 0, "probability 0"),
        ([0.5, 0.4], 0, "sum to 1"),
        ({"a": 1, "b": 1, "c": 1}, 1, "too sparse"),
    ],
)
def test_a_reference_that_cannot_serve_is_refused(reference, fitted, message):
    with pytest.raises(ValueError, match=message):
        measures.goodness_of_fit({"x": list("aab")}, "x", reference, fitted)


def test_entropy_deficit_under_each_support():
    frame = pd.DataFrame(
        {"x": pd.Categorical(list("aabbabca"), list("abcd")), "z": [0] * 4 + [1] * 4}
    )
    entropy, declared = measures.entropy(frame, "x", "z"), Support([{"x": ["c", "d"], "z": 0}])
    for support, sizes in ("full", (4, 4)), ("observed", (2, 3)), (declared, (2, 4)):
        result = measures.entropy_deficit(frame, "x", "z", support)
        assert result.bits == pytest.approx(np.log2(sizes).mean() - entropy)
        assert result.dof == sum(sizes) - 2


SKEWED = np.arange(1, 41) ** -1.5 / np.sum(np.arange(1, 41) ** -1.5)
SPARSE_NULLS = {
    "fit": lambda rng: measures.goodness_of_fit(
        {"x": rng.choice(40, 60, p=SKEWED)}, "x", dict(enumerate(SKEWED))
    ),
    "deficit": lambda rng: measures.entropy_deficit(rng.integers(0, [6, 30], (200, 2)), 0, 1),
    "total": lambda rng: measures.total_correlation(rng.integers(0, 4, (150, 5)), range(4), 4),
    "transfer": lambda rng: measures.transfer_entropy(*rng.integers(0, 3, (2, 200)), 2, 2),
}


@pytest.mark.parametrize("name", SPARSE_NULLS)
def test_each_default_holds_its_level_on_sparse_tables(name, rng):
    assert 0.03 < np.mean([SPARSE_NULLS[name](rng).pvalue <= 0.05 for _ in range(2000)]) < 0.065


def test_transfer_entropy_with_lags_conditions_and_trials(rng):
    source = rng.integers(0, 2, 4000)
    middle, target = np.roll(source, 1), np.roll(source, 2)
    assert measures.transfer_entropy(source, target, source_lags=[2]).bits == pytest.approx(
        1, abs=0.01
    )
    assert measures.transfer_entropy(source, target).bits < 0.01
    assert measures.transfer_entropy(source, target, 2, given=[middle]).bits == 0
    trials = measures.transfer_entropy(source.reshape(-1, 4), list(middle.reshape(-1, 4)), 1, 3)
    assert trials.n == 1000
    with pytest.raises(ValueError, match="must match"):
        measures.transfer_entropy(source[1:], target)


def test_shares_and_tables_in_the_wrong_place_are_named(chain):
    with pytest.raises(ValueError, match="Expected counts"):
        measures.mutual_information_from_counts([[0.2, 0.3], [0.1, 0.4]])
    with pytest.raises(TypeError, match=r"given=\[series\]"):
        measures.transfer_entropy(chain[:, 0], chain[:, 1], given=chain[:, 2])


def test_a_measure_reads_only_the_columns_that_it_names():
    data = {"a": [0, 0, 1, 1], "unreadable": [[1], [2, 3], [], []]}
    assert measures.entropy(data, "a") == measures.entropy(pd.DataFrame(data), "a") == 1

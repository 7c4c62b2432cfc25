import pickle

import numpy as np
import pandas as pd
import pytest
from causallearn.search.ConstraintBased.PC import pc as their_pc
from causallearn.utils.cit import CIT

import gsquare
from gsquare import CITest, DiscCITest
from gsquare.plugins.causallearn import DiscGSquare

BINNINGS = pytest.mark.parametrize("binning", ["adaptive", "quantile"])


@pytest.fixture
def mixed(rng):
    """x ← z → y, z → flag ← w."""
    z, w, e, f, g = rng.normal(size=(5, 1500))
    flag = np.where(z + w + g > 0, "yes", "no")
    return pd.DataFrame({"x": z + e, "y": z + z**2 + f, "z": z, "w": w, "flag": flag})


def test_quantile_pearson_is_chi_squared_on_qcut_bins(mixed):
    numbers = mixed.iloc[:, :4]
    test = DiscCITest(numbers, "quantile", 4, statistic="pearson", calibration="chi2")
    binned = numbers.apply(pd.qcut, q=4, labels=False).to_numpy()
    assert test(0, 3, [2]) == pytest.approx(CIT(binned, "chisq")(0, 3, [2]), rel=1e-9)
    assert test.cut_points["x"] == pytest.approx(
        numbers["x"].quantile([0.25, 0.5, 0.75]).to_numpy()
    )
    assert test.table("x", "w").cochran
    assert not test.table("x", "y", ["z", "w"]).cochran


@BINNINGS
def test_with_no_continuous_column_it_equals_citest(chain, rng, binning):
    assert DiscCITest(chain, binning).test(0, 2, 1) == CITest(chain).test(0, 2, 1)
    wider = np.column_stack([chain, rng.normal(size=len(chain))])
    assert DiscCITest(wider, binning).test(0, 2, 1) == CITest(chain).test(0, 2, 1)


def test_kinds_are_inferred_and_can_be_overridden(rng):
    data = {
        "height": rng.normal(size=900),
        "age": rng.integers(18, 90, 900),
        "rating": rng.integers(2, 11, 900) / 2,
        "town": rng.integers(0, 200, 900).astype(str),
    }
    assert DiscCITest(data).binned == ("height", "age")
    test = DiscCITest(data, continuous="rating", categorical=["age", "height"])
    assert [name for name, kind in test.kinds.items() if kind == "continuous"] == ["rating"]
    with pytest.raises(ValueError, match="'town' is named as continuous"):
        DiscCITest(data, continuous=["town"])
    with pytest.raises(TypeError, match="Did you mean 'n_bins'"):
        DiscCITest(data, nbins=3)


@pytest.mark.parametrize(
    ("values", "sizes"),
    [
        ([0] * 90 + [1] * 10, [90, 10]),
        ([0] * 10 + [1] * 90, [10, 90]),
        ([0] * 80 + list(range(1, 21)), [80, 20]),
        ([-1.5] * 5 + [0] * 90 + [2.5] * 5, [5, 90, 5]),
        ([-np.inf] * 20 + list(range(60)) + [np.inf] * 20, [20] * 5),
        ([np.nan] * 30 + list(range(70)), [14] * 5),
        ([3.3] * 100, [100]),
    ],
)
def test_ties_stay_together_and_distinct_values_apart(values, sizes):
    test = DiscCITest({"v": values, "c": [0] * 100}, "quantile", continuous="v")
    assert test.table("v", "c").counts.ravel().tolist() == sizes
    assert test.n_bins == {"v": len(sizes)}


def test_adaptive_holds_where_quantile_bins_fail(mixed):
    assert DiscCITest(mixed, "quantile")("x", "y", "z") < 0.01
    assert DiscCITest(mixed)("x", "y", "z") > 0.05
    assert DiscCITest(mixed, statistic="g2")("x", "y", "z") > 0.05


@pytest.mark.parametrize("link", [lambda e, f: e / 4 + f, lambda e, f: e**2 / 2 + f, np.multiply])
def test_plain_g2_finds_linear_u_shaped_and_variance_dependence(link, rng):
    z, e, f = rng.normal(size=(3, 4000))
    assert DiscCITest(np.column_stack([z + e, z + link(e, f), z]), statistic="g2")(0, 1, 2) < 1e-3


def test_heavy_tails_outliers_and_infinities(rng):
    z = rng.standard_t(2, 2000)
    columns = z + rng.standard_cauchy((20, 2000))
    for column in columns:
        column[rng.choice(2000, 3)] = 1e12, np.inf, -np.inf
    pvalues = DiscCITest(np.vstack([z, columns]).T).pairwise(given=0).pvalue
    assert 0.01 < np.mean(pvalues <= 0.05) < 0.1


@BINNINGS
@pytest.mark.parametrize(
    "query", [("x", "y", ["z", "w"]), ("flag", "x", "z"), (["x", "y"], "w", "flag")]
)
def test_weights_gaps_and_order_behave_as_in_citest(mixed, rng, binning, query):
    weights = rng.integers(0, 3, len(mixed))
    expected = DiscCITest(mixed.loc[mixed.index.repeat(weights)], binning).test(*query)
    weighted = DiscCITest(mixed, binning, weights=weights).test(*query)
    assert (weighted.n, weighted.pvalue) == (expected.n, pytest.approx(expected.pvalue))
    shuffled = DiscCITest(mixed.iloc[rng.permutation(len(mixed)), ::-1], binning, cache_bytes=0)
    x, y, z = query
    assert shuffled(y, x, z) == pytest.approx(DiscCITest(mixed, binning)(x, y, z))
    gappy = mixed.assign(x=mixed["x"].mask(rng.random(len(mixed)) < 0.3))
    assert DiscCITest(gappy, binning).test(*query).n == gappy["x"].count()
    assert DiscCITest(gappy, binning, missing="category").test(*query).n == len(gappy)


@pytest.mark.parametrize("n_rows", [1, 2, 7, 30])
def test_tiny_constant_and_absent_columns(rng, n_rows):
    data = {
        "a": rng.normal(size=n_rows),
        "b": rng.normal(size=n_rows),
        "c": rng.normal(size=n_rows),
    }
    data |= {"same": [1.5] * n_rows, "absent": [np.nan] * n_rows}
    test = DiscCITest(data, continuous=list(data))
    assert 0 < test("a", "b", ["c", "same"]) <= 1
    assert test("a", "same", "b") == test("a", "b", "absent") == 1


def test_the_whole_interface(mixed):
    test = pickle.loads(pickle.dumps(DiscCITest(mixed)))
    scan = test.scan("x", given="z")
    assert scan.pvalue.tolist() == pytest.approx([test(*query) for query in scan.queries])
    table = test.table("x", "flag", "z")
    assert (table.n, table.y_levels) == (len(mixed), ["no", "yes"])
    shuffled = DiscCITest(mixed, calibration=gsquare.Permutation(999)).test("x", "y", "z")
    assert shuffled.pvalue == pytest.approx(
        DiscCITest(mixed, statistic="g2")("x", "y", "z"), abs=0.06
    )


@pytest.mark.parametrize("search", [gsquare.pc, gsquare.fci])
def test_searches_bin_by_themselves(mixed, search):
    graph = search(mixed, alpha=0.01)
    assert {frozenset([e.source, e.target]) for e in graph.edges} == {
        frozenset(pair) for pair in [("x", "z"), ("y", "z"), ("z", "flag"), ("w", "flag")]
    }
    assert graph.findings.binned == ("x", "y", "z", "w")


def test_a_column_in_other_units_is_a_copy(mixed):
    graph = gsquare.pc(mixed.assign(z_again=np.exp(mixed["z"])), alpha=0.01)
    assert graph.findings.copies == {"z_again": "z"}
    assert graph.marks[0, 2]


@pytest.mark.parametrize("key", [DiscGSquare, "disc_gsquare"])
def test_the_plugin(mixed, key, tmp_path):
    data, path = mixed.to_numpy(), tmp_path / "p.json"
    found = their_pc(data, 0.01, key, show_progress=False, cache_path=path).G.graph
    assert np.argwhere(np.triu(found)).tolist() == [[0, 2], [1, 2], [2, 4], [3, 4]]
    data[700, 0] += 1e-9
    with pytest.raises(ValueError, match="different data"):
        DiscGSquare(data, cache_path=path)

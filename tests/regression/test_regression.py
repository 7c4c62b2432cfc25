"""The default test on queries with a continuous column."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from causaldata import nhefs
from scipy import stats

from benchmarks.mixed_data import FORMS, false_positive_rate
from gsquare import DiscCITest
from gsquare.inference.regression.design import design_for

QUERIES = [
    ("x", "y"),
    ("x", "y", ["z", "w"]),
    ("spend", "flag", ["z", "town"]),
    ("town", "y", "rating"),
    (["x", "rating"], "flag", ["w", "spend"]),
    ("rating", "flag", "z"),
]


@pytest.fixture
def frame(rng):
    z, w, e, f, g = rng.normal(size=(5, 900))
    return pd.DataFrame(
        {
            "x": (z * w + e).round(1),
            "y": np.exp((z * w + f + e / 8) / 2),
            "z": z,
            "w": w,
            "spend": np.maximum(z + g, 0),
            "flag": z + g + e > 0,
            "rating": np.digitize(z + f, [-1, 0, 1]),
            "town": rng.choice(list("abcde"), 900),
        }
    )


def test_cross_products_equal_numpys(frame, rng):
    weights = rng.integers(1, 4, len(frame))
    test = DiscCITest(frame.assign(x=frame["x"].mask(frame["w"] > 1)), weights=weights)
    source, (shapes, n_strata) = test.measurements, test.tester._describe(([0], [1], [2, 7]))
    (sums,) = source.sums(
        [(design_for(shapes, 0).program, source.inputs([0, 1, 2, 7], 0, 0, n_strata))]
    )
    x, y, z = (source.column(j).astype(float) for j in range(3))
    knots = source.scales[2].knots[::8]
    ramps = [
        np.where(z > b, z - (a + b) / 2, np.maximum(z - a, 0) ** 2 / (2 * (b - a)))
        for a, b in itertools.pairwise(knots)
    ]
    kept = ~np.isnan(x)
    features = np.array([z**0, z, *ramps, x, y])[:, kept]
    assert sums.products == pytest.approx(np.tril(features * weights[kept] @ features.T))
    assert sums.totals.sum(axis=0) == pytest.approx(features @ weights[kept])


def test_with_few_rows_the_statistic_is_the_linear_models_likelihood_ratio(rng):
    z, e, f = rng.normal(size=(3, 12))
    x, y = z + e, z - e + f
    full, reduced = (sm.OLS(y, sm.add_constant(np.c_[terms])).fit() for terms in ((z, x), (z,)))
    result = DiscCITest({"x": x, "y": y, "z": z}).test("x", "y", "z")
    assert result.statistic == pytest.approx(full.compare_lr_test(reduced)[0], rel=1e-5)
    assert (result.dof, result.sign, result.n) == (1, -1, 12)


def test_p_ignores_order_labels_units_and_direction(frame, rng):
    expected = DiscCITest(frame, n_jobs=1).test_many(QUERIES).pvalue
    other = frame.iloc[rng.permutation(len(frame)), ::-1].assign(
        x=lambda d: 7 - 10 * d["x"],
        z=lambda d: -d["z"] / 1000,
        spend=lambda d: -d["spend"],
        flag=lambda d: ~d["flag"],
        rating=lambda d: -2 * d["rating"],
        town=lambda d: d["town"].map(dict(zip("abcde", "qzmab", strict=True))),
    )
    test = DiscCITest(other, cache_bytes=0)
    mirrored = [(y, x, *(np.atleast_1d(each)[::-1].tolist() for each in z)) for x, y, *z in QUERIES]
    assert test.test_many(mirrored).pvalue == pytest.approx(expected, rel=1e-5)
    assert [test(*query) for query in mirrored] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("shape", "n_given"), [("sine + square", 1), ("ridge", 3), ("wave", 5)])
def test_the_level_holds_on_curved_and_interacting_conditioners(shape, n_given, form):
    assert false_positive_rate((shape, n_given, form, 500), 10, side=5) <= 0.08


def test_the_level_holds_for_rare_events(rng):
    z = rng.normal(size=1000)
    events = rng.random((60, 1000)) < 0.01 * np.exp(z / 2)
    pvalues = DiscCITest(np.vstack([z, events]).T).pairwise(given=0).pvalue
    assert np.mean(pvalues <= 0.05) <= 0.06
    assert np.mean(pvalues <= 0.005) <= 0.01


def test_a_conditioner_of_many_labels_is_conditioned_on(rng):
    site = rng.integers(300, size=1500)
    columns = dict(enumerate(2 * rng.normal(size=300)[site] + rng.normal(size=(30, 1500))))
    test = DiscCITest(columns | {"site": site.astype(str), "z": rng.normal(size=1500)})
    for given in "site", ["site", "z"]:
        assert 0.01 < np.mean(test.pairwise(given).pvalue <= 0.05) < 0.08


@pytest.mark.parametrize(
    ("link", "component"),
    [
        (lambda z, e, f: e / 5 + f, "trend"),
        (lambda z, e, f: e**2 / 4 + f, "pooled"),
        (lambda z, e, f: f * np.sqrt(0.4 + 0.6 * e**2), "pooled"),
        (lambda z, e, f: np.sign(z) * e / 4 + f, "table"),
    ],
)
def test_each_component_finds_its_kind_of_effect(link, component, rng):
    z, e, f = rng.normal(size=(3, 2000))
    result = DiscCITest(np.c_[z + e, z + link(z, e, f), z]).test(0, 1, 2)
    assert (result.pvalue < 1e-5, result.component) == (True, component)


def test_it_has_most_of_a_correct_parametric_tests_power(rng):
    hits = np.zeros(2)
    for _ in range(300):
        z, w, e, f = rng.normal(size=(4, 500))
        f += 0.127 * e
        ours = DiscCITest(np.c_[z + w + e, z - w + f, z, w])(0, 1, [2, 3])
        hits += ours <= 0.05, stats.pearsonr(e, f).pvalue <= 0.05
    assert hits[0] >= 0.85 * hits[1]


def test_plain_effects_in_a_real_cohort():
    test = DiscCITest(nhefs.load_pandas().data)
    aging, quitting = (
        test.test("age", "death", "smokeyrs"),
        test.test("qsmk", "wt82_71", "cholesterol"),
    )
    assert max(aging.pvalue, quitting.pvalue) < 1e-5


def test_few_rows_ties_and_weights(rng):
    z, e, f = rng.normal(size=(3, 47))
    assert DiscCITest(np.c_[z + e, z - e + f, z].round(1))(0, 1, 2) < 1e-3
    assert DiscCITest(np.c_[z + e, z - e + f, z], weights=np.full(47, 1000))(0, 1, 2) < 1e-6


def test_whole_numbers_are_measurements_however_many_rows_there_are(rng):
    data = {"age": rng.integers(18, 90, 50_000), "ill": rng.integers(0, 2, 50_000)}
    assert DiscCITest(data).binned == ("age",)
    assert DiscCITest(data, statistic="g2").binned == ()


def test_a_column_that_the_conditioners_determine_shows_nothing(rng):
    z, y = rng.uniform(size=(2, 300))
    result = DiscCITest({"x": 3 * z + 1, "y": y, "z": z}).test("x", "y", "z")
    assert (result.pvalue, result.informative, result.n_informative) == (1, False, 0)


def test_a_misfit_where_both_sides_are_censored_is_no_dependence():
    pvalues = []
    for rng in map(np.random.default_rng, range(3)):
        z = rng.normal(size=(3, 5000))
        columns = 3 * np.exp(-(z**2).sum(axis=0) / 2) + 0.5 * rng.normal(size=(10, 5000))
        columns = np.maximum(columns, np.quantile(columns, 0.4))
        queries = [(x, y, [10, 11, 12]) for x in range(5) for y in range(5, 10)]
        pvalues += DiscCITest(np.vstack([columns, z]).T).test_many(queries).pvalue.tolist()
    assert np.mean(np.array(pvalues) <= 0.05) <= 0.1

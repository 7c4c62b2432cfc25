import itertools
import math

import numpy as np
import pytest
from scipy.signal import lfilter

from gsquare import measures
from gsquare.measures import cross_mutual_information as cross


def correlated(rng, n, rho):
    return rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], n)


def closed_form(tested, reference):
    excess = reference * (tested - reference) / (1 - reference**2)
    return (excess - math.log(1 - reference**2) / 2) / math.log(2)


def test_it_equals_mutual_information_on_its_own_reference(chain):
    for given in None, 1:
        expected = measures.mutual_information(chain, [0, 3], 2, given).bits
        assert cross(chain, chain, [0, 3], 2, given).bits == pytest.approx(expected)


def test_it_is_zero_under_an_independent_reference(chain):
    assert cross(chain, list(itertools.product(range(3), repeat=2)), 0, 1).local == pytest.approx(0)


@pytest.mark.parametrize("estimator", ["discrete", "gaussian"])
def test_the_chain_rule(chain, rng, estimator):
    data = chain, rng.integers(0, 3, (500, 3))
    whole, first = (cross(*data, x, 2, None, estimator).local for x in ([0, 1], 0))
    assert whole == pytest.approx(first + cross(*data, 1, 2, 0, estimator).local)


@pytest.mark.parametrize("estimator", ["gaussian", "ksg"])
@pytest.mark.parametrize(("tested", "reference"), [(0.6, 0.6), (0.8, 0.5), (0.2, 0.5)])
def test_continuous_estimators_approach_the_closed_form(rng, estimator, tested, reference):
    data = correlated(rng, 30_000, tested), correlated(rng, 30_000, reference)
    expected = pytest.approx(closed_form(tested, reference), abs=0.025)
    assert cross(*data, 0, 1, estimator=estimator).bits == expected
    wider = [np.column_stack([part, rng.normal(size=30_000)]) for part in data]
    # A third dimension widens KSG's neighbourhoods, and so its bias where the reference is thin.
    conditional = cross(*wider, 0, 1, 2, estimator=estimator).bits
    assert conditional == pytest.approx(closed_form(tested, reference), abs=0.04)


def test_ksg_on_its_own_reference_equals_scikit_learns(rng):
    from sklearn.feature_selection import mutual_info_regression

    data = correlated(rng, 1000, 0.7)
    theirs = mutual_info_regression(data[:, :1], data[:, 1], n_neighbors=4, random_state=0)[0]
    assert cross(data, data, 0, 1, estimator="ksg").bits == pytest.approx(
        theirs / math.log(2), abs=1e-3
    )


def test_unseen_and_missing_rows_are_not_silent():
    reference = measures.Reference({"x": list("aab"), "y": list("ppq")}, "x", "y")
    test = {"x": ["b", "a", "c", None], "y": ["q", "q", "p", "p"]}
    with pytest.warns(UserWarning, match="2 test rows never occur"):
        result = reference.score(test)
    np.testing.assert_allclose(result.local, [math.log2(3), -np.inf, np.nan, np.nan])
    assert reference.score_one({"x": "b", "y": "q"}) == result.local[0]
    assert reference.coverage(test).unseen_share == pytest.approx(2 / 3)


def test_coverage_of_numbers(rng):
    reference = measures.Reference(correlated(rng, 2000, 0.5), 0, 1, estimator="ksg")
    assert reference.coverage(correlated(rng, 500, 0.5)).covered
    assert not reference.coverage(correlated(rng, 500, 0.5) + 4).covered


def test_the_time_series_forms_agree_with_the_plain_ones(chain):
    pair = chain[1:, 0], chain[:-1, 1]
    assert measures.cross_transfer_entropy(pair, pair).bits == pytest.approx(
        measures.transfer_entropy(*pair).bits
    )
    storage = measures.transfer_entropy(pair[0], pair[0], target_lags=0).bits
    assert measures.cross_active_information_storage(pair[0], pair[0]).bits == pytest.approx(
        storage
    )


def drifting(rng, rho, n=600):
    return lfilter([1], [1, -0.85], correlated(rng, n, rho), axis=0)


BLOCK_TESTS = {
    "mi": (lambda a, _, **k: measures.block_test_mi(a, 0, 1, "gaussian", **k), (0, 0), (0.7, 0)),
    "difference": (
        lambda a, b, **k: measures.block_test_difference(a, b, 0, 1, "gaussian", **k),
        (0.6, 0.6),
        (0.97, 0.2),
    ),
    "test": (
        lambda a, b, **k: measures.block_test_cross_mi(a, b, 0, 1, "gaussian", **k),
        (0, 0.6),
        (0.7, 0.6),
    ),
    "reference": (
        lambda a, b, **k: measures.block_test_cross_mi(a, b, 0, 1, "gaussian", "reference", **k),
        (0.6, 0),
        (0.7, 0.7),
    ),
}


@pytest.mark.parametrize("name", BLOCK_TESTS)
def test_block_tests_hold_their_level_on_autocorrelated_data(name, rng):
    test, null, alternative = BLOCK_TESTS[name]

    def rate(rhos, runs, **options):
        results = (
            test(*(drifting(rng, rho) for rho in rhos), n_resamples=39, **options)
            for _ in range(runs)
        )
        return np.mean([result.pvalue <= 0.05 for result in results])

    assert rate(null, 300) <= 0.085 < rate(null, 60, block_length=1)
    assert rate(alternative, 20) >= 0.9

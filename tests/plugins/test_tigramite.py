import copy
import pickle

import numpy as np
import pytest
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.independence_tests_base import CondIndTest
from tigramite.lpcmci import LPCMCI
from tigramite.pcmci import PCMCI

from benchmarks.series import run, simulate
from gsquare import CITest, DiscCITest
from gsquare.plugins.tigramite import GSquare

VALUES = simulate("nominal", 0, 4, 400)[0]
GAPS = np.random.default_rng(0).random(VALUES.shape) < 0.1
FLAGGED = np.where(GAPS, 99, VALUES)
QUERIES = [
    ([(0, -1)], [(1, 0)], []),
    ([(1, 0)], [(0, -1)], []),
    ([(0, -2)], [(1, 0)], [(1, -1), (0, -3), (0, -2), (1, -1)]),
    ([(0, -1), (1, -2)], [(1, 0)], [(1, -1)]),
]
FRAMES = {
    "plain": {"data": VALUES},
    "mask": {"data": VALUES, "mask": GAPS},
    "missing": {"data": FLAGGED, "missing_flag": 99},
    "missing spreads": {
        "data": np.where(GAPS & GAPS[::-1], 99, VALUES),
        "missing_flag": 99,
        "remove_missing_upto_maxlag": True,
    },
    "vectors": {"data": VALUES, "vector_vars": {0: [(0, 0), (2, -1)], 1: [(1, 0), (3, 0)]}},
    "reference points": {"data": VALUES, "reference_points": np.arange(0, 400, 2)},
    "data sets": {
        "data": {0: FLAGGED[:150], 1: FLAGGED[150:]},
        "mask": {0: GAPS[::-1][:150], 1: GAPS[::-1][150:]},
        "time_offsets": {0: 0, 1: 30},
        "analysis_mode": "multiple",
        "missing_flag": 99,
    },
}


def bound(frame, *args, **options):
    test = GSquare(*args, **options)
    test.set_dataframe(frame)
    return test


@pytest.mark.parametrize("cut_off", ["2xtau_max", "max_lag"])
@pytest.mark.parametrize("name", FRAMES)
def test_rows_are_those_the_host_chooses(name, cut_off):
    frame = DataFrame(**copy.deepcopy(FRAMES[name]))  # The host writes to its input.
    for mask_type in [None] if frame.mask is None else [None, "x", "y", "z", "xz", "xyz"]:
        test = bound(frame, mask_type, statistic="g2")
        for query in QUERIES:
            array, xyz, _ = frame.construct_array(*query, 2, mask_type=mask_type, cut_off=cut_off)
            roles = (np.flatnonzero(xyz == role).tolist() for role in range(3))
            expected = CITest(array.T, statistic="g2").test(*roles).pvalue
            assert test.run_test(*query, 2, cut_off)[1] == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["ordered", "mixed"])
def test_the_shared_table_agrees_with_the_hosts_arrays(kind):
    test = bound(DataFrame(simulate(kind, 0, 4, 400)[0]))
    for query in QUERIES:
        expected = CondIndTest.run_test(test, *query, 2)
        assert test.run_test(*query, 2) == pytest.approx(expected, rel=1e-3)
        assert test.get_measure(*query, 2) == pytest.approx(expected[0], rel=1e-3)


def test_data_type_overrides_the_guess():
    values = np.random.default_rng(0).integers(0, [30, 10, 10], (500, 3))
    test = bound(DataFrame(values, data_type=np.tile([1, 1, 0], (500, 1))))
    expected = DiscCITest(values, categorical=0, continuous=2)(0, 1, [2])
    assert test.run_test([(0, 0)], [(1, 0)], [(2, 0)])[1] == pytest.approx(expected)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("kind", ["ordered", "mixed"])
def test_searches_find_a_chain(kind, gaps):
    rng = np.random.default_rng(1)
    values = rng.normal(size=(1000, 3))
    for j in range(3):
        values[1:, j] += values[:-1, j - 1] * (j > 0)
        if kind == "ordered" or j == 1:
            values[:, j] = np.digitize(values[:, j], [-0.5, 0.5])
    missing, mask = rng.random((2, *values.shape)) < 0.05 * gaps
    frame = DataFrame(np.where(missing, 99, values), mask=mask, missing_flag=99)
    for search in (
        PCMCI(frame, GSquare("y")).run_pcmci(tau_max=2, pc_alpha=0.05, alpha_level=0.001),
        PCMCI(frame, GSquare("y")).run_pcmciplus(tau_max=2, pc_alpha=0.001),
        LPCMCI(frame, GSquare("y")).run_lpcmci(tau_max=2, pc_alpha=0.001),
    ):
        assert np.argwhere(search["graph"] != "").tolist() == [[0, 1, 1], [1, 2, 1]]


@pytest.mark.parametrize("kind", ["ordered", "nominal", "mixed"])
def test_error_rates_in_pcmci(kind):
    absent, true, _ = run(GSquare, kind, range(4))
    assert np.mean(absent <= 0.05) <= 0.07
    assert np.mean(true <= 0.05) >= 0.7


def test_windows_and_resamples_get_their_own_rows():
    frame = DataFrame(VALUES)
    test = bound(frame)
    seen = {test.run_test(*QUERIES[0], 2)}
    frame.reference_points = np.arange(200)
    for seed in None, 1, 2:
        if seed:
            frame.bootstrap = {"boot_blocklength": 5, "random_state": np.random.default_rng(seed)}
        seen.add(answer := test.run_test(*QUERIES[0], 2))
        assert answer == pytest.approx(CondIndTest.run_test(test, *QUERIES[0], 2))
    assert len(seen) == 4
    assert pickle.loads(pickle.dumps(test)).run_test(*QUERIES[0], 2) == answer


def test_constant_and_absent_series():
    values = np.column_stack([np.ones(400), np.linspace(0, 1, 400), np.full(400, 99)])
    test = bound(DataFrame(values, missing_flag=99))
    assert test.run_test([(0, -1)], [(1, 0)], tau_max=1, alpha_or_thres=0.05) == (0, 1, False)
    with pytest.raises(ValueError, match="No valid samples"):
        test.run_test([(2, -1)], [(1, 0)], tau_max=1)


def test_mistakes_are_named():
    with pytest.raises((TypeError, ValueError), match="weights"):
        GSquare(weights=[1])
    with pytest.raises(ValueError, match="set_dataframe"):
        GSquare().run_test(*QUERIES[0])
    with pytest.raises(ValueError, match="lag"):
        bound(DataFrame(VALUES)).run_test([(0, 1)], [(1, 0)], tau_max=1)

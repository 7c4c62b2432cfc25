import copy
import dataclasses
import math
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import gsquare
from gsquare import CITest, Permutation
from tests import reference

CALIBRATIONS = ["auto", "chi2", "moments", Permutation(199)]


def random_queries(rng, n_columns, count):
    picks = (rng.permutation(n_columns)[: 2 + i % 5].tolist() for i in range(count))
    return [(x, y, z) for x, y, *z in picks]


def test_the_fields_follow_their_definitions(chain):
    result = CITest(chain, calibration="chi2").test(0, 3)
    g2, pvalue, dof, _ = stats.chi2_contingency(pd.crosstab(chain[:, 0], chain[:, 3]), False, 0)
    scale = 2 * len(chain) * math.log(2)
    assert dataclasses.asdict(result) == pytest.approx(
        {
            "statistic": g2,
            "dof": dof,
            "pvalue": pvalue,
            "log_pvalue": math.log(pvalue),
            "bits": g2 / scale,
            "bits_corrected": (g2 - dof) / scale,
            "z_dn": (g2 - dof) / math.sqrt(2 * dof),
            "z_cdf": stats.norm.isf(pvalue),
            "n": len(chain),
            "null_mean": dof,
            "null_var": 2 * dof,
            "calibration": "chi2",
            "informative": True,
            "component": "table",
            "sign": 0,
            "n_informative": len(chain),
        }
    )


@pytest.mark.parametrize("calibration", CALIBRATIONS)
def test_bits_come_from_g2_whichever_statistic_gives_p(chain, calibration):
    g2 = CITest(chain, "g2", calibration).test(0, 2, [1, 3])
    pearson = CITest(chain, "pearson", calibration).test(0, 2, [1, 3])
    assert (pearson.bits, pearson.bits_corrected) == (g2.bits, g2.bits_corrected)
    assert pearson.statistic != g2.statistic


def test_there_is_no_continuity_correction():
    column = [0, 0, 0, 1, 1, 1, 1, 1]
    bits = CITest({"a": column, "b": column}).test("a", "b").bits
    assert bits == pytest.approx(stats.entropy([3, 5], base=2))


@pytest.mark.parametrize("calibration", CALIBRATIONS)
@pytest.mark.parametrize(
    "query", [("x", "constant"), ("x", "absent"), ("x", "y", "id"), ("x", "y", "copy"), ("p", "q")]
)
def test_uninformative_queries(calibration, query):
    data = {
        "x": [0, 1, 0, 1],
        "y": [0, 1, 1, 0],
        "copy": [5, 6, 6, 5],
        "constant": [1] * 4,
        "absent": [None] * 4,
        "id": range(4),
        "p": [0, 1, None, None],
        "q": [None, None, 0, 1],
    }
    test = CITest(data, calibration=calibration)
    for result in test.test(*query), test.test_many([query])[0]:
        assert (result.pvalue, result.informative) == (1, False)
        assert (result.z_dn, result.z_cdf, result.bits_corrected) == (0, -math.inf, 0)


def test_a_constant_conditioner_changes_nothing(chain):
    test = CITest(np.column_stack([chain, np.ones(len(chain))]))
    assert test.test(0, 3, 4) == test.test(0, 3)


@pytest.mark.parametrize("calibration", ["auto", "chi2", "moments"])
def test_overwhelming_evidence_still_ranks(calibration):
    weak, strong = (
        CITest([[0, 0], [1, 1]], calibration=calibration, weights=[n, n]).test(0, 1)
        for n in (1100, 2500)
    )
    assert weak.pvalue == 0
    assert -math.inf < strong.log_pvalue < weak.log_pvalue
    assert weak.z_cdf < strong.z_cdf < math.inf


def test_billions_of_rows_agree_with_exact_arithmetic():
    table = [[3_000_020_000, 1_000_000_000], [6_000_000_000, 2_000_010_000]]
    data, weights = reference.rows_of([table])
    rows, columns = reference.margins(table)
    with mpmath.workdps(50):
        terms = (
            count * mpmath.log(mpmath.mpf(count) * sum(rows) / (rows[i] * columns[j]))
            for (i, j), count in np.ndenumerate(np.array(table, object))
        )
        exact = float(2 * sum(terms))
    assert CITest(data, weights=weights).test(0, 1).statistic == pytest.approx(exact, rel=1e-9)


@pytest.mark.parametrize("calibration", CALIBRATIONS)
def test_p_ignores_every_kind_of_order(alarm, rng, calibration):
    data, queries = alarm[:400], random_queries(rng, 37, 300)
    expected = CITest(data, calibration=calibration, n_jobs=1).test_many(queries).pvalue
    place = rng.permutation(37).tolist()
    shuffled = 5 - rng.permutation(data)[:, np.argsort(place)]
    mirrored = [(place[y], place[x], [place[j] for j in z[::-1]]) for x, y, z in queries[::-1]]
    test = CITest(shuffled, calibration=calibration, cache_bytes=4096, n_jobs=3)
    assert test.test_many(mirrored).pvalue[::-1] == pytest.approx(expected, rel=1e-7, abs=0)
    assert [test(*query) for query in mirrored][::-1] == pytest.approx(expected, rel=1e-7, abs=0)


def test_joint_columns_equal_their_combination(chain):
    combined = np.column_stack([chain[:, 0] * 2 + chain[:, 3], chain[:, 1:3]])
    nominal = pd.DataFrame(combined).astype({0: str})
    assert CITest(chain)([0, 3], 2, 1) == pytest.approx(CITest(nominal)(0, 2, 1))


def test_every_way_to_give_z(chain):
    test = CITest(pd.DataFrame(chain, columns=["a", "middle", "c", "d"]))
    ways = "middle", ["middle"], ("middle",), {"middle"}, iter(["middle"]), 1, np.array([1])
    assert len({test("a", "c", z) for z in ways}) == 1
    assert test("a", "c") == test("a", "c", None) == test(np.int64(0), 2, ()) != test(0, 2, 1)


def test_tuples_can_be_labels(chain):
    frame = pd.DataFrame(chain, columns=pd.MultiIndex.from_product([[0, 1], [0, 1]]))
    assert CITest(frame)((0, 0), (1, 0), (0, 1)) == CITest(chain)(0, 2, 1)


def test_shuffled_integer_labels_refuse_the_positional_call(chain):
    test = CITest(pd.DataFrame(chain, columns=[3, 2, 1, 0]))
    assert test.test(3, 1, 2).pvalue == CITest(chain)(0, 2, 1)
    with pytest.raises(ValueError, match="positions"):
        test(0, 1)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (("incme", "age"), "no column 'incme'. Did you mean 'income'"),
        (("age", 7), "Positions run from 0 to 2"),
        (("age", "age"), "'age' is in both x and y"),
        (("age", "income", [0]), "'age' is in both x and z"),
        (("age", "income", ["sex", "sex"]), "'sex' is twice in z"),
        (([], "age"), "x is empty"),
    ],
)
def test_bad_queries_are_named(query, message):
    with pytest.raises(ValueError, match=message):
        CITest({"age": [0], "income": [1], "sex": [1]})(*query)


def test_batches_equal_single_tests(chain):
    test = CITest(dict(zip("abcd", chain.T, strict=True)))
    pairs, scan = test.pairwise(given="b"), test.scan("c", given="b")
    assert list(pairs.queries) == [("a", "c", ("b",)), ("a", "d", ("b",)), ("c", "d", ("b",))]
    assert scan.to_frame()["y"].tolist() == ["a", "d"]
    for results in pairs, scan:
        for query, result in zip(results.queries, results, strict=True):
            assert dataclasses.asdict(result) == pytest.approx(
                dataclasses.asdict(test.test(*query))
            )
    assert test.test_many([]).to_frame().empty


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("bh", "fdr_bh"), ("by", "fdr_by"), ("holm", "holm"), ("bonferroni", "bonferroni")],
)
def test_adjust_equals_statsmodels(alarm, ours, theirs):
    results = CITest(alarm[:, :12]).pairwise()
    assert results.adjust(ours) == pytest.approx(multipletests(results.pvalue, method=theirs)[1])


@pytest.mark.parametrize("n_levels", [2, 400])
def test_table_equals_a_pandas_crosstab(chain, rng, n_levels):
    frame = pd.DataFrame({"x": chain[:, 0], "y": np.array(list("qpr"))[chain[:, 1]]})
    frame["z"] = np.where(rng.random(300) < 0.1, np.nan, rng.integers(0, n_levels, 300))
    table = CITest(frame).table("x", "y", "z")
    counts = table.to_frame()["count"]
    assert list(counts[counts > 0].items()) == list(frame.groupby(["z", "x", "y"]).size().items())
    assert table.expected[0] == pytest.approx(stats.contingency.expected_freq(table.counts[0]))
    assert table.cochran == (n_levels == 2)
    assert CITest(frame).table("x", "y").counts.shape == (1, 3, 3)


def test_pvalue_takes_raw_columns(chain):
    test = CITest(pd.DataFrame(chain).astype({0: str, 2: str}))
    x, y = pd.Categorical(chain[:, 0]), pd.array(chain[:, 2].astype(str))
    assert gsquare.pvalue(x, y, chain[:, [1, 3]]) == pytest.approx(test(0, 2, [1, 3]))
    assert gsquare.pvalue(x, y, [chain[:, 1], chain[:, 3]]) == pytest.approx(test(0, 2, [1, 3]))
    assert gsquare.pvalue(x, y, chain[:, 1].tolist()) == pytest.approx(test(0, 2, 1))
    assert gsquare.pvalue(x, y) == gsquare.pvalue(x, y, chain[:, :0]) == pytest.approx(test(0, 2))


def test_a_used_test_survives_copies_and_threads(alarm, rng):
    test, queries = CITest(alarm, cache_bytes=20_000, n_jobs=2), random_queries(rng, 37, 1500)
    expected = test.test_many(queries).pvalue
    for clone in pickle.loads(pickle.dumps(test)), copy.deepcopy(test):
        assert (clone.test_many(queries).pvalue == expected).all()
    with ThreadPoolExecutor(8) as pool:
        singles = pool.map(lambda query: test(*query), queries)
        batches = pool.map(test.test_many, [queries] * 8)
        assert list(singles) == pytest.approx(expected, rel=1e-12)
        assert all((batch.pvalue == expected).all() for batch in batches)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_used_test_survives_a_fork(alarm):
    test, context = CITest(alarm, n_jobs=2), multiprocessing.get_context("fork")
    expected, answers = test.pairwise(given=0).pvalue, context.Queue()
    context.Process(target=lambda: answers.put(test.pairwise(given=0).pvalue), daemon=True).start()
    assert (answers.get(timeout=60) == expected).all()

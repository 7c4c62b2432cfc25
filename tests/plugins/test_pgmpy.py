import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from pgmpy.base import DAG
from pgmpy.causal_discovery import PC
from pgmpy.metrics import CorrelationScore, FisherC, ImpliedCIs

from benchmarks import networks
from gsquare import CITest
from gsquare.plugins.pgmpy import GSquare


@pytest.fixture(scope="module")
def survey():
    network = networks.load("survey")
    return network.dag, network.frame(30_000, seed=1)


@pytest.mark.parametrize("variant", ["orig", "stable", "parallel"])
def test_pc_finds_the_skeleton(survey, variant):
    dag, frame = survey
    found = PC(ci_test=GSquare(frame), variant=variant, show_progress=False).fit(frame).skeleton_
    assert set(map(frozenset, found.edges)) == set(map(frozenset, dag.edges))


def test_model_checks_tell_the_true_graph_from_a_wrong_one(survey):
    dag, frame = survey
    test, true = GSquare(frame), DAG(list(dag.edges))
    wrong = DAG([edge for edge in dag.edges if edge != ("R", "T")])
    fisher = FisherC(ci_test=test, show_progress=False)
    assert fisher(frame, wrong) < 0.01 < fisher(frame, true)
    implied = ImpliedCIs(ci_test=test, show_progress=False)(frame, true)
    first = implied.iloc[0]
    assert first["p-value"] == pytest.approx(
        CITest(frame)(first["u"], first["v"], first["cond_vars"])
    )
    assert CorrelationScore(ci_test=test)(frame, true) > 0


def test_each_thread_sees_its_own_last_result(survey):
    test = pickle.loads(pickle.dumps(GSquare(survey[1])))
    assert test("A", "S", ()) is True
    mine = test.p_value_
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: (test("R", "T", []), test.effect_size_ > 0.1)).result() == (
            False,
            True,
        )
    assert test.p_value_ == mine


def test_pc_on_an_array(chain):
    found = PC(ci_test=GSquare(chain), show_progress=False).fit(chain).skeleton_
    assert sorted(map(sorted, found.edges)) == [["x0", "x1"], ["x1", "x2"]]

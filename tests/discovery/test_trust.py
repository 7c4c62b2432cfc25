"""The bootstrap, and the check of a given graph."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import gsquare
from benchmarks import networks
from gsquare import CITest, bootstrap, check_graph


@pytest.mark.parametrize("levels", [3, 200])
def test_reweighting_equals_choosing_rows(rng, levels):
    data = np.where(
        rng.random((900, 4)) < 0.05, np.nan, rng.integers(0, [2, 3, levels, levels], (900, 4))
    )
    weights = rng.integers(0, 2, 900)
    queries = [(0, 1), (0, 1, [2]), (0, 2, [1]), (0, 1, [2, 3])]
    expected = CITest(data[weights > 0]).test_many(queries)
    results = CITest(data).reweighted(weights).test_many(queries)
    assert results.n.tolist() == expected.n.tolist()
    assert results.pvalue == pytest.approx(expected.pvalue)


@pytest.mark.parametrize("algorithm", ["pc", "fci"])
def test_false_edges_do_not_look_stable(rng, algorithm):
    data = rng.integers(0, 4, (2000, 20))
    shares = bootstrap(data, 40, algorithm=algorithm, repair=False).adjacent[np.triu_indices(20, 1)]
    assert shares.mean() < 0.05
    resampled = [gsquare.pc(rng.choice(data, 2000), repair=False).edges for _ in range(5)]
    assert np.mean(list(map(len, resampled))) / 190 > 3 * shares.mean()


def test_true_edges_and_directions_are_stable_and_seeded(rng):
    a, b = rng.integers(0, 2, (2, 4000))
    data = pd.DataFrame({"a": a, "c": (a + b + rng.integers(0, 2, 4000)), "b": b})
    data = data.mask(rng.random(data.shape) < 0.05)
    stability = bootstrap(data, 30, rng=1, alpha=0.01)
    top = stability.to_frame().head(2)
    assert top[["source", "target"]].to_numpy().tolist() == [["a", "c"], ["b", "c"]]
    assert (top["forward"] > 0.8).all()
    assert (bootstrap(data, 30, rng=1, alpha=0.01, n_jobs=1).directed == stability.directed).all()


def test_the_true_graph_is_seldom_rejected():
    network = networks.load("child")
    verdicts = [check_graph(network.dag, network.frame(1000, seed)).rejected for seed in range(150)]
    assert np.mean(verdicts) <= 0.06


@pytest.mark.parametrize("edge", [("LVEDVOLUME", "PCWP"), ("HR", "CO"), ("VENTLUNG", "VENTALV")])
def test_a_deleted_strong_edge_ranks_first(edge):
    network = networks.load("alarm")
    dag = network.dag.copy()
    dag.remove_edge(*edge)
    verdict = check_graph(dag, network.frame(5000))
    assert verdict.rejected
    assert set(verdict.violations.loc[0, ["x", "y"]]) == set(edge)


def test_hidden_nodes_must_be_declared(chain):
    frame = pd.DataFrame(chain, columns=list("abcd"))
    dag = nx.DiGraph([("u", "a"), ("u", "b"), ("b", "c")])
    assert list(check_graph(dag, frame, hidden=["u"]).results.queries) == [("a", "c", ("b",))]
    with pytest.raises(ValueError, match="no column 'u'"):
        check_graph(dag, frame)
    assert not check_graph(nx.DiGraph([("a", "b")]), frame).rejected

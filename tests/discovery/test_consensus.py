"""A consensus is a valid graph, whatever the votes, and shows them."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import gsquare
from benchmarks.networks import random_dag, random_network
from gsquare.discovery.bootstrap import Stability
from gsquare.discovery.consensus import vote_cpdag, vote_pag
from gsquare.graph.cpdag import ARROW, TAIL
from tests.discovery.test_validity import constraints, knowledge_about, shared_marks
from tests.discovery.truth import as_dag


def random_votes(seed, size=6):
    rng = np.random.default_rng(seed)
    dag = random_dag(size, 3, rng)
    known = constraints(knowledge_about(dag, rng), list(dag))
    kept = np.triu(rng.random((size, size)) < 0.6, 1)
    kept = (kept | kept.T | known.required | known.required.T) & ~(
        known.forbidden & known.forbidden.T
    )
    return kept, rng.dirichlet([0.5] * 3, (size, size)).T, known


def matrix(marks):
    return np.array([[row.get(b, 0) for b in range(len(marks))] for row in marks])


@pytest.mark.parametrize("seed", range(30))
def test_any_votes_give_the_class_of_a_dag_that_obeys(seed):
    kept, (first, second, _), known = random_votes(seed)
    directed = (np.triu(first) + np.triu(second).T) * kept
    marks = matrix(vote_cpdag(kept, kept * 1.0, directed, known))
    arcs = (marks == TAIL) & (marks.T == ARROW)
    assert arcs[known.required].all()
    assert not (known.forbidden & (marks == TAIL)).any()
    pairs = np.argwhere(np.triu(marks)).tolist()
    pairs = [(b, a) if arcs[b, a] else (a, b) for a, b in pairs]
    edges = [gsquare.Edge(a, b, marks[a, b], marks[b, a]) for a, b in pairs]
    dag = gsquare.Graph(range(len(marks)), "cpdag", edges).to_dag()
    assert (shared_marks(nx.to_numpy_array(dag) > 0, known) == marks).all()


@pytest.mark.parametrize("seed", range(30))
def test_any_votes_give_an_ancestral_graph_that_obeys(seed):
    kept, (heads, tails, _), known = random_votes(seed)
    marks = matrix(vote_pag(kept, kept * 1.0, heads * kept, tails * kept, known))
    assert as_dag(marks) is not None
    assert ((marks == TAIL) & (marks.T == ARROW))[known.required].all()
    assert (marks[known.forbidden & (marks != 0)] == ARROW).all()


@pytest.mark.parametrize("algorithm", ["pc", "fci"])
def test_the_tables_agree(algorithm):
    stability = gsquare.bootstrap(random_network(10, 1).frame(600), 8, algorithm=algorithm)
    graph = pickle.loads(pickle.dumps(stability)).consensus()
    assert graph.kind == {"pc": "cpdag", "fci": "pag"}[algorithm]
    keys = ["source", "target", "frequency", "forward"]
    assert len(graph.to_frame().merge(stability.to_frame(), on=keys)) == len(graph.edges) > 3
    assert ((graph.marks != 0) == (stability.adjacent >= 0.5)).all()
    assert ((stability.consensus(1).marks != 0) == (stability.adjacent == 1)).all()


def test_edges_carry_and_explain_their_frequencies(rng):
    a, b, d = rng.integers(0, 2, (3, 3000))
    data = pd.DataFrame({"c": a - b + rng.integers(0, 2, 3000), "a": a, "b": b, "d": d})
    graph = gsquare.bootstrap(data, 10, alpha=0.001).consensus()
    assert [(str(e), e.frequency, e.forward, e.sign) for e in graph.edges] == [
        ("a --> c", 1, 1, 1),
        ("b --> c", 1, 1, -1),
    ]
    assert "100% of 10 resamples, as a → c in 100%" in graph.explain("c", "a")
    assert "joined in 0% of 10 resamples. The threshold is 50%." in graph.explain("a", "d")
    assert "frequency" not in gsquare.pc(data).to_frame()


@pytest.mark.parametrize("threshold", [0, 50, np.nan, "half", True])
def test_a_threshold_is_a_share(threshold):
    with pytest.raises((TypeError, ValueError), match="threshold must be"):
        Stability(["a", "b"], 1, *np.zeros((2, 2, 2))).consensus(threshold)

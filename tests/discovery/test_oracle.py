"""With a perfect test the searches are exact. GSQUARE_THOROUGH=1 runs thousands of graphs."""

import os

import networkx as nx
import numpy as np
import pytest

import gsquare
from benchmarks.graphs import true_cpdag
from benchmarks.networks import random_dag
from gsquare import Knowledge, Oracle
from gsquare.graph import pag
from tests.discovery.truth import true_mag, true_pag

SEEDS = range(4000 if os.environ.get("GSQUARE_THOROUGH") else 120)


def dag_from(text):
    """'ab bc' is a → b → c. Capital letters are hidden."""
    dag = nx.DiGraph(list(map(tuple, text.split())))
    return dag, [node for node in dag if node.isupper()]


def with_hidden_causes(dag, count, rng):
    hidden = [f"H{i}" for i in range(count)]
    nodes = list(dag)
    dag.add_edges_from((h, nodes[i]) for h in hidden for i in rng.choice(len(nodes), 2, False))
    return dag, hidden


def assert_sound(dag, hidden):
    marks, mag = gsquare.fci(Oracle(dag, hidden)).marks, true_mag(dag, hidden)
    assert ((marks == mag) | ((marks == 2) & (mag != 0))).all()
    return marks, mag


def test_pc_returns_the_true_cpdag():
    for rng in map(np.random.default_rng, SEEDS):
        dag = random_dag(int(rng.integers(2, 11)), rng.uniform(1, 4), rng)
        graph = gsquare.pc(Oracle(dag))
        assert (graph.marks == true_cpdag(dag)).all()
        assert (true_cpdag(graph.to_dag()) == graph.marks).all()


def test_pc_with_knowledge_directs_what_all_consistent_dags_share():
    """This is where Meek's fourth rule is needed."""
    dag, _ = dag_from("ab ac ad cd db")
    graph = gsquare.pc(Oracle(dag), knowledge=Knowledge(required=[("c", "d")]))
    assert "a --> b" in map(str, graph.edges)
    assert "rule 4" in graph.explain("a", "b")


def test_fci_adjacencies_and_marks_agree_with_the_hidden_dag():
    for rng in map(np.random.default_rng, SEEDS):
        dag = random_dag(int(rng.integers(4, 11)), rng.uniform(1, 3), rng)
        assert_sound(*with_hidden_causes(dag, rng.integers(1, 6), rng))


def test_fci_leaves_a_circle_only_where_equivalent_graphs_differ():
    for rng in map(np.random.default_rng, SEEDS[::4]):
        dag = random_dag(int(rng.integers(4, 7)), 2, rng)
        marks, mag = assert_sound(*with_hidden_causes(dag, rng.integers(0, 3), rng))
        if np.count_nonzero(mag) <= 16:
            assert (marks == true_pag(mag)).all()


NEEDS_POSSIBLE_DSEP = [
    "Sa Sb Td Te be fb cf ch hd da pa qe",
    "Sx Su Ty Tv uy vx zu zv",
    "Sx Su Ty Tv uy vx zu zv Pz Pa Qw Qb aw bz ca cb wv",  # One separation needs the other.
]


@pytest.mark.parametrize("text", NEEDS_POSSIBLE_DSEP)
def test_fci_finds_separations_beyond_neighbours(text):
    dag, hidden = dag_from(text)
    marks, _ = assert_sound(dag, hidden)
    assert np.count_nonzero(gsquare.pc(Oracle(dag, hidden)).marks) > np.count_nonzero(marks)


def test_fci_on_random_extensions_of_those_graphs():
    for rng in map(np.random.default_rng, SEEDS):
        dag, hidden = dag_from(NEEDS_POSSIBLE_DSEP[rng.integers(3)])
        dag.add_nodes_from("mn")
        nodes = list(dag)
        for a, b in rng.choice(nodes, (rng.integers(1, 6), 2)).tolist():
            if not nx.has_path(dag, b, a):
                dag.add_edge(a, b)
        assert_sound(dag, [*hidden, *"mn"[: rng.integers(3)]])


class Selected(Oracle):
    """d-separation among the rows in which the nodes named by digits take one value."""

    def _separated(self, x, y, z):
        x, y, z = ({self.names[j] for j in group} for group in (x, y, z))
        return nx.is_d_separator(self._dag, x, y, z | set(filter(str.isdigit, self._dag)))


@pytest.mark.parametrize(
    ("rule", "text", "edge"),
    [
        (1, "ac bc cd", "c --> d"),
        (2, "ae ab cb da db eb Hc Ha", "a o-> b"),
        (3, "ab ac ad cb db", "a o-> b"),
        (4, "dc ac cb ab", "a --> b"),
        (5, "a1 b1 b2 c2 c3 d3 d4 a4", "a --- b"),
        (6, "a1 b1 b2 c2 c3 d3 d4 a4 ae", "a --o e"),
        (7, "a1 b1 b2 c2 c3 d3 d4 a4 ae ef", "e --o f"),
        (9, "ab ac bd cd", "b --> d"),
        (10, "ad ac bc db ea ed eb ec", "e --> c"),
    ],
)
def test_each_rule_has_a_case_that_needs_it(monkeypatch, rule, text, edge):
    dag, hidden = dag_from(text)
    oracle = Selected(dag, [*hidden, *filter(str.isdigit, dag)])
    assert edge in map(str, gsquare.fci(oracle).edges)
    others = [
        [f for f in group if not f.__name__.startswith(f"rule_{rule}_")] for group in pag.RULES
    ]
    monkeypatch.setattr(pag, "RULES", others)
    assert edge not in map(str, gsquare.fci(oracle).edges)


def test_rule_8_on_a_graph_that_no_other_rule_can_finish(monkeypatch):
    """Knowledge gives a → c → b, and rule 2 then a o→ b."""
    oracle = Oracle(dag_from("ac cb ab")[0])
    knowledge = Knowledge(required=[("a", "c"), ("c", "b")])
    assert "a --> b" in map(str, gsquare.fci(oracle, knowledge=knowledge).edges)
    monkeypatch.setattr(pag, "RULES", [*pag.RULES[:2], pag.RULES[2][1:]])
    assert "a o-> b" in map(str, gsquare.fci(oracle, knowledge=knowledge).edges)


def test_the_markov_blanket_is_parents_children_and_spouses():
    for rng in map(np.random.default_rng, SEEDS):
        dag = random_dag(int(rng.integers(2, 11)), rng.uniform(1, 3), rng)
        assert set(gsquare.markov_blanket(Oracle(dag), "v0")) == set(nx.moral_graph(dag)["v0"])


def test_a_cyclic_graph_is_refused():
    with pytest.raises(ValueError, match="directed cycle"):
        Oracle(dag_from("ab ba")[0])

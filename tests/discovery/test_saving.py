"""Graphs survive files, are compared with the truth, and fit the other functions."""

import math
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from gsquare import Edge, Graph, Knowledge, Oracle, check_graph, compare, fci, pc, read_graph
from gsquare._names import Names
from gsquare.cli.commands import main
from gsquare.graph.graph import Findings
from gsquare.graph.knowledge import as_knowledge

RELEASED = Path(__file__).parent.parent / "released"
both_formats = pytest.mark.parametrize("file", ["g.json", "g.graphml"])


@both_formats
@pytest.mark.parametrize("names", ["abcd", [3, 1, 0, 7], np.arange(4), [("x", 1), 2.5, "<é&", "7"]])
def test_every_field_survives(tmp_path, file, names):
    a, b, c, d = names
    edges = [
        Edge(d, a, 2, 2, 0.1, 1e-300, (b, c), -1, 0.9, 0.2),
        Edge(c, b, 1, 1, math.nan, 0.0),
        Edge(a, b, -1, 1, np.float64(1 / 3), sign=1, frequency=1.0, forward=0.0),
        Edge(d, c, -1, 2),
    ]
    findings = Findings({a: b}, [(c, d)], {b: (a, c)}, (a,), (b,), (d,))
    graph = Graph(names, "pag", edges, findings)
    graph.save(tmp_path / file)
    loaded = read_graph(tmp_path / file)
    assert loaded == graph
    assert list(map(str, loaded.edges)) == list(map(str, edges))
    assert loaded != Graph(names, "pag", [replace(edges[0], sign=1), *edges[1:]], findings)


@both_formats
@pytest.mark.parametrize("old", ["pc.json", "fci.json", "directed.graphml", "undirected.graphml"])
def test_released_graphs_survive(tmp_path, file, old):
    (graph := read_graph(RELEASED / old)).save(tmp_path / file)
    assert read_graph(tmp_path / file) == graph
    assert graph.edges[0].frequency == (0.8 if old == "pc.json" else None)


def test_refusals(tmp_path):
    with pytest.raises(ValueError, match="must end in"):
        Graph("ab", "cpdag", []).save(tmp_path / "g.txt")
    with pytest.raises(ValueError, match="one name"):
        Graph([1, "1"], "cpdag", []).save(tmp_path / "g.json")


def test_compare_counts():
    truth = nx.DiGraph(["ac", "bc", "cd"])
    graph = Graph("dcba", "cpdag", [Edge(*"ac", -1, 1), Edge(*"cd", -1, -1), Edge(*"ab", -1, 1)])
    assert list(vars(compare(graph, truth)).values()) == [3, 1, 1, 1, 2 / 3, 2 / 3, 1 / 2, 1 / 3]
    with pytest.raises(ValueError, match="lacks"):
        compare(graph, nx.DiGraph(["ab"]))


def test_the_command_compares(tmp_path, capsys):
    (tmp_path / "truth").write_text("a -> b")
    Graph("ab", "cpdag", [Edge(*"ab", -1, -1)]).save(tmp_path / "g.json")
    main(["compare", str(tmp_path / "g.json"), str(tmp_path / "truth")])
    assert capsys.readouterr().out.splitlines()[1].startswith("0 ")


def test_background_knowledge():
    from causallearn.graph.GraphNode import GraphNode
    from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge

    theirs = BackgroundKnowledge()
    theirs.add_required_by_node(GraphNode("X1"), GraphNode("b"))
    theirs.add_forbidden_by_pattern("c", ".*")
    theirs.add_node_to_tier(GraphNode("c"), 3).add_node_to_tier(GraphNode("a"), 0)
    assert as_knowledge(theirs, Names("abc")) == Knowledge(
        [("c", "a"), ("c", "b")], [("a", "b")], [["a"], ["c"]]
    )
    assert [e.symbol for e in pc(Oracle(nx.DiGraph(["ab", "bc"])), knowledge=theirs).edges] == [
        "-->"
    ] * 2


def test_a_true_dag_is_taken_as_its_class():
    truth, known = nx.DiGraph(["ab", "bc", "cd", "ed"]), Knowledge(tiers=["a", "b"])
    assert compare(pc(Oracle(truth)), truth).shd == 0
    assert compare(fci(Oracle(truth, ["b"])), truth).shd == 0
    informed = pc(Oracle(truth), knowledge=known)
    assert (compare(informed, truth).shd, compare(informed, truth, known).shd) == (2, 0)


def test_check_takes_a_graph():
    assert not check_graph(read_graph(RELEASED / "pc.json"), RELEASED / "data.csv").rejected


@pytest.mark.parametrize("search", [pc, fci])
def test_a_learned_graph_survives(tmp_path, search):
    table = pd.read_csv(RELEASED / "data.csv")
    for data in table, table.set_axis(range(10, 10 + table.shape[1]), axis=1):
        graph = search(data)
        for file in "g.json", "g.graphml":
            graph.save(tmp_path / file)
            assert read_graph(tmp_path / file) == graph
    for file in "g.dot", "g.svg", "g.PNG":
        graph.save(tmp_path / file)
        assert (tmp_path / file).stat().st_size

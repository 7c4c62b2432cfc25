"""Knowledge and graph files that people and other tools write."""

import networkx as nx
import pytest

from gsquare import Knowledge, read_graph, read_knowledge
from gsquare.graph.files import as_dag

TETRAD = "Graph Nodes:\na;b;c\n\nGraph Edges:\n"


def test_tetrad_knowledge(tmp_path):
    text = "/knowledge\naddtemporal\n2 c\n1* a b\nforbiddirect\na c\nrequiredirect\nb c"
    (tmp_path / "k").write_text(text)
    forbidden = [("a", "c"), ("a", "b"), ("b", "a")]
    assert read_knowledge(tmp_path / "k") == Knowledge(forbidden, [("b", "c")], [["a", "b"], ["c"]])


def test_tetrad_graph(tmp_path):
    (tmp_path / "g").write_text(TETRAD + "1. a <-o b\n2. a --> c dd nl\nGraph Attributes:\nBIC: 1")
    graph = read_graph(tmp_path / "g")
    assert (graph.kind, list(map(str, graph.edges))) == ("pag", ["b o-> a", "a --> c"])
    with pytest.raises(ValueError, match="PAG"):
        as_dag(graph)


def test_undirected_graphml(tmp_path):
    nx.write_graphml(nx.path_graph("abc"), tmp_path / "g.graphml")
    graph = read_graph(tmp_path / "g.graphml")
    assert list(map(str, graph.edges)) == ["a --- b", "b --- c"]
    assert as_dag(graph).number_of_edges() == 2


@pytest.mark.parametrize(
    ("read", "name", "text", "cause"),
    [
        (read_graph, "g.json", '{"format": "gsquare graph", "version": 1}', "edges"),
        (read_graph, "g.graphml", "<graphml", "g.graphml"),
        (read_graph, "g", TETRAD + "1. a --> z", "'z'"),
        (read_graph, "g", "a -> b -> a", "cycle"),
        (read_knowledge, "k", "/knowledge\nforbiddirect\na* b", "Wildcards"),
        (read_knowledge, "k", "tier = []", "tiers"),
    ],
)
def test_bad_files(tmp_path, read, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=cause):
        read(tmp_path / name)

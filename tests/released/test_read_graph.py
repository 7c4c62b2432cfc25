"""Stored graphs are read with their marks."""

from pathlib import Path

import pytest

from gsquare import read_graph


@pytest.mark.parametrize(
    ("name", "symbol"), [("pc.json", "---"), ("undirected.graphml", "---"), ("fci.json", "o-o")]
)
def test_each_edge_is_read_once(name, symbol):
    edges = read_graph(Path(__file__).parent / name).edges
    assert [e.symbol for e in edges if {e.source, e.target} == {"rain", "umbrella"}] == [symbol]

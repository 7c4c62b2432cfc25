"""Files that gsquare 0.1 (commit c91de57) wrote or read still open. Never regenerate them.

`data.csv` is simulated, and `knowledge.toml` is an input. That commit made the others:

    gsquare pc data.csv --bootstrap 10 -o pc.json -o undirected.graphml
    gsquare fci data.csv -o fci.json
    gsquare pc data.csv --drop umbrella,depth --knowledge knowledge.toml -o directed.graphml
    gsquare scan data.csv wet --given rain -o tests.json

and, with causal-learn's `pc` on `columns` below:

    pc(columns("slip"), indep_test=GSquare, cache_path="gsquare.jsonl")
    pc(columns("depth"), indep_test=DiscGSquare, binning="adaptive",
       cache_path="disc_gsquare.jsonl")
"""

import json
import shutil
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest

from gsquare.cli.commands import main
from gsquare.plugins.causallearn import DiscGSquare, GSquare


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent, tmp_path / "released"))


def columns(last):
    return pd.read_csv("data.csv")[["rain", "sprinkler", "wet", last]].to_numpy(float)


def document(name):
    return json.loads(Path(name).read_text())


@pytest.mark.parametrize(
    ("plugin", "last", "options"),
    [(GSquare, "slip", {}), (DiscGSquare, "depth", {"binning": "adaptive"})],
)
def test_a_plugin_answers_from_its_file(plugin, last, options):
    path = Path(f"{plugin.method}.jsonl")
    written = path.read_text()
    answers = [json.loads(line) for line in written.splitlines()[1:] if line]
    assert len(answers) > 6
    fresh = plugin(columns(last), **options)
    for _ in range(2):  # The default adds its own answers in the first run, and reads them later.
        default = plugin(columns(last), cache_path=path, **options)
        assert [default(x, y, z) for x, y, *z, _ in answers] == [
            fresh(x, y, z) for x, y, *z, _ in answers
        ]
    grown = path.read_text()
    assert grown.startswith(written)
    assert len(grown.splitlines()) == len(written.splitlines()) + len(answers)
    plain = plugin(columns(last), cache_path=path, statistic="g2", **options)
    for x, y, *z, pvalue in answers:
        assert plain(x, y, z) == pvalue
    assert path.read_text() == grown  # A new answer would have been appended.


@pytest.mark.parametrize(("graph", "implied"), [("pc.json", 36), ("directed.graphml", 17)])
def test_check_reads_a_graph(graph, implied, capsys):
    main(["check", "data.csv", graph])
    assert f"agree with all {implied} implied" in "".join(capsys.readouterr())


def test_check_reads_a_pag_and_says_why_it_cannot_be_checked(capsys):
    with pytest.raises(SystemExit):
        main(["check", "data.csv", "fci.json"])
    assert "PAG" in capsys.readouterr().err


def test_networkx_reads_undirected_edges_as_two_arcs():
    graph = nx.read_graphml("undirected.graphml")
    assert graph.graph["kind"] == "cpdag"
    assert {("season", "crowd"), ("crowd", "season"), ("rain", "wet")} <= set(graph.edges)
    assert not graph.has_edge("wet", "rain")


def test_knowledge_is_obeyed():
    main(["pc", "data.csv", "--knowledge", "knowledge.toml", "-o", "new.json"])
    edges = document("new.json")["edges"]
    assert ("season", "crowd", "arrow") in {
        (e["source"], e["target"], e["target_mark"]) for e in edges
    }


def test_a_table_of_tests_keeps_its_fields():
    main(["scan", "data.csv", "wet", "--given", "rain", "-o", "new.json"])
    old, new = document("tests.json"), document("new.json")
    assert (new["format"], new["version"]) == (old["format"], old["version"])
    assert {test["y"] for test in new["tests"]} == {test["y"] for test in old["tests"]}
    assert new["tests"][0].keys() >= old["tests"][0].keys()

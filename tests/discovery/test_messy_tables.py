"""Ordinary features of real tables leave the graph right, and the graph says what it met."""

import functools
import io
import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
import tqdm

from benchmarks import networks
from gsquare import DiscCITest, Knowledge, fci, pc
from gsquare.graph.pag import PAG

SEARCHES = pytest.mark.parametrize("search", [pc, fci])
N = 1500


def pairs(graph):
    return {"".join(sorted([edge.source, edge.target])) for edge in graph.edges}


def arcs(graph):
    return {edge.source + edge.target for edge in graph.edges if edge.symbol == "-->"}


@functools.cache
def table(kind):
    """A discrete network, or a → c ← b with c → d → e, measured or on five-point scales."""
    if kind == "network":
        return networks.load("child").frame(N)
    a, b, c, d, e = np.random.default_rng(1).normal(size=(5, N))
    c += a + b
    d += c / 2
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "e": e + d})
    return frame if kind == "continuous" else frame.apply(pd.qcut, q=5, labels=False)


TABLES = pytest.mark.parametrize("kind", ["network", "continuous", "scales"])
IDENTIFIERS = {
    "row number": np.arange(N),
    "code": [f"R-{i:05}" for i in range(N)],
    "code with repeats": [f"R-{i % (N - 25):05}" for i in range(N)],
    "free text": [f"Called back on day {i}" if i % 10 else "No answer" for i in range(N)],
}
UNRELATED = {
    "continuous": lambda rng: rng.lognormal(size=N),
    "binary": lambda rng: rng.random(N) < 0.3,
    "count": lambda rng: rng.poisson(3, N),
    "unordered": lambda rng: rng.choice(list("pqrstuv"), N),
    "constant": lambda _: np.ones(N),
    "with gaps": lambda rng: np.where(rng.random(N) < 0.6, np.nan, rng.integers(3, size=N)),
}


@SEARCHES
@TABLES
@pytest.mark.parametrize("identifier", IDENTIFIERS)
def test_an_identifier_is_set_aside_with_a_note(search, kind, identifier):
    data = table(kind).sort_values(table(kind).columns[0])  # The identifier then predicts it.
    graph = search(data.assign(key=IDENTIFIERS[identifier]))
    assert graph.findings.identifiers == ("key",)
    assert "Set aside as identifiers or free text: key." in graph.notes
    assert "key was set aside" in graph.explain("key", data.columns[0])
    assert (graph.marks == np.pad(search(data).marks, (0, 1))).all()


@SEARCHES
@TABLES
@pytest.mark.parametrize("extra", UNRELATED)
def test_an_unrelated_column_leaves_the_rest_unchanged(search, kind, extra, rng):
    graph = search(table(kind).assign(Extra=UNRELATED[extra](rng)), 0.01)
    assert (graph.marks[:-1, :-1] == search(table(kind), 0.01).marks).all()


def test_notes_list_the_kinds_of_columns(rng):
    data = {name: UNRELATED[name](rng) for name in ("continuous", "binary", "unordered")}
    assert pc(data).notes == [
        "Continuous: continuous.",
        "Ordered or binary: binary.",
        "Unordered: unordered.",
    ]


@pytest.mark.parametrize(
    ("tiers", "expected"),
    [("abcz", {"ab", "bc", "bz"}), ("azbc", {"az", "zb"})],
    ids=["later", "earlier"],
)
def test_a_copy_respects_the_tiers(chain, tiers, expected):
    data = pd.DataFrame(chain[:, :3], columns=list("abc")).assign(z=chain[:, 1] + 10)
    found = arcs(pc(data, 0.01, knowledge=Knowledge(tiers=list(tiers))))
    assert len(found) == 3
    assert found >= expected
    assert all(tiers.index(cause) < tiers.index(effect) for cause, effect in found)


@SEARCHES
def test_one_measurement_in_two_units_keeps_its_effect(search, rng):
    celsius = rng.normal(15, 8, N).round(1)
    data = {"c": celsius, "f": (celsius * 1.8 + 32).round(), "y": celsius + rng.normal(0, 5, N)}
    assert pairs(search(data)) & {"cy", "fy"}


def test_the_factors_of_an_experiment_all_point_to_its_outcome(rng):
    design = np.tile(list(itertools.product(range(3), repeat=4)), (12, 1))
    outcome = design.sum(axis=1) + rng.normal(size=len(design)) > 4
    graph = pc(pd.DataFrame(design, columns=list("abcd")).assign(y=outcome))
    assert pairs(graph) == arcs(graph) == {"ay", "by", "cy", "dy"}


@SEARCHES
@pytest.mark.parametrize("kind", ["continuous", "scales"])
def test_explain_says_that_a_pair_could_not_be_tested(search, kind):
    data = table(kind)[["d", "e"]]
    graph = search(data.where(np.arange(N)[:, None] % 2 == [0, 1]))
    for each in graph, pickle.loads(pickle.dumps(graph)):
        assert "could not be tested" in each.explain("d", "e")


def test_explain_says_that_an_edge_could_not_be_tested():
    data = table("continuous")[["a", "b", "c"]].copy()
    data.loc[::2, "a"], data.loc[1::2, "b"] = np.nan, np.nan
    graph = pc(data, knowledge=Knowledge(required=[("b", "c")], tiers=["a", "c"]))
    assert "a --> c: it improves the score. They could not be tested" in graph.explain("a", "c")


def test_explain_says_that_the_score_overruled_a_test():
    counts = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "n": [268, 232, 232, 268]}
    graph = pc(pd.DataFrame(counts), weights="n")  # p = 0.02, which does not pay for an edge.
    assert not graph.edges
    assert "the score overruled the test" in graph.explain("a", "b")


def test_notes_say_when_the_graph_fits_badly():
    data = table("continuous")
    assert not any("badly" in note for note in pc(data).notes)
    note = pc(data, max_depth=0).notes[-1]  # With one parent each, there can be no collider.
    assert note.startswith("The graph fits the data badly")


@SEARCHES
@pytest.mark.parametrize(
    ("terminal", "progress", "shown"),
    [(True, None, True), (False, None, False), (True, False, False), (False, True, True)],
)
def test_progress_shows_on_a_terminal(search, terminal, progress, shown, monkeypatch):
    stderr, bar = io.StringIO(), tqdm.tqdm
    stderr.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stderr)
    monkeypatch.setattr(tqdm, "tqdm", lambda **given: bar(**given | {"delay": 0, "mininterval": 0}))
    search(table("scales"), progress=progress)
    assert "Orders" in stderr.getvalue() if shown else not stderr.getvalue()


@pytest.mark.parametrize("search", [pc, fci])
def test_a_real_cohort_has_no_plain_dependence_unexplained(search):
    cohort = pytest.importorskip("causaldata").nhefs.load_pandas().data
    graph, test = search(cohort), DiscCITest(cohort)
    pag = PAG([set() for _ in graph.names], lambda _a, _b: None)
    pag.marks = [{b: row[b] for b in np.flatnonzero(row).tolist()} for row in graph.marks]
    aside = set(test.columns.find_all(list(graph.findings.identifiers)))
    apart = [p for p in np.argwhere(np.triu(~pag.connected())).tolist() if aside.isdisjoint(p)]
    assert apart
    assert min(test.pvalue_at(a, b, ()) for a, b in apart) > 1e-10


def cancelling_paths(seed, n=3000):
    """x raises y directly, and lowers it by as much through m."""
    rng = np.random.default_rng(seed)
    x, other, extra = rng.normal(size=(3, n))
    m, w = 0.6 * x + rng.normal(size=n), 0.5 * x + rng.normal(size=n)
    y = 0.3 * x - 0.5 * m + other + 0.5 * extra + rng.normal(size=n)
    gappy = np.where(rng.random(n) < 0.05, np.nan, other)
    return {"x": x, "m": m, "w": w, "y": y, "gappy": gappy, "extra": extra}


@pytest.mark.parametrize("seed", range(3))
def test_a_few_gaps_do_not_let_cancelling_paths_remove_an_edge(seed):
    edges = pc(cancelling_paths(seed)).edges
    assert {"x", "y"} in [{edge.source, edge.target} for edge in edges]


def test_explain_says_when_the_implied_independence_fails(monkeypatch):
    monkeypatch.setattr("gsquare.discovery.scored._restore_cancelled", lambda *_: None)
    graph = pc(cancelling_paths(0))
    assert "But the graph implies that they are independent" in graph.explain("x", "y")
    assert "fits the data badly" in graph.notes[-1]

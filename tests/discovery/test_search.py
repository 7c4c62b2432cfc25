import os
import pickle
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from causallearn.search.ConstraintBased.PC import pc as their_pc
from causallearn.utils.cit import CIT

import gsquare
from benchmarks import networks
from benchmarks.graphs import errors, true_cpdag
from gsquare import CITest, Knowledge, Oracle, fci, pc
from gsquare.citest.queries import Queries

SEARCHES = pytest.mark.parametrize("search", [pc, fci])


def edges(graph):
    return {frozenset([(e.source, e.source_mark), (e.target, e.target_mark)]) for e in graph.edges}


def pairs(graph):
    return {"".join(sorted([edge.source, edge.target])) for edge in graph.edges}


def arcs(graph):
    return [(edge.source, edge.target) for edge in graph.edges if edge.symbol == "-->"]


def noisy(values, rng, flips=0.15):
    return values ^ (rng.random(len(values)) < flips)


@pytest.fixture
def frame(chain):
    return pd.DataFrame(chain, columns=list("abcd"))


@pytest.fixture(scope="module")
def insurance():
    return networks.load("insurance").frame(2000)


@pytest.mark.parametrize("name", ["alarm", "child", "hailfinder"])
def test_the_textbook_skeleton_equals_causal_learns(name):
    data = networks.load(name).sample(600)
    theirs = their_pc(data, 0.05, "gsq", show_progress=False).G.graph
    assert ((pc(data, calibration="chi2", repair=False).marks != 0) == (theirs != 0)).all()


@SEARCHES
@pytest.mark.parametrize("name", ["alarm", "hailfinder", "water", "win95pts"])
def test_no_graph_changes_with_the_order_of_columns_or_rows_or_with_threads(search, name, rng):
    data = networks.load(name).frame(1500)
    shuffled = data[rng.permutation(data.columns)].sample(frac=1, random_state=0)
    assert edges(search(data, n_jobs=1)) == edges(search(shuffled, n_jobs=3))


def test_an_arrays_graph_does_not_change_with_column_order(alarm, rng):
    order = rng.permutation(37)
    assert (pc(alarm[:, order]).marks == pc(alarm).marks[np.ix_(order, order)]).all()


def test_no_graph_changes_with_the_hash_seed_and_nothing_is_printed(insurance, tmp_path):
    insurance.to_pickle(tmp_path / "data.pkl")
    script = (
        "import gsquare as g, pandas; d = pandas.read_pickle('data.pkl'); print(g.pc(d), g.fci(d))"
    )
    for seed in "1", "2":
        run = subprocess.run(
            [sys.executable, "-c", script],
            cwd=tmp_path,
            env=os.environ | {"PYTHONHASHSEED": seed},
            capture_output=True,
            text=True,
            check=True,
        )
        assert (run.stdout, run.stderr) == (f"{pc(insurance)} {fci(insurance)}\n", "")


def test_repair_lowers_the_errors(insurance):
    truth = true_cpdag(networks.load("insurance").dag)
    (plain_shd, plain_f1), (shd, f1) = (
        errors(pc(insurance, repair=r).marks, truth) for r in (False, True)
    )
    assert shd < plain_shd
    assert f1 > plain_f1 + 0.03


@pytest.mark.parametrize("repair", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_there_is_never_a_directed_cycle(seed, repair):
    graph = pc(networks.random_network(20, seed, 5).sample(300), alpha=0.2, repair=repair)
    assert nx.is_directed_acyclic_graph(nx.DiGraph(arcs(graph)))


def test_independent_columns_get_few_edges(rng):
    assert len(pc(rng.integers(0, 3, (1000, 30))).edges) < 0.02 * 30 * 29 / 2


@SEARCHES
@pytest.mark.parametrize("max_depth", [0, 1, 2])
def test_max_depth_binds_every_phase(search, max_depth, insurance, monkeypatch):
    widths, renumber = [], Queries.renumbered

    def spy(queries, numbers):
        widths.extend(len(x) + len(y) + len(z) for x, y, z in queries)
        return renumber(queries, numbers)

    monkeypatch.setattr(Queries, "renumbered", spy)
    search(insurance, max_depth=max_depth)
    assert max(widths) == 2 + max_depth


@SEARCHES
@pytest.mark.parametrize("seed", range(8))
def test_knowledge_is_always_obeyed(search, seed, insurance):
    rng = np.random.default_rng(seed)
    order = rng.permutation(insurance.columns).tolist()
    drawn = [tuple(order[i] for i in rng.choice(27, 2, replace=False)) for _ in range(150)]
    required = [tuple(sorted(pair, key=order.index)) for pair in drawn[:6]]
    forbidden = [pair for pair in drawn[6:] if pair not in required]
    tiers = order[:5], order[8:16], order[20:]
    graph = search(insurance, knowledge=Knowledge(forbidden, required, tiers))
    assert set(required) <= set(arcs(graph))
    ruled_out = forbidden + [(b, a) for i in (1, 2) for b in tiers[i] for a in tiers[i - 1]]
    for a, b in ruled_out:
        assert graph.marks[graph.names.index(a), graph.names.index(b)] in (0, 1)
    if search is pc:
        assert nx.is_directed_acyclic_graph(nx.DiGraph(arcs(graph)))


def test_knowledge_saves_tests(insurance):
    order = list(nx.topological_sort(networks.load("insurance").dag))
    counts = []
    for knowledge in None, Knowledge(tiers=order):
        test = CITest(insurance, n_jobs=1)
        pc(test, knowledge=knowledge, repair=False)
        counts.append(test.cache_info().hits + test.cache_info().misses)
    assert counts[1] < 0.7 * counts[0]


@SEARCHES
def test_forbidding_a_chains_ends_invents_no_collider_and_hides_none(search, frame):
    apart = Knowledge(forbidden=[("a", "c"), ("c", "a")])
    assert not (search(frame, knowledge=apart).marks == 1).any()
    collider = Oracle(nx.DiGraph([("a", "b"), ("c", "b")]))
    assert edges(search(collider, knowledge=apart)) == edges(search(collider))


@pytest.mark.parametrize(
    ("knowledge", "message"),
    [
        ({"required": [("a", "b")], "forbidden": [("a", "b")]}, "both required and forbidden"),
        ({"required": [("a", "b"), ("b", "c"), ("c", "a")]}, "form a cycle"),
        ({"required": [("c", "b"), ("b", "a")], "tiers": ["a", "c"]}, "form a cycle"),
        ({"tiers": [["a"], ["a", "b"]]}, "'a' is in both tier 0 and tier 1"),
        ({"required": ("a", "b")}, "pairs"),
        ({"required": [("a", "bb")]}, "no column 'bb'"),
    ],
)
def test_bad_knowledge_is_refused(frame, knowledge, message):
    with pytest.raises(ValueError, match=message):
        pc(frame, knowledge=Knowledge(**knowledge))


@pytest.mark.parametrize(
    "options", [{"alpha": 5}, {"max_depth": -1}, {"knowledge": {}}, {"alfa": 1}]
)
def test_bad_options_are_named(frame, options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        pc(frame, **options)


@SEARCHES
def test_copies_stay_connected_and_are_reported(search, frame):
    graph = search(frame.assign(e=2 - frame["b"], f=frame["b"].map(str)), alpha=0.01)
    assert pairs(graph) == {"ab", "bc", "be", "bf"}
    assert graph.findings.copies == {"e": "b", "f": "b"}
    assert "e is a copy of b" in graph.explain("a", "e")


@SEARCHES
def test_knowledge_about_a_copy(search, frame):
    frame = frame.assign(e=frame["a"] + 1)
    apart = search(frame, 0.01, knowledge=Knowledge(forbidden=[("a", "e"), ("e", "a")]))
    assert (pairs(apart), apart.findings.copies) == ({"ab", "bc"}, {"e": "a"})
    directed = search(frame, 0.01, knowledge=Knowledge(required=[("e", "b")]))
    assert pairs(directed) == {"ae", "be", "bc"}


@SEARCHES
@pytest.mark.parametrize("seed", range(4))
def test_a_mostly_missing_column_removes_no_edge_by_dropping_rows(search, seed):
    rng = np.random.default_rng(seed)
    a = rng.integers(0, 2, 3000)
    data = {"a": a, "b": noisy(a, rng, 0.3), "c": np.where(np.arange(3000) < 30, a, np.nan)}
    assert "ab" not in pairs(search(data, repair=False))
    data["c"][0] = 1 - a[0]
    assert "ab" in pairs(search(data))


def test_a_mostly_missing_confounder_still_separates_on_enough_rows(rng):
    c = rng.integers(0, 2, 20_000)
    data = {
        "a": noisy(c, rng, 0.2),
        "b": noisy(c, rng, 0.2),
        "c": np.where(np.arange(len(c)) < 3000, c, np.nan),
    }
    assert pairs(pc(data, 0.01)) == {"ac", "bc"}


def test_a_hub_with_many_parents_does_not_take_exponential_work(rng):
    causes = rng.integers(0, 2, (20_000, 24))
    test = CITest(np.column_stack([causes, causes.sum(axis=1) + rng.integers(0, 2, 20_000) > 12]))
    graph = pc(test, 0.001)
    assert sum(24 in (edge.source, edge.target) for edge in graph.edges) == 24
    assert test.cache_info().misses < 200_000  # The textbook asks 24 × 2²³.


@SEARCHES
def test_a_function_and_its_source_do_not_both_lose_an_edge(search, rng):
    a = rng.integers(0, 4, 2000)
    graph = search({"a": a, "b": a // 2, "c": noisy(a // 2, rng)})
    assert pairs(graph) == {"ab", "bc"}
    assert graph.notes == ["Ordered or binary: a, b, c.", "b is a function of a."]


@SEARCHES
@pytest.mark.parametrize("linked", [False, True])
def test_missingness_driven_by_a_common_effect(search, linked, rng):
    x = rng.integers(0, 2, 10_000)
    y = noisy(x, rng, 0.4 if linked else 0.5)
    w = noisy(x & y, rng, 0.1) + noisy(x | y, rng, 0.1)
    data = {
        "x": np.where(rng.random(len(x)) < np.array([0.05, 0.7, 0.1])[w], np.nan, x),
        "y": y,
        "w": w,
    }
    assert "xy" in pairs(search(data, repair=False))
    graph = search(data)
    assert pairs(graph) == {"wx", "wy", "xy"} if linked else pairs(graph) == {"wx", "wy"}
    assert graph.findings.missingness == {"x": ("w",)}


def test_the_weighted_test_holds_its_level(rng):
    kept = 0
    for _ in range(200):
        x, y = rng.integers(0, 3, (2, 3000))
        w = noisy(x + y > 2, rng, 0.1)
        gaps = rng.random((2, 3000)) < np.where(w, 0.6, 0.05)
        graph = fci({"x": np.where(gaps[0], np.nan, x), "y": np.where(gaps[1], np.nan, y), "w": w})
        kept += "xy" in pairs(graph)
    assert kept <= 0.09 * 200


def test_values_missing_at_random_name_no_driver(insurance, rng):
    assert pc(insurance.mask(rng.random(insurance.shape) < 0.1)).findings.missingness == {}


def test_edges_carry_their_weakest_test(insurance):
    test = CITest(insurance)
    for edge in pc(test).edges:
        result = test.test(edge.source, edge.target, edge.given)
        assert (edge.pvalue, edge.bits) == pytest.approx((result.pvalue, result.bits_corrected))
        assert edge.pvalue <= 0.05


def test_explain(frame, insurance):
    graph = pickle.loads(pickle.dumps(pc(frame)))
    assert "independent given b (p = " in graph.explain("a", "c")
    assert "Nothing settles its direction" in graph.explain("a", "b")
    collider = pc(Oracle(nx.DiGraph([("a", "b"), ("c", "b"), ("b", "d")])))
    assert "a → b ← c is a collider" in collider.explain("b", "a")
    assert "rule 1" in collider.explain("b", "d")
    full = pc(insurance)
    told = [full.explain(a, b) for i, a in enumerate(full.names) for b in full.names[:i]]
    assert any("the score overruled the test" in text for text in told)
    assert not any("cycle." in text and "No edge" in text for text in told)


@SEARCHES
def test_exports_keep_every_mark(search, insurance):
    graph = search(insurance)
    assert (graph.to_causallearn().graph == graph.marks).all()
    exported, rebuilt = graph.to_networkx(), np.zeros_like(graph.marks)
    for a, b, arc in exported.edges(data=True):
        i, j = graph.names.index(a), graph.names.index(b)
        rebuilt[i, j], rebuilt[j, i] = arc["source_mark"], arc["target_mark"]
    assert (rebuilt == graph.marks).all()
    assert exported.number_of_edges() == 2 * len(graph.to_frame()) - len(arcs(graph))


def test_to_dag_names_the_colliders_it_must_add():
    square = nx.DiGraph((f"{a}{b}", end) for a, b in ("ab", "bc", "cd", "da") for end in (a, b))
    graph = pc(Oracle(square, [node for node in square if len(node) == 2]))
    graph.marks[graph.marks != 0] = -1
    with pytest.warns(UserWarning, match="Added colliders"):
        dag = graph.to_dag()
    assert nx.is_directed_acyclic_graph(dag)
    assert dag.graph["added_colliders"] == list(nx.dag.v_structures(dag))
    assert len(dag.graph["added_colliders"]) == 1


@SEARCHES
def test_other_calibrations_and_degenerate_data(search, frame):
    for options in (
        {"calibration": gsquare.Permutation(199)},
        {"support": "full"},
        {"statistic": "pearson"},
    ):
        assert pairs(search(frame, 0.01, **options)) == {"ab", "bc"}
    assert search({"a": [1, 1], "b": [None, None]}, progress=True).edges == []


@SEARCHES
def test_any_function_can_be_the_test(search, rng):
    a, b, e, f = rng.normal(size=(4, 2000))
    data = np.column_stack([a, b, a + b + e, a + b + e + f])
    fisher_z = CIT(data, "fisherz")
    graph = search(fisher_z, 0.01, names="abcd")
    assert (pairs(graph), ("c", "d") in arcs(graph)) == ({"ac", "bc", "cd"}, True)
    assert (search(fisher_z, 0.01).marks == graph.marks).all()
    assert gsquare.markov_blanket(lambda x, y, z: fisher_z(x, y, z), "a", names="abcd") == [
        "c",
        "b",
    ]


@pytest.mark.parametrize(
    ("function", "names", "message"),
    [(lambda *_: 0.5, None, "names="), (lambda *_: 3.2, "ab", "must return a p-value")],
)
def test_a_function_that_cannot_serve_is_named(function, names, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pc(function, names=names)


def test_markov_blanket_among_thousands(rng):
    data = rng.integers(0, 2, (3000, 3000), np.int8)
    data[:, 0] = noisy(data[:, 10], rng)
    data[:, 20] = noisy(data[:, 0] | data[:, 30], rng, 0.1)
    data[:, 40], data[:, 11] = noisy(data[:, 20], rng), 1 - data[:, 10]
    assert set(gsquare.markov_blanket(data, 0)) == {10, 20, 30}

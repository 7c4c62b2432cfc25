"""Sampling weights and clusters, in the tests, the searches, the plugins and the command."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import gsquare
from benchmarks.surveys import KINDS, clustered_noise, null_pvalues
from gsquare.cli.commands import main
from gsquare.plugins import causallearn, pgmpy


def panel(seed=0, n_people=60, n_visits=15):
    """a → b, beside coins that are flipped once for each person."""
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(n_people), n_visits)
    a, noise = clustered_noise(2, person, 0.5, rng)
    frame = pd.DataFrame({"a": a > 0, "b": np.digitize(a + noise, [-1, 0, 1])})
    for k in range(4):
        frame[f"coin{k}"] = rng.integers(2, size=n_people)[person]
    return frame.assign(person=person, w=rng.lognormal(0, 0.5, len(person)))


DESIGN = {"sampling_weights": "w", "clusters": "person"}


def pairs(graph):
    return [{edge.source, edge.target} for edge in graph.edges]


@pytest.mark.parametrize("kind", KINDS)
def test_false_positives_stay_below_alpha(kind):
    rng = np.random.default_rng(1)
    pvalues = np.array([null_pvalues(kind, 0.5, True, True, rng) for _ in range(10)])
    assert np.mean(pvalues <= 0.05) <= 0.07


def test_the_statistic_is_the_cluster_robust_wald_statistic_of_the_residuals_product():
    frame = panel()  # With an effect that differs by person, the observed variance is the one used.
    frame["b"] = (frame.b > 1) ^ (frame.person % 4 == 0)
    a, b = (frame[name] - np.average(frame[name], weights=frame.w) for name in "ab")
    totals = (frame.w * a * b).to_numpy(float)
    fit = sm.OLS(totals, np.ones(len(frame))).fit(
        cov_type="cluster", cov_kwds={"groups": frame.person}
    )
    result = gsquare.CITest(frame, **DESIGN).test("a", "b")
    assert result.statistic == pytest.approx(fit.tvalues[0] ** 2, rel=1e-6)
    assert result.sign == 1


def test_scale_row_order_and_pickling_make_no_difference():
    frame, query = panel(), ("coin0", "b", "a")
    test = gsquare.CITest(frame, **DESIGN)
    other = gsquare.CITest(frame.assign(w=1e6 * frame.w).sample(frac=1, random_state=0), **DESIGN)
    assert other(*query) == pytest.approx(test(*query))
    assert pickle.loads(pickle.dumps(test))(*query) == test(*query)


def test_incomplete_rows_are_left_out():
    frame = panel().astype({"b": float})
    frame.loc[::3, "b"] = np.nan
    gappy, complete = (gsquare.CITest(each, **DESIGN) for each in (frame, frame.dropna()))
    assert gappy.test("a", "coin0", "b").n == len(frame.dropna())
    assert gappy("a", "coin0", "b") == pytest.approx(complete("a", "coin0", "b"))


@pytest.mark.parametrize("search", [gsquare.pc, gsquare.fci])
def test_searches_join_no_coin(search):
    assert len(search(panel().drop(columns=["w", "person"])).edges) > 1
    assert pairs(search(panel(), **DESIGN)) == [{"a", "b"}]


def test_the_other_calls_take_the_design():
    frame = panel()
    dag = nx.DiGraph([("a", "b")])
    dag.add_nodes_from(f"coin{k}" for k in range(4))
    assert not gsquare.check_graph(dag, frame, **DESIGN).rejected
    assert gsquare.check_graph(dag, frame.drop(columns=["w", "person"])).rejected
    assert list(gsquare.markov_blanket(frame, "a", alpha=0.01, **DESIGN)) == ["b"]
    shares = gsquare.bootstrap(frame, 10, **DESIGN).to_frame().frequency
    assert shares.iloc[0] == 1
    assert shares.iloc[1:].sum() < 1


def test_plugins_and_their_cache_file_know_the_design(tmp_path):
    frame, path = panel(), tmp_path / "cache"
    design = {"sampling_weights": frame.pop("w"), "clusters": frame.pop("person")}
    expected = gsquare.CITest(frame, **design)("coin0", "coin1")
    assert causallearn.GSquare(frame, path, **design)(2, 3) == expected
    assert pgmpy.GSquare(frame, **design).test("coin0", "coin1") == expected
    with pytest.raises(ValueError, match="different options"):
        causallearn.GSquare(frame, path)
    with pytest.raises(ValueError, match="pass clusters as an array"):
        causallearn.GSquare(frame, clusters="a")


def test_the_flags(tmp_path, capsys):
    panel().to_csv(path := tmp_path / "panel.csv", index=False)
    main(["pc", str(path), "--sampling-weights", "w", "--clusters", "person"])
    printed = capsys.readouterr()
    assert "6 columns" in printed.err
    assert len(printed.out.splitlines()) == 2


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"w": -1.0}, DESIGN, "weight of row 0 is -1"),
        ({"w": np.nan}, DESIGN, "weight of row 0 is missing"),
        ({"w": 0}, DESIGN, "Every sampling weight is zero"),
        ({"w": "heavy"}, DESIGN, "must be numbers"),
        ({"person": np.nan}, DESIGN, "Row 0 has no cluster"),
        ({}, {"clusters": "coin0"}, "There are 2 clusters"),
        ({}, {"clusters": [1, 2]}, "2 values for 900 rows"),
        ({}, {"weights": "w"}, "Pass survey weights as sampling_weights"),
        ({"w": 2}, {"weights": "w", "clusters": "person"}, "cannot go with"),
        ({}, DESIGN | {"statistic": "g2"}, "at their defaults"),
    ],
)
def test_bad_designs_are_refused(change, options, message):
    with pytest.raises(ValueError, match=message):
        gsquare.CITest(panel().assign(**change), **options)


def test_a_note_says_when_counts_look_like_survey_weights():
    frame = panel().drop(columns="person")
    notes = gsquare.pc(frame.assign(w=(1000 * frame.w).round()), weights="w").notes
    assert any("sampling_weights" in note for note in notes)

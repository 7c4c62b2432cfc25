"""Absence of evidence never separates, gaps invent no edge, and blankets stay bounded."""

import math

import numpy as np
import pandas as pd
import pytest

import gsquare
from gsquare.discovery.constraint.screening import screen_pairs
from gsquare.discovery.guards.missingness import Reweighted
from gsquare.discovery.guards.power import with_enough_rows
from gsquare.discovery.problem import as_queries, pose


def noisy(values, rng, share=0.4):
    return np.where(rng.random(len(values)) < share, rng.permutation(values), values)


def misleading(kind, rng, n=1000):
    """x causes y, and z hides that from a test."""
    x = rng.integers(3, size=n)
    y = noisy(x, rng)
    if kind == "units":
        x = np.round(rng.normal(70, 10, n), 1)
        return {"x": x, "y": x + rng.normal(0, 5, n), "z": np.round(x * 2.2046)}
    z = {
        "identifier": pd.Categorical(np.arange(n) % (n - 3)),
        "mostly missing": np.where(np.arange(n) < 5, np.arange(n) % 2, np.nan),
        "follow-up": np.where(x == 0, rng.random(n) < 0.3 + 0.2 * y, np.nan),
        "follow-up for most": np.where(x > 0, rng.random(n) < 0.3 + 0.2 * y, np.nan),
        "near-copy": noisy(x, rng, 0.003),
    }[kind]
    return {"x": np.minimum(x, 1) if kind == "follow-up for most" else x, "y": y, "z": z}


KINDS = "identifier", "mostly missing", "follow-up", "follow-up for most", "near-copy", "units"


def separates(data):
    """Whether z separates x from y: by the plain test, and by the guarded one asked both ways."""
    problem = pose(data, None, {}, 0.01, None)
    queries, guarded = as_queries([(0, 1, [2])]), with_enough_rows(problem)
    outcomes = (
        problem.tester.test(queries),
        guarded.test(queries),
        guarded.first_independent(queries, np.zeros(1, np.int64), problem.log_alpha),
    )
    return [each.log_p[0] > problem.log_alpha for each in outcomes]


@pytest.mark.parametrize("kind", KINDS)
def test_an_underpowered_test_does_not_separate(kind):
    found = [separates(misleading(kind, np.random.default_rng(seed))) for seed in range(10)]
    plain, tested, first = np.sum(found, axis=0)
    assert plain >= 3
    assert tested == first <= 1


@pytest.mark.parametrize("kind", ["discrete", "continuous", "function", "two functions"])
def test_a_strong_mediator_still_separates(kind, rng):
    z, (e, f, g) = rng.integers(6, size=5000), rng.normal(size=(3, 5000))
    data = {
        "discrete": {"x": noisy(z, rng, 0.01), "y": noisy(z, rng), "z": z},
        "continuous": {"x": e, "y": e + f / 7 + g, "z": e + f / 7},
        "function": {"x": z // 2, "y": noisy(z, rng), "z": z},
        "two functions": {"x": z // 2, "y": z // 3, "z": z},
    }[kind]
    assert all(separates(data))


def test_a_group_goes_on_past_an_underpowered_test(rng):
    z = rng.integers(3, size=2000)
    x, y = noisy(z, rng), noisy(z, rng)
    asked = np.where(x == 0, y, np.nan)
    problem = pose({"a": x, "b": y, "c": asked, "d": z}, None, {}, 0.001, None)
    queries, groups = as_queries([(0, 1, [2]), (0, 1, [3])]), np.zeros(2, np.int64)
    log_p = with_enough_rows(problem).first_independent(queries, groups, problem.log_alpha).log_p
    assert log_p[0] == -math.inf
    assert log_p[1] > problem.log_alpha


@pytest.mark.parametrize("continuous", [False, True])
def test_pairs_that_cannot_be_tested_have_no_separator(continuous, rng):
    c = rng.normal(size=2000) if continuous else rng.integers(3, size=2000).astype(float)
    a, b = noisy(c, rng), noisy(c, rng)
    a[:1000], b[1000:] = np.nan, np.nan
    data = {"a": a, "b": b, "c": c, "k": np.ones(2000)}
    problem, skeleton = screen_pairs(pose(data, None, {}, 0.05, None))
    pairs = np.argwhere(np.triu(skeleton.untested)).tolist()
    named = {"".join(sorted(problem.labels[node] for node in pair)) for pair in pairs}
    assert named == {"ab", "ak", "bk", "ck"}
    assert all(skeleton.separator(*pair) is None for pair in pairs)
    assert sorted(edge.symbol for edge in gsquare.pc(data).edges) == ["---"] * 2


@pytest.mark.parametrize("together", [True, False])
def test_weights_undo_gaps_whether_or_not_they_coincide(together):
    plain = rejected = 0
    for rng in map(np.random.default_rng, range(20)):
        x, y = rng.integers(2, size=(2, 20_000)).astype(float)
        w = rng.random(20_000) < 0.1 + 0.4 * (x + y)
        skipped = rng.random((2, 20_000)) < np.where(w, 0.6, 0.05)
        x[skipped[0]], y[skipped[0 if together else 1]] = np.nan, np.nan
        problem = pose({"x": x, "y": y, "z": w}, None, {}, 0.05, None)
        plain += problem.test("x", "y") < 0.05
        rejected += Reweighted(problem, problem.test).log_pvalue(0, 1, []) < problem.log_alpha
    assert plain >= 15
    assert rejected <= 3


@pytest.mark.parametrize("continuous", [False, True])
def test_the_blanket_of_a_hub(continuous, rng):
    label, shape = rng.integers(2, size=(4000, 1)), (4000, 25)
    features = label + rng.normal(size=shape) if continuous else label ^ (rng.random(shape) < 0.25)
    data = pd.DataFrame(features).add_prefix("f").assign(label=label[:, 0])
    data["grandchild"] = noisy(data.f3.to_numpy(), rng)
    assert set(gsquare.markov_blanket(data, "label", 0.01)) == {f"f{i}" for i in range(25)}


@pytest.mark.parametrize("kind", ["mostly missing", "follow-up"])
def test_a_blanket_survives_gaps_in_another_column(kind, rng):
    assert "x" in gsquare.markov_blanket(misleading(kind, rng, 4000), "y")

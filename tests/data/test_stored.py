"""Tables in files and Dask collections give the results that they give in memory."""

import os
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.dataset as ds
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gsquare
from gsquare import CITest, DiscCITest, measures
from gsquare.citest.engines.blocks import BlockTester
from gsquare.counting.partitioned import PartitionedCounter
from tests.stored import QUERIES, assert_same_graph, assert_same_results, in_pieces, save, survey

pytestmark = pytest.mark.usefixtures("small_limits")


@pytest.fixture(params=["dask", "folder", "file"])
def store(request, tmp_path):
    def as_stored(frame):
        if request.param == "dask":
            return in_pieces(frame)
        if request.param == "folder":
            return save(frame, tmp_path)
        frame.to_parquet(tmp_path / "one.parquet", row_group_size=2500)
        return str(tmp_path / "one.parquet")

    return as_stored


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"statistic": "pearson", "missing": "category", "cache_bytes": 0},
        {"support": "full"},
        {"support": gsquare.Support({"rare": "x", "site": "east"})},
        {"calibration": gsquare.Permutation(99)},
        {"weights": "count"},
    ],
    ids=lambda options: ",".join(options),
)
def test_results_equal_those_in_memory(store, options):
    frame = survey()
    here, there = CITest(frame, **options), CITest(store(frame), **options)
    assert isinstance(there.counter, PartitionedCounter)
    assert there.names == here.names
    assert_same_results(there.test_many(QUERIES), here.test_many(QUERIES))
    assert there("a", "b", "site") == pytest.approx(here("a", "b", "site"))
    for query in ("grade", "b", "site"), ("a", "many", ["more", "b"]):
        pd.testing.assert_frame_equal(there.table(*query).to_frame(), here.table(*query).to_frame())


@pytest.mark.parametrize("search", [gsquare.pc, gsquare.fci])
def test_searches_equal_those_in_memory(store, search, alarm, rng):
    frame = pd.DataFrame(alarm).add_prefix("v").sort_values(["v3", "v12"])
    frame["copy"] = frame["v5"] * 7
    frame["v1"] = frame["v1"].mask((frame["v4"] == 1) & (rng.random(len(frame)) < 0.5))
    found = search(store(frame))
    assert found.findings.copies
    assert_same_graph(found, search(frame))


@pytest.mark.parametrize("search", [gsquare.pc, gsquare.fci])
def test_searches_by_regression_equal_those_in_memory(store, search, rng):
    a, b, e, f, g = rng.normal(size=(5, 3000))
    frame = pd.DataFrame({"a": a, "b": np.sort(b), "c": a + np.sort(b) + e})
    frame["curve"] = np.where(g > 1.5, np.nan, frame["c"] ** 2 / 3 + f)
    frame["scale"] = np.digitize(a + rng.normal(size=3000), [-1, 0, 1])
    found, expected = search(store(frame)), search(frame)
    assert len(expected.edges) >= 4
    assert_same_graph(found, expected)
    assert found.notes == expected.notes
    assert found.explain("a", "b") == expected.explain("a", "b")


def test_a_search_takes_a_few_rounds_a_level(alarm, monkeypatch):
    test, rounds = CITest(in_pieces(pd.DataFrame(alarm))), []
    parts = test.counter._parts
    monkeypatch.setattr(parts, "total", lambda *a, f=parts.total: rounds.append(1) or f(*a))
    gsquare.pc(test, repair=False, max_depth=3)
    assert test.cache_info().misses > 1000
    assert len(rounds) <= 20


def test_the_other_calls_take_stored_tables(store):
    frame = survey()[["a", "b", "c", "site"]]
    stored = store(frame)
    assert gsquare.markov_blanket(stored, "b") == gsquare.markov_blanket(frame, "b")
    assert measures.entropy(stored, ["a", "c"]) == pytest.approx(
        measures.entropy(frame, ["a", "c"])
    )
    test = pickle.loads(pickle.dumps(CITest(stored)))
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: test("a", "c", "b"), range(8))) == {test("a", "c", "b")}


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(2, 6), st.booleans())
def test_quantile_cuts_are_exact(seed, n_bins, weighted):
    rng, n = np.random.default_rng(seed), 12_000
    frame = pd.DataFrame({"smooth": np.sort(rng.normal(size=n)), "whole": rng.integers(0, 900, n)})
    frame["zeros"] = np.maximum(rng.normal(size=n) + rng.normal(), 0)
    frame["spike"] = np.where(rng.random(n) < 1 / n_bins, 0.3, rng.standard_cauchy(n))
    frame["gaps"] = frame["smooth"].where(frame.index > 7000, rng.choice([np.nan, np.inf]))
    frame["w"] = rng.integers(0, 50, n)
    options = {"binning": "quantile", "n_bins": n_bins, "weights": "w" if weighted else None}
    here, there = DiscCITest(frame, **options), DiscCITest(in_pieces(frame), **options)
    np.testing.assert_equal(there.cut_points, here.cut_points)
    assert_same_results(there.pairwise(), here.pairwise())


@pytest.mark.parametrize("options", [{}, {"weights": "count", "missing": "category"}])
def test_continuous_queries_equal_those_in_memory(store, rng, options):
    frame = survey().drop(columns="more")
    z, w, e, f = rng.normal(size=(4, len(frame)))
    frame = frame.assign(z=z, w=w.round(1), x=z * w + e, y=np.where(e > 2, np.nan, z * w + f))
    queries = [
        ("x", "y", ["z", "w"]),
        ("x", "grade", "site"),
        ("site", "y", ["many", "gaps"]),
        ("a", "b", "z"),
        ("a", "b", "c"),
    ]
    here, there = DiscCITest(frame, **options), DiscCITest(store(frame), **options)
    assert_same_results(there.test_many(queries), here.test_many(queries), rtol=1e-5)


def test_what_needs_rows_is_refused_with_an_alternative(store, rng):
    frame = survey()[["a", "b", "c"]]
    stored = store(frame)
    with pytest.raises(ValueError, match=r"bootstrap needs the rows in memory.*sample"):
        gsquare.bootstrap(stored)
    with pytest.raises(ValueError, match="Store the weights as a column"):
        CITest(stored, weights=np.ones(len(frame)))
    for values in rng.normal(size=len(frame)), np.arange(len(frame)):
        stored = store(frame.assign(height=values))
        with pytest.raises(ValueError, match=r"'height' is continuous.*binning=\"quantile\""):
            gsquare.pc(stored, statistic="g2")
        assert gsquare.pc(stored).findings.binned == ("height",)
    assert gsquare.pc(stored, binning="quantile").findings.binned == ("height",)
    assert DiscCITest(stored, categorical="height").binned == ()


def test_errors_name_the_same_row(store):
    frame = survey()
    rule = gsquare.Support({"site": "west", "a": 1})
    for options in {"missing": "raise"}, {"support": rule, "weights": "count"}:
        with pytest.raises(ValueError, match=r"[Rr]ow \d+") as expected:
            CITest(frame, **options)
        with pytest.raises(ValueError, match=r"[Rr]ow \d+") as found:
            CITest(store(frame), **options)
        assert str(found.value) == str(expected.value)


def test_no_rows_and_too_many_levels_are_refused():
    with pytest.raises(ValueError, match="no rows"):
        CITest(dd.from_pandas(survey().iloc[:0]))
    with pytest.raises(ValueError, match="'id' has over 100,000 levels"):
        CITest(in_pieces(pd.DataFrame({"id": np.arange(100_001), "a": 0})))


def test_ways_to_name_parquet(tmp_path):
    frame = survey()[["a", "b", "grade", "site"]]
    frame.to_parquet(tmp_path / "hive", partition_cols=["site"], index=True)
    folder, expected = save(frame, tmp_path), CITest(frame).pairwise()
    files = sorted(folder.iterdir())
    for source in (
        tmp_path / "hive",
        f"{folder}/*.parquet",
        gsquare.Parquet(files),
        ds.dataset(folder),
    ):
        assert_same_results(CITest(source).pairwise(), expected)
    assert CITest(gsquare.Parquet(folder, ["b", "a"])).names == ("b", "a")
    with pytest.raises(ValueError, match="Did you mean 'grade'"):
        gsquare.Parquet(folder, ["a", "Grade"])
    with pytest.raises(FileNotFoundError, match="no Parquet file or folder"):
        CITest(tmp_path / "absent.parquet")
    frame.to_csv(tmp_path / "data.csv")
    with pytest.raises(ValueError, match=r"Cannot read .*data.csv as Parquet"):
        gsquare.Parquet(tmp_path / "data.csv")


@pytest.fixture
def genotypes(rng):
    data = rng.binomial(2, rng.uniform(0.01, 0.5, 700), (600, 700)).astype(np.float32)
    data[:, 0] = data[:, 400] + rng.integers(0, 2, 600) > 1
    data[:, 5:] += np.where(rng.random((600, 695)) < 0.02, np.nan, 0)
    return data


def mapped(data, folder, order="C"):
    np.save(folder / "wide.npy", np.asarray(data, order=order))
    return np.load(folder / "wide.npy", mmap_mode="r")


def as_parquet(data, folder):
    pd.DataFrame(data).rename(columns=str).to_parquet(folder / "wide.parquet", row_group_size=250)
    return folder / "wide.parquet"


WIDE = {
    "rows": mapped,
    "columns": lambda data, folder: mapped(data, folder, "F"),
    "view": lambda data, folder: mapped(np.vstack([data[:9], data]).T, folder).T[9:],
    "parquet": as_parquet,
    "dask": lambda data, _: da.from_array(data, chunks=(250, 130)),
}


@pytest.mark.parametrize("kind", WIDE)
def test_wide_tables_go_by_blocks(kind, genotypes, tmp_path, rng):
    stored, weights = WIDE[kind](genotypes, tmp_path), rng.integers(0, 3, 600)
    here, there = CITest(genotypes, weights=weights), CITest(stored, weights=weights)
    assert isinstance(there.streaming_tester, BlockTester)
    assert_same_results(there.scan(0, [2, 650]), here.scan(0, [2, 650]))
    queries = [(x, y, z[: x % 3]) for x, y, *z in rng.permutation(700).reshape(-1, 4).tolist()]
    assert_same_results(there.test_many(queries), here.test_many(queries))
    assert there(600, 3, 2) == pytest.approx(here(600, 3, 2))
    assert there.table(600, 3).counts.tolist() == here.table(600, 3).counts.tolist()
    assert list(map(int, gsquare.markov_blanket(stored, 0))) == gsquare.markov_blanket(genotypes, 0)


def test_wide_tables_with_bins_and_searches(genotypes, tmp_path, rng):
    genotypes[:, 1] = rng.normal(size=600)
    stored = mapped(genotypes[:, :300], tmp_path)
    here, there = (DiscCITest(data, "quantile") for data in (genotypes[:, :300], stored))
    assert_same_results(there.scan(0, 1), here.scan(0, 1))
    assert_same_graph(gsquare.pc(there, 1e-3), gsquare.pc(here, 1e-3))


def test_a_tall_dask_array(alarm):
    array = da.from_array(alarm, chunks=(700, 10))
    filtered = array[array[:, 0] > 0]  # Its length is unknown.
    assert_same_results(CITest(filtered).pairwise(3), CITest(alarm[alarm[:, 0] > 0]).pairwise(3))


@pytest.mark.parametrize("kind", ["rows", "parquet"])
def test_a_file_that_has_changed_is_an_error(kind, genotypes, tmp_path):
    test = CITest(WIDE[kind](genotypes, tmp_path))
    (path,) = tmp_path.iterdir()
    os.utime(path, ns=(0, 0))
    with pytest.raises(OSError, match="has changed"):
        test.scan(0)


def test_a_scans_memory_does_not_follow_the_columns(tmp_path, rng):
    peaks = []
    for width in 300, 300, 3000:
        test = CITest(mapped(rng.integers(0, 3, (5000, width), np.int8), tmp_path, "F"), n_jobs=1)
        tracemalloc.start()
        test.scan(0, 1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 2700 * 500  # A column itself takes 5,000 bytes.


@pytest.mark.parametrize("writer", ["pandas", "polars"])
@pytest.mark.parametrize("pattern", ["", "/*", "/d=*/*"])
def test_partition_keys_and_patterns(writer, pattern, chain, tmp_path):
    frame = pd.DataFrame(chain, columns=list("abcd"))
    if writer == "pandas":
        frame.to_parquet(tmp_path, partition_cols=["d"])
    else:
        pl.from_pandas(frame).write_parquet(tmp_path, partition_by="d")
    (tmp_path / "_SUCCESS").touch()
    expected = CITest(frame)("a", "c", ["b", "d"])
    assert CITest(f"{tmp_path}{pattern}")("a", "c", ["b", "d"]) == pytest.approx(expected)

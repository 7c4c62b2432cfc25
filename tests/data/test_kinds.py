"""Each column's kind and order, from every kind of table."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gsquare import CITest, DiscCITest
from gsquare.counting.partitioned import PartitionedCounter
from gsquare.data.dataset import Dataset
from gsquare.data.kinds import Kind, find_continuous, kind_of, merge, profile_of
from gsquare.data.order import with_order
from gsquare.data.stored.lazy import LazyTable, open_table
from gsquare.data.table import load_table
from tests.stored import in_pieces, pieces, save

GRADES = ["low", "unused", "mid", "high"]
DAYS = pd.to_datetime(["2019-12-31", "2020-01-02", "2021-01-01"])


@pytest.fixture
def frame(rng):
    picks = rng.integers(0, 3, 1200)
    words = np.array(["low", "mid", "high"])[picks]
    return pd.DataFrame(
        {
            "small": np.array([5, 0, 2])[picks],
            "signed": np.array([500.0, np.nan, -3])[picks],
            "flag": picks > 0,
            "day": DAYS[picks],
            "grade": pd.Categorical(words, GRADES, ordered=True),
            "group": pd.Categorical(words, GRADES),
            "text": words,
        }
    )


def as_polars(frame):
    return pl.from_pandas(frame).with_columns(pl.col("grade").cast(pl.String).cast(pl.Enum(GRADES)))


def polars_file(frame, folder):
    as_polars(frame).write_parquet(folder / "polars.parquet", row_group_size=500)
    return folder / "polars.parquet"


SOURCES = {
    "pandas": lambda frame, _: frame,
    "polars": lambda frame, _: as_polars(frame),
    "pyarrow": lambda frame, _: pa.concat_tables(map(pa.table, pieces(frame)[3:])),
    "parquet": save,
    "polars parquet": polars_file,
    "dask": lambda frame, _: in_pieces(frame),
}


@pytest.fixture(params=SOURCES)
def source(request, frame, tmp_path):
    return SOURCES[request.param](frame, tmp_path)


@pytest.fixture(params=["whole", "in parts"])
def table(request, source):
    if request.param == "in parts":
        request.getfixturevalue("small_limits")
    return open_table(source)


def codebook(table):
    if isinstance(table, LazyTable):
        return PartitionedCounter(table, "drop", 0, 1).data
    return Dataset(table)


def in_order(data, name):
    """The levels that have a rank, by their rank."""
    j = data.names.find(name)
    ranks = data.ranks[data.first_code[j] :][: data.sizes[j]].tolist()
    return [data.levels(j)[ranks.index(rank)] for rank in range(max(ranks) + 1)]


def test_order_survives_every_source(table):
    data = codebook(table)
    assert data.kinds == [Kind.ORDINAL] * 5 + [Kind.NOMINAL] * 2
    assert in_order(data, "small") == [0, 2, 5]
    assert in_order(data, "signed") == [-3, 500]
    assert in_order(data, "flag") == [False, True]
    assert list(map(pd.Timestamp, in_order(data, "day"))) == list(DAYS)
    assert in_order(data, "grade") == ["low", "mid", "high"]
    assert in_order(data, "group") == in_order(data, "text") == []
    assert np.count_nonzero(data.ranks == -1) == 1 + 3 + 3


def test_text_can_be_given_an_order(table):
    data = codebook(with_order(table, {"text": GRADES, "grade": GRADES[::-1]}))
    assert in_order(data, "text") == ["low", "mid", "high"]
    assert in_order(data, "grade") == ["high", "mid", "low"]
    assert data.kinds[-1] is Kind.ORDINAL
    with pytest.raises(ValueError, match=r"'text' has the label 'high'.*Did you mean 'hihg'"):
        codebook(with_order(table, {"text": ["low", "mid", "hihg"]}))


@pytest.mark.parametrize(
    ("orders", "message"),
    [
        ({"txet": GRADES}, "no column 'txet'"),
        ({"text": [*GRADES, "low"]}, "'low' twice"),
        ({"text": "low"}, "Expected a list"),
        ({"text": set(GRADES)}, "Expected a list"),
    ],
)
def test_a_bad_order_is_refused(frame, orders, message):
    with pytest.raises(ValueError, match=message):
        with_order(load_table(frame), orders)


def test_order_does_not_enter_the_digest(frame):
    unordered = frame.assign(grade=frame["grade"].cat.as_unordered())
    assert (
        Dataset(with_order(load_table(frame), {})).digest()
        == Dataset(load_table(unordered)).digest()
    )


@pytest.mark.parametrize("in_parts", [False, True])
def test_parts_that_disagree_have_no_order(request, tmp_path, in_parts):
    if in_parts:
        request.getfixturevalue("small_limits")
    for i, labels in enumerate([["low", "high"], ["low", "mid", "high"]]):
        grade = pd.Categorical(labels * 600, labels, ordered=True)
        pd.DataFrame({"grade": grade, "n": 1}).to_parquet(tmp_path / f"{i}.parquet")
    assert in_order(codebook(open_table(tmp_path)), "grade") == []


@pytest.mark.parametrize(
    ("dtype", "values"),
    [("i1", [-128, -1, 0, 3, 127]), ("u1", [0, 3, 128, 255]), ("?", [False, True])],
)
def test_bytes_are_ranked_by_value(rng, dtype, values):
    matrix = rng.choice(np.array(values, dtype), (6, 300))
    data = pickle.loads(pickle.dumps(Dataset(load_table(matrix))))
    assert [in_order(data, j) for j in range(300)] == [np.unique(c).tolist() for c in matrix.T]
    assert data.kinds == [Kind.ORDINAL] * 300


def test_objects_have_an_order_only_if_they_compare():
    day = datetime.date(2020, 1, 1)
    columns = {"big": [2**70 + 1, 2**70], "day": [day, day.min], "mixed": [1, day], "odd": [1, "a"]}
    data = Dataset(load_table(columns))
    assert [in_order(data, name) for name in columns] == [
        [2**70, 2**70 + 1],
        [day.min, day],
        [],
        [],
    ]


def test_bins_are_ordered_and_named_categories_are_not(frame, rng):
    frame["height"] = rng.normal(size=len(frame))
    data = DiscCITest(frame, "quantile", categorical=["small", "grade"]).rows("This test")
    assert in_order(data, "small") == in_order(data, "grade") == []
    tops = [float(label.split(",")[1].strip(" ]")) for label in in_order(data, "height")]
    assert len(tops) == 5
    assert tops == sorted(tops)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (np.arange(400) % 20, Kind.ORDINAL),
        (np.arange(400) % 21, Kind.CONTINUOUS),
        (np.arange(400) % 20 / 10, Kind.ORDINAL),
        (np.arange(6) / 10, Kind.CONTINUOUS),
        (np.arange(12) % 6 / 10, Kind.ORDINAL),
        (np.arange(5) / 10, Kind.ORDINAL),
        (np.arange(51).astype(str), Kind.IDENTIFIER),
        (np.arange(50).astype(str), Kind.NOMINAL),
        ((np.arange(100) % 50).astype(str), Kind.NOMINAL),
        (pd.Categorical(np.arange(100) / 7), Kind.NOMINAL),
        (pd.to_timedelta(np.arange(400) % 30, "D"), Kind.ORDINAL),
    ],
)
def test_thresholds_hold_whole_and_in_chunks(values, kind):
    parts = values, values[:2], values[2:]
    whole, *chunks = (load_table({"v": part}, min_columns=1) for part in parts)
    assert Dataset(whole).kinds == [kind]
    assert kind_of(merge([profile_of(chunk.columns[0]) for chunk in chunks]), 20) is kind
    assert find_continuous(whole) == [0] * (kind is Kind.CONTINUOUS)


def test_the_limit_on_levels_can_be_set(small_limits):
    ages = pd.DataFrame({"age": np.arange(2000) % 30, "sex": np.arange(2000) % 2})
    for table in map(open_table, (ages, ages.astype("i1"), in_pieces(ages))):
        assert find_continuous(table) == []
        assert find_continuous(table, max_levels=20) == [0]
        assert codebook(table).find_kinds(20) == [Kind.CONTINUOUS, Kind.ORDINAL]


@pytest.mark.parametrize("dtype", ["f8", "f4", "u1", "i8", "?", object])
def test_reweighting_takes_whole_numbers_of_any_type(chain, dtype):
    weights = (np.arange(600) % 3 > 0).astype(int).astype(dtype)[::2]
    result = CITest(chain).reweighted(weights).test(0, 1)
    assert result.n == 200
    assert result.pvalue == pytest.approx(CITest(chain, weights=weights)(0, 1))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.full(300, 0.5), "whole numbers"),
        (np.full(300, -1), "zero or more"),
        (np.full(300, np.nan), "row 0 is nan"),
        (np.ones(299), "299 weights for 300 rows"),
        (["a"] * 300, "must be numbers"),
    ],
)
def test_reweighting_refuses_other_weights(chain, weights, message):
    with pytest.raises(ValueError, match=message):
        CITest(chain).reweighted(weights)

"""Other libraries' habits, sizes that must be refused at once, and full disks."""

import errno
import re
import tempfile
from unittest import mock
from xml.etree import ElementTree

import dask
import dask.array as da
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gsquare
from gsquare import CITest
from gsquare.cli.output import encode
from gsquare.data.stored.arrays import DaskArray
from gsquare.data.stored.lazy import LazyTable
from gsquare.data.stored.parts import SpillFile
from gsquare.graph.graph import Edge, Graph
from gsquare.graph.writing import replace_file
from gsquare.measures import transfer_entropy
from gsquare.plugins.pvalue_file import PValueFile

FULL = OSError(errno.ENOSPC, "No space left on device")


def test_polars_objects_are_labels_by_value(chain):
    labels = pl.Series([f"level {code}" for code in chain[:, 0]], dtype=pl.Object)
    frame = pl.DataFrame({"a": labels, "b": chain[:, 3]})
    expected = CITest({"a": labels.to_list(), "b": chain[:, 3]})("a", "b")
    assert CITest(frame)("a", "b") == gsquare.pvalue(labels, frame["b"]) == expected


@pytest.mark.parametrize("index_name", [None, "id"])
def test_a_pandas_index_in_arrow_is_no_variable(chain, index_name):
    frame = pd.DataFrame(chain[:, :2], columns=["a", "b"]).sample(frac=1, random_state=0)
    assert CITest(pa.table(frame.rename_axis(index_name))).names == ("a", "b")


def test_dask_jobs_stay_apart_under_delayed_pure(chain):
    table = LazyTable.over(DaskArray(da.from_array(chain)))
    with dask.config.set(delayed_pure=True):
        assert table.map_blocks([([0], lambda _: 1), ([0], lambda _: 2)], 1) == [1, 2]


def test_too_few_rows_for_the_bootstrap(rng):
    with pytest.raises(ValueError, match="at least 20 rows; the data has 6"):
        gsquare.bootstrap(rng.normal(size=(6, 3)))


@pytest.mark.parametrize("lags", [10**9, range(1, 10**9 + 1), range(10**9, 0, -1)])
def test_lags_longer_than_the_series(lags):
    with pytest.raises(ValueError, match="deepest lag, 1000000000"):
        transfer_entropy([0, 1] * 9, [1, 0] * 9, lags)


def test_too_many_rows_are_refused_before_they_are_read():
    rows = np.broadcast_to(np.int64(1), (2**31, 2))
    for data in rows, {"a": rows[:, 0], "b": rows[:, 1]}:
        with pytest.raises(ValueError, match="rows exceed the limit"):
            CITest(data)


def test_a_full_output_disk(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    with (
        mock.patch("pathlib.Path.write_bytes", side_effect=FULL),
        pytest.raises(OSError, match=r"No space.*out\.csv'"),
    ):
        replace_file(path, b"new")
    assert path.read_text() == "old"


def test_a_full_cache_disk(tmp_path):
    file = PValueFile(tmp_path / "p.jsonl", ("", {}))
    with (
        mock.patch.object(file, "_file", **{"write.side_effect": [2, FULL]}),
        pytest.raises(OSError, match=r"No space.*p\.jsonl"),
    ):
        file.append((0, 1), 0.5)


def test_a_full_temporary_disk():
    spill = SpillFile()
    full = mock.Mock(**{"write.side_effect": FULL, "tell.return_value": 0})
    with (
        mock.patch.object(spill, "_file", full),
        pytest.raises(OSError, match=re.escape(tempfile.gettempdir())),
    ):
        spill.put(np.zeros(9))


def test_graphml_with_igraphs_ids(tmp_path):
    stored = nx.DiGraph([("n0", "n1")])
    nx.set_node_attributes(stored, {"n0": "rain", "n1": "wet"}, "name")
    nx.write_graphml(stored, tmp_path / "g.graphml")
    assert list(map(str, gsquare.read_graph(tmp_path / "g.graphml").edges)) == ["rain --> wet"]


def test_a_control_character_never_reaches_xml():
    graph = Graph(["a\x01", "b"], "cpdag", [Edge("a\x01", "b", -1, 1)])
    with pytest.raises(ValueError, match="control character"):
        encode(".graphml", graph.to_frame(), graph, None)
    ElementTree.fromstring(encode(".svg", graph.to_frame(), graph, graph.plot))
    assert "\x01" not in graph.to_dot()


def test_a_name_that_starts_with_a_percent_sign_has_a_label():
    assert '"% female" [label="% female"]' in Graph(["% female"], "cpdag", []).to_dot()


def test_positions_on_a_frame_with_shuffled_integer_labels(chain):
    test = CITest(pd.DataFrame(chain[:, :4], columns=[3, 0, 1, 2]))
    assert test.pvalue_at(0, 2, [1]) == pytest.approx(CITest(chain)(0, 2, [1]))


def test_fractional_codes_in_raw_columns(chain):
    codes = chain / 10 + 0.05
    found = gsquare.pvalue(codes[:, 0], codes[:, 2], codes[:, [1, 3]])
    assert found == pytest.approx(CITest(chain)(0, 2, [1, 3]))

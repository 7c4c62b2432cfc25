"""ARFF, SPSS, Stata and SAS files keep the types that they declare."""

import datetime
import sys
from types import SimpleNamespace

import pandas as pd
import pyreadstat
import pytest

from gsquare.data.readers.arff import read_arff
from gsquare.data.readers.statistical import SUFFIXES, read_statistical

ARFF = """% A comment
@RELATION\tweather report
@attribute\t'the sky' { 'très clair' , 'a, b', unused }
@attribute size integer % truncating would merge values
@attribute note string
@attribute day date "dd/MM/yyyy 'at' HH:mm"
@DATA
'a, b',1.5,'01',"02/03/2020 at 10:30"
?,?,?,?
{2 'it\\'s', 3 '04/03/2020 at 00:00'}
"""


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_arff(tmp_path, encoding):
    (tmp_path / "a.arff").write_text(ARFF, encoding, newline="\r\n")
    frame = read_arff(tmp_path / "a.arff")
    assert list(frame["the sky"].cat.categories) == ["très clair", "a, b", "unused"]
    assert cells(frame["the sky"]) == ["a, b", None, "très clair"]
    assert cells(frame["size"]) == [1.5, None, 0]
    assert cells(frame["note"]) == ["01", None, "it's"]
    assert cells(frame["day"])[:2] == [pd.Timestamp("2020-03-02 10:30"), None]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2", "@attribute"),
        (ARFF + "fog,1,a,?", "fog.*line 11"),
        (ARFF + "5%,1,a,?", "line 11"),
        (ARFF + "?,1", "line 11"),
        (ARFF + "?,1,a,soon", "'soon' in 'day'"),
        (ARFF.replace("string", "relational"), "relational"),
        (ARFF.replace("note", "size"), "two attributes"),
    ],
)
def test_bad_arff(tmp_path, text, cause):
    (tmp_path / "a.arff").write_text(text, "utf-8")
    with pytest.raises(ValueError, match=cause):
        read_arff(tmp_path / "a.arff")


@pytest.mark.parametrize("name", ["a.sav", "a.zsav"])
def test_spss(tmp_path, name):
    codes, often = [3, 1, 2, 9], {1: "never", 2: "at times", 3: "always", 9: "refused"}
    columns = {"q": codes, "place": codes, "age": [20, 31, 45, 90], "id": ["01", "1", "", "x"]}
    pyreadstat.write_sav(
        pd.DataFrame(columns | {"day": [datetime.date(2020, 1, 2)] * 3 + [None]}),
        tmp_path / name,
        compress=name == "a.zsav",
        variable_value_labels={"q": often, "place": {1: "other", 2: "other"}, "age": {90: "90+"}},
        variable_measure={"q": "ordinal", "place": "nominal", "age": "scale"},
        missing_ranges={"q": [{"lo": 8, "hi": 9}], "id": ["x"]},
    )
    frame = read_statistical(tmp_path / name)
    assert frame["q"].dtype == pd.CategoricalDtype(["never", "at times", "always"], ordered=True)
    assert cells(frame["q"]) == ["always", "never", "at times", None]
    assert cells(frame["place"]) == ["3", "other (1)", "other (2)", "9"]
    assert not frame["place"].cat.ordered
    assert cells(frame["age"]) == columns["age"]
    assert cells(frame["id"]) == ["01", "1", None, None]
    assert cells(frame["day"])[2:] == [pd.Timestamp("2020-01-02"), None]


def test_stata(tmp_path):
    pyreadstat.write_dta(
        pd.DataFrame({"q": [2, 1, "a"], "n": [1, None, 3]}, dtype=object),
        tmp_path / "a.dta",
        variable_value_labels={"q": {1: "low", 2: "high", "a": "refused"}},
        missing_user_values={"q": ["a"]},
    )
    frame = read_statistical(tmp_path / "a.dta")
    assert frame["q"].dtype == pd.CategoricalDtype(["low", "high"], ordered=True)
    assert cells(frame["q"]) == ["high", "low", None]
    assert frame["n"].dtype == float


@pytest.mark.parametrize(("name", "write"), [("a.xpt", "write_xport"), ("a.por", "write_por")])
def test_transport_files(tmp_path, name, write):
    getattr(pyreadstat, write)(pd.DataFrame({"X": [0, 1.5], "T": ["01", "1"]}), tmp_path / name)
    assert read_statistical(tmp_path / name).to_dict("list") == {"X": [0, 1.5], "T": ["01", "1"]}


def test_sas_catalog(tmp_path, monkeypatch):
    """pyreadstat cannot write a catalog, so its reader is replaced."""
    frame = pd.DataFrame({"q": [2.0, 1.0]})
    pyreadstat.write_xport(frame, tmp_path / "a.xpt", variable_format={"q": "LEVEL"})
    (tmp_path / "formats.sas7bcat").touch()
    catalog = SimpleNamespace(value_labels={"LEVEL": {1.0: "low", 2.0: "high"}})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda path: (None, catalog))
    assert cells(read_statistical(tmp_path / "a.xpt")["q"]) == ["high", "low"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_damaged_file(tmp_path, suffix):
    (tmp_path / f"a{suffix}").write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match="save it again"):
        read_statistical(tmp_path / f"a{suffix}")


def test_missing_library(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(ImportError, match=r"gsquare\[readstat\]"):
        read_statistical(tmp_path / "a.sav")

import json
import sys
import zipfile
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pyreadstat
import pytest

import gsquare
from gsquare.cli.commands import main


@pytest.fixture
def frame(chain, rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(
        {
            "a": np.array(["None", "no", "café au lait"])[chain[:, 0]],
            "b": chain[:, 1],
            "c": (chain[:, 2] * 900 + rng.normal(size=300) * 400).round(2),
            "d": pd.Series(np.where(chain[:, 3], "Yes", "No")).mask(np.arange(300) % 9 == 4),
        }
    )
    table.to_csv("clean.csv", index=False)
    return table


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        try:
            main(list(arguments))
            code = 0
        except SystemExit as stop:
            code = stop.code
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed.out if status in (0, 3) else printed.err

    return run


def csv(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


SAVED_AS = {
    "semicolons": lambda f: csv(f, sep=";"),
    "tabs": lambda f: csv(f, sep="\t"),
    "pipes": lambda f: csv(f, sep="|"),
    "BOM": lambda f: "\ufeff" + csv(f),
    "CRLF": lambda f: csv(f).replace("\n", "\r\n"),
    "mixed line ends": lambda f: csv(f).replace("\n", "\r\n", 50),
    "title": lambda f: "Survey of 2026\n\n" + csv(f),
    "title with a comma": lambda f: "Survey, second wave\nBy: us\n" + csv(f, sep=";"),
    "spreadsheet title": lambda f: "Survey,,,\n,,,\n" + csv(f),
    "empty rows": lambda f: csv(f).replace("\n", "\n\n,,,\n", 3) + "\n\n",
    "trailing separators": lambda f: csv(f).replace("\n", ",\n"),
    "stray separators": lambda f: csv(f).replace("No\n", "No,,\n"),
    "decimal commas": lambda f: csv(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: csv(f, decimal=","),
    "thousands": lambda f: csv(f, float_format="{:,.2f}".format),
    "all quoted": lambda f: csv(f, quoting=1),
    "spaces": lambda f: csv(f).replace(",", " , ", 400),
    "NA": lambda f: csv(f, na_rep="NA"),
    "question marks": lambda f: csv(f, na_rep="?"),
    "index": lambda f: f.to_csv(),
    "decomposed accents": lambda f: csv(f).replace("é", "e\u0301", 9),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_each_way_of_saving_gives_the_clean_files_graph(frame, run, form):
    Path("saved.csv").write_bytes(SAVED_AS[form](frame).encode())
    assert run("pc", "saved.csv") == run("pc", "clean.csv")


def test_parquet_and_excel_give_the_librarys_graph(frame, run):
    frame.to_parquet("data[1].parquet")
    frame.to_excel("data.xlsx", index=False, startrow=2, startcol=1)
    printed = run("fci", "clean.csv")
    assert run("fci", "data[1].parquet") == run("fci", "data.xlsx") == printed
    edges = [" ".join(line.split()[:3]) for line in printed.splitlines()[1:]]
    assert edges == [str(edge) for edge in gsquare.fci(frame).edges] == ["a o-o b", "b o-o c"]


@pytest.mark.parametrize(
    ("save", "message", "remedy"),
    [
        (
            lambda f: csv(f).replace("Yes", "yes", 5).encode(),
            "['Yes', 'yes']",
            ["--case", "ignore"],
        ),
        (lambda f: csv(f).encode("cp1252"), "--encoding", ["--encoding", "cp1252"]),
        (lambda f: csv(f).encode("utf-16"), "--encoding", ["--encoding", "utf-16"]),
        (lambda f: csv(f, header=False).encode(), "--header 0", None),
        (lambda f: (csv(f) + "Source: us\n").encode(), "row 301", None),
        (lambda f: (csv(f) + "Total,290,9000.5,\n").encode(), "labelled 'Total'", None),
        (lambda f: (csv(f) + "no,1,2.5,No,extra\n").encode(), "too many fields", None),
        (lambda f: (csv(f) + "no,1,unknown,No\n").encode(), "--na unknown", None),
        (lambda f: csv(f.assign(b=["7", "1,500"] * 150)).encode(), "--decimal", None),
        (lambda f: csv(f).replace("a,b", "b,b", 1).encode(), "2 columns named 'b'", None),
        (lambda f: b"", "no rows", None),
    ],
)
def test_a_doubtful_file_is_refused_in_one_line_that_names_the_cause(
    frame, run, save, message, remedy
):
    Path("saved.csv").write_bytes(save(frame))
    error = run("pc", "saved.csv", status=1)
    assert message in error
    assert error.count("\n") == 1
    if remedy:
        assert run("pc", "saved.csv", *remedy) == run("pc", "clean.csv")


def test_every_output_format(frame, run):
    frame.rename(columns={"a": "=1+1"}).to_csv("data.csv", index=False)
    names = [f"out.{suffix}" for suffix in ("json", "csv", "dot", "graphml", "svg", "png")]
    arguments = "pc", "data.csv", "--bootstrap", "4", *(f"-o{name}" for name in names)
    run(*arguments)
    first = [Path(name).read_bytes() for name in names]
    run(*arguments)
    assert first == [Path(name).read_bytes() for name in names]
    document = json.loads(first[0])
    assert (document["version"], document["binned"], document["edges"][0]["source"]) == (
        1,
        ["c"],
        "=1+1",
    )
    assert pd.read_csv("out.csv").loc[0, ["source", "frequency"]].tolist() == ["'=1+1", 1]
    assert nx.read_graphml("out.graphml").has_edge("=1+1", "b")
    assert first[-1].startswith(b"\x89PNG")
    assert run("check", "data.csv", "out.json").startswith("x")


def test_a_failed_run_leaves_the_output_alone(frame, run):
    Path("out.json").write_text("earlier")
    assert "Did you mean 'a'" in run(
        "pc", "clean.csv", "-oout.json", "--require", "aa -> b", status=1
    )
    assert "must end in" in run("pc", "clean.csv", "-oout.pdf", status=2)
    assert "overwritten" in run("pc", "clean.csv", "-oclean.csv", status=1)
    assert sorted(path.name for path in Path().iterdir()) == ["clean.csv", "out.json"]
    assert Path("out.json").read_text() == "earlier"


def test_knowledge_from_flags_or_a_file(frame, run):
    Path("known.toml").write_text('version = 1\nrequired = ["d -> a"]\ntiers = [["a"], ["b", "c"]]')
    printed = run("pc", "clean.csv", "--knowledge", "known.toml")
    assert printed == run("pc", "clean.csv", "--require", "d->a", "--tier", "a", "--tier", "b,c")
    assert printed.count("-->") == 3


def test_test_scan_and_check(frame, run):
    run("test", "clean.csv", "a", "d", "--given", "b", "-o", "one.json")
    (row,) = json.loads(Path("one.json").read_text())["tests"]
    assert row["pvalue"] == pytest.approx(gsquare.DiscCITest(frame)("a", "d", "b"))
    assert run("scan", "clean.csv", "a", "--top", "1").splitlines()[1].split()[:2] == ["a", "b"]
    Path("right.txt").write_text("a -> b -> c  # a chain\nd\n")
    Path("wrong.txt").write_text("a -> b\nc\n")
    run("check", "clean.csv", "right.txt")
    assert run("check", "clean.csv", "wrong.txt", status=3).splitlines()[1].split()[:2] == [
        "b",
        "c",
    ]


def test_an_order_and_a_statistic_can_be_given(frame, run):
    order = ["None", "no", "café au lait"]
    for statistic in "auto", "g2":
        flags = "--ordered", f"a={', '.join(order)}", "--statistic", statistic
        run("test", "clean.csv", "a", "b", *flags, "-o", "one.json")
        (row,) = json.loads(Path("one.json").read_text())["tests"]
        expected = gsquare.CITest(frame[["a", "b"]], statistic, ordered={"a": order}).test("a", "b")
        assert (row["pvalue"], row["sign"]) == pytest.approx(
            (expected.pvalue, expected.sign), rel=1e-10, abs=0
        )
    assert "does not list" in run("pc", "clean.csv", "--ordered", "a=None,no", status=1)


def test_a_scan_is_drawn(frame, run):
    run("scan", "clean.csv", "a", "-o", "scan.svg")
    assert all(text in Path("scan.svg").read_text("utf-8") for text in ("Bonferroni", "λ"))


def test_labels_in_a_large_parquet_folder_are_cleaned_across_files(frame, run, small_limits):
    frame = frame.drop(columns="c")
    frame.to_csv("clean.csv", index=False)
    Path("parts").mkdir()
    frame[:150].to_parquet("parts/0.parquet")
    untidy = frame[150:].assign(d=(" " + frame["d"].str.upper()).fillna("N/A")[150:])
    untidy.to_parquet("parts/1.parquet")
    assert run("scan", "parts", "a", "--case", "ignore", "--na", "N/A") == run(
        "scan", "clean.csv", "a"
    )


@pytest.mark.parametrize("suffix", ["arff", "sav", "dta", "zip"])
def test_other_formats_reach_their_readers(frame, run, suffix):
    frame, path = frame[["b", "c"]], Path(f"data.{suffix}")
    if suffix == "arff":
        head = "@relation r\n@attribute b numeric\n@attribute c numeric\n@data\n"
        path.write_text(head + csv(frame, header=False))
    elif suffix == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("folder/data.csv", csv(frame))
            archive.writestr("__MACOSX/._data.csv", "")
    else:
        getattr(pyreadstat, f"write_{suffix}")(frame, str(path))
    pd.testing.assert_frame_equal(gsquare.read(path), frame, check_dtype=False)
    assert list(map(str, gsquare.pc(path).edges)) == ["b --- c"]
    assert run("pc", str(path)) == run("pc", "clean.csv", "--columns", "b,c")


def test_no_header_and_a_marker_that_is_a_label(frame, run):
    Path("bare.csv").write_text(csv(frame.replace("None", "NA"), header=False), "utf-8")
    run("test", "bare.csv", "column1", "column2", "--header", "0", "--keep", "NA", "-oone.json")
    (row,) = json.loads(Path("one.json").read_text())["tests"]
    assert row["n"] == len(frame)
    expected = gsquare.CITest(frame[["a", "b"]])("a", "b")
    assert row["pvalue"] == pytest.approx(expected, rel=1e-9, abs=0)


def test_output_is_kept_out_of_a_parquet_folder(frame, run):
    Path("parts").mkdir()
    frame.to_parquet("parts/0.parquet")
    assert "part of the data" in run("pc", "parts", "-o", "parts/out.json", status=1)
    assert run("pc", "parts", "-o", "parts/_out.json") == run("pc", "parts")


@pytest.mark.parametrize("name", ["x,y", '"x,y"'])
def test_a_name_with_a_comma(frame, run, name):
    frame.rename(columns={"b": "x,y"}).to_csv("comma.csv", index=False)
    assert "x,y" in run("test", "comma.csv", "a", "d", "--given", name)
    assert "x,y" in run("scan", "comma.csv", "a", "--given", name)
    assert run("pc", "comma.csv", "--tier", name, "--tier", "a,c").count("-->") == 2
    assert run("pc", "comma.csv", "--tier", 'a,"x,y"', "--tier", "c").count("-->") == 1


def test_a_page_is_written_with_the_frequencies(tmp_path):
    rng = np.random.default_rng(0)
    cause = rng.integers(2, size=300)
    frame = pd.DataFrame({"año": cause, "effect": cause ^ (rng.random(300) < 0.1)})
    frame.to_csv(data := tmp_path / "data.csv", index=False)
    page, saved = tmp_path / "graph.html", tmp_path / "graph.json"
    main(["pc", str(data), "--bootstrap", "5", "-o", str(page), "-o", str(saved)])
    assert "año" in page.read_text("utf-8")
    assert gsquare.read_graph(saved).edges[0].frequency == 1


def test_a_missing_reader_is_named_in_one_line(frame, run, monkeypatch):
    pyreadstat.write_sav(frame[["b", "c"]], "survey.sav")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    assert "gsquare[readstat]" in run("pc", "survey.sav", status=1)

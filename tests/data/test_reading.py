import bz2
import csv
import gzip
import lzma

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import gsquare

FRAME = pd.DataFrame({"a": [0, 1, 2] * 20, "b": [0.25, 1.5] * 30, "c": ["no", "yes"] * 30})
CSV = FRAME.to_csv(index=False, lineterminator="\n")


@pytest.fixture
def read(tmp_path):
    def read(content, name="in.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return gsquare.read(tmp_path / name, **options)

    return read


def cells(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


@pytest.mark.parametrize(
    "text",
    [
        FRAME.to_csv(index=False, sep="\t", decimal=","),
        FRAME.to_string(index=False),
        FRAME.to_string(),
        FRAME.to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
        "# made by a tool, version 2, 2020\n" * 40 + CSV,
        "Survey, second wave\n" + CSV,
        "# " + CSV,
    ],
)
def test_layouts(read, text):
    assert cells(read(text)) == cells(FRAME)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_and_truncated(read, suffix, module):
    packed = module.compress(CSV.encode())
    assert cells(read(packed, f"in.csv.{suffix}")) == cells(FRAME)
    with pytest.raises(OSError, match="Cannot read"):
        read(packed[:-9], f"in.csv.{suffix}")


@pytest.mark.parametrize(
    ("labels", "remedy", "expected"),
    [
        *(
            (pair, {"categorical": "x"}, pair)
            for pair in (["1.1", "1.10"], ["01", "001"], ["$5", "€5"], ["1E2", "10E1"])
        ),
        (["250.0", "250.00"], {"continuous": "x"}, [250, 250]),
        (["1", "2", "*"], {"na": "*"}, [1, 2, None]),
        (["1", "2", "#DIV/0!"], {"na": "#DIV/0!"}, [1, 2, None]),
        (["1,500", "2"], {"decimal": ","}, [1.5, 2]),
        (["1,500", "2"], {"decimal": "."}, [1500, 2]),
        (["Yes", "Yes.", "\uff39es"], {"case": "ignore"}, ["yes"] * 3),
        (["AA", "Aa"], {"case": "keep"}, ["AA", "Aa"]),
    ],
)
def test_an_ambiguity_names_a_remedy_that_works(read, labels, remedy, expected):
    text = "x\ty\n" + "".join(f"{label}\tu\n" for label in labels)
    with pytest.raises(ValueError, match=r"gsquare\.read") as error:
        read(text)
    ((keyword, value),) = remedy.items()
    assert f"{keyword}={value!r}" in str(error.value)
    assert cells(read(text, **remedy))["x"] == expected


def test_other_keywords(read):
    assert cells(read("0,1\n1,0\n", header=False)) == {"column1": [0, 1], "column2": [1, 0]}
    assert cells(read("t\n5,6\n1,0\n", header=2)) == {"5": [1], "6": [0]}
    assert cells(read("x:y\nNA:1\n", sep=":", keep="NA", drop="y")) == {"x": ["NA"]}
    assert cells(read("x,y\né,1\n".encode("cp1252"), encoding="cp1252", columns="x")) == {
        "x": ["é"]
    }


def test_quotes(read):
    assert cells(read('x,y\n"a \\"b\\", c",1\n'))["x"] == ['a "b", c']
    assert cells(read('x, y\n1, "b, c"\n'))["y"] == ["b, c"]
    with pytest.raises(ValueError, match="unclosed quote"):
        read(CSV + '1,2,"no\n1,2,no\n')


def test_a_second_header_row_is_refused(read):
    with pytest.raises(ValueError, match="extra header"):
        read(CSV.replace("\n", "\nHow often?,How much?,Ever?\n", 1))


def test_workbooks_keep_types_and_fill_merged_cells(tmp_path):
    frame = pd.DataFrame({"g": list("aabb"), "x": [1.125, 1125] * 2, "code": ["01", "1"] * 2})
    with pd.ExcelWriter(path := tmp_path / "in.xlsx") as book:
        frame.set_index(["g", "x"]).to_excel(book, sheet_name="one")
        frame.to_excel(book, sheet_name="two")
    with pytest.raises(ValueError, match="sheet='one'"):
        gsquare.read(path)
    for sheet in "one", "two":
        assert cells(gsquare.read(path, decimal=",", sheet=sheet)) == cells(frame)


def test_parquet_keeps_types(tmp_path):
    frame = pd.DataFrame({"code": ["01", "1"], "zip": pd.Categorical([7, 3]), "tags": [[1], [2]]})
    frame.to_parquet(path := tmp_path / "in.parquet")
    with pytest.raises(ValueError, match="'tags'"):
        gsquare.read(path)
    found = gsquare.read(path, drop="tags")
    assert cells(found) == {"code": ["01", "1"], "zip": [7, 3]}
    assert found["zip"].dtype == "category"


def test_parquet_folders(tmp_path):
    root = tmp_path / "c=all" / "data[1]"
    for folder in "a=0/k=01", "a=0/k=1", "_temporary":
        (root / folder).mkdir(parents=True)
        FRAME[["a", "b"]].to_parquet(root / folder / "0.parquet")
    for source in root, root / "**" / "*.parquet":
        found = gsquare.read(source)
        assert (list(found), len(found), set(found["k"])) == (["a", "b", "k"], 120, {"01", "1"})
    (root / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta Lake"):
        gsquare.read(root)


def test_a_stored_index_is_no_variable():
    from gsquare.data.sources import read_table

    assert read_table(pa.table(FRAME.sample(frac=1, random_state=0)))[0] == list(FRAME)


def test_random_tables_in_random_dialects_read_back_equal(read):
    words = ["No, never", "a;b", 'say "hi"', "0|1", "café", "two words", "None"]
    refusals = []
    for rng in map(np.random.default_rng, range(200)):
        n = rng.integers(5, 60)
        kinds = rng.integers(9, size=n), rng.normal(size=n).round(2), rng.choice(words, n)
        frame = pd.DataFrame({f"v{j}": kinds[rng.integers(3)] for j in range(rng.integers(2, 6))})
        frame = frame.mask((rng.random(frame.shape) < 0.1) & (frame.columns != "v0"))
        text = rng.choice(["", "\ufeff", "Results\n\n", "# by a tool, 2020\n"]) + frame.to_csv(
            index=rng.random() < 0.3,
            sep=str(rng.choice(list(",;\t| "))),
            decimal=str(rng.choice(list(".,"))),
            na_rep=str(rng.choice(["", "NA", "?"])),
            lineterminator=str(rng.choice(["\n", "\r\n", "\r"])),
            quoting=int(rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
        )
        try:
            assert cells(read(text)) == cells(frame), text
        except ValueError as error:
            refusals.append(str(error))
    assert len(refusals) <= 10, refusals
    assert all("gsquare.read(" in message for message in refusals), refusals


def test_random_bytes_give_a_table_or_a_message(read):
    pieces = [*(bytes([byte]) for byte in b'ab12,,;\t \n\n\n"#.\\'), b"NA"]
    for rng in map(np.random.default_rng, range(500)):
        content = b"".join(pieces[i] for i in rng.integers(len(pieces), size=rng.integers(40)))
        try:
            read(content)
        except ValueError as error:
            assert "in.csv" in str(error) or "olumn" in str(error), content  # noqa: PT017


@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
@pytest.mark.parametrize("sep", ",;\t")
def test_stray_trailing_separators(read, rng, sep, share):
    frame = pd.concat([FRAME] * 8).assign(d=[None, 1, 2] * 160)
    lines = frame.to_csv(index=False, sep=sep, decimal=",").splitlines()
    text = "".join(f"{line}{sep * rng.integers(1, 4) * (rng.random() < share)}\n" for line in lines)
    assert cells(read(text)) == cells(frame)
    for row, cause in ("1,2,no,1,,,,x", "too many"), ("1,2", "too few"), ('1,2,no,"1', "unclosed"):
        with pytest.raises(ValueError, match=cause):
            read(text + row.replace(",", sep) + "\n")


def test_many_codes_never_merge_but_measurements_may(read):
    labels = ["250.0", "250.00", *(f"{i}.5" for i in range(50))]
    text = "".join(f"{label},u\n" for label in labels)
    with pytest.raises(ValueError, match="categorical='x'"):
        read("x,y\n" + text * 2)
    assert cells(read("x,y\n" + text * 2, categorical="x"))["x"] == labels * 2
    assert read("x,y\n" + text * 2, continuous="x")["x"].nunique() == 51
    with pytest.warns(UserWarning, match="merged"):
        assert read("x,y\n" + text)["x"].nunique() == 51


@pytest.mark.parametrize("negative", ["({}.5)", "{}.5-"])
def test_accountants_negatives_do_not_become_labels(read, negative):
    with pytest.raises(ValueError, match="minus sign"):
        read("x,y\n" + "".join(f"{i}.5,u\n{negative.format(i)},v\n" for i in range(15)))


def test_padded_labels_agree_across_blocks(read, monkeypatch):
    monkeypatch.setattr("gsquare.data.readers.text._BLOCK_BYTES", 64)
    text = CSV + CSV.partition("\n")[2].replace(",", " , ")
    assert cells(read(text)) == cells(pd.concat([FRAME] * 2))


@pytest.mark.parametrize("levels", [[1, 5, 7], [-2.5, 0.5, 300.0]])
def test_parquet_keeps_an_ordered_categorical_of_numbers(tmp_path, levels):
    frame = pd.DataFrame({"x": pd.Categorical.from_codes([2, 0, -1, 1], levels, True), "y": 1})
    frame.to_parquet(path := tmp_path / "in.parquet")
    pd.testing.assert_series_equal(gsquare.read(path)["x"], frame["x"])


def test_ordered_numbers_agree_across_row_groups(tmp_path, rng, small_limits):
    x = np.sort(rng.integers(30, size=4000))[::-1]
    frame = pd.DataFrame(
        {"x": pd.Categorical(x * 10, ordered=True), "y": rng.random(4000) < x / 300}
    )
    frame.to_parquet(path := tmp_path / "in.parquet", row_group_size=1000)
    found, expected = (gsquare.CITest(data).test("x", "y") for data in (path, frame))
    assert found.sign == expected.sign == 1
    assert found.pvalue == pytest.approx(expected.pvalue, rel=1e-6, abs=0)

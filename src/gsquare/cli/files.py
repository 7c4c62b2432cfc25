"""Reads a text file or workbook as people save it. DuckDB works out the text's dialect."""

import itertools
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from gsquare.cli.labels import Spelling, clean_columns, tidy
from gsquare.data.columns import MISSING, Column, narrowed
from gsquare.data.sources import read_table

_EXCEL = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
_VERBATIM: dict[str, Any] = {"header": False, "auto_detect": False, "null_padding": True}
_VERBATIM |= {"na_values": ["\0"], "quotechar": '"', "escapechar": '"', "parallel": False}
_SPARE_COLUMNS = 8  # For a title that holds separators, or a row that is too long.
_ROWS_SNIFFED = 2000
_ROWS_SEARCHED = 30  # For the header.
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    """What the user said about the file's layout. None means to work it out."""

    sep: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    header: int | None = None  # Counted from 1 among the rows that are not empty; 0 for none.


def read_file(
    path: Path, dialect: Dialect, spelling: Spelling, wanted: Callable[[list[str]], list[str]]
) -> dict[str, Column]:
    """The columns that `wanted` picks from the file's, with their labels cleaned."""
    read = _read_sheet if path.suffix.lower() in _EXCEL else _read_text
    table = _under_header(list(read_table(read(path, dialect))[1]), dialect.header, path)
    return clean_columns({name: table[name] for name in wanted(list(table))}, spelling)


def _read_text(path: Path, dialect: Dialect) -> Any:
    """Every cell as text, titles included. Only the cells that a short row lacks are null."""
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, "data.csv")  # In UTF-8, with one kind of line end.
        try:
            with (
                path.open(encoding=dialect.encoding) as source,
                plain.open("w", encoding="utf-8") as target,
            ):
                shutil.copyfileobj(source, target)
            sep, width = _sniff(plain, "\t" if dialect.sep == "tab" else dialect.sep)
            columns = {f"c{j}": "VARCHAR" for j in range(width + _SPARE_COLUMNS)}
            cells = duckdb.read_csv(str(plain), sep=sep, columns=columns, **_VERBATIM)
            return cells.to_arrow_table()
        except (UnicodeError, LookupError):
            raise ValueError(
                f"{path} is not text in {dialect.encoding}. Name its encoding with --encoding "
                "(cp1252 or utf-16, say), or save it as UTF-8."
            ) from None
        except duckdb.Error as error:
            line = re.search(r"Line: \d+", str(error))
            raise ValueError(
                f"Cannot split {path} into columns{f' ({line[0]})' if line else ''}. Look for an "
                "unclosed quote or a row with too many fields, or name the separator with --sep."
            ) from None


def _sniff(plain: Path, sep: str | None) -> tuple[str, int]:
    """The separator and the number of columns, judged on rows well below any title."""
    with plain.open(encoding="utf-8") as lines:
        head = list(itertools.islice(filter(str.strip, lines), _ROWS_SNIFFED))
    sample = plain.with_name("sample.csv")
    sample.write_text("".join(head[min(len(head) // 2, _ROWS_SEARCHED) :]), "utf-8")
    options = "quote = '\"', escape = '\"', ignore_errors = true" + (", sep = ?" if sep else "")
    query = f"SELECT Delimiter, len(Columns) FROM sniff_csv(?, {options})"
    found, width = duckdb.execute(query, [str(sample), *filter(None, [sep])]).fetchall()[0]
    return found, width


def _read_sheet(path: Path, dialect: Dialect) -> Any:
    from python_calamine import CalamineError

    try:
        book = pd.read_excel(path, None, header=None, dtype=str, na_filter=False, engine="calamine")
    except CalamineError as error:
        raise ValueError(f"Cannot read {path} as a workbook: {error}") from None
    filled = [name for name, sheet in book.items() if not sheet.empty]
    if (dialect.sheet or (filled[0] if len(filled) == 1 else None)) not in filled:
        raise ValueError(f"{path} has data in the sheets {filled}: choose one with --sheet.")
    return book[dialect.sheet or filled[0]].fillna("")


def _under_header(columns: list[Column], header: int | None, path: Path) -> dict[str, Column]:
    """Name the columns from the header row, and drop what is above it and what is blank."""
    texts = [np.array([*map(tidy, c.labels), ""], object) for c in columns]
    filled = np.array([(text != "")[c.codes] for text, c in zip(texts, columns, strict=True)])
    rows = np.flatnonzero(filled.any(axis=0))
    if len(rows) < max(2, (header or 0) + 1):
        raise ValueError(f"{path} has no rows of data under a header.")
    if header is None:  # A title fills a cell or two; a header, all but perhaps an index's.
        head = rows[:_ROWS_SEARCHED]
        counts = filled[:, head].sum(axis=0)
        fields = np.sum([column.codes[head] != MISSING for column in columns], axis=0)
        likely = (
            (fields >= np.median(fields) - 1) & (counts >= np.median(counts) - 1) & (counts > 1)
        )
        top = int(np.argmax(likely))
    else:
        top = header - 1
    names = [
        text[column.codes[rows[top]]] if top >= 0 else f"column{j + 1}"
        for j, (text, column) in enumerate(zip(texts, columns, strict=True))
    ]
    rows = rows[top + 1 :]
    table = [
        (name, _take(c, rows), f[rows].any())
        for name, c, f in zip(names, columns, filled, strict=True)
    ]
    _check_layout(table, path, guessed=header is None)
    for _, column, _ in table:
        _check_no_totals(column, path)
    return {name: column for name, column, _ in table if name}


def _take(column: Column, rows: Any) -> Column:
    column = column._replace(codes=column.codes[rows])
    used = np.flatnonzero(column.totals())
    renumbered = np.full(len(column.labels) + 1, MISSING)
    renumbered[used] = np.arange(len(used))
    return narrowed(renumbered[column.codes], np.asarray(column.labels, object)[used])


def _check_layout(table: list[tuple[str, Column, bool]], path: Path, guessed: bool) -> None:
    named = [(name, column) for name, column, _ in table if name]
    if len(named) < 2:
        raise ValueError(f"Found only one column in {path}. Name its separator with --sep.")
    for j, (name, column, has_data) in enumerate(table):
        index = j == 0 and len(column.labels) == len(column.codes)
        if has_data and not name and not index:
            raise ValueError(
                f"Column {j + 1} of {path} has values but no name. Look for a row with too many "
                "fields, or say which row is the header with --header."
            )
        if name and (short := column.codes == MISSING).any():
            raise ValueError(
                f"Data row {short.argmax() + 1} of {path} ends before column {name!r}. Complete "
                "it, or remove it if it is a note."
            )
    recurring = sum(name in column.labels or _is_number(name) for name, column in named)
    if (
        guessed
        and 2 * recurring > len(named)
        and not all(n == str(i) for i, (n, _) in enumerate(named))
    ):
        raise ValueError(
            f"The first row of {path} looks like data, or is repeated below. Pass --header 0 if "
            "there is no header, or --header 1 if that row is one."
        )
    name, count = Counter(name for name, _ in named).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{path} has {count} columns named {name!r}: give each its own name.")


def _check_no_totals(column: Column, path: Path) -> None:
    last = column.codes[-1]
    label = tidy(column.labels[last]) if last != MISSING else ""
    if _TOTAL.fullmatch(label) and np.count_nonzero(column.codes == last) == 1:
        raise ValueError(
            f"The last row of {path} is labelled {label!r}, and would count as a sample. Remove "
            "it, or move it up if it is one."
        )


def _is_number(text: str) -> bool:
    return text.lstrip("-").replace(".", "", 1).isdigit()

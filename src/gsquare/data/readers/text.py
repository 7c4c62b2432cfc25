"""Splits delimited text, compressed or not, into cells."""

import bz2
import csv
import gzip
import io
import itertools
import lzma
import re
import statistics
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

from gsquare.data.readers.cells import Cells
from gsquare.data.readers.dialect import SPACES, Dialect, find_dialect
from gsquare.data.readers.layout import (
    HEAD_ROWS,
    find_header,
    is_filled,
    name_columns,
    no_rows,
    without_margin,
)
from gsquare.data.readers.options import ReadOptions

_BLOCK_BYTES = 1 << 22  # pyarrow's block, and so the longest row. A larger one uses more memory.
_BLOCK_ROWS = 1 << 12  # Rows held as Python lists at once. More use more memory, in fewer calls.
_DAMAGED = EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, RuntimeError
_CODED = pa.dictionary(pa.int32(), pa.large_string())


class _Fields(NamedTuple):
    """What the first rows show of each row's fields."""

    types: list[Any]  # One for each field of the usual row.
    least: int  # The fields that every row needs. Any others come from trailing separators.


def read_text(path: Path, options: ReadOptions) -> dict[str, Cells]:
    try:
        header, table = _split(_decode(path, options), path, options)
    except (csv.Error, pa.ArrowException) as error:
        raise ValueError(
            f"Cannot split {path} into columns ({error}). Look for an unclosed quote, or name "
            f"the separator, as in {options.hint('sep', ';')}."
        ) from None
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        columns = list(pool.map(Cells.of, table.columns))
    del table
    return name_columns(header, columns, path, options)


def _open_zip(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise ValueError(f"{path} holds {len(names)} files. Unpack it, and name the table.")
        return archive.open(names[0])


_OPENERS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
    ".zst": pa.input_stream,
}


def _decode(path: Path, options: ReadOptions) -> str:
    opener = _OPENERS.get(path.suffix.lower())
    try:
        source = opener(path) if opener else path.open("rb")
        with source, io.TextIOWrapper(source, options.encoding) as decoded:
            text = decoded.read()
    except (UnicodeError, LookupError):
        text = "\0"
    except _DAMAGED as error:
        raise OSError(f"Cannot read {path}: {error}") from None
    if "\0" in text:
        raise ValueError(
            f"{path} is not text in {options.encoding}. Save it as UTF-8, or name its encoding, "
            f"as in {options.hint('encoding', 'cp1252')} or {options.hint('encoding', 'utf-16')}."
        )
    return text.removeprefix("\ufeff")


def _split(text: str, path: Path, options: ReadOptions) -> tuple[list[str] | None, Any]:
    """The header, and a pyarrow table of the strings under it."""
    matches = itertools.islice(re.finditer(r".*\n|.+", text), HEAD_ROWS + (options.header or 0))
    head = [match[0] for match in matches]
    dialect = find_dialect(text, head, options)
    found = list(dialect.split(head))
    rows = without_margin([row for row, _ in found])
    top = find_header(rows, path, options)
    if not (below := rows[top + 1 :]):
        raise no_rows(path)
    width = statistics.mode(map(len, below))
    header = _fit_header(rows[top], below, width) if top >= 0 else None
    skipped = "".join(head[: found[top][1]]) if header else ""
    least = max(width, len(header or ()))
    width = max(least, statistics.mode(len(row) for row, _ in found[top + 1 :]))
    header = header and header + [""] * (width - least)
    # Dictionary encoding saves time and memory if values recur, and costs both if they do not.
    distinct = (len({row[j] for row in below if j < len(row)}) for j in range(width))
    fields = _Fields([_CODED if 2 * n < len(below) else pa.large_string() for n in distinct], least)
    if dialect.sep not in (SPACES, " ") and any(f'{dialect.sep} "' in line for line in head):
        padding = rf'("(?:[^"]|"")*")|(?<={re.escape(dialect.sep)}) +(?=")'
        text = skipped + re.sub(padding, r"\1", text[len(skipped) :])
    content = (text if text.endswith("\n") else text + "\n").encode()
    del text
    body = pa.py_buffer(content)[len(skipped.encode()) :]
    table = None if dialect.sep == SPACES else _parse_even(body, dialect, fields, path)
    table = _parse_rows(body, dialect, fields, path) if table is None else table
    last = "".join(column[-1].as_py() for column in table.columns[least - 1 :])
    if last.endswith("\n") and not body[-2:].to_pybytes().startswith(b'"'):
        raise ValueError(f"Data row {len(table)} of {path} has an unclosed quote. Close it.")
    return header, table


def _fit_header(header: list[str], below: list[list[str]], width: int) -> list[str]:
    """A name, perhaps empty, for each field of the rows below."""
    if header[0].strip() == "#" and len(header) == width + 1:
        return header[1:]
    header = [header[0].removeprefix("# "), *header[1:]]
    while len(header) > width and not header[-1].strip():
        header.pop()
    if len(header) == width - 1 and any(row[-1].strip() for row in below):
        return ["", *header]  # R's write.table leaves out the name of the row names.
    return header + [""] * (width - len(header))


def _parse_even(body: Any, dialect: Dialect, fields: _Fields, path: Path) -> Any:
    """Parse with pyarrow. Returns None if trailing separators may be making the rows uneven."""
    uneven = []

    def on_uneven(row: Any) -> str:
        if not row.text.replace(dialect.sep, "").strip():
            return "skip"
        uneven.append(row)
        return "error"

    types = {str(j): kind for j, kind in enumerate(fields.types)}
    try:
        return pyarrow.csv.read_csv(
            body,
            pyarrow.csv.ReadOptions(
                column_names=list(types), block_size=_BLOCK_BYTES, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.sep,
                escape_char=dialect.escape or False,
                newlines_in_values=True,
                invalid_row_handler=on_uneven,
            ),
            pyarrow.csv.ConvertOptions(column_types=types),
        )
    except pa.ArrowInvalid:
        if not uneven:
            raise
        if uneven[0].actual_columns >= fields.least:
            return None
        raise _uneven(path, uneven[0].number, uneven[0].actual_columns, fields.least) from None


def _parse_rows(body: Any, dialect: Dialect, fields: _Fields, path: Path) -> Any:
    """Parse with Python's slower `csv`, dropping empty fields beyond the table's width."""
    width, names = len(fields.types), list(map(str, range(len(fields.types))))

    def fitted(number: int, row: list[str]) -> list[str]:
        if len(row) < fields.least or is_filled(row[width:]):
            raise _uneven(path, number, len(row), fields.least)
        return row[:width] + [""] * (width - len(row))

    lines = io.TextIOWrapper(pa.BufferReader(body), "utf-8")
    rows = (fitted(i, row) for i, (row, _) in enumerate(dialect.split(lines), 1))
    parts = []
    while block := list(itertools.islice(rows, _BLOCK_ROWS)):
        parts.append(pa.table(list(map(pa.array, zip(*block, strict=True))), names))
    return pa.concat_tables(parts)


def _uneven(path: Path, row: int, found: int, width: int) -> ValueError:
    return ValueError(
        f"Data row {row} of {path} has too {'many' if found > width else 'few'} fields: {found}, "
        f"not {width}. Correct it or its quotes, or remove it if it is a note."
    )

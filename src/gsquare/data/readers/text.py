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
from typing import Any

import pyarrow as pa
import pyarrow.csv

from gsquare.data.readers.cells import Cells
from gsquare.data.readers.dialect import SPACES, Dialect, find_dialect
from gsquare.data.readers.layout import HEAD_ROWS, find_header, name_columns, no_rows
from gsquare.data.readers.options import ReadOptions

_BLOCK_BYTES = 1 << 22  # No row may be longer than a block.
_DAMAGED = EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, RuntimeError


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
    rows = [row for row, _ in found]
    top = find_header(rows, path, options)
    if not (below := rows[top + 1 :]):
        raise no_rows(path)
    width = statistics.mode(map(len, below))
    header = _fit_header(rows[top], below, width) if top >= 0 else None
    skipped = "".join(head[: found[top][1]]) if header else ""
    width = max(width, len(header or ()))
    parse = _parse_aligned if dialect.sep == SPACES else _parse_delimited
    if dialect.sep not in (SPACES, " ") and any(f'{dialect.sep} "' in line for line in head):
        padding = rf'("(?:[^"]|"")*")|(?<={re.escape(dialect.sep)}) +(?=")'
        text = skipped + re.sub(padding, r"\1", text[len(skipped) :])
    content = (text if text.endswith("\n") else text + "\n").encode()
    del text
    return header, parse(pa.py_buffer(content)[len(skipped.encode()) :], dialect, width, path)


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


def _parse_delimited(body: Any, dialect: Dialect, width: int, path: Path) -> Any:
    uneven = []

    def on_uneven(row: Any) -> str:
        if not row.text.replace(dialect.sep, "").strip():
            return "skip"
        uneven.append(row)
        return "error"

    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            body,
            pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.sep,
                escape_char=dialect.escape or False,
                newlines_in_values=True,
                invalid_row_handler=on_uneven,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        if not uneven:
            raise
        raise _uneven(path, uneven[0].number, uneven[0].actual_columns, width) from None
    last = table.columns[-1][-1].as_py()
    if last.endswith("\n") and not body[-2:].to_pybytes().startswith(b'"'):
        raise ValueError(f"Data row {len(table)} of {path} has an unclosed quote. Close it.")
    return table


def _parse_aligned(body: Any, dialect: Dialect, width: int, path: Path) -> Any:
    rows: list[list[str]] = []
    for row, _ in dialect.split(body.to_pybytes().decode().split("\n")):
        if len(row) != width:
            raise _uneven(path, len(rows) + 1, len(row), width)
        rows.append(row)
    return pa.table({str(j): pa.array([row[j] for row in rows]) for j in range(width)})


def _uneven(path: Path, row: int, found: int, width: int) -> ValueError:
    return ValueError(
        f"Data row {row} of {path} has too {'many' if found > width else 'few'} fields: {found}, "
        f"not {width}. Mend it or its quotes, or remove it if it is a note."
    )

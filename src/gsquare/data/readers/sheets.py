"""Reads a workbook's sheet into cells that keep their types."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from gsquare.data.readers.cells import Cells
from gsquare.data.readers.layout import HEAD_ROWS, find_header, is_filled, name_columns, no_rows
from gsquare.data.readers.options import ReadOptions


def read_sheet(path: Path, options: ReadOptions) -> dict[str, Cells]:
    merges = path.suffix.lower() != ".ods"
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                name: _rows(book.get_sheet_by_name(name, load_merged_cells=merges))
                for name in book.sheet_names
            }
    except CalamineError as error:
        raise ValueError(f"Cannot read {path} as a workbook: {error}") from None
    if not (filled := [name for name, rows in sheets.items() if rows]):
        raise no_rows(path)
    if options.sheet not in filled and (options.sheet is not None or len(filled) > 1):
        raise ValueError(
            f"{path} has data in the sheets {filled}. Choose one, as in "
            f"{options.hint('sheet', filled[0])}."
        )
    rows = sheets[options.sheet or filled[0]]
    head = [list(map(_shown, row)) for row in rows[: HEAD_ROWS + (options.header or 0)]]
    top = find_header(head, path, options)
    if not (columns := list(map(_cells, zip(*rows[top + 1 :], strict=True)))):
        raise no_rows(path)
    return name_columns(head[top] if top >= 0 else None, columns, path, options)


def _rows(sheet: Any) -> list[list[Any]]:
    """The rows that are not empty. A cell merged down a column counts for each of its rows."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return [row for row in rows if is_filled(list(map(_shown, row)))]


def _shown(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()


def _cells(values: tuple[Any, ...]) -> Cells:
    places: dict[tuple[bool, Any], int] = {}
    keys = ((isinstance(v, bool), v.strip() if isinstance(v, str) else v) for v in values)
    codes = np.array([places.setdefault(key, len(places)) for key in keys])
    distinct = [value for _, value in places]
    return Cells(codes, pa.array(map(_shown, distinct), pa.string()), np.array(distinct, object))

"""Finds the header among a file's first rows, and checks the table under it."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gsquare.data.readers.cells import Cells, tidy
from gsquare.data.readers.options import ReadOptions

HEAD_ROWS = 300  # Enough that data outnumber titles and comments.
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
Row = Sequence[str]


def is_filled(row: Row) -> bool:
    return any(map(str.strip, row))


def without_margin(rows: Sequence[list[str]]) -> list[list[str]]:
    """The rows without the fields at their ends that no row fills."""
    end = max((j + 1 for row in rows for j, cell in enumerate(row) if cell.strip()), default=0)
    return [row[:end] for row in rows]


def no_rows(path: Path) -> ValueError:
    return ValueError(f"{path} has no rows of data under a header.")


def find_header(rows: Sequence[Row], path: Path, options: ReadOptions) -> int:
    """The header's place among the first rows that are not empty; -1 if there is none."""
    if len(rows) <= (1 if options.header is None else options.header):
        raise no_rows(path)
    if options.header is not None:
        return options.header - 1
    start = next((i for i, row in enumerate(rows) if not row[0].startswith("#")), 0)
    sizes = [(len(row), sum(bool(cell.strip()) for cell in row)) for row in rows[start:]]
    width, filled = map(statistics.median_high, zip(*sizes, strict=True))
    # A title fills a cell or two. A header fills all of them, except perhaps an index column's.
    wide = [i for i, (n, m) in enumerate(sizes) if n >= width - 1 and m >= max(filled - 1, 2)]
    top = start + (wide[0] if wide else 0)
    if len(wide) > 1 and _is_title(rows[top], rows[start + wide[1] :]):
        top = start + wide[1]
    commented = top == start > 0 and len(rows[top - 1]) == len(rows[top])
    return top - 1 if commented and _looks_like_data(rows[top], rows[top + 1 :]) else top


def _is_title(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row that is one cell short is a title, not a header with an unnamed index."""
    count, following = (sum(bool(cell.strip()) for cell in each) for each in (row, below[0]))
    under = zip(below[0], *(each for each in below[1:] if len(each) == len(below[0])), strict=True)
    named = any(
        a.strip()
        and not _NUMBER.fullmatch(a.strip())
        and rest
        and all(_NUMBER.fullmatch(b.strip()) for b in rest)
        for a, *rest in under
    )
    return count < following and named and not _looks_like_data(below[0], below[1:])


def _looks_like_data(row: Row, below: Sequence[Row]) -> bool:
    cells = [(j, cell.strip()) for j, cell in enumerate(row) if cell.strip()]
    recurring = sum(
        bool(_NUMBER.fullmatch(cell)) or any(j < len(r) and r[j].strip() == cell for r in below)
        for j, cell in cells
    )
    return 2 * recurring > len(cells)


def name_columns(
    header: Row | None, columns: list[Cells], path: Path, options: ReadOptions
) -> dict[str, Cells]:
    """The columns by name, without empty rows and columns or an unnamed index."""
    empty = np.ones(len(columns[0].codes), bool)
    for column in columns:
        empty &= column.rows_with("")
        if not empty.any():
            break
    else:
        columns = [column.take(~empty) for column in columns]
    if empty.all():
        raise no_rows(path)
    table, names = list[tuple[str, Cells]](), list(map(tidy, header or ()))
    for j, column in enumerate(columns):
        has_data = len(column.texts) > 1 or column.text(0)
        name = names[j] if header else f"column{j + 1}" if has_data else ""
        if name:
            table.append((name, column))
        elif has_data and (table or len(column.texts) < len(column.codes)):
            raise ValueError(
                f"Column {j + 1} of {path} has values but no name. Look for a row with too many "
                f"fields, or say which row is the header, as in {options.hint('header', 2)}."
            )
    if header and options.header is None:
        _check_header(table, path, options)
    _check_table(table, path, options)
    return dict(table)


def _check_header(table: list[tuple[str, Cells]], path: Path, options: ReadOptions) -> None:
    if all(name == str(j) for j, (name, _) in enumerate(table)) and len(table) > 2:
        return  # The names that pandas gives an array's columns.
    recurring = sum(bool(_NUMBER.fullmatch(n) or cells.rows_with(n).any()) for n, cells in table)
    if 2 * recurring > len(table):
        raise ValueError(
            f"The first row of {path} looks like data, or is repeated below. Use "
            f"{options.hint('header', False)} if there is no header, or "
            f"{options.hint('header', 1)} if that row is one."
        )


def _check_table(table: list[tuple[str, Cells]], path: Path, options: ReadOptions) -> None:
    if not table or (len(table) < 2 and options.sep is None):
        raise ValueError(
            f"Found only one column in {path}. Name its separator, as in "
            f"{options.hint('sep', ':')}."
        )
    name, count = Counter(name for name, _ in table).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{path} has {count} columns named {name!r}: give each its own name.")
    for _, cells in table:
        if _TOTAL.fullmatch(last := cells.text(-1)) and cells.rows_with(last).sum() == 1:
            raise ValueError(
                f"The last row of {path} is labelled {last!r}, and would count as a sample. "
                "Remove it, or move it up if it is one."
            )

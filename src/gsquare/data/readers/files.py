"""Chooses a file's reader by its suffix."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gsquare._names import Columns, Names
from gsquare.data.columns import MISSING, Column, as_list
from gsquare.data.readers.labels import interpret, respell
from gsquare.data.readers.options import ReadOptions
from gsquare.data.readers.text import read_text
from gsquare.data.sources import read_column
from gsquare.data.stored.parquet import Parquet, is_parquet

_WORKBOOKS = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
_EXACT_WHOLE = 2**53  # A float64 holds every whole number up to this exactly.
Choose = Callable[[list[str]], list[str]]


def read(
    path: str | os.PathLike[str],
    sep: str | None = None,
    header: bool | int = True,
    na: str | Iterable[str] = (),
    categorical: Columns = (),
    *,
    continuous: Columns = (),
    columns: Columns = None,
    drop: Columns = (),
    decimal: str | None = None,
    case: str | None = None,
    keep: str | Iterable[str] = (),
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read delimited text, a workbook, Parquet, ARFF, or an SPSS, Stata or SAS file.

    Args:
        path: The file. For Parquet, also a folder or a pattern with *.
        sep: One character, "tab", or "spaces" for aligned columns. By default it is detected.
        header: True to find the row of names, False if there is none, or its number among the
            rows that are not empty, from 1.
        na: More markers for a missing value.
        categorical: Columns to read as unordered labels, each as it is written.
        continuous: Columns to read as numbers, even if one number has several spellings.
        columns: The columns to read; by default all.
        drop: Columns to leave out.
        decimal: The decimal mark, "." or ",".
        case: "ignore" if Yes and yes are one label, or "keep" if they are two.
        keep: Usual markers for a missing value, such as "NA", that are labels here.
        encoding: The encoding of a text file.
        sheet: The name of a workbook's sheet.

    Raises:
        ValueError: If the file is malformed or ambiguous. The message names the remedy.
    """

    def choose(names: list[str]) -> list[str]:
        find = Names(names).find_all
        dropped = set(find(drop))
        return [names[j] for j in find(columns) or range(len(names)) if j not in dropped]

    row = None if header is True else header
    options = ReadOptions(
        sep, row, _texts(na), categorical, continuous, decimal, case, encoding, sheet, _texts(keep)
    )
    found = read_columns(path, options, choose)
    return pd.DataFrame({name: _as_array(column) for name, column in found.items()}, copy=False)


def read_columns(path: Any, options: ReadOptions, choose: Choose = list) -> dict[str, Column]:
    """The columns that `choose` picks from the file's."""
    if is_parquet(path):
        stored = Parquet(path)
        names = list(map(str, stored.labels))
        recipe = stored.block(Names(names).find_all(choose(names)))
        (columns,) = recipe.read(*recipe.arguments)
        return _declared(columns, names, options)
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"There is no file at {path}.")
    if (frame := _read_declared(path)) is not None:
        names = list(frame.columns)
        return _declared({n: read_column(frame[n], n) for n in choose(names)}, names, options)
    if path.suffix.lower() in _WORKBOOKS:
        from gsquare.data.readers.sheets import read_sheet

        table = read_sheet(path, options)
    else:
        table = read_text(path, options)
    return interpret(table, choose(list(table)), options)


def _read_declared(path: Path) -> pd.DataFrame | None:
    """The table, if its format declares each column's type."""
    from gsquare.data.readers import statistical

    if path.suffix.lower() == ".arff":
        from gsquare.data.readers.arff import read_arff

        return read_arff(path)
    return (
        statistical.read_statistical(path) if path.suffix.lower() in statistical.SUFFIXES else None
    )


def _declared(
    columns: dict[str, Column], names: list[str], options: ReadOptions
) -> dict[str, Column]:
    if options.na or options.case == "ignore":
        columns = {name: respell(name, options, column) for name, column in columns.items()}
    for name in options.named("categorical", names) & columns.keys():
        columns[name] = columns[name]._replace(declared=True, ordered=False)
    return columns


def _texts(given: Any) -> list[str]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return list(map(str, given if several else [given]))


def _as_array(column: Column) -> Any:
    labels = pd.Index(
        column.labels if hasattr(column.labels, "dtype") else as_list(column.labels)
    ).infer_objects()
    if column.declared:
        values = pd.Categorical.from_codes(column.codes, labels, ordered=column.ordered)
        return values.remove_unused_categories() if isinstance(column.labels, range) else values
    gaps = bool((column.codes == MISSING).any())
    if labels.dtype.kind == "f" and not gaps:
        numbers = labels.to_numpy()
        if ((abs(numbers) < _EXACT_WHOLE) & (numbers == numbers.round())).all():
            labels = labels.astype(np.int64)
    if labels.dtype.kind in "iub" and gaps:
        return pd.array(labels.to_numpy()).take(column.codes, allow_fill=True)
    return labels.array.take(column.codes.astype(np.intp), allow_fill=True)

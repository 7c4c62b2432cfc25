"""Interprets the text of cells: missing markers, numbers and letter case."""

import re
import unicodedata
import warnings
from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gsquare._jit import Floats
from gsquare.data.columns import MISSING, Column, as_list, narrowed, relabelled
from gsquare.data.kinds import MAX_CODES
from gsquare.data.readers.cells import Cells, tidy
from gsquare.data.readers.numerals import parse
from gsquare.data.readers.options import ReadOptions

MISSING_MARKERS = "", "NA", "NaN", "nan", "?", "N/A", "n/a", "#N/A"
_EXACT_WHOLE = 1e15  # Longer whole numbers are codes, which a float would round.
_MARKER_LIKE = re.compile(r"[\W_]+|#[A-Z/0]+[!?]?|NULL|null|<NA>|\\N")
# A column with more than this share of distinct values is a measurement, so two spellings of one
# number give a warning and not an error. A lower share would merge more codes, like 1.1 and 1.10.
_MEASURED = 0.9
# With more distinct numbers than this for each distinct word, the words are reported as errors. A
# higher ratio would let more mistyped measurements pass as labels.
_NUMBERS_PER_WORD = 4
_ACCOUNTING = re.compile(r"\([$€£]?[\d.,]+\)|[\d.,]+-")
_HEADER_ROWS = 3  # If a numeric column has words only in these first rows, they may be a header.


def interpret(table: dict[str, Cells], names: list[str], options: ReadOptions) -> dict[str, Column]:
    """The named columns as numbers or labels."""
    categorical, continuous = (options.named(k, list(table)) for k in ("categorical", "continuous"))
    markers = pa.array(
        list({*MISSING_MARKERS, *map(tidy, options.na)} - set(options.keep)), pa.string()
    )
    present = {name: _without(table[name], markers) for name in names}
    readings = {
        n: _readings(c, options.decimal) for n, c in present.items() if n not in categorical
    }
    commas = any(
        len(r) > 1 and _all_parsed(r[","]) and not _all_parsed(r["."]) for r in readings.values()
    )
    columns = {}
    for name, cells in present.items():
        column = None
        if name in readings:
            numbers = _choose(name, cells, readings.pop(name), commas, options)
            column = _typed(name, cells, numbers, name in continuous, options)
        columns[name] = column or _labelled(name, cells, options)._replace(
            declared=name in categorical
        )
    return columns


def respell(name: str, options: ReadOptions, column: Column) -> Column:
    """A column of a declared type, changed only as the user asked."""
    markers = {tidy(marker) for marker in options.na}
    numbers = set(parse(pa.array(list(markers), pa.string()), ".").tolist())

    def read(label: Any) -> Any:
        if not isinstance(label, str):
            return None if label in numbers else label
        if tidy(label) in markers:
            return None
        return _folded(label) if options.case == "ignore" else label

    labels = as_list(column.labels)
    values = list(map(read, labels))
    return column if values == labels else relabelled(column, np.array(values, object), name)


def _without(cells: Cells, markers: Any) -> Cells:
    kept = ~np.asarray(pc.is_in(cells.texts, markers))
    if kept.all():
        return cells
    codes = np.where(kept, kept.cumsum() - 1, MISSING).astype(np.int32)[cells.codes]
    return Cells(
        codes, cells.texts.filter(kept), None if cells.values is None else cells.values[kept]
    )


def _all_parsed(numbers: Floats) -> bool:
    return not np.isnan(numbers).any()


def _readings(cells: Cells, decimal: str | None) -> dict[str, Floats]:
    """The texts as numbers, for each decimal mark that they may have."""
    readings = {decimal or ".": parse(cells.texts, decimal or ".")}
    if decimal is None:
        # One text such as 1.25 rules out a decimal comma, and is usually among the first.
        sample = cells.texts[:MAX_CODES]
        if (
            not _all_parsed(readings["."])
            or _all_parsed(parse(sample, ","))
            or cells.values is not None
        ):
            readings[","] = parse(cells.texts, ",")
    if cells.values is not None:
        typed = np.array([type(value) in (int, float) for value in cells.values], bool)
        for numbers in readings.values():
            numbers[typed] = cells.values[typed]
    return readings


def _choose(
    name: str, cells: Cells, readings: dict[str, Floats], commas: bool, options: ReadOptions
) -> Floats:
    if len(readings) == 1 or not all(map(_all_parsed, readings.values())):
        return min(readings.values(), key=lambda numbers: np.isnan(numbers).sum())
    differing = np.flatnonzero(readings["."] != readings[","])
    example = cells.texts[int(differing[0])].as_py() if len(differing) else ""
    if example and (commas or "," in example):
        raise ValueError(
            f"In column {name!r}, {example!r} could have a decimal mark or a thousands separator. "
            f"Name the decimal mark: {options.hint('decimal', '.')} or "
            f"{options.hint('decimal', ',')}."
        )
    return readings["."]


def _typed(
    name: str, cells: Cells, numbers: Floats, continuous: bool, options: ReadOptions
) -> Column | None:
    """The column as numbers, or as a sheet's dates or booleans; None if it holds labels."""
    texts = None if cells.values is None else [isinstance(value, str) for value in cells.values]
    if not _all_parsed(numbers):
        if texts is not None and not any(texts):
            return narrowed(cells.codes, cells.values)
        _check_words(name, cells, np.isnan(numbers), options)
        return None
    if texts and all(texts) and not continuous:
        if len(numbers) > MAX_CODES:
            raise ValueError(
                f"Column {name!r} holds numbers stored as text. {_kinds(name, options)}"
            )
        return None
    long = cells.texts.filter(abs(numbers) >= _EXACT_WHOLE)
    if texts is None and not continuous and pc.any(pc.utf8_is_digit(long)).as_py():
        return None
    ranked = np.sort(numbers)
    if not len(repeated := ranked[1:][ranked[1:] == ranked[:-1]]):
        return narrowed(cells.codes, numbers)
    spellings = _spellings(cells, numbers, repeated)
    if spellings and not continuous:
        problem = f"Column {name!r} spells one number as {spellings}."
        n_values = np.count_nonzero(cells.codes != MISSING)
        if len(numbers) - len(repeated) <= max(MAX_CODES, _MEASURED * n_values):
            raise ValueError(f"{problem} {_kinds(name, options)}")
        warnings.warn(f"{problem} They were merged. {_kinds(name, options)}", stacklevel=2)
    return relabelled(narrowed(cells.codes, numbers), numbers, name)


def _spellings(cells: Cells, numbers: Floats, repeated: Floats) -> list[str]:
    """Different spellings of one repeated number. -0.0 comes from rounding, so it is ignored."""
    places = np.flatnonzero(np.isin(numbers, repeated))
    spellings = defaultdict(set)
    for number, text in zip(numbers[places], cells.texts.take(places).to_pylist(), strict=True):
        spellings[number].add(text)
    differing = (own for own in spellings.values() if len({t.removeprefix("-") for t in own}) > 1)
    return sorted(next(differing, ()))


def _kinds(name: str, options: ReadOptions) -> str:
    return (
        f"Use {options.hint('categorical', name)} for codes, or "
        f"{options.hint('continuous', name)} for numbers."
    )


def _check_words(name: str, cells: Cells, is_word: Any, options: ReadOptions) -> None:
    """Stop if the words among a column's numbers are unlikely to be categories."""
    if (n_numbers := np.count_nonzero(~is_word)) < 2:
        return
    words = cells.texts.filter(is_word).to_pylist()
    if len(is_word) > MAX_CODES and all(map(_ACCOUNTING.fullmatch, words)):
        raise ValueError(
            f"Column {name!r} holds numbers, but also {words[0]!r}. Write negative numbers with a "
            f"leading minus sign, or use {options.hint('categorical', name)}."
        )
    rows = np.flatnonzero(np.append(is_word, False)[cells.codes])
    if rows[-1] < _HEADER_ROWS and len(cells.codes) > 2 * MAX_CODES:
        raise ValueError(
            f"Column {name!r} holds numbers, but starts with {words[0]!r}. Correct it, remove any "
            f"extra header rows, or use {options.hint('na', words[0])} or "
            f"{options.hint('categorical', name)}."
        )
    if n_numbers > max(MAX_CODES, _NUMBERS_PER_WORD * len(words)) or all(
        map(_MARKER_LIKE.fullmatch, words)
    ):
        raise ValueError(
            f"Column {name!r} holds numbers, but also {words[0]!r}. Correct it, use "
            f"{options.hint('na', words[0])} if it means missing, or use "
            f"{options.hint('categorical', name)}."
        )


def _folded(label: str) -> str:
    """Fold a label's case and full-width letters, and drop a full stop after its last word."""
    folded = tidy(unicodedata.normalize("NFKC", label)).casefold()
    return folded[:-1] if folded.endswith(".") and folded[-2:-1].isalpha() else folded


def _labelled(name: str, cells: Cells, options: ReadOptions) -> Column:
    labels = list(map(_folded if options.case == "ignore" else tidy, cells.texts.to_pylist()))
    spellings = defaultdict(set)
    for label in labels if options.case is None else ():
        spellings[_folded(label)].add(label)
    for alike in spellings.values():
        if len(alike) > 1:
            raise ValueError(
                f"Column {name!r} has labels that differ only in case or form: {sorted(alike)}. "
                f"Use {options.hint('case', 'ignore')} if they are the same, or "
                f"{options.hint('case', 'keep')} if they are not."
            )
    return relabelled(narrowed(cells.codes, labels), np.array(labels, object), name)

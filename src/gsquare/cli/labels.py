"""Reads a file's labels as people mean them: missing markers, numbers and letter case."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gsquare._jit import Floats
from gsquare.data.columns import MISSING, Column, narrowed

MISSING_MARKERS = "", "NA", "NaN", "nan", "?", "N/A", "n/a", "#N/A"
_MANY_NUMBERS = 20  # With this many, a few words in a column are a mistake and not categories.
_FLOAT_DIGITS = 15
# D stands for the decimal mark, and G for the mark that groups thousands.
_WHOLE = r"(?:[1-9]\d{0,2}(?:[G ']\d{3})+|\d+)"
_NUMBER = rf"[-+−]?(?:[$€£]?(?:{_WHOLE}(?:D\d*)?|D\d+)(?:[eE][-+]?\d+)? ?[%€]?|[iI]nf)"
_PATTERNS = {
    ".": re.compile(_NUMBER.replace("D", r"\.").replace("G", ",")),
    ",": re.compile(_NUMBER.replace("D", ",").replace("G", ".")),
}


@dataclass(frozen=True)
class Spelling:
    """What the user said about the file's values. None means to stop if it matters."""

    na: Sequence[str] = ()
    decimal: str | None = None
    case: str | None = None  # "ignore" or "keep".
    categorical: Sequence[str] = ()


def tidy(label: str) -> str:
    """A label without the differences that do not show: spacing, and how accents are coded."""
    return " ".join(unicodedata.normalize("NFC", label).split())


def clean_columns(columns: dict[str, Column], spelling: Spelling) -> dict[str, Column]:
    markers = {*MISSING_MARKERS, *spelling.na}
    texts = {
        name: [None if (text := tidy(label)) in markers else text for label in column.labels]
        for name, column in columns.items()
        if all(isinstance(label, str) for label in column.labels)
    }
    readings = {
        name: {mark: _numbers(labels, mark) for mark in _PATTERNS} for name, labels in texts.items()
    }
    commas = any(found["."] is None and found[","] is not None for found in readings.values())
    cleaned = dict(columns)
    for name, labels in texts.items():
        values: Any = _choose_reading(name, labels, readings[name], spelling.decimal, commas)
        if values is None:
            _check_not_numbers(name, labels, spelling)
            values = np.array(_settle_case(name, labels, spelling.case), object)
        codes, distinct = pd.factorize(values)
        old = columns[name]
        codes = np.append(codes, MISSING)[old.codes]
        cleaned[name] = narrowed(codes, distinct, old.declared, old.ordered)
    return cleaned


def _numbers(labels: list[str | None], decimal: str) -> Floats | None:
    """The labels as numbers with this decimal mark, if they all are and can be told apart."""
    if not all(label is None or _PATTERNS[decimal].fullmatch(label) for label in labels):
        return None
    plain = str.maketrans(dict.fromkeys(".,$€£% '") | {decimal: ".", "−": "-"})
    values = np.array([(label or "nan").translate(plain) for label in labels], np.float64)
    long_codes = any(label and label.isdigit() and len(label) > _FLOAT_DIGITS for label in labels)
    return None if long_codes else values


def _choose_reading(
    name: str,
    labels: list[str | None],
    readings: dict[str, Floats | None],
    decimal: str | None,
    commas: bool,
) -> Floats | None:
    dot, comma = readings["."], readings[","]
    if decimal or dot is None or comma is None:
        return readings[decimal] if decimal else comma if dot is None else dot
    differing = [label for label, a, b in zip(labels, dot, comma, strict=True) if label and a != b]
    in_doubt = differing and (commas or "," in differing[0])
    if in_doubt and len(differing) < np.count_nonzero(~np.isnan(dot)):
        raise ValueError(
            f"In column {name!r}, {differing[0]!r} could have a decimal mark or a thousands "
            "separator. Pass --decimal . or --decimal , to say which mark is the decimal one."
        )
    return dot


def _check_not_numbers(name: str, labels: list[str | None], spelling: Spelling) -> None:
    pattern = _PATTERNS[spelling.decimal or "."]
    odd = [label for label in labels if label and not pattern.fullmatch(label)]
    words = [label for label in odd if not _PATTERNS[","].fullmatch(label)]
    numbers = len(labels) - len(words)
    if odd and numbers > max(_MANY_NUMBERS, 4 * len(words)) and name not in spelling.categorical:
        example = (words or odd)[0]
        raise ValueError(
            f"Column {name!r} holds numbers, but also {example!r}. Correct it, pass --na "
            f"{example!r} if it means missing, or pass --categorical {name!r}."
        )


def _settle_case(name: str, labels: list[str | None], case: str | None) -> list[str | None]:
    if case == "ignore":
        return [label and label.casefold() for label in labels]
    spellings = defaultdict(set)
    for label in filter(None, labels if case is None else ()):
        spellings[label.casefold()].add(label)
    for alike in spellings.values():
        if len(alike) > 1:
            raise ValueError(
                f"Column {name!r} has labels that differ only in case: {sorted(alike)}. Pass "
                "--case ignore if they are the same, or --case keep if they are not."
            )
    return labels

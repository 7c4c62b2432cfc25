"""Reads Weka's ARFF files, dense or sparse, with the types that they declare."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import arff
import numpy as np
import pandas as pd

_ATTRIBUTE = re.compile(
    r"""@attribute\s+('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^\s{]+)\s*(\{.*\}|\w.*)""", re.IGNORECASE
)
_TYPE = re.compile(r"""(\w+)\s*('(?:\\.|[^'\\])*'|"[^"]*"|[^%]*)""")
_DATE_FIELDS = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"},
    **{"dd": "%d", "d": "%d", "EEEE": "%A", "EEE": "%a", "HH": "%H", "H": "%H", "hh": "%I"},
    **{"h": "%I", "a": "%p", "mm": "%M", "m": "%M", "ss": "%S", "s": "%S", "SSS": "%f"},
    **{"Z": "%z", "X": "%z", "XX": "%z", "XXX": "%z", "z": "%Z", "%": "%%"},
}


class _Attribute(NamedTuple):
    name: str
    kind: str  # "numeric", "string", "date", or the labels in braces.
    date_format: str = ""


def read_arff(path: Path) -> pd.DataFrame:
    """Nominal attributes become unordered categoricals; numbers, text and dates stay so."""
    try:
        lines = _lines(path.read_bytes())
        attributes = _simplify_header(lines)
        parsed = arff.load(lines)
        cells = np.array(parsed["data"], object).reshape(-1, len(attributes))
        columns = {
            attribute.name: _column(attribute, declared, cells[:, j])
            for j, (attribute, (_, declared)) in enumerate(
                zip(attributes, parsed["attributes"], strict=True)
            )
        }
    except OSError as error:
        raise ValueError(f"Cannot open {path}: {error.strerror}.") from None
    except (arff.ArffException, ValueError, IndexError, TypeError) as error:
        raise ValueError(
            f"Cannot read {path} as ARFF: {_cause(error)}. Correct the file, or export it as CSV."
        ) from None
    return pd.DataFrame(columns)


def _cause(error: Exception) -> str:
    try:
        return str(error).rstrip(".")
    except (TypeError, ValueError):  # liac-arff cannot format a message that quotes a % sign.
        return f"line {getattr(error, 'line', '?')} does not fit the declared attributes"


def _lines(content: bytes) -> list[str]:
    try:
        text = content.decode(
            "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        )
    except UnicodeDecodeError:  # Weka writes in the system's encoding.
        text = content.decode("cp1252")
    return [line.strip() for line in re.split(r"\r\n?|\n", text)]


def _simplify_header(lines: list[str]) -> list[_Attribute]:
    """Rewrite the header in place, in the part of ARFF that liac-arff reads correctly.

    It refuses dates and tabs, misreads some quoted names, and truncates `integer` attributes.
    """
    attributes: dict[str, _Attribute] = {}
    for number, line in enumerate(lines):
        if line.lower().startswith("@relation"):
            lines[number] = "@relation data"
        elif line.lower().startswith("@attribute"):
            attribute = _attribute(line, number + 1)
            if attribute.name in attributes:
                raise ValueError(f"two attributes are named {attribute.name!r}")
            attributes[attribute.name] = attribute
            kind = "string" if attribute.kind == "date" else attribute.kind
            lines[number] = f"@attribute v{number} {kind}"
        elif line.lower().startswith("@data") and attributes:
            return list(attributes.values())
    raise ValueError("expected @attribute lines and then a @data line")


def _attribute(line: str, number: int) -> _Attribute:
    match = _ATTRIBUTE.match(line)
    if not match:
        raise ValueError(f"line {number} should be '@attribute NAME TYPE'")
    name, declared = _unquote(match[1]), match[2]
    if not (typed := _TYPE.match(declared)):
        return _Attribute(name, "{" + declared[1:-1].strip() + "}")
    kind = typed[1].lower()
    if kind not in ("numeric", "real", "integer", "string", "date"):
        raise ValueError(f"{name!r} is of type {kind}, not numeric, nominal, string or date")
    if kind == "date":
        return _Attribute(name, kind, _unquote(typed[2].strip()))
    return _Attribute(name, kind if kind == "string" else "numeric")


def _unquote(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if text.startswith(("'", '"')) else text


def _column(attribute: _Attribute, declared: str | list[str], cells: Any) -> "pd.Series[Any]":
    if isinstance(declared, list):
        labels = [label for label in dict.fromkeys(declared) if label is not None]
        return pd.Series(pd.Categorical(cells, labels))
    if attribute.kind == "numeric":
        return pd.Series(cells.astype(float))
    if attribute.kind == "string":
        return pd.Series(cells, dtype="string")
    pattern = _strptime_format(attribute.date_format) or "ISO8601"
    dates = pd.to_datetime(pd.Series(cells), format=pattern, errors="coerce", utc=True)
    for cell in cells[dates.isna().to_numpy() & pd.notna(cells)]:
        expected = attribute.date_format or "ISO 8601"
        raise ValueError(f"{cell!r} in {attribute.name!r} is not a date of the form {expected}")
    return dates.dt.tz_localize(None)


def _strptime_format(java: str) -> str:
    def translate(field: re.Match[str]) -> str:
        if field[0].startswith("'"):
            return field[0][1:-1].replace("%", "%%") or "'"
        if field[0] not in _DATE_FIELDS:
            raise ValueError(f"{field[0]!r} in the date format {java!r} is not supported")
        return _DATE_FIELDS[field[0]]

    return re.sub(r"'[^']*'|([A-Za-z])\1*|%", translate, java)

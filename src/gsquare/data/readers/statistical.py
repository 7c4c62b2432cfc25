"""Reads SPSS, Stata and SAS files, with their value labels and declared missing values."""

from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

# For each suffix, the program that writes it and pyreadstat's function.
_FORMATS = {
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".dta": ("Stata", "read_dta"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}
SUFFIXES: tuple[str, ...] = tuple(_FORMATS)
# SPSS often calls a measurement nominal by default, so beyond this many values that is not trusted.
_MOST_NOMINAL_CODES = 20


def read_statistical(path: Path) -> pd.DataFrame:
    """Labelled codes become categoricals in code order, ordered unless declared nominal."""
    program, function = _FORMATS[path.suffix.lower()]
    frame, meta = _parse(path, program, function)
    labels = meta.variable_value_labels
    if program == "SAS" and (catalog := _catalog(path)):
        formats = _parse(catalog, program, "read_sas7bcat")[1].value_labels
        labels = {name: formats.get(own, {}) for name, own in meta.variable_to_label.items()}
    return pd.DataFrame(
        {
            name: _labelled(_typed(frame[name]), labels.get(name), meta.variable_measure.get(name))
            for name in frame
        }
    )


def _parse(path: Path, program: str, function: str) -> Any:
    try:
        import pyreadstat
    except ImportError:
        raise ImportError(
            f"Reading {program} files needs pyreadstat: pip install 'gsquare[readstat]'."
        ) from None
    read = getattr(pyreadstat, function)
    try:
        try:
            return read(str(path))
        except UnicodeDecodeError:  # Older formats declare no encoding.
            return read(str(path), encoding="WINDOWS-1252")
    except MemoryError:
        raise
    except Exception as error:  # A damaged file can raise nearly anything.
        if not path.is_file():
            raise ValueError(f"Cannot open {path}: there is no such file.") from None
        raise ValueError(
            f"Cannot read {path} as a file from {program}: {str(error).rstrip('.')}. "
            f"Check that it is complete and has the right suffix, or save it again from {program}."
        ) from None


def _catalog(path: Path) -> Path | None:
    """SAS keeps value labels in a separate file, which it names `formats` by default."""
    beside = {other.name.lower(): other for other in path.parent.iterdir()}
    return beside.get(f"{path.stem.lower()}.sas7bcat") or beside.get("formats.sas7bcat")


def _typed(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """The column with a dtype in place of Python objects."""
    kind = pd.api.types.infer_dtype(column)
    if kind == "string":  # These programs write missing text as blanks.
        return column.mask(column.str.strip() == "").astype("string")
    if column.dtype != object:
        return column
    if kind in ("date", "datetime"):
        return column.astype("datetime64[us]")
    if kind == "time":
        return pd.to_timedelta(column.map(str, na_action="ignore"))
    return pd.to_numeric(column)


def _labelled(
    column: "pd.Series[Any]", labels: dict[Any, str] | None, measure: str | None
) -> "pd.Series[Any]":
    if not labels:
        return column
    positions, found = pd.factorize(column, sort=True)
    codes = found.tolist()
    n_labelled = sum(code in labels for code in codes)
    nominal = measure == "nominal"
    few = nominal and n_labelled > 0 and len(codes) <= _MOST_NOMINAL_CODES
    if 2 * n_labelled <= len(codes) and not few:
        return column
    written = [str(code).removesuffix(".0") if isinstance(code, float) else code for code in codes]
    names = [labels.get(c, "").strip() or str(text) for c, text in zip(codes, written, strict=True)]
    while len(counts := Counter(names)) < len(names):
        names = [
            f"{name} ({code})" if counts[name] > 1 else name
            for name, code in zip(names, written, strict=True)
        ]
    # The alphabetical order of text codes means nothing unless the file says so.
    ordered = measure == "ordinal" if column.dtype == "string" else not nominal
    return pd.Series(pd.Categorical.from_codes(positions, pd.Index(names), ordered))

"""Reads texts as numbers, with either decimal mark."""

import contextlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gsquare._jit import Floats

# D stands for the decimal mark, and G for the mark that groups thousands.
_SPACES = " '’\u00a0\u202f"  # noqa: RUF001
_WHOLE = rf"(?:[1-9]\d{{0,2}}(?:[G{_SPACES}]\d{{3}})+|\d+)"
_DIGITS = rf"(?:{_WHOLE}(?:D\d*)?|D\d+)(?:[eE][-+]?\d+)?"
_NUMBER = rf"^[-+−]?(?:[$€£]?{_DIGITS}[{_SPACES}]?[%€]?|[iI]nf)$"


def parse(texts: Any, decimal: str) -> Floats:
    """The number that each of a pyarrow array's texts spells, or NaN."""
    if decimal == ".":
        with contextlib.suppress(pa.ArrowInvalid):
            return np.array(texts.cast(pa.float64()))
    group = "," if decimal == "." else "."
    pattern = _NUMBER.replace("D", f"[{decimal}]").replace("G", group)
    plain = pc.if_else(pc.match_substring_regex(texts, pattern), texts, None)
    plain = pc.replace_substring_regex(plain, f"[{group}$€£%{_SPACES}]", "")
    plain = pc.replace_substring(pc.replace_substring(plain, decimal, "."), "−", "-")
    return np.array(plain.cast(pa.float64()))

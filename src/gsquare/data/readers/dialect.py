"""Chooses the separator that splits a text's first rows most evenly."""

import csv
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gsquare.data.readers.layout import is_filled, without_margin
from gsquare.data.readers.options import ReadOptions

SPACES = r"\s+"
_SEPARATORS = "\t", ";", ",", "|", SPACES, " "  # In a tie, the one less likely inside a value wins.
_NAMED = {"tab": "\t", r"\t": "\t", "spaces": SPACES}
_ESCAPED_QUOTE = re.compile(r'\\"[^,;|\t\n"]|\\""[,;|\t\n]')


class Dialect(NamedTuple):
    sep: str
    escape: str | None

    def split(self, lines: Iterable[str]) -> Iterator[tuple[list[str], int]]:
        """Each row that is not empty, and how many lines have been read by its end."""
        aligned = self.sep == SPACES
        reader = csv.reader(
            (line.replace("\t", " ").strip() for line in lines) if aligned else lines,
            delimiter=" " if aligned else self.sep,
            escapechar=self.escape,
            skipinitialspace=self.sep != " ",
        )
        return ((row, reader.line_num) for row in reader if is_filled(row))


def find_dialect(text: str, head: Sequence[str], options: ReadOptions) -> Dialect:
    escape = "\\" if "\\" in text and _ESCAPED_QUOTE.search(text) else None
    if options.sep is None:
        lines = [line for line in head if not line.startswith("#")] or head
        return max((Dialect(sep, escape) for sep in _SEPARATORS), key=lambda d: _fit(d, lines))
    sep = _NAMED.get(options.sep, options.sep)
    if sep != SPACES and (len(sep) != 1 or not sep.isascii() or sep in '"\r\n\0'):
        raise ValueError(f"Expected a separator of one character, 'tab' or 'spaces', not {sep!r}.")
    return Dialect(sep, escape)


def _fit(dialect: Dialect, lines: Sequence[str]) -> float:
    """The number of rows with the commonest width, as a score for the dialect.

    A header that is one field short, as it is above row names, counts as half a row.
    """
    rows = without_margin([row for row, _ in dialect.split(lines)])
    widths = list(map(len, rows))
    if not rows or (width := statistics.mode(reversed(widths))) < 2:
        return 0
    if dialect.sep in (SPACES, " ") and all(
        any(cell.endswith((",", ";", "|")) for cell in row) for row in rows[len(rows) // 2 :]
    ):
        return 0  # The spaces only pad another separator.
    first = widths.index(width)
    short_header = first > 0 and widths[first - 1] == width - 1 > 1
    return widths.count(width) + short_header / 2

"""Decides each column's kind, by one rule for tables in memory, wide ones and tall ones."""

import functools
import itertools
import math
from collections.abc import Hashable, Sequence
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gsquare._jit import Floats, Ints
from gsquare._names import Columns
from gsquare.data.columns import MISSING, SMALL_CODES, ByteColumns, Column, Labels
from gsquare.data.numbers import as_floats
from gsquare.data.stored.base import MAX_LEVELS_IN_PARTS
from gsquare.data.stored.lazy import LazyTable
from gsquare.data.table import Table

MAX_CODES = 20  # More distinct numbers than this may be measurements.
_FEWEST_MEASUREMENTS = 6
_SURE_TIES = 20  # If this many are expected, measurements have some.
_SMALL_SAMPLE = 50  # Up to this many rows, an ordinary category can look like an identifier.


class Kind(Enum):
    NOMINAL = "nominal"
    ORDINAL = "ordinal"
    CONTINUOUS = "continuous"
    IDENTIFIER = "identifier"


class Profile(NamedTuple):
    """All that a column's kind depends on. The profiles of chunks of rows `merge`."""

    distinct: Sequence[Any] | NDArray[Any]  # Its labels, as floats if they are `numeric`.
    numeric: bool
    off_grid: bool  # Some number is not a multiple of a half.
    declared: bool
    ordered: bool
    observed: float  # Rows that are not missing.

    @staticmethod
    def of(labels: Labels, observed: float) -> "Profile":
        values, declared, _ = labels
        if (numbers := as_floats(values)) is None:
            return Profile(values, False, False, declared, labels.sort_keys() is not None, observed)
        ordered = labels.ordered or not declared
        return Profile(numbers, True, _off_grid(numbers), declared, ordered, observed)

    @property
    def real_valued(self) -> bool:
        """Whether the numbers are fractional, and too varied to be codes."""
        count = len(self.distinct)
        varied = count >= _FEWEST_MEASUREMENTS and count > min(MAX_CODES, self.observed / 2)
        return varied and self.off_grid and not self.declared


def kind_of(profile: Profile, max_levels: float) -> Kind:
    """A column's kind. More than `max_levels` distinct numbers are continuous even if whole."""
    count = len(profile.distinct)
    if not profile.declared:
        if profile.numeric and (count > max_levels or profile.real_valued):
            return Kind.CONTINUOUS
        if not profile.numeric and mostly_distinct(count, profile.observed):
            return Kind.IDENTIFIER
    return Kind.ORDINAL if profile.ordered else Kind.NOMINAL


def mostly_distinct(levels: Any, observed: Any) -> Any:
    """Whether over half of the rows have a label of their own. It takes numbers or arrays."""
    return (2 * levels > observed) & (observed > _SMALL_SAMPLE)


def numbers_the_rows(values: Floats, totals: Ints) -> bool:
    """Whether a column is of whole numbers that were handed out, and not measured.

    Either none repeats, though chance would repeat many, or they are all but consecutive.
    """
    n, span = int(totals.sum()), float(np.ptp(values)) + 1 if len(values) else 0
    if n <= _SMALL_SAMPLE or not math.isfinite(span) or (values % 1).any():
        return False
    if len(values) == n and n * n / (2 * span) > _SURE_TIES:
        return True
    if not 0.9 * n <= span <= 1.1 * n:
        return False
    places = totals.cumsum() / n - (values - values[0] + 1) / span
    return bool(abs(places).max() <= min(0.1, abs(n - span) / n + 1e-9))


def default_max_levels(total_weight: int) -> float:
    return max(MAX_CODES, math.sqrt(total_weight))


def profile_of(column: Column, used_only: bool = False) -> Profile:
    """With `used_only`, labels that no row holds are left out."""
    values = column.labels
    if used_only or values is SMALL_CODES:
        values = np.asarray(values)[column.totals() > 0]
    observed = np.count_nonzero(column.codes != MISSING)
    return Profile.of(Labels(values, column.declared, column.ordered), int(observed))


def merge(chunks: Sequence[Profile]) -> Profile:
    values, numeric, off_grid, declared, ordered, observed = zip(*chunks, strict=True)
    if all(numeric):
        distinct: Any = np.unique(np.concatenate(values))
    else:
        distinct = list(set(itertools.chain(*values)))
    fractional = all(numeric) and any(off_grid)
    return Profile(distinct, all(numeric), fractional, any(declared), all(ordered), sum(observed))


def is_real_valued(column: Column, any_length: bool = False) -> bool:
    """With `any_length`, whether the column would still be real-valued with more rows added."""
    if not _may_be_continuous(column, math.inf):
        return False
    profile = profile_of(column)
    return (profile._replace(observed=math.inf) if any_length else profile).real_valued


def _off_grid(numbers: Floats) -> bool:
    return bool((2 * numbers != np.round(2 * numbers)).any())


def _may_be_continuous(column: Column, max_levels: float) -> bool:
    """Rules out most columns for far less than a profile costs."""
    if column.declared or len(column.labels) < min(_FEWEST_MEASUREMENTS, max_levels):
        return False
    if column.labels is SMALL_CODES:
        return max_levels < len(SMALL_CODES) and column.codes.max() + 1 > max_levels
    numbers = as_floats(column.labels)
    return numbers is not None and (len(numbers) > max_levels or _off_grid(numbers))


def find_continuous(
    table: Table | LazyTable,
    continuous: Columns = None,
    categorical: Columns = None,
    threads: int = 1,
    max_levels: float | None = None,
) -> list[int]:
    """The columns named `continuous`, and those of that kind that are not named `categorical`."""
    groups = table.names.find_disjoint(continuous=continuous, categorical=categorical)
    named, excluded = ({table.names.labels[j] for j in group} for group in groups)
    rule = _Rule(named, excluded, max_levels)
    if isinstance(table, Table):
        flags = rule.on_block(table)
    elif table.wide:
        flags = table.map_columns(rule.on_block, threads)
    else:
        chunks = table.map_chunks(_profile_chunk, threads)
        limit = max_levels or default_max_levels(sum(weight for weight, _ in chunks))
        profiles = map(merge, zip(*(each for _, each in chunks), strict=True))
        flags = list(map(functools.partial(rule.on_column, limit), table.names.labels, profiles))
    return list(itertools.compress(itertools.count(), flags))


class _Rule(NamedTuple):
    """Whether columns are continuous, given those that the caller named as so or as not."""

    named: set[Hashable]
    excluded: set[Hashable]
    max_levels: float | None

    def on_column(self, limit: float, name: Hashable, profile: Profile) -> bool:
        if name not in self.named:
            return name not in self.excluded and kind_of(profile, limit) is Kind.CONTINUOUS
        if not profile.numeric:
            raise ValueError(
                f"Column {name!r} is named as continuous, but holds values that are not numbers. "
                "Convert it, or leave it categorical."
            )
        return True

    def on_block(self, block: Table) -> list[bool]:
        names, columns = block.names.labels, block.columns
        limit = self.max_levels or default_max_levels(block.total_weight)
        if isinstance(columns, ByteColumns) and not (self.named and self.named & set(names)):
            span = int(columns.matrix.max()) - int(columns.matrix.min()) + 1
            if span <= limit:
                return [False] * len(names)
        return [
            (name in self.named or _may_be_continuous(column, limit))
            and self.on_column(limit, name, profile_of(column))
            for name, column in zip(names, columns, strict=True)
        ]


def _profile_chunk(chunk: Table) -> tuple[int, list[Profile]]:
    """The chunk's weight, and profiles with only as many labels as can affect a kind."""
    profiles = []
    for column in chunk.columns:
        profile = profile_of(column, used_only=as_floats(column.labels) is not None)
        enough = MAX_CODES if profile.off_grid else MAX_LEVELS_IN_PARTS
        profiles.append(profile._replace(distinct=profile.distinct[: enough + 1]))
    return chunk.total_weight, profiles

"""Bins of equal frequency, the same for every query."""

import functools
import itertools
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.data.columns import MISSING, Column, narrowed
from gsquare.data.numbers import as_floats
from gsquare.data.stored.lazy import LazyTable
from gsquare.data.table import Table

Spread = tuple[Floats, Ints]
_MARKS_A_BIN = 256


def spread(column: Column, weights: Ints | None) -> Spread:
    """The numbers that occur in a column, rising, and the weight of each."""
    values, totals = np.asarray(as_floats(column.labels)), column.totals(weights)
    order = np.argsort(values)
    order = order[totals[order] > 0]
    return values[order], totals[order].astype(np.int64)


def cut_points(values: Floats, weights: Ints, n_bins: int) -> Floats:
    """Cuts at the quantiles 1/n_bins, 2/n_bins, ...; a value equal to a cut falls below it.

    Ties stay together, so there may be fewer bins. A value that fills a bin or more gets its own.
    """
    distinct, inverse = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        return np.empty(0)
    totals = np.bincount(inverse, weights)
    ends = totals.cumsum()
    places = (ends[-1] - 1) * np.arange(1, n_bins) / n_bins
    below, above = (np.searchsorted(ends, f(places), side="right") for f in (np.floor, np.ceil))
    with np.errstate(invalid="ignore"):
        between = distinct[below] + (distinct[above] - distinct[below]) * (places % 1)
    cuts = np.where(between < distinct[above], between, distinct[below])
    heavy = np.flatnonzero(totals[1:] * n_bins >= ends[-1])
    cuts = np.unique([*cuts, *distinct[heavy]])
    # Drop the cuts that would leave a bin empty.
    passed, first = np.unique(np.searchsorted(distinct, cuts, side="right"), return_index=True)
    return np.asarray(cuts[first[passed < len(distinct)]])


def cut(column: Column, cuts: Floats) -> Column:
    """The column's bins, labelled as intervals."""
    bounds = [-np.inf, *cuts, np.inf]
    digits = next(d for d in range(4, 18) if len({f"{c:.{d}g}" for c in cuts}) == len(cuts))
    labels = [f"({low:.{digits}g}, {high:.{digits}g}]" for low, high in itertools.pairwise(bounds)]
    bins = np.append(np.searchsorted(cuts, np.asarray(as_floats(column.labels))), MISSING)
    return narrowed(bins[column.codes], labels, declared=True, ordered=True)


def bin_changes(
    cuts: Mapping[Hashable, Floats], nominal: Collection[Hashable]
) -> dict[Hashable, Callable[[Column], Column]]:
    """For `Table.changed`: cuts some columns into bins, and makes others unordered categories."""
    binned = {name: functools.partial(cut, cuts=own) for name, own in cuts.items()}
    return {**dict.fromkeys(nominal, _as_nominal), **binned}


def _as_nominal(column: Column) -> Column:
    return column._replace(declared=True, ordered=False)


def find_cuts(
    table: Table | LazyTable, columns: list[int], n_bins: int, threads: int
) -> list[Floats]:
    """`cut_points` for each of `columns`.

    A first pass marks each chunk's quantiles, which brackets the whole table's. A second brings
    back the values inside the brackets, and only the weight of the others.
    """
    if isinstance(table, Table):
        return _all_cuts(n_bins, table.take(columns))
    if not columns:
        return []
    wide, table = table.wide, table.select(columns)
    if wide:
        return table.map_columns(functools.partial(_all_cuts, n_bins), threads)
    n_marks = _MARKS_A_BIN * n_bins
    sketches = table.map_chunks(functools.partial(_sketch, n_marks), threads)
    brackets = [_bracket(_pool(each), n_bins, n_marks) for each in zip(*sketches, strict=True)]
    details = table.map_chunks(functools.partial(_detail, brackets), threads)
    return [cut_points(*_pool(each), n_bins) for each in zip(*details, strict=True)]


def _all_cuts(n_bins: int, block: Table) -> list[Floats]:
    return [cut_points(*spread(column, block.weights), n_bins) for column in block.columns]


def _keep(values: Floats, totals: Ints, kept: Ints) -> Spread:
    """Only the values at `kept` and the last, each with the weight of those dropped before it."""
    kept = np.unique(np.append(kept, len(values) - 1)) if len(values) else kept[:0]
    return values[kept], np.diff(totals.cumsum()[kept], prepend=0)


def _pool(spreads: Sequence[Spread]) -> Spread:
    values, totals = map(np.concatenate, zip(*spreads, strict=True))
    order = np.argsort(values)
    return values[order], totals[order]


def _sketch(n_marks: int, chunk: Table) -> list[Spread]:
    sketches = []
    for column in chunk.columns:
        values, totals = spread(column, chunk.weights)
        marks = np.linspace(0, totals.sum(), n_marks + 1)
        sketches.append(_keep(values, totals, np.searchsorted(totals.cumsum(), marks[:-1])))
    return sketches


def _bracket(sketch: Spread, n_bins: int, n_marks: int) -> Floats:
    """A row of bounds below the quantiles, and one above. The sketch errs by 1 / `n_marks`."""
    values, totals = sketch
    total = totals.sum()
    ranks = total * np.arange(1, n_bins) / n_bins + np.array([[-2], [2]]) * (total / n_marks + 1)
    places = np.searchsorted(totals.cumsum(), ranks) + np.array([[0], [1]])
    return np.asarray(np.array([-np.inf, *values, np.inf, np.inf])[places])


def _detail(brackets: list[Floats], chunk: Table) -> list[Spread]:
    details = []
    for column, (low, high) in zip(chunk.columns, brackets, strict=True):
        values, totals = spread(column, chunk.weights)
        starts = np.searchsorted(values, low) - 1  # With the value before, where a cut may fall.
        spans = map(np.arange, np.maximum(starts, 0), np.searchsorted(values, high, side="right"))
        details.append(_keep(values, totals, np.concatenate(list(spans))))
    return details

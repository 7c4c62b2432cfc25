"""Exact quantiles of a table's columns, whether it is in memory or is read in parts."""

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.data.columns import Column
from gsquare.data.numbers import as_floats
from gsquare.data.stored.lazy import LazyTable
from gsquare.data.table import Table

Summary = TypeVar("Summary")
Spread = tuple[Floats, Ints]  # Numbers, rising, and the weight of each.
# Quantiles in a chunk's sketch. With more, the first pass returns more values and the second fewer.
_MARKS = 8192


def summarise_columns(
    table: Table | LazyTable,
    columns: list[int],
    shares: Callable[[int], Floats],
    summarise: Callable[[Floats, Ints], Summary],
    threads: int,
) -> list[Summary]:
    """`summarise` each column's spread, which is exact around the quantiles at `shares(weight)`.

    For a tall table, a first pass marks each chunk's quantiles, which brackets the whole table's.
    A second brings back the values inside the brackets, and only the weight of the others.
    """
    if isinstance(table, Table):
        return _summarise_block(summarise, table.take(columns))
    if not columns:
        return []
    wide, table = table.wide, table.select(columns)
    if wide:
        return table.map_columns(functools.partial(_summarise_block, summarise), threads)
    sketches = zip(*table.map_chunks(_sketch, threads), strict=True)
    brackets = [_bracket(_pool(each), shares) for each in sketches]
    details = table.map_chunks(functools.partial(_detail, brackets), threads)
    return [summarise(*_pool(each)) for each in zip(*details, strict=True)]


def quantiles(values: Floats, totals: Ints, shares: Floats) -> Floats:
    """Interpolate linearly between order statistics, as numpy does. Finite ones are preferred."""
    ends = totals.cumsum()
    places = (ends[-1] - 1) * shares
    below, above = (values[ends.searchsorted(f(places), "right")] for f in (np.floor, np.ceil))
    with np.errstate(invalid="ignore"):
        between = below + (above - below) * (places % 1)
    nearest = np.where(np.isfinite(above), above, below)
    return np.asarray(np.where(np.isfinite(between), between, nearest))


def _spread(column: Column, weights: Ints | None) -> Spread:
    values, totals = np.asarray(as_floats(column.labels)), column.totals(weights)
    order = np.argsort(values)
    order = order[totals[order] > 0]
    return values[order], totals[order].astype(np.int64)


def _summarise_block(summarise: Callable[[Floats, Ints], Summary], block: Table) -> list[Summary]:
    return [summarise(*_spread(column, block.weights)) for column in block.columns]


def _keep(values: Floats, totals: Ints, kept: Ints) -> Spread:
    """Only the values at `kept` and the last, each with the weight of those dropped before it."""
    kept = np.unique(np.append(kept, len(values) - 1)) if len(values) else kept[:0]
    return values[kept], np.diff(totals.cumsum()[kept], prepend=0)


def _pool(spreads: Sequence[Spread]) -> Spread:
    values, totals = map(np.concatenate, zip(*spreads, strict=True))
    distinct, inverse = np.unique(values, return_inverse=True)
    return distinct, np.bincount(inverse, totals).astype(np.int64)


def _sketch(chunk: Table) -> list[Spread]:
    sketches = []
    for column in chunk.columns:
        values, totals = _spread(column, chunk.weights)
        marks = np.linspace(0, totals.sum(), _MARKS + 1)
        sketches.append(_keep(values, totals, np.searchsorted(totals.cumsum(), marks[:-1])))
    return sketches


def _bracket(sketch: Spread, shares: Callable[[int], Floats]) -> Floats:
    """A row of bounds below the quantiles, and one above. The sketch errs by 1 / `_MARKS`."""
    values, totals = sketch
    total = int(totals.sum())
    ranks = total * shares(total) + np.array([[-2], [2]]) * (total / _MARKS + 1)
    places = np.searchsorted(totals.cumsum(), ranks) + np.array([[0], [1]])
    return np.asarray(np.array([-np.inf, *values, np.inf, np.inf])[places])


def _detail(brackets: list[Floats], chunk: Table) -> list[Spread]:
    details = []
    for column, (low, high) in zip(chunk.columns, brackets, strict=True):
        values, totals = _spread(column, chunk.weights)
        starts = np.searchsorted(values, low) - 1  # With the value before, where a cut may fall.
        spans = map(np.arange, np.maximum(starts, 0), np.searchsorted(values, high, side="right"))
        details.append(_keep(values, totals, np.concatenate(list(spans))))
    return details

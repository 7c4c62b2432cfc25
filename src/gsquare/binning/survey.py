"""Finds a table's continuous columns and their cuts, the same whether or not it is in memory."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.binning.kinds import continuous_columns
from gsquare.binning.quantile import Spread, cut_points, spread
from gsquare.data.columns import MISSING, Labels
from gsquare.data.names import Columns
from gsquare.data.numbers import FEW_ROWS, is_real_valued, numeric_labels, off_grid
from gsquare.data.stored.agreement import MAX_LEVELS_IN_PARTS, outline
from gsquare.data.stored.lazy import LazyTable
from gsquare.data.table import Table

Found = TypeVar("Found")
_MARKS_A_BIN = 256


def find_continuous(
    table: Table | LazyTable, continuous: Columns, categorical: Columns, threads: int
) -> list[int]:
    """`continuous_columns`, from one pass over the table."""
    if isinstance(table, Table):
        return continuous_columns(table, continuous, categorical)
    if table.wide:
        groups = table.names.find_disjoint(continuous=continuous, categorical=categorical)
        named, excluded = ({table.names.labels[j] for j in group} for group in groups)
        flags = _by_blocks(table, functools.partial(_flag_continuous, named, excluded), threads)
        return np.flatnonzero(flags).tolist()
    chunks, columns = table.survey(_evidence, threads), []
    for found in zip(*(each for _, each in chunks), strict=True):
        numbers = [labels.values for labels, _ in found]
        merged = np.unique(np.concatenate(numbers)) if all(map(_is_array, numbers)) else [""]
        declared = any(labels.declared for labels, _ in found)
        columns.append((Labels(merged, declared), sum(n for _, n in found)))
    if not columns:
        return []
    stand_in = outline(table.names, columns, sum(weight for weight, _ in chunks))
    return continuous_columns(stand_in, continuous, categorical)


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
        return _by_blocks(table, functools.partial(_all_cuts, n_bins), threads)
    n_marks = _MARKS_A_BIN * n_bins
    sketches = table.survey(functools.partial(_sketch, n_marks), threads)
    brackets = [_bracket(_pool(each), n_bins, n_marks) for each in zip(*sketches, strict=True)]
    details = table.survey(functools.partial(_detail, brackets), threads)
    return [cut_points(*_pool(each), n_bins) for each in zip(*details, strict=True)]


def _by_blocks(table: LazyTable, find: Callable[[Table], list[Found]], threads: int) -> list[Found]:
    everything, width = range(len(table.names)), table.stored.block_width
    blocks = [(everything[start : start + width], find) for start in everything[::width]]
    return [each for block in table.map_blocks(blocks, threads) for each in block]


def _flag_continuous(named: set[Hashable], excluded: set[Hashable], block: Table) -> list[bool]:
    own = set(block.names.labels)
    found = set(continuous_columns(block, list(named & own), list(excluded & own)))
    return [j in found for j in range(len(own))]


def _all_cuts(n_bins: int, block: Table) -> list[Floats]:
    return [cut_points(*spread(column, block.weights), n_bins) for column in block.columns]


def _is_array(values: object) -> bool:
    return isinstance(values, np.ndarray)


def _evidence(chunk: Table) -> tuple[int, list[tuple[Labels, int]]]:
    """The chunk's weight; and for each column, enough of its numbers, and its observed rows."""
    found = []
    for column in chunk.columns:
        values: Sequence[str] | Floats = [""]
        if numeric_labels(column) is not None:
            values = spread(column, None)[0]
            if is_real_valued(column, FEW_ROWS):
                values = values[np.argsort(~off_grid(values))[:FEW_ROWS]]
        labels = Labels(values[: MAX_LEVELS_IN_PARTS + 1], column.declared)
        found.append((labels, int(np.count_nonzero(column.codes != MISSING))))
    return chunk.total_weight, found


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

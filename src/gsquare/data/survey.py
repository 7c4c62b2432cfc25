"""How the rows were sampled: their survey weights, and the clusters that they came in."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.data.columns import MISSING, Column
from gsquare.data.groups import compact
from gsquare.data.numbers import numeric_values
from gsquare.data.sources import read_column
from gsquare.data.stored.lazy import LazyTable
from gsquare.data.table import Survey, Table, check_width, is_label

# The variance is estimated from the clusters' totals. A lower limit would accept more designs,
# whose p-values would be less reliable.
FEWEST_CLUSTERS = 10


def with_survey(
    table: Table | LazyTable, sampling_weights: Any, clusters: Any
) -> Table | LazyTable:
    """`table` with its design. Each part is an array, or the name of a column to set aside."""
    if sampling_weights is None and clusters is None:
        return table
    if isinstance(table, LazyTable) and not table.fits:
        raise ValueError(
            "Sampling weights and clusters need the rows in memory, and this table is read in "
            "parts. Load the columns that you need as a pandas, polars or pyarrow table."
        )
    table = table.take()
    if table.weights is not None:
        raise ValueError(
            "weights count repeated rows, and cannot go with sampling_weights or clusters. Repeat "
            "the rows, or multiply the counts into the sampling weights."
        )
    weights, numbers = np.ones(table.n_rows), np.arange(table.n_rows)
    if sampling_weights is not None:
        weights = _read_weights(_column(table, sampling_weights, "sampling_weights"))
    if clusters is not None:
        numbers = _read_clusters(_column(table, clusters, "clusters"), weights)
    named: list[Hashable] = list(filter(is_label, (sampling_weights, clusters)))
    aside = table.names.find_all(list(dict.fromkeys(named)))
    kept = [j for j in range(len(table.names)) if j not in aside]
    check_width(len(kept), 2)
    return table.take(kept if aside else None)._replace(survey=Survey(weights, numbers))


def _column(table: Table, given: Any, option: str) -> Column:
    if is_label(given):
        return table.columns[table.names.find(given)]
    column = read_column(given, option)
    if len(column.codes) != table.n_rows:
        raise ValueError(
            f"{option} has {len(column.codes)} values for {table.n_rows} rows: give one per row."
        )
    return column


def _read_weights(column: Column) -> Floats:
    if (weights := numeric_values(column)) is None:
        raise ValueError("The sampling weights must be numbers.")
    if (invalid := ~(np.isfinite(weights) & (weights >= 0))).any():
        row = int(invalid.argmax())
        found = "missing" if np.isnan(weights[row]) else f"{weights[row]:g}"
        raise ValueError(
            f"The sampling weight of row {row} is {found}. Each must be a number, zero or more: "
            "correct it, or drop the row."
        )
    if not weights.any():
        raise ValueError("Every sampling weight is zero. At least some rows must count.")
    weights = weights / weights.max()
    return np.asarray(weights / weights[weights > 0].mean())


def _read_clusters(column: Column, weights: Floats) -> Ints:
    if (gaps := column.codes == MISSING).any():
        raise ValueError(f"Row {gaps.argmax()} has no cluster. Give it one, or drop the row.")
    numbers = compact(column.codes.astype(np.int64))[1]
    if (count := np.count_nonzero(np.bincount(numbers, weights))) < FEWEST_CLUSTERS:
        raise ValueError(
            f"There are {count} clusters, and the variance between them needs at least "
            f"{FEWEST_CLUSTERS}. With so few, leave out clusters and condition on that column."
        )
    return numbers

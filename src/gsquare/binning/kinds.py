"""Which columns are continuous."""

import math

import numpy as np

from gsquare.data.columns import MISSING, SMALL_CODES, ByteColumns, Column
from gsquare.data.names import Columns
from gsquare.data.numbers import is_real_valued, numeric_labels
from gsquare.data.table import Table

_MOST_LEVELS = 20  # Or the square root of the rows, if that is more.


def continuous_columns(
    table: Table, continuous: Columns = None, categorical: Columns = None
) -> list[int]:
    """The columns named `continuous`, and those that look so and are not named `categorical`."""
    named, excluded = table.names.find_disjoint(continuous=continuous, categorical=categorical)
    for j in named:
        if numeric_labels(table.columns[j]) is None:
            raise ValueError(
                f"Column {table.names.labels[j]!r} is named as continuous, but holds values that "
                "are not numbers. Convert it, or leave it categorical."
            )
    most = max(_MOST_LEVELS, math.sqrt(table.total_weight))
    if isinstance(table.columns, ByteColumns) and not named:
        matrix = table.columns.matrix
        if int(matrix.max()) - int(matrix.min()) < int(most):
            return []
    return [
        j
        for j, column in enumerate(table.columns)
        if j in named or (j not in excluded and _looks_continuous(column, most))
    ]


def _looks_continuous(column: Column, most_levels: float) -> bool:
    if column.declared:
        return False
    if column.labels is SMALL_CODES:
        codes = column.codes
        return bool(
            codes.max() >= most_levels and len(np.unique(codes[codes != MISSING])) > most_levels
        )
    varied = len(column.labels) > most_levels and numeric_labels(column) is not None
    return varied or is_real_valued(column)

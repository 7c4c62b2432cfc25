"""Columns read as numbers: weights, and the rule that tells measurements from codes."""

from collections.abc import Hashable
from decimal import Decimal
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from gsquare._jit import Floats, Ints
from gsquare.data.columns import MISSING, SMALL_CODES, Column

MAX_TOTAL_WEIGHT = 10**13
_MOST_FRACTIONAL_CODES = 20
_FEWEST_MEASUREMENTS = 6
FEW_ROWS = 2 * _MOST_FRACTIONAL_CODES  # From here on, the number of rows has no say in a kind.


def numeric_labels(column: Column) -> Floats | None:
    """The labels as floats, or None unless all of them are numbers."""
    labels = column.labels
    if isinstance(labels, np.ndarray) and labels.dtype != object:
        numeric = labels.dtype.kind in "biuf"
    else:
        numeric = all(isinstance(label, Real | Decimal) for label in labels)
    return np.asarray(labels, np.float64) if numeric else None


def numeric_values(column: Column) -> Floats | None:
    """Each row's number, NaN where it is missing; or None unless the column holds numbers."""
    labels = numeric_labels(column)
    return None if labels is None else np.append(labels, np.nan)[column.codes]


def off_grid(values: Floats) -> NDArray[np.bool_]:
    """Which values are not multiples of a half."""
    return np.asarray(2 * values != np.round(2 * values))


def is_real_valued(column: Column, observed: int | None = None) -> bool:
    """Whether the values are off the grid, and too varied to be codes in `observed` rows."""
    if column.declared or column.labels is SMALL_CODES:
        return False
    if len(column.labels) < _FEWEST_MEASUREMENTS or (labels := numeric_labels(column)) is None:
        return False
    if not off_grid(labels).any():
        return False
    observed = observed or int(np.count_nonzero(column.codes != MISSING))
    return len(labels) > min(_MOST_FRACTIONAL_CODES, observed / 2)


def read_weights(column: Column, name: Hashable) -> Ints:
    """Frequency weights: how many times each row was observed."""
    weights = numeric_values(column)
    if weights is None:
        raise ValueError(f"The weights in {name!r} must be numbers: counts of each row.")
    invalid = ~(np.isfinite(weights) & (weights >= 0) & (weights == np.round(weights)))
    if invalid.any():
        row = int(invalid.argmax())
        raise ValueError(
            f"The weight of row {row} is {weights[row]:g}. Weights are counts of rows, so they "
            "must be whole numbers, zero or more; survey weights would make p-values wrong."
        )
    if total := weights.sum():
        check_total_weight(total)
    return weights.astype(np.int64)


def check_total_weight(total: float) -> None:
    if not 0 < total <= MAX_TOTAL_WEIGHT:
        raise ValueError(
            f"The weights sum to {total:g}; the sum must be above 0 and within the limit of "
            f"{MAX_TOTAL_WEIGHT:g}."
        )

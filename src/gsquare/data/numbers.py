"""Columns read as numbers, and as weights."""

from collections.abc import Hashable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gsquare._jit import Floats, Ints
from gsquare.data.columns import SMALL_CODES, Column

MAX_TOTAL_WEIGHT = 10**13  # Well below 2**53, so that counts and their sums are exact as floats.


def as_floats(labels: Sequence[Any] | NDArray[Any]) -> Floats | None:
    """The labels as floats, or None unless all of them are numbers."""
    if isinstance(labels, np.ndarray) and labels.dtype != object:
        numeric = labels.dtype.kind in "biuf"
    else:
        numeric = labels is SMALL_CODES or all(isinstance(one, Real | Decimal) for one in labels)
    return np.asarray(labels, np.float64) if numeric else None


def numeric_values(column: Column) -> Floats | None:
    """Each row's number, NaN where it is missing; or None unless the column holds numbers."""
    labels = as_floats(column.labels)
    return None if labels is None else np.append(labels, np.nan)[column.codes]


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
            "must be whole numbers, zero or more. Pass survey weights as sampling_weights "
            "(--sampling-weights)."
        )
    if total := weights.sum():
        check_total_weight(total)
    return weights.astype(np.int64)


def check_weight_count(weights: Ints, n_rows: int) -> None:
    if len(weights) != n_rows:
        raise ValueError(f"There are {len(weights)} weights for {n_rows} rows: give one per row.")


def check_total_weight(total: float) -> None:
    if not 0 < total <= MAX_TOTAL_WEIGHT:
        raise ValueError(
            f"The weights sum to {total:g}; the sum must be above 0 and within the limit of "
            f"{MAX_TOTAL_WEIGHT:g}."
        )

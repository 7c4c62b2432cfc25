"""The null law of one cell, given its row total, column total and n."""

import math

from gsquare._jit import Floats, kernel
from gsquare.inference.statistic import cell_term, log_count, log_expectation

WINDOW = 1024  # Room for a cell's likely counts, and for the statistic at each.
# G² as a difference of entropies is quicker, but loses digits as n grows.
_MOST_ENTROPY_ROWS = 1024


@kernel
def cell_variance(n: int, row: int, column: int) -> float:
    return (row * float(n - row)) * (column * float(n - column)) / (n * float(n) * (n - 1))


@kernel
def smallest_corner(n: int, row: int, column: int) -> tuple[int, int, int, int]:
    """The margins of the smallest cell, t, of the 2×2 table around a cell; then origin and step.

    t starts at zero and fixes the other three: the cell's own count is origin + step * t.
    """
    origin, step = 0, 1
    if 2 * row > n:
        origin, step, row = column, -1, n - row
    if 2 * column > n:
        origin, step, column = origin + step * row, -step, n - column
    return row, column, origin, step


@kernel
def likely_counts(
    n: int, row: int, column: int, negligible: float, weights: Floats
) -> tuple[int, int, int, float]:
    """Fill `weights` with multiples of P(cell = first + step * i), down to `negligible`.

    Returns first, step, how many were filled and their sum.
    """
    row, column, origin, step = smallest_corner(n, row, column)
    mean, start = row * float(column) / n, 0
    if mean > 30:
        start = max(0, int(mean - math.sqrt(-2 * mean * math.log(negligible))))
    negligible *= min(mean, 1.0)  # However rare, the first count above zero is what varies.
    count, left, below = float(start), float(row - start), float(column - start)
    corner = float(n - row - column + start)
    weight, total, length = 1.0, 0.0, 0
    while weight > negligible * total and length < len(weights):
        weights[length] = weight
        total += weight
        length += 1
        count += 1
        corner += 1
        weight *= left * below / (count * corner)
        left -= 1
        below -= 1
    return origin + step * start, step, length, total


@kernel
def fourfold_cumulants(
    n: int, row: int, column: int, pearson: bool, negligible: float, weights: Floats
) -> tuple[float, float, float]:
    """The statistic's first three cumulants for the 2×2 table with these margins."""
    first, step, length, total = likely_counts(n, row, column, negligible, weights)
    values = weights[WINDOW // 2 :][:length]
    _fourfold_statistics(n, row, column, pearson, first, step, values)
    return _cumulants(values, weights, total)


@kernel
def _fourfold_statistics(
    n: int, row: int, column: int, pearson: bool, first: int, step: int, values: Floats
) -> None:
    """Fill `values` with the statistic when the cell holds `first`, `first + step` and so on."""
    length = len(values)
    if n <= _MOST_ENTROPY_ROWS and not pearson:
        margins = _entropy_terms(row, n - row, column, n - column) - n * log_count(n)
        for i in range(length):
            k = first + step * i
            values[i] = 2 * (_entropy_terms(k, row - k, column - k, n - row - column + k) - margins)
        return
    for i in range(length):
        values[i] = 0.0
    for corner in range(4):
        own_row, own_column = n - row if corner & 1 else row, n - column if corner & 2 else column
        expected = own_row * float(own_column) / n
        log_expected = log_expectation(own_row, own_column, n)
        for i in range(length):
            count = row - first - step * i if corner & 2 else first + step * i
            count = own_column - count if corner & 1 else count
            values[i] += cell_term(count, expected, log_expected, pearson)


@kernel
def _entropy_terms(a: int, b: int, c: int, d: int) -> float:
    return (a * log_count(a) + b * log_count(b)) + (c * log_count(c) + d * log_count(d))


@kernel
def _cumulants(values: Floats, weights: Floats, total: float) -> tuple[float, float, float]:
    length, mean = len(values), 0.0
    for i in range(length):
        mean += weights[i] * values[i]
    mean /= total
    second = third = 0.0
    for i in range(length):
        deviation = values[i] - mean
        second += weights[i] * deviation * deviation
        third += weights[i] * deviation * deviation * deviation
    return mean, second / total, third / total

"""G² and Pearson's X², accurate at any count."""

import math

import numpy as np

from gsquare._jit import Ints, kernel
from gsquare.counting.strata import stratum_at

_TABULATED = 2048  # Logarithms. A longer table would crowd the processor's first cache.
_LEAST_SAFE_SHARE = 1e-4  # Of n. A smaller G² loses digits as a difference of entropies.
_LOGS = np.log(np.maximum(np.arange(_TABULATED), 1))


@kernel
def log_count(count: int) -> float:
    """ln(count), and 0 for a count of 0."""
    return float(_LOGS[count]) if count < _TABULATED else math.log(count)


@kernel
def cell_term(count: int, expected: float, log_expected: float, pearson: bool) -> float:
    """One cell's share of the statistic, never negative."""
    excess = count - expected
    if pearson:
        return excess * excess / expected
    ratio = excess / (count + expected)
    if abs(ratio) > 0.05:
        return 2 * (count * (log_count(count) - log_expected) - excess)
    # Here the two terms would cancel: use the series of ln((1 + ratio) / (1 - ratio)).
    square = ratio * ratio
    series = 1 / 3 + square * (1 / 5 + square * (1 / 7 + square * (1 / 9 + square * (1 / 11))))
    return 2 * ratio * (excess + 2 * count * square * series)


@kernel
def log_expectation(row: int, column: int, n: int) -> float:
    """ln(row * column / n)."""
    if n < _TABULATED:
        return float(_LOGS[row] + _LOGS[column] - _LOGS[n])
    return math.log(row * float(column) / n)


@kernel
def observe(strata: Ints, pearson: bool) -> tuple[float, int, float, int]:
    """The statistic, its observed degrees of freedom, the least expected count, and the rows."""
    statistic, dof, smallest, total, at = 0.0, 0, math.inf, 0, 0
    while at < len(strata):
        n, rows, columns, at = stratum_at(strata, at)
        cells = strata[at - len(rows) * len(columns) : at]
        dof += (len(rows) - 1) * (len(columns) - 1)
        smallest = min(smallest, least(rows) * float(least(columns)) / n)
        own = 0.0
        if not pearson:
            own = 2 * (_log_sum(cells) - _log_sum(rows) - _log_sum(columns) + n * log_count(n))
        if own < _LEAST_SAFE_SHARE * n:
            own = _sum_terms(n, rows, columns, cells, pearson)
        statistic += own
        total += n
    return statistic, dof, smallest, total


@kernel
def least(totals: Ints) -> int:
    smallest = totals[0]
    for i in range(1, len(totals)):
        smallest = min(smallest, totals[i])
    return int(smallest)


@kernel
def _log_sum(counts: Ints) -> float:
    total = 0.0
    for i in range(len(counts)):
        total += counts[i] * log_count(counts[i])
    return total


@kernel
def _sum_terms(n: int, rows: Ints, columns: Ints, cells: Ints, pearson: bool) -> float:
    total, cell = 0.0, 0
    for row in rows:
        for column in columns:
            count, expected = cells[cell], row * float(column) / n
            # An empty cell's term and a near-expected one's use no logarithm.
            far = count > 0 and abs(count - expected) > 0.049 * (count + expected)
            log_expected = log_expectation(row, column, n) if far and not pearson else 0.0
            total += cell_term(count, expected, log_expected, pearson)
            cell += 1
    return total

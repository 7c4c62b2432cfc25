"""The statistic's exact null mean and variance, given the margins.

Each cell's term is expanded in the orthonormal (Hahn) polynomials of its count. Terms of unlike
degree are uncorrelated, and those of one degree correlate through a factor for each row and
column. docs/statistics.md has the derivation.
"""

import math
from typing import NamedTuple

from gsquare._jit import Floats, Ints, inlined_kernel, kernel
from gsquare.counting.strata import X, Y, stratum_at
from gsquare.inference.hypergeometric import fourfold_cumulants, likely_counts
from gsquare.inference.margins import (
    COARSEST,
    EQUAL_ONLY,
    MANY_LINES,
    NONE,
    REPEATS,
    TOTAL,
    pool_lines,
)
from gsquare.inference.statistic import log_count, log_expectation

DEGREES = 4  # Higher degrees would change G²'s variance by under 0.2%.
FACTORS = 4 * DEGREES  # The numbers kept for each column.
# The two ends of `Accuracy`. The series errs by about 1 / e³, but takes no sum over counts.
_QUICK_SERIES, _PRECISE_SERIES = 12.0, 100.0
_QUICK_CUTOFF, _PRECISE_CUTOFF = 1e-6, 1e-11
_STRATUM, _ROW, _FIRST_COLUMN = range(3)  # Rows of `factors`.
_SMALL_STRATUM = 40  # Rows. Up to this, the precise sums are short enough to use.
_ROUNDING = 1e-10  # A variance below this share of its parts is taken to be 0.
# On the coarsest grid, interpolation errs by at most these shares of the cells' means and of their
# variances. Each finer grid divides both. All were measured on tables with 16 to 300 levels.
_MEAN_ERROR, _VARIANCE_ERROR, _GAIN_PER_GRID = 2e-4, 1.5e-3, 25.0
# The errors allowed, as shares of the standard deviation and of the variance. A mean that is wrong
# by this much changes p by at most 5% of itself at p = 0.05. Less would need finer grids.
_MEAN_TOLERANCE, _VARIANCE_TOLERANCE = 0.025, 0.005

Four = tuple[float, float, float, float]
Five = tuple[float, float, float, float, float]


class Accuracy(NamedTuple):
    series_from: float  # The expected count from which a cell uses a series.
    negligible: float  # The probability at which sums stop.
    grid: int  # On which many lines are interpolated; see `pool_lines`.


class Memory(NamedTuple):
    weights: Floats
    factors: Floats
    pool: Floats


@kernel
def null_moments(
    strata: Ints, pearson: bool, precision: float, memory: Memory
) -> tuple[float, float]:
    """The mean and variance of the statistic.

    Errors are `precision` times smaller than those of the quickest sums, down to the most precise.
    """
    series_from = min(_QUICK_SERIES * precision ** (1 / 3), _PRECISE_SERIES)
    negligible = max(_QUICK_CUTOFF / precision, _PRECISE_CUTOFF)
    # The mean grows faster than the standard deviation, so large tables need a finer grid.
    grid = COARSEST + (precision > 5) + (precision > 100) + (precision == math.inf)
    while True:
        accuracy, gain = Accuracy(series_from, negligible, grid), math.pow(_GAIN_PER_GRID, grid)
        mean, variance, rough_mean, rough_variance = _sum_strata(strata, pearson, accuracy, memory)
        if grid == EQUAL_ONLY or (
            _MEAN_ERROR / gain * rough_mean <= _MEAN_TOLERANCE * math.sqrt(variance)
            and _VARIANCE_ERROR / gain * rough_variance <= _VARIANCE_TOLERANCE * variance
        ):
            return mean, variance
        grid += 1


@kernel
def _sum_strata(
    strata: Ints, pearson: bool, usual: Accuracy, memory: Memory
) -> tuple[float, float, float, float]:
    """Strata are independent, so their means and variances add.

    Also sums the means and the variances of the cells that may have been interpolated.
    """
    precise = Accuracy(_PRECISE_SERIES, _PRECISE_CUTOFF, EQUAL_ONLY)
    mean = variance = rough_mean = rough_variance = 0.0
    at = 0
    while at < len(strata):
        n, rows, columns, at = stratum_at(strata, at)
        accuracy = precise if n <= _SMALL_STRATUM else usual
        if len(columns) > len(rows):
            rows, columns = columns, rows
        row, column = min(rows[0], rows[1]), min(columns[0], columns[1])
        if len(rows) == 2 and row * float(column) < accuracy.series_from * n:
            cutoff = accuracy.negligible
            own_mean, own, _ = fourfold_cumulants(n, row, column, pearson, cutoff, memory.weights)
            scale = _ROUNDING
        else:
            own_mean, scale, covariances = _sum_cells(n, rows, columns, pearson, accuracy, memory)
            own = scale + 2 * covariances
            if len(rows) >= MANY_LINES and accuracy.grid != EQUAL_ONLY:
                rough_mean, rough_variance = rough_mean + own_mean, rough_variance + scale
        mean += own_mean
        variance += own if own > _ROUNDING * scale else 0.0
    return mean, variance, rough_mean, rough_variance


@kernel
def _sum_cells(
    n: int, rows: Ints, columns: Ints, pearson: bool, accuracy: Accuracy, memory: Memory
) -> tuple[float, float, float]:
    """The sums of the cells' means, of their variances, and of their covariances."""
    (series_from, negligible, grid), (weights, factors, pool) = accuracy, memory
    shared, across = factors[_STRATUM], factors[_ROW]
    _stratum_factors(n, shared)
    n_rows = pool_lines(rows, NONE, n, grid, pool[X])
    n_columns = pool_lines(columns, NONE, n, grid, pool[Y])
    for j in range(n_columns):
        _margin_factors(n, int(pool[Y, TOTAL, j]), factors[_FIRST_COLUMN + j])
    means = variances = covariances = 0.0
    for i in range(n_rows):
        row, height = int(pool[X, TOTAL, i]), pool[X, REPEATS, i]
        _margin_factors(n, row, across)
        for j in range(n_columns):
            column, width = int(pool[Y, TOTAL, j]), pool[Y, REPEATS, j]
            down, expected = factors[_FIRST_COLUMN + j], row * float(column) / n
            tilt = float(n - 2 * row) * (n - 2 * column)
            steps, centres = _recurrence(tilt, shared, across, down)
            if pearson or expected >= series_from:
                t = _series(1 / expected, pearson, steps, centres)
                variance = t[1] * t[1] + t[2] * t[2] + t[3] * t[3] + t[4] * t[4]
            else:
                powers, square = _sum_over_counts(n, row, column, negligible, weights)
                t = _from_powers(powers, steps, centres)
                variance = square - t[0] * t[0]
            means += height * width * t[0]
            variances += height * width * variance
            covariances += height * width * _covary(t, height, width, across, down)
    return means, variances, covariances


# For degree d + 1, a margin's factors are at these offsets + d.
_STEP, _LINK, _SUM, _CROSS = range(0, FACTORS, DEGREES)


@kernel
def _stratum_factors(n: int, factors: Floats) -> None:
    """What n contributes to the polynomials' recurrence: to its steps, then to its centres."""
    for d in range(1, DEGREES + 1):
        gap = float(n - 2 * d)
        square = d * (gap + d + 2) / ((gap + 1) * (gap + 3)) if gap >= 0 else 0.0
        factors[_STEP + d - 1] = math.sqrt(square) / (gap + 2) if gap >= 0 else 0.0
        factors[_LINK + d - 1] = d * (gap + d + 1) / (n * gap * (gap + 2)) if gap > 0 else 0.0


@kernel
def _margin_factors(n: int, total: int, factors: Floats) -> None:
    """A margin's share of each recurrence step, its correlation factor u, and two empty sums."""
    link = 1.0
    for d in range(DEGREES):
        inside, outside = float(max(total - d, 0)), float(max(n - total - d, 0))
        step = math.sqrt(inside * outside)
        link *= step / max(outside, 1.0)
        factors[_STEP + d], factors[_LINK + d] = step, link
        factors[_SUM + d] = factors[_CROSS + d] = 0.0


@inlined_kernel
def _recurrence(tilt: float, shared: Floats, across: Floats, down: Floats) -> tuple[Four, Four]:
    """The steps and centres of a cell's three-term recurrence, from the factors of its margins."""
    s, a, d, link = shared[_STEP:], across[_STEP:], down[_STEP:], shared[_LINK:]
    steps = s[0] * a[0] * d[0], s[1] * a[1] * d[1], s[2] * a[2] * d[2], s[3] * a[3] * d[3]
    return steps, (tilt * link[0], tilt * link[1], tilt * link[2], tilt * link[3])


@kernel
def _covary(terms: Five, height: float, width: float, across: Floats, down: Floats) -> float:
    """For a block of like cells, a cell's mean covariance with all earlier cells.

    That comes from running sums over the earlier blocks, which this one then joins.
    """
    covariance = 0.0
    for d in range(DEGREES):
        term, u, v = terms[d + 1], across[_LINK + d], down[_LINK + d]
        left, above, sign = across[_SUM + d], down[_SUM + d], 1.0 if d & 1 else -1.0
        covariance += sign * term * (v * left + u * above)
        if height != 1 or width != 1:
            other_rows, other_columns = (height - 1) * u * u, (width - 1) * v * v
            inside = sign * (other_rows + other_columns) + other_rows * other_columns
            in_line = v * left * other_rows + u * above * other_columns
            covariance += term * (in_line + term * inside / 2)
        covariance += u * v * (term * across[_CROSS + d] + above * left)
        across[_SUM + d] += width * v * term
        across[_CROSS + d] += width * v * above
        down[_SUM + d] += height * u * term
    return covariance


@kernel
def _sum_over_counts(
    n: int, row: int, column: int, negligible: float, weights: Floats
) -> tuple[Five, float]:
    """E[term * (k - e)^d] for d from 0 to 4, and E[term²], for a cell of G²."""
    first, step, length, total = likely_counts(n, row, column, negligible, weights)
    expected, log_expected = row * float(column) / n, log_expectation(row, column, n)
    m0 = m1 = m2 = m3 = m4 = square = 0.0
    for i in range(length):
        count = first + step * i
        excess = count - expected
        term = 2 * (count * (log_count(count) - log_expected) - excess)
        mass, squared = weights[i] * term, excess * excess
        square += mass * term
        m0, m1, m2 = m0 + mass, m1 + mass * excess, m2 + mass * squared
        m3, m4 = m3 + mass * excess * squared, m4 + mass * squared * squared
    unit = 1 / total
    return (m0 * unit, m1 * unit, m2 * unit, m3 * unit, m4 * unit), square * unit


@kernel
def _series(inverse: float, pearson: bool, steps: Four, centres: Four) -> Five:
    """The term's Taylor polynomial in the excess k - e, expanded by Horner's rule."""
    if pearson:
        return _times_excess((0.0, inverse * steps[0], 0.0, 0.0, 0.0), 0.0, steps, centres)
    square = inverse * inverse
    terms = (-square * square / 10, square * square * inverse / 15 * steps[0], 0.0, 0.0, 0.0)
    for constant in (square * inverse / 6, -square / 3, inverse, 0.0, 0.0):
        terms = _times_excess(terms, constant, steps, centres)
    return terms


@kernel
def _times_excess(t: Five, plus: float, b: Four, a: Four) -> Five:
    """(k - e) * t + plus, by the recurrence with steps `b` and centres `a`."""
    return (
        plus + b[0] * t[1],
        b[0] * t[0] + a[0] * t[1] + b[1] * t[2],
        b[1] * t[1] + a[1] * t[2] + b[2] * t[3],
        b[2] * t[2] + a[2] * t[3] + b[3] * t[4],
        b[3] * t[3] + a[3] * t[4],
    )


@kernel
def _from_powers(m: Five, b: Four, a: Four) -> Five:
    """E[term * polynomial of degree d], from m[d] = E[term * (k - e)^d], by the recurrence."""
    unit = 1 / b[0]
    p1, p2, p3, p4 = m[1] * unit, m[2] * unit, m[3] * unit, m[4] * unit
    # A degree is absent if the cell has too few values, and lost in rounding if they are too rare.
    unit = 1 / b[1] if b[0] * b[1] > _ROUNDING else 0.0
    q2 = (p2 - a[0] * p1 - b[0] * m[0]) * unit
    q3 = (p3 - a[0] * p2 - b[0] * m[1]) * unit
    q4 = (p4 - a[0] * p3 - b[0] * m[2]) * unit
    unit = 1 / b[2] if b[0] * b[1] * b[2] > _ROUNDING else 0.0
    r3 = (q3 - a[1] * q2 - b[1] * p1) * unit
    r4 = (q4 - a[1] * q3 - b[1] * p2) * unit
    unit = 1 / b[3] if b[0] * b[1] * b[2] * b[3] > _ROUNDING else 0.0
    return m[0], p1, q2, r3, (r4 - a[2] * r3 - b[2] * q2) * unit

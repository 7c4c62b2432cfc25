"""The statistic's exact null mean and variance, given the margins.

Each cell's term is expanded in the orthonormal (Hahn) polynomials of its count. Terms of unlike
degree are uncorrelated, and those of one degree correlate through a factor for each row and
column. docs/statistics.md has the derivation.
"""

import math

from gsquare._jit import Floats, Ints, kernel
from gsquare.counting.strata import stratum_at
from gsquare.inference.hypergeometric import fourfold_cumulants, likely_counts
from gsquare.inference.statistic import cell_term, log_expectation

DEGREES = 4
FACTORS = 4 * DEGREES  # The numbers kept for each column.
_ALWAYS_SUMMED = 64  # Strata up to this size use no series.
_ROUNDING = 1e-10

Four = tuple[float, float, float, float]
Five = tuple[float, float, float, float, float]


@kernel
def null_moments(
    strata: Ints, pearson: bool, well_filled: float, weights: Floats, factors: Floats
) -> tuple[float, float]:
    """The mean and variance of the statistic: strata are independent, so theirs add."""
    mean = variance = 0.0
    at = 0
    while at < len(strata):
        n, rows, columns, at = stratum_at(strata, at)
        moments = stratum_moments(n, rows, columns, pearson, well_filled, weights, factors)
        mean += moments[0]
        variance += moments[1]
    return mean, variance


@kernel
def stratum_moments(
    n: int,
    rows: Ints,
    columns: Ints,
    pearson: bool,
    well_filled: float,
    weights: Floats,
    factors: Floats,
) -> tuple[float, float]:
    """One stratum's moments. A cell that expects `well_filled` or more uses a series in 1/e."""
    if n <= _ALWAYS_SUMMED:
        well_filled = math.inf
    if len(rows) == 2 and len(columns) == 2:
        row, column = min(rows[0], rows[1]), min(columns[0], columns[1])
        if row * float(column) < well_filled * n:
            mean, variance, _ = fourfold_cumulants(n, row, column, pearson, weights)
            return mean, variance if variance > _ROUNDING**2 else 0.0
    if len(columns) > len(rows):
        rows, columns = columns, rows
    # factors[0] belongs to n, factors[1] to the current row, and the rest to the columns.
    _stratum_factors(n, factors[0])
    for j in range(len(columns)):
        _margin_factors(n, columns[j], factors[2 + j])
    mean = variances = covariances = 0.0
    for row in rows:
        _margin_factors(n, row, factors[1])
        for j in range(len(columns)):
            terms, variance = _expand_cell(n, row, columns[j], pearson, well_filled, weights, factors, j)
            mean += terms[0]
            variances += variance
            covariances += _covary(terms, factors, j)
    variance = variances + 2 * covariances
    return mean, variance if variance > _ROUNDING * variances else 0.0


# For degree d + 1, a margin's factors are at these offsets + d.
_STEP, _LINK, _SUM, _CROSS = range(0, FACTORS, DEGREES)


@kernel
def _stratum_factors(n: int, factors: Floats) -> None:
    """What n contributes to the polynomials' recurrence: to its steps, then to its centres."""
    for d in range(1, DEGREES + 1):
        gap = float(n - 2 * d)
        step = math.sqrt(d * (gap + d + 2) / ((gap + 1) * (gap + 3))) / (gap + 2)
        factors[_STEP + d - 1] = step if gap >= 0 else 0.0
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


@kernel
def _covary(terms: Five, factors: Floats, j: int) -> float:
    """A cell's covariance with all earlier cells, from running sums, which it then joins."""
    covariance = 0.0
    for d in range(DEGREES):
        term, u, v = terms[d + 1], factors[1, _LINK + d], factors[2 + j, _LINK + d]
        left, above = factors[1, _SUM + d], factors[2 + j, _SUM + d]
        in_line = term * (v * left + u * above)
        across = u * v * (term * factors[1, _CROSS + d] + above * left)
        covariance += across + (in_line if d & 1 else -in_line)
        factors[1, _SUM + d] += v * term
        factors[1, _CROSS + d] += v * above
        factors[2 + j, _SUM + d] += u * term
    return covariance


@kernel
def _expand_cell(
    n: int,
    row: int,
    column: int,
    pearson: bool,
    well_filled: float,
    weights: Floats,
    factors: Floats,
    j: int,
) -> tuple[Five, float]:
    """The coefficients of a cell's term on degrees 0 to 4, and the term's variance."""
    expected, tilt = row * float(column) / n, float(n - 2 * row) * (n - 2 * column)
    steps = (
        factors[0, _STEP] * factors[1, _STEP] * factors[2 + j, _STEP],
        factors[0, _STEP + 1] * factors[1, _STEP + 1] * factors[2 + j, _STEP + 1],
        factors[0, _STEP + 2] * factors[1, _STEP + 2] * factors[2 + j, _STEP + 2],
        factors[0, _STEP + 3] * factors[1, _STEP + 3] * factors[2 + j, _STEP + 3],
    )
    centres = (
        tilt * factors[0, _LINK],
        tilt * factors[0, _LINK + 1],
        tilt * factors[0, _LINK + 2],
        tilt * factors[0, _LINK + 3],
    )
    if pearson or expected >= well_filled:
        t = _series(1 / expected, pearson, steps, centres)
        return t, t[1] * t[1] + t[2] * t[2] + t[3] * t[3] + t[4] * t[4]
    first, step, length, total = likely_counts(n, row, column, 1e-11, weights)
    log_expected = log_expectation(row, column, n)
    m0 = m1 = m2 = m3 = m4 = square = 0.0
    for i in range(length):
        count = first + step * i
        term, excess = cell_term(count, expected, log_expected, False), count - expected
        mass = weights[i] * term
        square += mass * term
        m0, m1, m2 = m0 + mass, m1 + mass * excess, m2 + mass * excess**2
        m3, m4 = m3 + mass * excess**3, m4 + mass * excess**4
    unit = 1 / total
    t = _from_powers((m0 * unit, m1 * unit, m2 * unit, m3 * unit, m4 * unit), steps, centres)
    return t, square * unit - t[0] * t[0]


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

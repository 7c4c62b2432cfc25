"""Cheap estimates of a null distribution's shape: how discrete it is, and how heavy its tail.

Both look at a stratum's *free* cells, those outside its largest row and largest column, each as
the corner of the 2×2 table that merges the other rows and the other columns.
"""

import math

from gsquare._jit import Floats, Ints, kernel
from gsquare.counting.strata import X, Y, stratum_at
from gsquare.inference.hypergeometric import cell_variance, fourfold_cumulants
from gsquare.inference.lattice import SMEARED, smear
from gsquare.inference.margins import COARSEST, EQUAL_ONLY, REPEATS, TOTAL, pool_lines

# From this cell variance on, a 2×2 table's cumulants are taken to be those of χ². A higher limit
# is more accurate, but sums over more counts.
_CHI2_LIKE = 12.0
_NEGLIGIBLE = 1e-6  # Less likely counts are left out of those sums, with the same trade.


@kernel
def _largest(totals: Ints) -> int:
    largest = 0
    for i in range(len(totals)):
        if totals[i] > totals[largest]:
            largest = i
    return largest


@kernel
def count_outcomes(strata: Ints, smooth: float, enough: float) -> tuple[float, int]:
    """About how many tables are likely, counting until `enough`, and how many cells were smooth.

    A cell is *smooth*, and left out of the count, if its variance is at least `smooth`.
    """
    squared, n_smooth, at = 1.0, 0, 0
    while at < len(strata) and squared <= enough * enough:
        n, rows, columns, at = stratum_at(strata, at)
        top_row, top_column = _largest(rows), _largest(columns)
        for i in range(len(rows)):
            for j in range(len(columns) if squared <= enough * enough else 0):
                if i != top_row and j != top_column:
                    variance = cell_variance(n, rows[i], columns[j])
                    n_smooth += variance >= smooth
                    # A normal variable has about sqrt(2πe * variance) likely values; 2πe ≈ 17.
                    squared *= 1.0 if variance >= smooth else 1 + 17 * variance
    return math.sqrt(squared), n_smooth


@kernel
def free_cumulants(
    strata: Ints, least_variance: float, pearson: bool, step: float, weights: Floats, pool: Floats
) -> tuple[float, float, float, float]:
    """The 2×2 cumulants, summed over the free cells with at least this variance.

    The fourth value is how far those cells smear a lattice with this `step`, if that is not 0.
    """
    mean = second = third = 0.0
    smearing = 0.0 if step else SMEARED
    grid, at = EQUAL_ONLY if least_variance else COARSEST, 0
    while at < len(strata):
        n, rows, columns, at = stratum_at(strata, at)
        height = pool_lines(rows, _largest(rows), n, grid, pool[X])
        width = pool_lines(columns, _largest(columns), n, grid, pool[Y])
        for i in range(height):
            for j in range(width):
                row, column = int(pool[X, TOTAL, i]), int(pool[Y, TOTAL, j])
                cells = pool[X, REPEATS, i] * pool[Y, REPEATS, j]
                variance = cell_variance(n, row, column)
                if variance < least_variance:
                    continue
                cumulants = (1.0, 2.0, 8.0)
                if variance < _CHI2_LIKE:
                    cumulants = fourfold_cumulants(n, row, column, pearson, _NEGLIGIBLE, weights)
                mean += cells * cumulants[0]
                second += cells * cumulants[1]
                third += cells * cumulants[2]
                if smearing < SMEARED:
                    smearing += cells * smear(n, row, column, variance, pearson, step)
    return mean, second, third, smearing

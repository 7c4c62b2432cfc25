"""The tail of a weighted sum of cells, where rare levels make it skewed and lumpy.

Each cell is taken as a Poisson count, and each row in it moves the sum by the cell's *jump*.
"""

import math
from typing import NamedTuple

import numpy as np

from gsquare._jit import Floats, Ints, kernel
from gsquare.counting.strata import X, Y, lines_at, stratum_at
from gsquare.inference.scores import CENTRED, MOST_CONTRASTS, centre

# Like jumps share a bin, so that solving costs the same for any table. More bins are more exact.
_BINS_PER_SIGN = 48
_MIDDLE_ROOT = 1.5 * math.pi  # Of a jump in the middle bin. Irrational, so none is on an edge.
_TOLERANCE, _MOST_STEPS = 1e-4, 100  # Of Newton's method. The bins err by more than this.

# The rows of `sums`. The last is the first of a matrix.
SLOPES, EXCESS, ACROSS, X_SPREAD, Y_SPREAD, PRODUCTS, _VARIANCES, _JUMPS, COVARIANCE = range(9)
MOST_PRODUCTS = 2 * MOST_CONTRASTS


class Roots(NamedTuple):
    likelihood: float  # The root of the likelihood ratio statistic.
    adjusted: float  # Barndorff-Nielsen's r*, which is nearer to standard normal.


def new_sums() -> Floats:
    width = max(2 * _BINS_PER_SIGN, MOST_PRODUCTS**2) + 8  # Rows of 2ⁿ would compete for the cache.
    return np.empty((COVARIANCE + MOST_PRODUCTS, width))


@kernel
def gather_jumps(strata: Ints, scores: Floats, first: int, n_x: int, n_y: int, sums: Floats) -> int:
    """List the jumps, and the variance that each adds; return how many there are.

    The sum weights each product of `n_x` and `n_y` columns of scores, from `first`, by its entry
    in `SLOPES`. These must give it a variance of 1.
    """
    x_scores, y_scores = scores[X], scores[Y]
    variances, jumps, across = sums[_VARIANCES], sums[_JUMPS], sums[ACROSS]
    for place in range(2 * _BINS_PER_SIGN):
        variances[place] = jumps[place] = 0.0
    at = 0
    while at < len(strata):
        rows, x_ids = lines_at(strata, at, X)
        columns, y_ids = lines_at(strata, at, Y)
        n, _, _, at = stratum_at(strata, at)
        centre(rows, x_ids, n, x_scores, first, n_x)
        centre(columns, y_ids, n, y_scores, first, n_y)
        stretch = n / (n - 1)  # Longer and rarer jumps give the permutation variance exactly.
        for i in range(len(rows)):
            for q in range(n_y):
                across[q] = 0.0
                for p in range(n_x):
                    across[q] += (
                        stretch * sums[SLOPES, p * n_y + q] * x_scores[x_ids[i], CENTRED + p]
                    )
            share = rows[i] / (n * stretch)
            for j in range(len(columns)):
                jump = 0.0
                for q in range(n_y):
                    jump += across[q] * y_scores[y_ids[j], CENTRED + q]
                root = math.sqrt(abs(jump))
                place = 2 * int(_BINS_PER_SIGN * root / (root + _MIDDLE_ROOT)) + (jump > 0)
                variance = share * columns[j] * jump * jump
                variances[place] += variance
                jumps[place] += variance * jump
    count = 0
    for place in range(2 * _BINS_PER_SIGN):
        if jumps[place] != 0:  # Each bin keeps its second and third cumulants.
            variances[count], jumps[count] = variances[place], jumps[place] / variances[place]
            count += 1
    return count


@kernel
def saddlepoint(sums: Floats, n_jumps: int, value: float) -> Roots:
    """How far out `value` lies in its own tail, as a normal deviate. Solves K'(t) = `value`."""
    variances, jumps = sums[_VARIANCES], sums[_JUMPS]
    sign, value = math.copysign(1.0, value), abs(value)
    ceiling = math.inf  # The longest jump alone reaches `value` by this tilt.
    for k in range(n_jumps):
        if sign * jumps[n_jumps - 1 - k] > 0:
            jump = abs(jumps[n_jumps - 1 - k])
            ceiling = math.log1p(value * jump / variances[n_jumps - 1 - k]) / jump
            break
    tilt, rate, curvature = min(value, ceiling), 0.0, 1.0
    for _ in range(_MOST_STEPS):
        level = slope = curvature = 0.0
        for k in range(n_jumps):
            power = tilt * sign * jumps[k]
            if abs(power) < _TOLERANCE:  # The series, where the difference would cancel.
                second = 0.5 + power / 6
            else:
                second = (math.exp(power) - 1 - power) / (power * power)
            first = 1 + power * second
            level += variances[k] * second
            slope += variances[k] * first
            curvature += variances[k] * (1 + power * first)
        rate = tilt * (value - tilt * level)
        step = (value - tilt * slope) / curvature
        if abs(step) < _TOLERANCE * tilt:
            break
        tilt = min(max(tilt + step, tilt / 2), ceiling)
    if not rate > 0:
        return Roots(0.0, 0.0)
    root = math.sqrt(2 * rate)
    return Roots(root, root + math.log(tilt * math.sqrt(curvature) / root) / root)

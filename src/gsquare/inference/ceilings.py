"""Upper bounds on G²'s null mean and variance, which need no sum over a cell's counts."""

import math

from gsquare._jit import Floats, Ints, kernel
from gsquare.counting.strata import X, Y, stratum_at
from gsquare.inference.margins import EQUAL_ONLY, NONE, REPEATS, TOTAL, pool_lines


@kernel
def moment_ceilings(strata: Ints, pool: Floats) -> tuple[float, float]:
    mean = variance = 0.0
    at = 0
    while at < len(strata):
        n, rows, columns, at = stratum_at(strata, at)
        height = pool_lines(rows, NONE, n, EQUAL_ONLY, pool[X])
        width = pool_lines(columns, NONE, n, EQUAL_ONLY, pool[Y])
        for i in range(height):
            for j in range(width):
                own, rarity = _cell_ceiling(float(n), pool[X, TOTAL, i], pool[Y, TOTAL, j])
                own *= pool[X, REPEATS, i] * pool[Y, REPEATS, j]
                mean += own
                # Variance over mean is 2 for χ², up to 4 in tiny tables, and a rare event's step.
                variance += own * (4 + 2 * rarity)
    return mean, variance


@kernel
def _cell_ceiling(n: float, row: float, column: float) -> tuple[float, float]:
    """A bound on a cell's mean term; and how rare it is for the cell to be occupied, in nats.

    The mean is 2e (E ln(1 + k) − ln e), where k counts the others in the cell given one member.
    The logarithm's cubic Taylor polynomial lies above it, and needs only k's first three moments.
    """
    outside = (n - row) * (n - column)
    rarity = math.log1p(outside / ((n - 1) * row * column))
    others = (row - 1) * (column - 1)
    unit = 1 / (n - 1 + others)
    second = others * outside / max(n - 2, 1.0) * unit * unit
    third = second * (n + 1 - 2 * row) * (n + 1 - 2 * column) / max(n - 3, 1.0) * unit
    return 2 * row * column / n * (rarity - second / 2 + third / 3), rarity

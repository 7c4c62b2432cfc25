"""Continuity corrections for null distributions that lie close to a lattice.

If the statistic counts rare events, each adding about the same step, it can have too many tables
to enumerate and yet few values. A continuous approximation then misses the mass at the observed
value, unless it is evaluated half a step lower. Other cells *smear* the lattice, which is measured
as −ln |their characteristic function| at its frequency.
"""

import math

from gsquare._jit import Ints, kernel
from gsquare.counting.strata import stratum_at
from gsquare.inference.hypergeometric import smallest_corner
from gsquare.inference.statistic import least, log_count

COLLISION_STEP = 4 * math.log(2)  # What G² gains when two lone rows come to share a cell.
SMEARED = 2.5  # At this smearing the lattice's amplitude is e^-2.5, or 8%, and is ignored.
SMEAR_PER_TRIPLE = 1.7  # 1 − cos(2π 6 ln 3 / COLLISION_STEP)
_RARE = 0.5  # A cell that expects less is rare: its first count moves it further from expectation.


@kernel
def collisions(strata: Ints) -> tuple[float, float]:
    """The expected numbers of pairs, and of triples, of rows that share a cell."""
    pairs = triples = 0.0
    at = 0
    while at < len(strata):
        n, rows, columns, at = stratum_at(strata, at)
        (row_pairs, row_triples), (column_pairs, column_triples) = _tuples(rows), _tuples(columns)
        pairs += row_pairs * column_pairs / (2.0 * n * (n - 1))
        triples += row_triples * column_triples / (6.0 * n * (n - 1) * max(n - 2, 1))
    return pairs, triples


@kernel
def _tuples(totals: Ints) -> tuple[float, float]:
    """The ordered pairs and triples of rows that share a level."""
    pairs = triples = 0.0
    for total in totals:
        pairs += total * (total - 1.0)
        triples += total * (total - 1.0) * (total - 2.0)
    return pairs, triples


@kernel
def largest_step(strata: Ints, pearson: bool) -> float:
    """The step of the rarest event in any stratum; 0 if none is rare."""
    step, at = 0.0, 0
    while at < len(strata):
        n, rows, columns, at = stratum_at(strata, at)
        step = max(step, _step(n, least(rows), least(columns), pearson))
    return step


@kernel
def smear(n: int, row: int, column: int, variance: float, pearson: bool, step: float) -> float:
    """How far one cell blurs a lattice: −ln |its characteristic function| at 2π / `step`."""
    frequency, own = 2 * math.pi / step, _step(n, row, column, pearson)
    if own:
        return variance * (1 - math.cos(frequency * own))
    return math.log(1 + 4 * frequency * frequency) / 4  # That of χ² with one degree of freedom.


@kernel
def half_step(step: float, smearing: float) -> float:
    """The continuity correction, which fades as the lattice is smeared."""
    return step / 2 * max(1 - smearing / SMEARED, 0.0) ** 2


@kernel
def _step(n: int, row: int, column: int, pearson: bool) -> float:
    """The change in a 2×2 statistic as its smallest cell goes from 0 to 1; 0 unless it is rare."""
    row, column, _, _ = smallest_corner(n, row, column)
    expected = row * float(column) / n
    if expected >= _RARE:
        return 0.0
    if pearson:
        return (1 - 2 * expected) / (expected * (1 - row / n) * (1 - column / n))
    return 2 * abs(_gain(n - row - column) - _gain(row - 1) - _gain(column - 1))


@kernel
def _gain(count: int) -> float:
    """The rise in k ln k from this count to the next."""
    return log_count(count + 1) + count * math.log1p(1 / max(count, 1))

"""Monte Carlo p-values from tables drawn with the observed margins."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from gsquare._checks import check_integer
from gsquare._jit import Floats, Ints, Words, entry_point, kernel
from gsquare._random import uniform
from gsquare._threads import stop_if_cancelled
from gsquare.counting.strata import stratum_at
from gsquare.inference.exact import TIE
from gsquare.inference.hypergeometric import cell_variance, smallest_corner
from gsquare.inference.statistic import cell_term, log_count, log_expectation

_TABULATED = 4096  # Log-factorials kept in a table. A larger one saves logarithms, and uses cache.
_LOG_FACTORIALS = np.array([math.lgamma(k + 1) for k in range(_TABULATED)])
# Up to this mean, a hypergeometric count is drawn by inversion, whose time grows with the mean.
# Above it, the ratio-of-uniforms method takes a constant but longer time for each attempt.
_MOST_INVERTED = 16.0
# Up to this many rows per cell, shuffling the rows is faster than drawing each cell's count.
_SHUFFLED_PER_CELL = 6
_FIRST_BATCH = 64  # Batches double from here. Smaller ones stop early sooner, but take more calls.
_DRAWS_PER_BATCH = 1 << 20  # Ctrl-C is noticed between batches. Smaller ones take more calls.


@dataclass(frozen=True, init=False)
class Permutation:
    """Calibrate by shuffling X against Y within each stratum: p = (b + 1) / (m + 1).

    Args:
        n_resamples: m, the number of shuffles. b of them give a statistic at least as large.
        rng: A seed, a numpy generator to draw one from, or None for a fresh one.
        stop_after: Stop as soon as b reaches this number, and report b over the shuffles made
            (Besag and Clifford's rule). Large p-values then come quickly; small ones are unchanged.
    """

    n_resamples: int
    rng: int
    stop_after: int | None

    def __init__(
        self,
        n_resamples: int = 9999,
        rng: int | np.random.Generator | None = 0,
        stop_after: int | None = None,
    ) -> None:
        if not isinstance(rng, int | np.integer):
            rng = int(np.random.default_rng(rng).integers(2**63))
        if stop_after is not None:
            stop_after = check_integer("stop_after", stop_after, 1)
        object.__setattr__(self, "n_resamples", check_integer("n_resamples", n_resamples, 1))
        object.__setattr__(self, "rng", check_integer("rng", rng, 0))
        object.__setattr__(self, "stop_after", stop_after)

    def pvalue(self, strata: Ints, observed: float, pearson: bool) -> float:
        margins = _canonical_margins(strata)
        # Seeded from the margins, so p does not depend on threads or on row, level or query order.
        generator = np.random.default_rng([self.rng, *margins.tolist()])
        state = generator.integers(2**64, size=1, dtype=np.uint64)
        spare = np.empty(_SHUFFLED_PER_CELL * len(strata), np.int64)
        largest_batch = max(1, _DRAWS_PER_BATCH // len(strata))
        made = extreme = 0
        while made < self.n_resamples:
            stop_if_cancelled()
            batch = np.zeros(min(max(made, _FIRST_BATCH), largest_batch, self.n_resamples - made))
            _draw_statistics(margins, pearson, state, spare, batch)
            hits = np.flatnonzero(batch >= observed - TIE * (1 + observed))
            if self.stop_after and extreme + len(hits) >= self.stop_after:
                return self.stop_after / (made + int(hits[self.stop_after - extreme - 1]) + 1)
            made, extreme = made + len(batch), extreme + len(hits)
        return (extreme + 1) / (made + 1)


def _canonical_margins(strata: Ints) -> Ints:
    """For each distinct stratum, in sorted order: copies, height, width, then the totals."""
    copies: Counter[tuple[int, ...]] = Counter()
    at = 0
    while at < len(strata):
        _, rows, columns, at = stratum_at(strata, at)
        first, second = sorted([sorted(rows.tolist()), sorted(columns.tolist())])
        copies[len(first), len(second), *first, *second] += 1
    return np.array([value for key in sorted(copies) for value in (copies[key], *key)], np.int64)


@entry_point
def _draw_statistics(
    margins: Ints, pearson: bool, state: Words, spare: Ints, statistics: Floats
) -> None:
    at = 0
    while at < len(margins):
        copies, height, width = margins[at], margins[at + 1], margins[at + 2]
        at += 3 + height + width
        rows, columns, n = margins[at - width - height : at - width], margins[at - width : at], 0
        for row in rows:
            n += row
        for _ in range(copies):
            for i in range(len(statistics)):
                if n <= _SHUFFLED_PER_CELL * height * width:
                    statistics[i] += _deal_table(n, rows, columns, pearson, state, spare)
                else:
                    statistics[i] += _draw_table(n, rows, columns, pearson, state, spare)


@kernel
def _deal_table(
    n: int, rows: Ints, columns: Ints, pearson: bool, state: Words, spare: Ints
) -> float:
    """Draw a sparse table by shuffling the observations' column labels; return its statistic."""
    deck, counts, dealt = spare[:n], spare[n:], 0
    for j in range(len(columns)):
        counts[j] = 0
        for _ in range(columns[j]):
            deck[dealt], dealt = j, dealt + 1
    total, dealt = 0.0, 0
    for row in rows:
        for place in range(dealt, dealt + row):
            other = place + int(uniform(state) * (n - place))
            deck[place], deck[other] = deck[other], deck[place]
            counts[deck[place]] += 1
        for j in deck[dealt : dealt + row]:
            count, counts[j] = counts[j], 0
            if pearson:
                total += count * count * n / (row * float(columns[j]))
            else:
                total += 2 * count * (log_count(count) - log_expectation(row, columns[j], n))
        dealt += row
    return total - n if pearson else total


@kernel
def _draw_table(
    n: int, rows: Ints, columns: Ints, pearson: bool, state: Words, left: Ints
) -> float:
    """Draw each cell's count given the earlier cells (Patefield's method); return the statistic."""
    for j in range(len(columns)):
        left[j] = columns[j]
    statistic, unplaced = 0.0, n
    for row in rows:
        pool, wanted = unplaced, row
        for j in range(len(columns)):
            count = _draw_count(pool, wanted, left[j], state)
            log_expected = log_expectation(row, columns[j], n)
            statistic += cell_term(count, row * float(columns[j]) / n, log_expected, pearson)
            pool, wanted = pool - left[j], wanted - count
            left[j] -= count
        unplaced -= row
    return statistic


@kernel
def _draw_count(n: int, row: int, column: int, state: Words) -> int:
    """A hypergeometric count, at a cost that does not grow with n."""
    row, column, origin, step = smallest_corner(n, row, column)
    if row == 0 or column == 0:
        return origin
    if row * float(column) > _MOST_INVERTED * n:
        return origin + step * _draw_large_count(n, row, column, state)
    few, many = min(row, column), max(row, column)
    chance = math.exp(_log_rise(n, -few) - _log_rise(n - many, -few))
    count, rest = 0, uniform(state)
    while rest > chance and count < few:
        rest -= chance
        chance *= (
            (few - count) * float(many - count) / ((count + 1.0) * (n - few - many + count + 1))
        )
        count += 1
    return origin + step * count


@kernel
def _draw_large_count(n: int, row: int, column: int, state: Words) -> int:
    """Stadlober's ratio-of-uniforms method, for margins of at most n / 2."""
    centre = row * float(column) / n + 0.5
    spread = (
        math.sqrt(8 / math.e * (cell_variance(n, row, column) + 0.5)) + 3 - math.sqrt(12 / math.e)
    )
    mode = int((row + 1.0) * (column + 1.0) / (n + 2))
    while True:
        height = uniform(state)
        proposal = centre + spread * (uniform(state) - 0.5) / height
        if 0 <= proposal < min(row, column) + 1:
            count = int(proposal)
            shift = count - mode
            log_odds = (
                _log_rise(mode, shift)
                + _log_rise(row - mode, -shift)
                + _log_rise(column - mode, -shift)
                + _log_rise(n - row - column + mode, shift)
            )
            if 2 * math.log(height) <= -log_odds:
                return count


@kernel
def _log_rise(k: int, shift: int) -> float:
    """ln((k + shift)! / k!), accurate however large k is."""
    if max(k, k + shift) < _TABULATED:
        return float(_LOG_FACTORIALS[k + shift] - _LOG_FACTORIALS[k])
    if min(k, k + shift) < _TABULATED // 2:
        return math.lgamma(k + shift + 1.0) - math.lgamma(k + 1.0)
    end = float(k + shift)
    stirling = (end + 0.5) * math.log1p(shift / k) + shift * (math.log(k) - 1)
    return stirling - shift / (12 * end * k)

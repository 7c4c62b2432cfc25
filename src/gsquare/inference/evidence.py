"""The Bayesian evidence that a child column depends on its parents, from their occupied cells.

Each combination of the parents has its own distribution of the child, drawn from a Dirichlet prior
of concentration A. A is fitted: a small one suits a child that its parents all but determine, and a
large one lets many weak effects add up at little cost in parameters.

If the prior is centred on shares s, the ln Bayes factor against those shares is a sum of terms
Σ ln(A + i / s), for i from 0 to count − 1. Each cell adds one, and each combination of the parents
subtracts one with s = 1.
"""

import math
import threading
from typing import NamedTuple

import numpy as np

from gsquare._jit import Floats, Indices, Ints, kernel, summing_kernel
from gsquare.inference.statistic import log_count

# The range of A. A wider one fits more tables closely, but charges less for a useless parent.
_LEAST_CONCENTRATION, _MOST_CONCENTRATION = 0.125, 128.0
_LOG_LEAST, _LOG_MOST = math.log(_LEAST_CONCENTRATION), math.log(_MOST_CONCENTRATION)
# Newton's steps in ln A. One shorter than the first is extrapolated, which saves a pass over the
# terms at the cost of a small error.
_SHORT_STEP, _LONGEST_STEP, _MOST_STEPS = 0.7, 2.0, 4
# A prior centred on equal shares suits a child that is nearly determined and has rare levels. It
# is tried below this concentration, and pays this many nats for being a second guess.
_UNIFORM_BELOW, _COST_OF_UNIFORM = 4.0, 1.0
# A parent whose pooled concentration is this high has too slight an effect to pay for a whole table
# of so many cells, which is then not scored. Lower values save more time, and lose some edges.
_SLIGHT_FROM, _MANY_CELLS = 10.0, 150
_CLEARED_PER_CELL = 8  # Clearing so many places in a row takes as long as finding one cell's.
_VECTOR = 8  # The terms are padded to a multiple of this, or the last few would run slowly.

# Rows of `Terms.groups`. A cell belongs to a combination of the parents, to a stratum, to a level
# of the child within that stratum, and to that level overall.
_COMBINATION, _STRATUM, _LEVEL_IN_STRATUM, _LEVEL, _IS_FIRST = range(5)


class Terms(NamedTuple):
    """One thread's working memory."""

    groups: Indices  # For each cell, where in the tally its four totals are.
    counts: Floats
    shares: Floats
    signs: Floats


_local = threading.local()


def thread_terms(n_cells: int) -> Terms:
    """This thread's workspace, with room for a table that has so many occupied cells."""
    terms: Terms | None = getattr(_local, "terms", None)
    if terms is None or terms.groups.shape[1] < n_cells:
        floats = np.empty((3, 2 * n_cells + _VECTOR))
        terms = _local.terms = Terms(np.empty((5, n_cells), np.uint32), *floats)
    return terms


@kernel
def log_evidence(
    keys: Indices, counts: Ints, n_levels: int, width: int, n_keys: int, tally: Ints, terms: Terms
) -> tuple[float, float, int]:
    """Two ln Bayes factors, and the table's total. `tally` must be all zeros, and is left so.

    A key's digits, lowest first, are the child's level, one of the `width` levels of the weakest
    parent, and the *stratum*: the other parents' combination. The *whole* evidence is for all the
    parents against none. The *pooled* evidence is for the weakest parent, with priors centred on
    each stratum's shares. Either is −∞ if it is not worth finding.
    """
    if n_levels < 2 or width < 2:
        return (0.0 if n_levels * width == n_keys else -math.inf), 0.0, 0
    counts, n = counts[: len(keys)], 0
    first_level = _find_groups(keys, n_levels, width, n_keys, terms.groups)
    combinations, strata = terms.groups[_COMBINATION], terms.groups[_STRATUM]
    in_strata, levels = terms.groups[_LEVEL_IN_STRATUM], terms.groups[_LEVEL]
    for cell in range(len(keys)):
        count, before = counts[cell], tally[combinations[cell]]
        tally[combinations[cell]], terms.groups[_IS_FIRST, cell] = before + count, before == 0
        tally[strata[cell]] += count
        tally[in_strata[cell]] += count
        n += count
    whole = pooled = -math.inf
    concentration, stratified = 0.0, n_levels * width < n_keys
    if stratified:
        n_terms, n_extra, start = _list_terms(counts, tally, _LEVEL_IN_STRATUM, 0, terms)
        pooled, concentration = _maximise(terms, n_terms, n_extra, start)
    slight = len(keys) >= _MANY_CELLS and concentration >= _SLIGHT_FROM
    if not stratified or (pooled > 0 and not slight):
        for cell in range(len(keys)):
            tally[levels[cell]] += counts[cell]
        n_terms, n_extra, start = _list_terms(counts, tally, _LEVEL, n, terms)
        whole, concentration = _maximise(terms, n_terms, n_extra, start)
        if concentration < _UNIFORM_BELOW:
            n_seen, gain = _against_equal_shares(tally[first_level : first_level + n_levels], n)
            for term in range(n_terms):
                terms.shares[term] = 1 / n_seen if terms.signs[term] > 0 else 1.0
            uniform = _maximise(terms, n_terms, n_extra, concentration)[0]
            whole = max(whole, uniform - gain - _COST_OF_UNIFORM)
    sparse = first_level > _CLEARED_PER_CELL * len(keys)
    for cell in range(len(keys) if sparse else 0):
        tally[combinations[cell]] = tally[strata[cell]] = tally[in_strata[cell]] = 0
    for place in range(first_level if sparse else 0, first_level + n_levels):
        tally[place] = 0
    return whole, pooled, n


@kernel
def _find_groups(keys: Indices, n_levels: int, width: int, n_keys: int, groups: Indices) -> int:
    """Give each group a place in the tally, and return that of the child's first level."""
    first_stratum = n_keys // n_levels
    first_in_stratum = first_stratum + first_stratum // width
    first_level = first_in_stratum + n_keys // width
    per_level, per_width = 1 / n_levels, 1 / width  # Whole-number division does not vectorise.
    for cell in range(len(keys)):
        combination = np.int32((np.int32(keys[cell]) + 0.5) * per_level)
        stratum = np.int32((combination + 0.5) * per_width)
        level = keys[cell] - combination * n_levels
        groups[_COMBINATION, cell], groups[_STRATUM, cell] = combination, first_stratum + stratum
        groups[_LEVEL_IN_STRATUM, cell] = first_in_stratum + stratum * n_levels + level
        groups[_LEVEL, cell] = first_level + level
    return first_level


@kernel
def _list_terms(
    counts: Ints, tally: Ints, level_row: int, total: int, terms: Terms
) -> tuple[int, int, float]:
    """List the terms that have a count above 1, without their first factor, which is ln A.

    Shares are of the `total`, or of each stratum's if that is 0. Returns the number of terms; the
    cells less the combinations, which is how often ln A occurs; and a first estimate of A.
    """
    groups, length, n_extra = terms.groups, 0, 0
    combinations, strata, levels = groups[_COMBINATION], groups[_STRATUM], groups[level_row]
    pairs = agreeing = by_chance = 0.0  # Of rows within a combination.
    for cell in range(len(counts)):
        count, together = counts[cell], tally[combinations[cell]]
        alike, n = tally[levels[cell]], total if total else tally[strata[cell]]
        # The other cells say nothing of dependence. A branch for them would be mispredicted.
        used = int((together > 1) & (max(together, alike) < n))
        first, share, rows = used & int(groups[_IS_FIRST, cell]), alike / n, float(count)
        terms.counts[length], terms.shares[length], terms.signs[length] = rows, share, 1.0
        length += used & int(count > 1)
        terms.counts[length], terms.shares[length], terms.signs[length] = together, 1.0, -1.0
        length += first
        n_extra += used - first
        weight = float(count * used)
        pairs += weight * (together - 1.0)
        by_chance += weight * (together - 1.0) * share
        agreeing += weight * (rows - 1)
    while length % _VECTOR:
        terms.counts[length], terms.shares[length], terms.signs[length] = 1.0, 1.0, 0.0
        length += 1
    # The correlation between rows of one combination is 1 / (A + 1).
    return length, n_extra, (pairs - agreeing) / max(agreeing - by_chance, 1e-9)


@kernel
def _against_equal_shares(totals: Ints, n: int) -> tuple[int, float]:
    """How many levels occur, and the ln likelihood ratio of their own shares against equal ones."""
    n_seen, gain = 0, 0.0
    for level in range(len(totals)):
        n_seen += totals[level] > 0
        gain += totals[level] * log_count(totals[level])
    return n_seen, gain + n * (log_count(n_seen) - log_count(n))


@kernel
def _maximise(terms: Terms, n_terms: int, n_extra: int, start: float) -> tuple[float, float]:
    """The greatest evidence, and its concentration, by Newton's method in ln A."""
    at, evidence = min(max(_log(max(start, _LEAST_CONCENTRATION)), _LOG_LEAST), _LOG_MOST), 0.0
    for _ in range(_MOST_STEPS):
        evidence, slope, bend = _sum_terms(
            terms.counts[:n_terms], terms.shares, terms.signs, math.exp(at)
        )
        evidence, slope = evidence + n_extra * at, slope + n_extra
        step = slope / max(-bend, abs(slope) / _LONGEST_STEP + 1e-9)
        step = min(max(at + step, _LOG_LEAST), _LOG_MOST) - at
        at += step
        if abs(step) < _SHORT_STEP:
            return evidence + step * (slope + step * bend / 2), math.exp(at)
    return evidence, math.exp(at)


@summing_kernel
def _sum_terms(
    counts: Floats, shares: Floats, signs: Floats, concentration: float
) -> tuple[float, float, float]:
    """The terms' sum, and its first two derivatives in ln A.

    Each sum over i becomes an integral from ½ to count − ½, with Euler and Maclaurin's correction.
    The constant in that correction is tuned so that a term is right to 0.001.
    """
    total = slope = bend = 0.0
    for i in range(len(counts)):
        weight, rarity = concentration * shares[i], 1 / shares[i]
        low, high = weight + 0.5, weight + counts[i] - 0.5
        log_low, log_high = _log(low * rarity), _log(high * rarity)
        near, far = low * low + 0.0378, high * high + 0.0378
        change = (low * far - high * near) / (near * far)  # About 1 / low − 1 / high.
        total += signs[i] * (high * log_high - low * log_low - (high - low) + change / 24)
        own = signs[i] * weight * (log_high - log_low)
        slope += own
        bend += own - signs[i] * weight * weight * change
    return total, slope, bend


@kernel
def _log(x: float) -> float:
    """The natural logarithm in plain arithmetic, which vectorises where the library's cannot."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # Leaves a fraction between √½ and √2.
    fraction = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (fraction - 1) / (fraction + 1)
    u = s * s
    series = 1 + u * (1 / 3 + u * (1 / 5 + u * (1 / 7 + u * (1 / 9 + u * (1 / 11 + u * (1 / 13))))))
    return float(np.int32(exponent) * math.log(2) + 2 * s * series)

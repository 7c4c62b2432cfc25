"""Exact tails of discrete null distributions, by enumerating each stratum and convolving.

Cells with too many outcomes to enumerate are nearly continuous, and enter as one gamma term.
"""

import math
from typing import NamedTuple

import numpy as np

from gsquare._jit import Floats, Ints, kernel
from gsquare.counting.strata import stratum_at
from gsquare.inference.enumeration import (
    MASS,
    MAX_FREE_CELLS,
    VALUE,
    Walk,
    list_outcomes,
    load_margins,
)
from gsquare.inference.shape import free_cumulants
from gsquare.inference.tails import log_shifted_gamma_tail

# Beyond any of these limits the exact tail is abandoned, and the caller approximates it. Higher
# limits make more p-values exact, and the slowest tests slower.
MAX_STRATA = 256
MAX_STEPS = 20_000
_MAX_ATOMS = 8192

TIE = 1e-9  # Statistics this close, relative to their size, count as equal.

# Up to this many partial sums are kept exactly. Beyond that, close sums are merged into buckets.
# More of either gives a more accurate tail, at a proportional cost in each convolution.
_UNMERGED = 4096
_BUCKETS = 192
_COARSE_BUCKETS = 48  # Fewer are needed when a gamma term smooths the sum.
_KEY, _AT, _FIRST_ATOM, _END_ATOM = range(4)  # Of a stratum's `Convolution.spans`.


class Convolution(NamedTuple):
    """Scratch space for distributions, each a list of (value, mass) atoms."""

    atoms: Floats  # The distributions of all the strata.
    spans: Ints  # For each stratum: sort key, place in the strata, first atom, end of atoms.
    laws: Floats  # The distribution of the sum so far, and room for the next one.


def new_convolution() -> Convolution:
    return Convolution(
        np.empty((_MAX_ATOMS, 2)), np.empty((MAX_STRATA, 4), np.int64), np.empty((2, _MAX_ATOMS, 2))
    )


@kernel
def log_exact_tail(
    strata: Ints,
    observed: float,
    pearson: bool,
    smooth: float,
    negligible: float,
    walk: Walk,
    work: Convolution,
    pool: Floats,
) -> float:
    """ln P(statistic ≥ observed), or NaN if that is too much work."""
    n_strata = _order_strata(strata, work.spans)
    target, budget, used = observed - TIE * (1 + observed), MAX_STEPS, 0
    for s in range(n_strata):
        n, rows, columns, _ = stratum_at(strata, work.spans[s, _AT])
        height, width = load_margins(n, rows, columns, walk)
        atoms = work.atoms[used:]
        n_atoms, steps = list_outcomes(
            n, height, width, pearson, smooth, target, negligible, budget, walk, atoms
        )
        if n_atoms == 0 or used + n_atoms == _MAX_ATOMS:
            return math.nan
        # Subtract the stratum's minimum from its values and the target, so buckets are narrower.
        least = target
        for i in range(n_atoms):
            least = min(least, atoms[i, VALUE])
        for i in range(n_atoms):
            atoms[i, VALUE] -= least
        work.spans[s, _FIRST_ATOM], work.spans[s, _END_ATOM] = used, used + n_atoms
        target, budget, used = target - least, budget - steps, used + n_atoms
        if target <= 0:
            return 0.0
    if n_strata == 0:
        return math.nan
    mean, variance, third, _ = free_cumulants(strata, smooth, pearson, 0.0, walk.weights[0], pool)
    law, tail, blur = _add_strata(work, n_strata, target, variance > 0)
    for i in range(len(law)):
        if law[i, MASS] > 0 and variance > 0:
            rest = target - law[i, VALUE]
            log_share = log_shifted_gamma_tail(mean, variance, third / (2 * variance), rest)
            tail += law[i, MASS] * math.exp(log_share)
        elif law[i, VALUE] >= target - blur:
            tail += law[i, MASS]
    return math.log(min(max(tail, negligible), 1.0))


@kernel
def _order_strata(strata: Ints, spans: Ints) -> int:
    """Sort the strata by a key of their margins, as merging atoms depends on the order.

    Returns their number, or 0 if they are too many or one is too large.
    """
    n_strata = at = 0
    while at < len(strata):
        n, rows, columns, end = stratum_at(strata, at)
        if n_strata == MAX_STRATA or (len(rows) - 1) * (len(columns) - 1) > MAX_FREE_CELLS:
            return 0
        key = (min(n, 2**20) << 42) + _scramble(rows) * _scramble(columns) % 2**42
        place = n_strata
        while place and spans[place - 1, _KEY] > key:
            spans[place, _KEY], spans[place, _AT] = spans[place - 1, _KEY], spans[place - 1, _AT]
            place -= 1
        spans[place, _KEY], spans[place, _AT] = key, at
        n_strata, at = n_strata + 1, end
    return n_strata


@kernel
def _scramble(totals: Ints) -> int:
    key = 1
    for total in totals:
        key = key * (total % 2**30 + 1_013_904_223) % (2**31 - 1)
    return key


@kernel
def _add_strata(
    work: Convolution, n_strata: int, target: float, coarse: bool
) -> tuple[Floats, float, float]:
    """The sum's atoms below `target`, the mass beyond, and how far merging can move a value."""
    law, next_law = work.laws[0], work.laws[1]
    law[0, VALUE], law[0, MASS] = 0.0, 1.0
    size, tail, blur = 1, 0.0, 0.0
    for s in range(n_strata):
        atoms = work.atoms[work.spans[s, _FIRST_ATOM] : work.spans[s, _END_ATOM]]
        buckets = _COARSE_BUCKETS if coarse else _BUCKETS
        merge = blur > 0 or size * len(atoms) > (buckets if coarse else _UNMERGED)
        if s == n_strata - 1 and not coarse:
            merge = False  # The last sums are only compared with the target.
        elif merge:
            blur = target / buckets / 2
        reach = target if coarse else target - blur * (s == n_strata - 1)
        keep = coarse or s < n_strata - 1
        size, beyond = _convolve(law[:size], atoms, reach, buckets * merge, keep, next_law)
        law, next_law, tail = next_law, law, tail + beyond
    return law[:size], tail, blur


@kernel
def _convolve(
    first: Floats, second: Floats, target: float, buckets: int, keep: bool, sums: Floats
) -> tuple[int, float]:
    """Fill `sums` with the atoms below `target`; return their number, and the mass beyond.

    With `buckets`, close sums merge into one atom at their mean.
    """
    for bucket in range(buckets):
        sums[bucket, VALUE] = sums[bucket, MASS] = 0.0
    scale = (buckets - 1 / math.pi) / target  # Irrational: no lattice value sits on a boundary.
    size, beyond = 0, 0.0
    for i in range(len(first)):
        for j in range(len(second)):
            value, mass = first[i, VALUE] + second[j, VALUE], first[i, MASS] * second[j, MASS]
            if value >= target:
                beyond += mass
            elif buckets:
                nearest = int(value * scale)
                sums[nearest, VALUE] += value * mass
                sums[nearest, MASS] += mass
            elif keep:
                sums[size, VALUE], sums[size, MASS] = value, mass
                size += 1
    for bucket in range(buckets):
        if sums[bucket, MASS] > 0:
            mass = sums[bucket, MASS]
            sums[size, VALUE], sums[size, MASS] = sums[bucket, VALUE] / mass, mass
            size += 1
    return size, beyond

"""The Bayesian evidence that one column depends on others, from their contingency table.

Each combination of the parents has its own distribution of the child, drawn from a Dirichlet prior.
The prior's concentration is chosen to fit: a small one suits a child that its parents all but
determine, and a large one lets many weak effects add up at little cost in parameters.
"""

import math

import numpy as np

from gsquare._jit import Floats, Ints, kernel, popcount
from gsquare.counting.strata import stratum_at
from gsquare.inference.statistic import log_count

# The first priors are centred on the child's own distribution, and the rest on the uniform one.
_CONCENTRATIONS = np.array([0.125, 0.5, 2.0, 8.0, 32.0, 128.0, 0.25, 2.0])
_N_PRIORS, _N_CENTRED = len(_CONCENTRATIONS), 6
_COST_OF_UNIFORM = 1.0  # In nats, for the second guess.
_FEW = 16  # Counts below this repeat, so each is computed once.
_PRIORS_AT, _TALLY_AT = _N_PRIORS, 2 * _N_PRIORS  # In the scratch, after the totals.


@kernel
def log_evidence(strata: Ints, scratch: Floats) -> float:
    """ln of the Bayes factor against independence within strata. Rows are the child's levels."""
    independent, at = 0.0, 0
    for k in range(_TALLY_AT + _FEW):
        scratch[k] = -_COST_OF_UNIFORM * (_N_CENTRED <= k < _N_PRIORS)
    while at < len(strata):
        n, rows, columns, at = stratum_at(strata, at)
        cells = strata[at - len(rows) * len(columns) : at]
        independent -= n * log_count(n)
        for i in range(-1, len(rows)):  # The columns' totals come first, and count against.
            counts, share, even = columns, 1.0, 1.0
            if i >= 0:
                independent += rows[i] * log_count(rows[i])
                counts, share, even = (
                    cells[i * len(columns) :][: len(columns)],
                    rows[i] / n,
                    1 / len(rows),
                )
            for k in range(_N_PRIORS):
                scratch[_PRIORS_AT + k] = _CONCENTRATIONS[k] * (share if k < _N_CENTRED else even)
            _add_rising_factorials(counts, 1.0 if i >= 0 else -1.0, scratch)
    best = -math.inf
    for k in range(_N_PRIORS):
        best = max(best, scratch[k])
    return float(best - independent)


@kernel
def _add_rising_factorials(counts: Ints, sign: float, scratch: Floats) -> None:
    """For each prior weight a, add `sign` times the sum of ln Γ(a + count) − ln Γ(a)."""
    n_large, n_small, seen = 0, 0, 0
    for i in range(len(counts)):
        count = counts[i]
        if count >= _FEW:
            _add_log_gamma(float(count), sign, scratch)
            n_large += 1
        elif count:
            scratch[_TALLY_AT + count] += sign
            n_small, seen = n_small + 1, seen | 1 << count
    # Each term is ln a + ln Γ(a + count) − ln Γ(a + 1), whose arguments are at least 1.
    scratch[_TALLY_AT + 1] -= sign * (n_large + n_small)
    seen |= 2
    while seen:
        small, seen = popcount(np.uint64((seen & -seen) - 1)), seen & (seen - 1)
        repeats, scratch[_TALLY_AT + small] = scratch[_TALLY_AT + small], 0.0
        _add_log_gamma(float(small), repeats, scratch)
    for k in range(_N_PRIORS):
        scratch[k] += sign * (n_large + n_small) * _log(scratch[_PRIORS_AT + k])


@kernel
def _add_log_gamma(count: float, weight: float, scratch: Floats) -> None:
    """By Stirling's series, to within 1e-4 and less a constant, which cancels."""
    for k in range(_N_PRIORS):
        z = scratch[_PRIORS_AT + k] + count
        scratch[k] += weight * ((z - 0.5) * _log(z) - z + z / (12 * z * z + 0.3363))


@kernel
def _log(x: float) -> float:
    """The natural logarithm in plain arithmetic, which vectorises where the library's cannot."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # Leaves a fraction between √½ and √2.
    fraction = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (fraction - 1) / (fraction + 1)
    u = s * s
    series = 1 / 9 + u * (1 / 11 + u * (1 / 13 + u * (1 / 15 + u * (1 / 17))))
    series = 1 + u * (1 / 3 + u * (1 / 5 + u * (1 / 7 + u * series)))
    return float(np.int32(exponent) * math.log(2) + 2 * s * series)

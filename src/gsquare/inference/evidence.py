"""The Bayesian evidence that one column depends on others, from their contingency table.

Each combination of the parents has its own distribution of the child, drawn from a Dirichlet prior.
The prior's concentration is chosen to fit: a small one suits a child that its parents all but
determine, and a large one lets many weak effects add up at little cost in parameters.
"""

import math

import numpy as np

from gsquare._jit import Floats, Ints, kernel
from gsquare.counting.strata import stratum_at
from gsquare.inference.statistic import log_count

# The first priors are centred on the child's own distribution, and the rest on the uniform one.
_CONCENTRATIONS = np.array([0.125, 0.5, 2.0, 8.0, 32.0, 128.0, 0.25, 2.0])
_N_PRIORS, _N_CENTRED = len(_CONCENTRATIONS), 6
_COST_OF_UNIFORM = 1.0  # In nats, for the second guess.
_BATCH = 120  # Terms of each prior that are computed together, so that they vectorise.


@kernel
def log_evidence(strata: Ints, scratch: Floats) -> float:
    """ln of the Bayes factor against independence within strata. The child's levels are the rows."""
    totals, prior, terms = scratch[:_N_PRIORS], scratch[_N_PRIORS:], scratch[2 * _N_PRIORS :]
    independent, at = 0.0, 0
    for k in range(_N_PRIORS):
        totals[k] = -_COST_OF_UNIFORM * (k >= _N_CENTRED)
    while at < len(strata):
        n, rows, columns, at = stratum_at(strata, at)
        cells = strata[at - len(rows) * len(columns) : at]
        independent -= n * log_count(n)
        for i in range(-1, len(rows)):  # The columns' totals come first, and count against.
            counts, share, even = columns, 1.0, 1.0
            if i >= 0:
                independent += rows[i] * log_count(rows[i])
                counts, share, even = cells[i * len(columns) :][: len(columns)], rows[i] / n, 1 / len(rows)
            for k in range(_N_PRIORS):
                prior[k] = _CONCENTRATIONS[k] * (share if k < _N_CENTRED else even)
            _add_rising_factorials(counts, prior, 1.0 if i >= 0 else -1.0, terms, totals)
    best = -math.inf
    for k in range(_N_PRIORS):
        best = max(best, totals[k])
    return float(best - independent)


@kernel
def _add_rising_factorials(
    counts: Ints, prior: Floats, sign: float, terms: Floats, totals: Floats
) -> None:
    """For each prior weight a, add `sign` times the sum of ln Γ(a + count) − ln Γ(a)."""
    at = 0
    while at < len(counts):
        for k in range(_N_PRIORS):  # ln Γ(a) = ln Γ(a + 1) − ln a.
            terms[k] = prior[k] + 1
        used = 1
        while at < len(counts) and used < _BATCH:
            for k in range(_N_PRIORS):
                terms[np.uint64(used * _N_PRIORS + k)] = prior[k] + counts[at]
            used, at = used + (counts[at] > 0), at + 1
        for k in range(_N_PRIORS):
            totals[k] += sign * (used - 1) * _log(prior[k])
        for i in range(used * _N_PRIORS):
            terms[i] = _log_gamma(terms[i])
        for row in range(1, used):
            for k in range(_N_PRIORS):
                totals[k] += sign * (terms[np.uint64(row * _N_PRIORS + k)] - terms[k])


@kernel
def _log_gamma(z: float) -> float:
    """ln Γ(z) less a constant, to within 1e-4 from z = 1 on, by Stirling's series."""
    return (z - 0.5) * _log(z) - z + z / (12 * z * z + 0.3363)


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

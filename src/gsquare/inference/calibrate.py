"""From strata to a p-value, by the method asked for or the one that `auto` picks."""

import math
import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gsquare._jit import Floats, Ints, kernel
from gsquare.inference.ceilings import moment_ceilings
from gsquare.inference.enumeration import Walk, new_walk
from gsquare.inference.exact import Convolution, log_exact_tail, new_convolution
from gsquare.inference.lattice import (
    COLLISION_STEP,
    SMEAR_PER_TRIPLE,
    collisions,
    half_step,
    largest_step,
)
from gsquare.inference.margins import new_pool
from gsquare.inference.moments import FACTORS, Memory, null_moments
from gsquare.inference.saddlepoint import new_sums
from gsquare.inference.scores import new_scores
from gsquare.inference.shape import count_outcomes, free_cumulants
from gsquare.inference.tails import (
    log_gamma_tail,
    log_moment_bound,
    log_shifted_gamma_tail,
    log_tail_bound,
)

CALIBRATIONS = ("chi2", "moments", "exact", "permutation", "auto")
CHI2, MOMENTS, EXACT, PERMUTATION, AUTO = range(len(CALIBRATIONS))
COMPONENTS = ("table", "trend", "pooled")
TABLE, TREND, POOLED = range(len(COMPONENTS))

# What one test finds. `Result` explains the fields; the last two are G²'s whichever statistic ran.
OUTCOME = np.dtype(
    [(name, np.int64) for name in ("n", "n_informative", "calibration", "component", "sign")]
    + [(name, np.float64) for name in ("log_p", "statistic", "dof", "null_mean", "null_var")]
    + [("g2", np.float64), ("g2_null_mean", np.float64)]
)
Records = NDArray[np.void]
FULL_RESULT = -math.inf  # As `log_floor`: no shortcut, and every field.

# The rule for `auto`, as in docs/statistics.md. Each threshold trades accuracy against time.
# χ² serves if every expected count is above both of these. Its bias adds up over the cells.
_CHI2_EXPECTED, _CHI2_EXPECTED_PER_ROOT_DOF = 400.0, 50.0
_QUICK_DOF = 1000  # Up to this, the quickest sums for the moments are accurate enough.
_LOG_UNREMARKABLE = math.log(0.25)  # A larger p is not refined, unless the outcomes are few.
_LOG_OVERWHELMING = math.log(1e-12)  # If a bound puts p below this, nothing is enumerated.
_LOG_NEAR, _LOG_FAR = math.log(1e-3), math.log(1e-7)  # Between these, the tail turns to χ²'s slope.
# Tables are enumerated if the likely ones number up to the second of these. The third applies once
# a few cells with at least that variance have been set aside as continuous.
_FEW_OUTCOMES, _LISTED_OUTCOMES, _LUMPY_OUTCOMES = 30.0, 300.0, 3000.0
_SMOOTH_VARIANCE, _MOST_SMOOTH_CELLS = 3.0, 6


class Method(NamedTuple):
    pearson: bool
    calibration: int
    combined: bool = False  # Whether the trend and pooled components join G².


class Workspace(NamedTuple):
    """One thread's working memory for inference."""

    factors: Floats
    pool: Floats
    walk: Walk
    convolution: Convolution
    scores: Floats
    sums: Floats


_local = threading.local()


def thread_workspace(size_limit: int) -> Workspace:
    """This thread's workspace, with room for any stratum of up to `size_limit` cells."""
    lines = math.isqrt(size_limit) + 3
    work: Workspace | None = getattr(_local, "work", None)
    if work is None or len(work.factors) < lines:
        factors = np.empty((lines, FACTORS))
        work = _local.work = Workspace(
            factors, new_pool(lines), new_walk(), new_convolution(), new_scores(), new_sums()
        )
    return work


@kernel
def calibrate(
    strata: Ints,
    asked: Method,
    least_expected: float,
    log_floor: float,
    work: Workspace,
    outcome: np.void,
) -> None:
    """Find the p-value of the statistic in `outcome`.

    Once a bound shows that ln p is below `log_floor`, the work stops and a quick estimate
    stands in for it. Every `auto` p-value obeys those bounds, so no decision changes.
    """
    pearson, method = asked.pearson, asked.calibration
    statistic, dof = outcome["statistic"], outcome["dof"]
    bound = log_tail_bound(statistic, dof) if method == AUTO and dof and not pearson else 0.0
    if bound < log_floor:
        outcome["log_p"] = min(bound, log_gamma_tail(dof / 2, statistic / 2))
        return
    ample = max(_CHI2_EXPECTED, _CHI2_EXPECTED_PER_ROOT_DOF * math.sqrt(dof))
    if method == CHI2 or (method == AUTO and dof and least_expected >= ample):
        method, mean, variance = CHI2, dof, 2 * dof
    else:
        if method == AUTO and log_floor > _LOG_NEAR and dof and not pearson:
            most_mean, most_variance = moment_ceilings(strata, work.pool)
            by_ceilings = log_moment_bound(statistic, most_mean, most_variance)
            if by_ceilings < log_floor:
                outcome["log_p"] = min(by_ceilings, log_gamma_tail(most_mean / 2, statistic / 2))
                return
        mean, variance = moments_for(strata, pearson, method, dof, work)
    log_p = log_gamma_tail(mean * mean / variance, statistic * mean / variance) if variance else 0.0
    if method == AUTO and variance:
        by_moments = log_moment_bound(statistic, mean, variance)
        if by_moments >= log_floor:
            log_p, method = _refine(strata, pearson, statistic, mean, variance, log_p, bound, work)
        bound = min(bound, by_moments)
    outcome["log_p"], outcome["null_mean"], outcome["null_var"] = min(log_p, bound), mean, variance
    outcome["calibration"] = MOMENTS if method == AUTO else method


@kernel
def moments_for(
    strata: Ints, pearson: bool, method: int, dof: float, work: Workspace
) -> tuple[float, float]:
    # The series' small bias adds up over cells, faster than their standard deviation does.
    precision = math.sqrt(max(dof / _QUICK_DOF, 1.0)) if method == AUTO else math.inf
    memory = Memory(work.walk.weights[0], work.factors, work.pool)
    return null_moments(strata, pearson, precision, memory)


@kernel
def _refine(
    strata: Ints,
    pearson: bool,
    statistic: float,
    mean: float,
    variance: float,
    log_p: float,
    bound: float,
    work: Workspace,
) -> tuple[float, int]:
    """Improve on the two-moment `log_p` where it may be wrong enough to matter."""
    if bound > _LOG_OVERWHELMING:
        outcomes, _ = count_outcomes(strata, math.inf, _LISTED_OUTCOMES)
        if log_p > _LOG_UNREMARKABLE and outcomes > _FEW_OUTCOMES:
            return log_p, MOMENTS
        smooth = math.inf if outcomes <= _LISTED_OUTCOMES else _SMOOTH_VARIANCE
        outcomes, n_smooth = count_outcomes(strata, smooth, _LUMPY_OUTCOMES)
        if 1 < outcomes <= _LUMPY_OUTCOMES and n_smooth <= _MOST_SMOOTH_CELLS:
            negligible = max(1e-12 * math.exp(min(log_p, bound)), 1e-40)
            log_exact = log_exact_tail(
                strata,
                statistic,
                pearson,
                smooth,
                negligible,
                work.walk,
                work.convolution,
                work.pool,
            )
            if not math.isnan(log_exact):
                return log_exact, EXACT
    return _log_skewed_tail(strata, pearson, statistic, mean, variance, work), MOMENTS


@kernel
def _log_skewed_tail(
    strata: Ints, pearson: bool, statistic: float, mean: float, variance: float, work: Workspace
) -> float:
    """ln p from the shifted gamma law that also has about the null's skewness."""
    # Far out, G² falls off as χ² does, whose scale is 2. Nearer in, the skewness sets the scale.
    scale = variance / mean
    far_scale = max(scale, 2.0)
    log_far = log_shifted_gamma_tail(mean, variance, far_scale, statistic)
    if log_far < _LOG_FAR and not pearson:
        return log_far
    step = largest_step(strata, pearson)
    _, second, third, smearing = free_cumulants(
        strata, 0.0, pearson, step, work.walk.weights[0], work.pool
    )
    if second > 0:
        scale = max(third / (2 * second), scale / 2)
    correction = half_step(step, smearing)
    pairs, triples = collisions(strata)
    if triples < pairs / 4 and not pearson:  # G² all but counts the cells that hold two rows.
        scale = min(scale, COLLISION_STEP / 2)
        correction = max(correction, half_step(COLLISION_STEP, SMEAR_PER_TRIPLE * triples))
    if scale < far_scale and log_far < _LOG_NEAR:
        scale += (far_scale - scale) * min((log_far - _LOG_NEAR) / (_LOG_FAR - _LOG_NEAR), 1.0)
    return log_shifted_gamma_tail(mean, variance, scale, statistic - correction)

"""The trend component: Mantel's statistic, the sum over rows of the product of centred scores."""

import math
from typing import NamedTuple

from gsquare._jit import Floats, Ints, kernel
from gsquare.counting.strata import X, Y, lines_at, stratum_at
from gsquare.inference.saddlepoint import SLOPES, gather_jumps, saddlepoint
from gsquare.inference.scores import SCORE, mean_of
from gsquare.inference.tails import log_normal_tail

NO_VARIANCE = 1e-16  # Scores are about 1 apart, so less than this is rounding.
_SMOOTH_STEPS = 3.0  # The continuity correction is halved when σ is this many steps.
_NEAR_NORMAL = 1.0  # Of z⁶ × kurtosis. Below it the normal p is within about 5%.
_ONE_TAIL_Z = 8.0  # Beyond it, doubling one tail saves finding the other.


class Trend(NamedTuple):
    total: float
    variance: float
    z: float  # The size of the total in standard deviations, after the continuity correction.
    kurtosis: float


@kernel
def find_trend(strata: Ints, scores: Floats) -> Trend:
    """The statistic and its exact permutation variance, which is 0 if it cannot vary."""
    x_scores, y_scores = scores[X], scores[Y]
    total = variance = fourth = 0.0
    at = 0
    while at < len(strata):
        rows, x_ids = lines_at(strata, at, X)
        columns, y_ids = lines_at(strata, at, Y)
        n, _, _, at = stratum_at(strata, at)
        x_mean, x_second, x_fourth = _moments(rows, x_ids, n, x_scores)
        _mean, y_second, y_fourth = _moments(columns, y_ids, n, y_scores)
        variance += x_second * y_second / (n - 1)
        fourth += x_fourth * y_fourth / (n - 1)
        cell = at - len(rows) * len(columns)
        for i in range(len(rows)):
            across = 0.0
            for j in range(len(columns)):
                across += strata[cell + j] * y_scores[y_ids[j], SCORE]
            total += across * (x_scores[x_ids[i], SCORE] - x_mean)
            cell += len(columns)
    if variance < NO_VARIANCE:
        return Trend(0.0, 0.0, 0.0, 0.0)
    # The statistic moves in steps: the scores' spacing, or more where extreme levels dominate.
    step = math.sqrt(max(fourth / variance, 1.0))
    correction = step / 2 / (1 + variance / (_SMOOTH_STEPS * step) ** 2)
    z = max(abs(total) - correction, 0.0) / math.sqrt(variance)
    return Trend(total, variance, z, fourth / (variance * variance))


@kernel
def _moments(totals: Ints, ids: Ints, n: int, scores: Floats) -> tuple[float, float, float]:
    """The mean score, and the sums of the second and fourth powers about it."""
    mean, second, fourth = mean_of(totals, ids, n, scores, SCORE), 0.0, 0.0
    for line in range(len(ids)):
        deviation = scores[ids[line], SCORE] - mean
        square = deviation * deviation
        second += totals[line] * square
        fourth += totals[line] * square * square
    return mean, second, fourth


@kernel
def log_trend_tail(strata: Ints, trend: Trend, scores: Floats, sums: Floats) -> float:
    """The two-sided ln p by the saddlepoint, or -inf if the normal law is close enough."""
    cube = trend.z * trend.z * trend.z
    if cube * cube * trend.kurtosis < _NEAR_NORMAL:
        return -math.inf
    sums[SLOPES, 0] = math.copysign(1 / math.sqrt(trend.variance), trend.total)
    n_jumps = gather_jumps(strata, scores, SCORE, 1, 1, sums)
    own = log_normal_tail(saddlepoint(sums, n_jumps, trend.z).adjusted)
    other = own
    if trend.z < _ONE_TAIL_Z:
        other = log_normal_tail(saddlepoint(sums, n_jumps, -trend.z).adjusted)
    return min(max(own, other) + math.log1p(math.exp(-abs(own - other))), 0.0)

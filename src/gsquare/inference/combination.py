"""One p-value from those of the three components, whose hypotheses are nested."""

import math
from typing import NamedTuple

from gsquare._jit import kernel
from gsquare.inference.calibrate import POOLED, TABLE, TREND

# Fitted to the joint tails of nested χ² variables, and rounded towards less overlap.
_DECAY, _DECAY_WITH_DOF = 0.5, 0.13
_LOG_LINEAR = -30.0  # Below this, 1 − p rounds too coarsely, so the probabilities are added.


class Component(NamedTuple):
    log_p: float
    weight: float  # Its share of α, in any unit; 0 if it takes no part. It must not depend on p.
    dof: float


@kernel
def combine(table: Component, trend: Component, pooled: Component) -> tuple[float, int]:
    """ln p for the smallest p / weight among the components, and which component has it.

    With weights that sum to 1 or less, the result is never above that smallest ratio.
    """
    parts = table, trend, pooled
    by_table, by_trend, by_pooled = _log_ratio(table), _log_ratio(trend), _log_ratio(pooled)
    least = min(by_table, by_trend, by_pooled)
    best = TABLE if by_table == least else TREND if by_trend == least else POOLED
    if parts[best].weight == table.weight + trend.weight + pooled.weight:
        return parts[best].log_p, best
    level = math.exp(max(least, _LOG_LINEAR))
    decay = _DECAY * math.sqrt(max(math.log(2) - least, 1.0))
    log_none = 0.0
    for k in range(len(parts)):
        own = parts[k]
        if level * own.weight >= 1:
            return 0.0, best
        fresh = 1.0  # The share of its rejections that no component of larger weight makes.
        for j in range(len(parts)):
            if own.weight > 0 and (parts[j].weight, k) > (own.weight, j):
                fresh = min(fresh, _unshared(own, parts[j], decay))
        log_none += fresh * math.log1p(-level * own.weight)
    return math.log(-math.expm1(log_none)) + min(least - _LOG_LINEAR, 0.0), best


@kernel
def _log_ratio(part: Component) -> float:
    return part.log_p - math.log(part.weight) if part.weight else math.inf


@kernel
def _unshared(light: Component, heavy: Component, decay: float) -> float:
    """About the chance that `heavy` does not reject, given that `light` does."""
    few, many = min(light.dof, heavy.dof), max(light.dof, heavy.dof)
    # Sparse strata can leave two different statistics with equal degrees of freedom.
    shared = math.pow(few / max(many, few + 1), decay * math.pow(few, _DECAY_WITH_DOF))
    return math.pow(1 - shared, math.sqrt(heavy.weight / light.weight))

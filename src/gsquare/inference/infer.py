"""One test: G² or X² alone, or G² combined with the trend and pooled components."""

import math
from typing import NamedTuple

import numpy as np

from gsquare._jit import Ints, kernel
from gsquare.counting.strata import X, Y, stratum_at
from gsquare.inference.calibrate import (
    CHI2,
    FULL_RESULT,
    POOLED,
    TABLE,
    TREND,
    Method,
    Workspace,
    calibrate,
    moments_for,
)
from gsquare.inference.combination import Component, combine
from gsquare.inference.pooled import find_pooled, log_pooled_tail
from gsquare.inference.scores import Side, choose_contrasts, has_scale, score_side
from gsquare.inference.statistic import observe
from gsquare.inference.tails import log_gamma_tail, log_normal_tail, log_tail_bound
from gsquare.inference.trend import Trend, find_trend, log_trend_tail


class Weights(NamedTuple):
    """Shares of α. What one component gains in power, the others lose."""

    table: float
    trend: float
    pooled: float


# By how many sides have an order or two levels. The trend needs natural scores to earn its share.
_WEIGHTS = Weights(0.55, 0.2, 0.25), Weights(0.5, 0.15, 0.35), Weights(0.45, 0.49, 0.06)
# With one stratum the table repeats much of the trend, so it loses little by a smaller share.
_ONE_STRATUM = Weights(0.38, 0.54, 0.08)
# Each stratum costs the trend one row, so in tiny strata it takes most of the pooled part's share.
_TINY_STRATA = Weights(0.41, 0.57, 0.02)
_TINY_STRATUM_ROWS = 5.5  # On average. In larger strata the trend gains less than the table loses.
_LOG_LEAST_TABLE_WEIGHT = math.log(_ONE_STRATUM.table)
_LOG_UNREMARKABLE = math.log(0.2)  # A larger p is not worth the time that a saddlepoint takes.
_NO_SIGN = 1e-9  # A trend within this many standard deviations of 0 is rounding.


@kernel
def infer(
    strata: Ints,
    n: int,
    x_ranks: Ints,
    y_ranks: Ints,
    method: Method,
    log_floor: float,
    work: Workspace,
    outcome: np.void,
) -> None:
    """Fill `outcome` for strata that came from `n` rows.

    The ranks give each id's place in its side's order, and are empty for several columns. Once a
    bound shows that ln p is below `log_floor`, the work stops and an estimate stands in for it.
    """
    statistic, dof, least_expected, n_informative = observe(strata, method.pearson)
    outcome["n"], outcome["n_informative"] = n, n_informative
    outcome["statistic"], outcome["g2"], outcome["dof"] = statistic, statistic, dof
    outcome["component"], outcome["sign"], outcome["calibration"] = TABLE, 0, CHI2
    outcome["null_mean"] = outcome["null_var"] = outcome["g2_null_mean"] = math.nan
    if not method.combined or dof == 0:
        calibrate(strata, method, least_expected, log_floor, work, outcome)
        varies = outcome["null_var"] != 0
    elif log_tail_bound(statistic, float(dof)) < log_floor + _LOG_LEAST_TABLE_WEIGHT:
        calibrate(strata, method, least_expected, log_floor, work, outcome)  # Returns at once.
        varies = True
    else:
        varies = _combined(
            strata, x_ranks, y_ranks, method, least_expected, log_floor, work, outcome
        )
    outcome["n_informative"], outcome["g2_null_mean"] = n_informative * varies, outcome["null_mean"]
    if method.pearson and log_floor == FULL_RESULT:
        outcome["g2"] = observe(strata, False)[0]
        if outcome["calibration"] != CHI2:
            moments = moments_for(strata, False, method.calibration, outcome["dof"], work)
            outcome["g2_null_mean"] = moments[0]


@kernel
def _combined(
    strata: Ints,
    x_ranks: Ints,
    y_ranks: Ints,
    method: Method,
    least_expected: float,
    log_floor: float,
    work: Workspace,
    outcome: np.void,
) -> bool:
    """Find the components, cheapest first, and return whether any could vary.

    A corrected tail only ever raises a p-value, so it is found only for one that would decide.
    """
    scores, sums, dof = work.scores, work.sums, outcome["dof"]
    x, y = score_side(strata, X, x_ranks, scores[X]), score_side(strata, Y, y_ranks, scores[Y])
    n_x, n_y = choose_contrasts(x, y, scores[X]), choose_contrasts(y, x, scores[Y])
    weights = _weights(strata, x, y, n_x * n_y, dof)

    trend = find_trend(strata, scores) if x.scored and y.scored else Trend(0.0, 0.0, 0.0, 0.0)
    if x.ordered and y.ordered and abs(trend.total) > _NO_SIGN * math.sqrt(trend.variance):
        outcome["sign"] = 1 if trend.total > 0 else -1
    trend_weight = weights.trend if trend.variance else 0.0
    log_trend = min(math.log(2) + log_normal_tail(trend.z), 0.0) if trend_weight else 0.0
    rough_trend = log_trend < _LOG_UNREMARKABLE
    if rough_trend and log_trend - math.log(trend_weight) < log_floor:
        log_trend, rough_trend = max(log_trend, log_trend_tail(strata, trend, scores, sums)), False
        bound = log_trend - math.log(trend_weight)
        if bound < log_floor:
            outcome["log_p"], outcome["component"] = bound, TREND
            return True

    pooled, rank = find_pooled(strata, scores, n_x, n_y, sums) if weights.pooled else (0.0, 0)
    pooled_weight = weights.pooled if rank else 0.0
    log_pooled = log_gamma_tail(rank / 2, pooled / 2) if rank else 0.0
    rough_pooled = log_pooled < _LOG_UNREMARKABLE
    if rough_pooled and log_pooled - math.log(pooled_weight) < log_floor:
        corrected = log_pooled_tail(strata, pooled, rank, scores, n_x, n_y, sums)
        log_pooled, rough_pooled = max(log_pooled, corrected), False
        bound = log_pooled - math.log(pooled_weight)
        if bound < log_floor:
            outcome["log_p"], outcome["component"] = bound, POOLED
            return True

    calibrate(strata, method, least_expected, log_floor + math.log(weights.table), work, outcome)
    varies = bool(trend_weight or pooled_weight or outcome["null_var"] != 0)
    table_weight = 0.0 if varies and outcome["null_var"] == 0 else weights.table
    table = Component(outcome["log_p"], table_weight, dof)
    while True:
        outcome["log_p"], best = combine(
            table,
            Component(log_trend, trend_weight, 1.0),
            Component(log_pooled, pooled_weight, float(rank)),
        )
        if best == TREND and rough_trend:
            corrected = log_trend_tail(strata, trend, scores, sums)
            log_trend, rough_trend = max(log_trend, corrected), False
        elif best == POOLED and rough_pooled:
            corrected = log_pooled_tail(strata, pooled, rank, scores, n_x, n_y, sums)
            log_pooled, rough_pooled = max(log_pooled, corrected), False
        else:
            outcome["component"] = best
            return varies


@kernel
def _weights(strata: Ints, x: Side, y: Side, n_products: int, dof: float) -> Weights:
    """The shares of α, with none for a component that would repeat another."""
    n_strata = n_rows = at = 0
    while at < len(strata):
        n, _, _, at = stratum_at(strata, at)
        n_strata, n_rows = n_strata + 1, n_rows + n
    one_stratum = n_strata == 1
    graded = (x.ordered and x.n_levels > 2) or (y.ordered and y.n_levels > 2)
    if one_stratum and not graded:
        return Weights(1.0, 0.0, 0.0)
    n_scales = int(has_scale(x)) + int(has_scale(y))
    table, trend, pooled = _WEIGHTS[n_scales]
    if n_scales == 2 and one_stratum:
        table, trend, pooled = _ONE_STRATUM
    elif n_scales == 2 and graded and n_rows < _TINY_STRATUM_ROWS * n_strata:
        table, trend, pooled = _TINY_STRATA
    if n_products <= 1 or (one_stratum and n_products >= dof):
        return Weights(table / (table + trend), trend / (table + trend), 0.0)
    return Weights(table, trend, pooled)

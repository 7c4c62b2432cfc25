"""One round of the regression test: from cross-products to p-values, and the next round's fits."""

import math

import numpy as np

from gsquare._jit import Floats, Ints, entry_point, kernel
from gsquare.inference.regression.design import Layout
from gsquare.inference.regression.fitting import (
    TOLERANCE,
    back_substitute,
    centre_within_strata,
    dot,
    eliminate,
)
from gsquare.inference.tails import log_gamma_tail, log_shifted_gamma_tail

# The entries of what a round finds. An ln p is NaN if its component does not apply.
N_FOUND = 12
LOG_TREND, LOG_POOLED, LOG_MODIFIED, LOG_UNALLOWED, SIGN, G2, DOF, N, N_INFORMATIVE = range(9)
MISFIT, X_GAIN, Y_GAIN = range(9, N_FOUND)
# The entries of each response's history: its mean and variance, and its latest residual's unit.
MEAN, VARIANCE, RESIDUAL_UNIT = range(3)

# What a round's new features explain bounds the misfit that remains. These multiples of it were
# the most that remained in simulations, after the checking round and after the flexible ones.
_CHECKED_MISFIT, _FLEXIBLE_MISFIT = 2.0, 0.12


@entry_point
def analyse(
    products: Floats,
    totals: Floats,
    layout_fields: Ints,
    round_: int,
    work: Floats,
    found: Floats,
    history: Floats,
    coefficients: Floats,
    intercepts: Floats,
) -> None:
    """Fill `found`, and the models that give this round's residuals and fitted values."""
    f = layout_fields
    layout, height = Layout(f[0], f[1], f[2], f[3], f[4], f[5]), len(products)
    n, n_strata = centre_within_strata(products, totals, work)
    base_rank = eliminate(work, products, 1, layout.n_base, height)
    new_rank = eliminate(work, products, layout.n_base, layout.n_features, height)
    found[N], found[N_INFORMATIVE] = products[0, 0], n
    for i in range(layout.x_locations + layout.y_locations):
        response = layout.n_features + i + layout.x_spreads * (i >= layout.x_locations)
        model = 2 * (round_ * len(history) + i)
        if round_ == 0:
            history[i, MEAN] = mean = products[response, 0] / products[0, 0]
            history[i, VARIANCE] = products[response, response] / products[0, 0] - mean * mean
            history[i, RESIDUAL_UNIT] = 1.0
        if model < len(coefficients):
            models = coefficients[model:], intercepts[model:]
            _write_models(work, products, totals, layout.n_features, response, history[i], *models)
    if round_:
        dof = n - n_strata - base_rank - new_rank
        _test(work, products, layout, round_, n, dof, new_rank, found)


@kernel
def _write_models(
    work: Floats,
    products: Floats,
    totals: Floats,
    n_features: int,
    response: int,
    history: Floats,
    coefficients: Floats,
    intercepts: Floats,
) -> None:
    """The standardised residual from the response and features; the fitted value from that."""
    left, slopes = work[response, response], coefficients[0]
    unit = (
        math.sqrt(left / products[0, 0]) if left > TOLERANCE * products[response, response] else 0
    )
    factor = 1 / unit if unit else 0.0
    back_substitute(work, n_features, response, slopes)
    for stratum in range(len(totals)):
        own = totals[stratum]
        intercepts[0, stratum] = (
            (dot(slopes, own, 1, n_features) - own[response]) * factor / max(own[0], 1)
        )
    for j in range(n_features):
        slopes[j] = -slopes[j] * factor if j else factor
    history[RESIDUAL_UNIT] *= unit
    explained = history[VARIANCE] - history[RESIDUAL_UNIT] ** 2
    factor = 1 / math.sqrt(explained) if explained > TOLERANCE * history[VARIANCE] > 0 else 0.0
    coefficients[1, 0], coefficients[1, 1] = factor, -history[RESIDUAL_UNIT] * factor
    for stratum in range(len(totals)):
        intercepts[1, stratum] = -history[MEAN] * factor


@kernel
def _test(
    work: Floats,
    products: Floats,
    layout: Layout,
    round_: int,
    n: float,
    dof: float,
    new_rank: int,
    found: Floats,
) -> None:
    x = layout.n_features
    x_spread = x + layout.x_locations
    y = x_spread + layout.x_spreads
    y_spread = y + layout.y_locations
    squares = y_spread + layout.y_spreads
    for field in LOG_TREND, LOG_POOLED, LOG_MODIFIED, LOG_UNALLOWED:
        found[field] = math.nan
    if dof < 2:
        return
    gains = (
        _gain(work, layout, x, x_spread, dof, new_rank),
        _gain(work, layout, y, y_spread, dof, new_rank),
    )
    x_spread_gain = _gain(work, layout, x_spread, y, dof, new_rank)
    y_spread_gain = _gain(work, layout, y_spread, squares, dof, new_rank)
    found[MISFIT] = math.sqrt(gains[0] * gains[1] / dof)
    kept = round_ > 2  # The flexible rounds refine one fit, so their gains add up.
    found[X_GAIN], found[Y_GAIN] = found[X_GAIN] * kept + gains[0], found[Y_GAIN] * kept + gains[1]
    x_gain, y_gain = found[X_GAIN], found[Y_GAIN]
    share = (_CHECKED_MISFIT if round_ == 1 else _FLEXIBLE_MISFIT) / math.sqrt(dof)
    allowance = share * math.sqrt(x_gain * y_gain)
    beyond = x_gain * y_spread_gain + x_spread_gain * (y_gain + y_spread_gain)
    pooled_allowance = share * math.sqrt(beyond)
    if round_ == 1:
        found[MISFIT] = max(found[MISFIT], math.sqrt(beyond / dof))

    inflation = _variance_inflation(work, products, squares, squares + 2)
    pooled_inflation = inflation
    for i, j in (0, 3), (1, 2), (1, 3):
        pooled_inflation = max(
            pooled_inflation, _variance_inflation(work, products, squares + i, squares + j)
        )
    _whiten(work, products, x, y, squares)
    x_rank, y_rank = _rank(work, x, x_spread), _rank(work, y, y_spread)
    trend_dof, all_dof = x_rank * y_rank, _rank(work, x, y) * _rank(work, y, squares)
    if trend_dof == 0:
        return
    trend, everything = (
        _sum_squares(work, x, x_spread, y, y_spread),
        _sum_squares(work, x, y, y, squares),
    )
    pairs = min(x_rank, y_rank)
    found[G2] = -found[N] * pairs * math.log(max(1 - trend / pairs, TOLERANCE))
    found[DOF], found[SIGN] = trend_dof, np.sign(work[y, x])

    x_excess = _excess_kurtosis(products, squares, x_rank)
    y_excess = _excess_kurtosis(products, squares + 2, y_rank)
    kurtosis, skewness = max(x_excess * y_excess, 0.0) / n, 0.0
    if layout.x_locations == layout.y_locations == 1:
        skewness = products[squares, x] * products[squares + 2, y] / found[N] ** 2 / math.sqrt(n)
    score = math.sqrt(dof * trend / inflation)
    found[LOG_TREND] = _log_tail(score - allowance, trend_dof, skewness * found[SIGN], kurtosis)
    found[LOG_UNALLOWED] = _log_tail(score, trend_dof, skewness * found[SIGN], kurtosis)
    if all_dof > trend_dof:
        x_all = x_excess + _spread_excess(products, x_spread, y, squares + 1)
        y_all = y_excess + _spread_excess(products, y_spread, squares, squares + 3)
        pooled_kurtosis = max(x_all * y_all / n - kurtosis, 0.0)
        score = math.sqrt(dof * max(everything - trend, 0.0) / pooled_inflation)
        found[LOG_POOLED] = _log_tail(
            score - pooled_allowance, all_dof - trend_dof, 0.0, pooled_kurtosis
        )
        plain = _log_tail(score, all_dof - trend_dof, 0.0, pooled_kurtosis)
        found[LOG_UNALLOWED] = min(found[LOG_UNALLOWED], plain)
    if len(products) > squares + 4:
        n_products = layout.x_locations * layout.y_locations
        ridge = min(3 * skewness**2 + kurtosis, 1.0)
        score, rank = _modification(work, products, squares + 4, n_products, ridge)
        # These residuals are the last round's, and so hold all that this round has explained.
        stale = math.sqrt(gains[0] * gains[1] / dof)
        score *= math.sqrt(dof / n)
        found[LOG_MODIFIED] = (
            _log_tail(score - allowance - 2 * stale, rank, 0.0, 0.0) if rank else math.nan
        )
        found[LOG_UNALLOWED] = min(found[LOG_UNALLOWED], _log_tail(score, max(rank, 1), 0.0, 0.0))


@kernel
def _gain(work: Floats, layout: Layout, start: int, stop: int, dof: float, new_rank: int) -> float:
    """What the new features explain of some responses beyond chance, in units of their noise."""
    total = chance = 0.0
    for i in range(start, stop):
        if work[i, i] > TOLERANCE:
            total += dof * dot(work[i], work[i], layout.n_base, layout.n_features) / work[i, i]
            chance += new_rank
    return max(total - chance - math.sqrt(2 * chance), 0.0)


@kernel
def _variance_inflation(work: Floats, products: Floats, first: int, second: int) -> float:
    """How much more a product varies because the two sides' variances rise together with Z."""
    means = products[first, 0] * products[second, 0] / products[0, 0]
    fitted = products[second, first] - work[second, first]
    return max(fitted / means, 1.0) if means > 0 else 1.0


@kernel
def _whiten(work: Floats, sizes: Floats, x: int, y: int, end: int) -> None:
    """Turn the block of Y's responses against X's into correlations of orthonormal ones."""
    for i in range(y, end):  # Y's own block is factored first, as eliminating X would change it.
        for j in range(y, i + 1):
            work[j - y, i] = work[i, j]
    eliminate(work, sizes, x, y, end)
    for i in range(y, end):
        for j in range(y, i + 1):
            work[i, j] = work[j - y, i]
    eliminate(work, sizes, y, end, end)
    for i in range(y, end):
        for j in range(x, y):
            for k in range(y, i):
                work[i, j] -= work[i, k] * work[k, j]
            work[i, j] = work[i, j] / work[i, i] if work[i, i] else 0.0


@kernel
def _rank(work: Floats, start: int, stop: int) -> int:
    rank = 0
    for i in range(start, stop):
        rank += work[i, i] > 0
    return rank


@kernel
def _sum_squares(work: Floats, left: int, right: int, top: int, bottom: int) -> float:
    total = 0.0
    for i in range(top, bottom):
        total += dot(work[i], work[i], left, right)
    return total


@kernel
def _excess_kurtosis(products: Floats, squares: int, rank: int) -> float:
    """Mardia's, from the sum of the responses' squares."""
    ratio = products[0, 0] * products[squares, squares] / products[squares, 0] ** 2
    return float(rank * rank * ratio - rank * (rank + 2))


@kernel
def _spread_excess(products: Floats, start: int, stop: int, squares: int) -> float:
    """The same for spreads, whose means are not quite 0."""
    n, variance = products[0, 0], 0.0
    for i in range(start, stop):
        variance += products[i, i] / n - (products[i, 0] / n) ** 2
    if variance < TOLERANCE:
        return 0.0
    count = stop - start
    fourth = products[squares, squares] / n - (products[squares, 0] / n - variance) ** 2
    return max(count * count * fourth / variance**2 - count * (count + 2), 0.0)


@kernel
def _modification(
    work: Floats, products: Floats, start: int, n_products: int, ridge: float
) -> tuple[float, int]:
    """The score for "the residuals' product varies with Z", by its own variance; and its rank."""
    end = len(products)
    for i in range(start, end):
        for j in range(start, i + 1):
            work[i, j] = products[i, j]
        work[i, i] += ridge * products[0, 0]  # Rare events leave the observed variance too small.
        work[end, i] = products[i, 0]
    eliminate(work, products, start, start + n_products, end + 1)
    rank = eliminate(work, products, start + n_products, end, end + 1)
    return math.sqrt(dot(work[end], work[end], start + n_products, end)), rank


@kernel
def _log_tail(score: float, dof: int, skewness: float, kurtosis: float) -> float:
    """ln p for the length of a sum of products with these higher cumulants."""
    if score <= 0:
        return 0.0
    # Rare large products make the sum like a count of jumps. Cornish and Fisher's expansion gives
    # the size of jump that has the same effect at this score.
    jump = min(skewness + kurtosis * score / 4, max(math.sqrt(kurtosis), abs(skewness)))
    if dof > 1 or jump < 1e-2:
        variance = 2 * dof + (kurtosis if dof > 1 else 0.0)
        log_p = log_gamma_tail(dof * dof / variance, score * score * dof / variance)
        if dof == 1 or kurtosis < 1e-2:
            return log_p
        # A single jump has heavier tails than that, and carries the sum in any one direction.
        score, jump = score - math.sqrt(dof - 0.5), math.sqrt(kurtosis / dof) * min(kurtosis, 1.0)
        return (
            max(log_p, log_shifted_gamma_tail(0.0, 1.0, jump / 2, score)) if jump > 1e-2 else log_p
        )
    continuity = jump / 2 * min(1.5 * jump, 1.0)
    return min(math.log(2) + log_shifted_gamma_tail(0.0, 1.0, jump / 2, score - continuity), 0.0)

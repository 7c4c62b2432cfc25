"""One round of the regression test: from cross-products to p-values, and the next round's fits."""

import math
from typing import NamedTuple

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

# Indices into `found`, a round's results. An ln p is NaN if its component does not apply.
# LOG_UNADJUSTED is the smallest ln p before any allowance for misfit or for heavy tails.
N_FOUND = 12
LOG_TREND, LOG_POOLED, LOG_MODIFIED, LOG_UNADJUSTED, SIGN, G2, DOF, N, N_INFORMATIVE = range(9)
MISFIT, X_GAIN, Y_GAIN = range(9, N_FOUND)
# The entries of each response's history: its mean and variance, and its latest residual's unit.
MEAN, VARIANCE, RESIDUAL_UNIT = range(3)

# The misfit left after a round is bounded by a multiple of what the round's new features explain.
# These are the largest multiples seen in simulations, after the checking and the flexible rounds.
_CHECKED_MISFIT, _FLEXIBLE_MISFIT = 2.0, 0.12
# Ridge terms for the variance in the test of effect modification. A larger one costs power. With
# none, a slight misfit would look significant wherever X and Y both have little variance.
_LEAST_RIDGE = 0.15
_RIDGE_AFTER_MISFIT = 1.0  # Larger, as a misfit that has been detected may never be fully fitted.
_NEGLIGIBLE = 1e-2  # A smaller jump or kurtosis is ignored, and the tail is that of a scaled χ².


class Block(NamedTuple):
    """Some of one side's responses: its locations, or its spreads."""

    start: int
    stop: int
    squares: int  # The output that is the sum of their squares.
    gain: float  # The sum of squares that the new features explain beyond chance, over the noise.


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
        for field in range(LOG_UNADJUSTED + 1):
            found[field] = math.nan
        if dof >= 2:
            _test(work, products, layout, round_, dof, new_rank, found)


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
    """Write the linear models for a response's standardised residual and its fitted value."""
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
    dof: float,
    new_rank: int,
    found: Floats,
) -> None:
    squares = layout.n_features + layout.x_locations + layout.x_spreads
    squares += layout.y_locations + layout.y_spreads
    chance = new_rank, dof
    x = _block(work, layout, layout.n_features, layout.x_locations, squares, chance)
    x_spread = _block(work, layout, x.stop, layout.x_spreads, squares + 1, chance)
    y = _block(work, layout, x_spread.stop, layout.y_locations, squares + 2, chance)
    y_spread = _block(work, layout, y.stop, layout.y_spreads, squares + 3, chance)
    # Spreads and products use the previous round's residuals, which still contain this misfit.
    found[MISFIT] = math.sqrt(x.gain * y.gain / dof)
    stale = 2 * found[MISFIT]
    kept = round_ > 2  # The flexible rounds refine one fit, so their gains add up.
    found[X_GAIN], found[Y_GAIN] = found[X_GAIN] * kept + x.gain, found[Y_GAIN] * kept + y.gain
    x = Block(x.start, x.stop, x.squares, found[X_GAIN])
    y = Block(y.start, y.stop, y.squares, found[Y_GAIN])
    share = (_CHECKED_MISFIT if round_ == 1 else _FLEXIBLE_MISFIT) / math.sqrt(dof)
    allowance = share * math.sqrt(x.gain * y.gain)

    n_pooled, log_pooled, log_unadjusted, ridge = 0, 0.0, 0.0, 0.0
    for turn in range(4):
        first, second = x_spread if turn & 1 else x, y_spread if turn & 2 else y
        correlations, first_rank, second_rank = _correlate(work, products, first, second)
        rank, sign = first_rank * second_rank, np.sign(work[second.start, first.start])
        if rank == 0 and turn == 0:
            return
        if rank == 0:
            continue
        first_skew, first_excess = _shape(products, first, first_rank)
        second_skew, second_excess = _shape(products, second, second_rank)
        skewness = sign * first_skew * second_skew / math.sqrt(found[N_INFORMATIVE])
        kurtosis = max(first_excess * second_excess, 0.0) / found[N_INFORMATIVE]
        score = math.sqrt(dof * correlations / _variance_inflation(work, products, first, second))
        misfit = share * math.sqrt(first.gain * second.gain)
        log_p = _log_tail(score - misfit - stale * (turn > 0), rank, skewness, kurtosis)
        log_unadjusted = min(log_unadjusted, _log_tail(score, rank, 0.0, 0.0))
        if turn == 0:
            pairs = min(first_rank, second_rank)
            found[G2] = -found[N] * pairs * math.log(max(1 - correlations / pairs, TOLERANCE))
            found[LOG_TREND], found[DOF], found[SIGN] = log_p, rank, sign
            ridge = min(_LEAST_RIDGE + 3 * skewness**2 + kurtosis, 1.0)
        else:
            n_pooled, log_pooled = n_pooled + 1, min(log_pooled, log_p)
            if round_ == 1:
                found[MISFIT] = max(found[MISFIT], misfit / _CHECKED_MISFIT)
    if n_pooled:
        found[LOG_POOLED] = min(log_pooled + math.log(n_pooled), 0.0)
    if len(products) > squares + 4:
        n_products = layout.x_locations * layout.y_locations
        ridge = ridge if round_ == 1 else _RIDGE_AFTER_MISFIT
        score, rank = _modification(work, products, squares + 4, n_products, ridge)
        score *= math.sqrt(dof / found[N_INFORMATIVE])
        found[LOG_MODIFIED] = _log_tail(
            score - allowance / math.sqrt(ridge) - stale, rank, 0.0, 0.0
        )
        log_unadjusted = min(log_unadjusted, _log_tail(score, rank, 0.0, 0.0))
    found[LOG_UNADJUSTED] = log_unadjusted


@kernel
def _block(
    work: Floats, layout: Layout, start: int, size: int, squares: int, chance: tuple[int, float]
) -> Block:
    (new_rank, dof), explained, expected = chance, 0.0, 0.0
    for i in range(start, start + size):
        if work[i, i] > TOLERANCE:
            explained += dof * dot(work[i], work[i], layout.n_base, layout.n_features) / work[i, i]
            expected += new_rank
    return Block(
        start, start + size, squares, max(explained - expected - math.sqrt(2 * expected), 0.0)
    )


@kernel
def _correlate(
    work: Floats, products: Floats, first: Block, second: Block
) -> tuple[float, int, int]:
    """The blocks' squared canonical correlations given the features, summed; and their ranks."""
    copy = work[len(products) + 1 :]
    for i in range(first.start, second.stop):
        for j in range(first.start, i + 1):
            copy[i, j] = work[i, j]
    second_rank = eliminate(copy, products, second.start, second.stop, second.stop)
    for i in range(second.start, second.stop):  # Make the second block orthonormal, then the first.
        for j in range(first.start, first.stop):
            for k in range(second.start, i):
                copy[i, j] -= copy[i, k] * copy[k, j]
            copy[i, j] = copy[i, j] / copy[i, i] if copy[i, i] else 0.0
    first_rank, total = eliminate(copy, products, first.start, first.stop, second.stop), 0.0
    for i in range(second.start, second.stop):
        total += dot(copy[i], copy[i], first.start, first.stop)
    return total, first_rank, second_rank


@kernel
def _variance_inflation(work: Floats, products: Floats, first: Block, second: Block) -> float:
    """The factor by which heteroscedasticity shared by X and Y inflates a product's variance."""
    means = products[first.squares, 0] * products[second.squares, 0] / products[0, 0]
    fitted = products[second.squares, first.squares] - work[second.squares, first.squares]
    return max(float(fitted / means), 1.0)


@kernel
def _shape(products: Floats, block: Block, rank: int) -> tuple[float, float]:
    """Skewness and excess kurtosis. For several responses: 0, and roughly Mardia's kurtosis."""
    n = products[0, 0]
    second, fourth = products[block.squares, 0] / n, products[block.squares, block.squares] / n
    if block.stop - block.start > 1:
        return 0.0, rank * rank * fourth / second**2 - rank * (rank + 2)
    mean, third = products[block.start, 0] / n, products[block.squares, block.start] / n
    variance = second - mean**2
    fourth += -4 * mean * third + 6 * mean**2 * second - 3 * mean**4
    third += -3 * mean * second + 2 * mean**3
    return third / variance**1.5, fourth / variance**2 - 3


@kernel
def _modification(
    work: Floats, products: Floats, start: int, n_products: int, ridge: float
) -> tuple[float, int]:
    """The studentised score for whether the residuals' product varies with Z, and its rank."""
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
    """ln p for the norm of a vector of summed products, given their skewness and kurtosis."""
    if score <= 0:
        return 0.0
    # With rare large products, the sum resembles a Poisson count of jumps. The Cornish-Fisher
    # expansion gives the jump size that has the same effect on the tail at this score.
    jump = min(skewness + kurtosis * score / 4, max(math.sqrt(kurtosis), abs(skewness)))
    if dof > 1 or jump < _NEGLIGIBLE:
        variance = 2 * dof + (kurtosis if dof > 1 else 0.0)
        log_p = log_gamma_tail(dof * dof / variance, score * score * dof / variance)
        if dof == 1 or kurtosis < _NEGLIGIBLE:
            return log_p
        # One large jump can dominate the sum in one direction, which gives a heavier tail.
        score, jump = score - math.sqrt(dof - 0.5), math.sqrt(kurtosis / dof) * min(kurtosis, 1.0)
        return (
            max(log_p, log_shifted_gamma_tail(0.0, 1.0, jump / 2, score))
            if jump > _NEGLIGIBLE
            else log_p
        )
    continuity = jump / 2 * min(1.5 * jump, 1.0)
    return min(math.log(2) + log_shifted_gamma_tail(0.0, 1.0, jump / 2, score - continuity), 0.0)

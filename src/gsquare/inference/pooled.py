"""The pooled component: the generalised Cochran–Mantel–Haenszel statistic on a few contrasts."""

import math

from gsquare._jit import Floats, Ints, kernel
from gsquare.counting.strata import X, Y, lines_at, stratum_at
from gsquare.inference.saddlepoint import (
    ACROSS,
    COVARIANCE,
    EXCESS,
    PRODUCTS,
    SLOPES,
    X_SPREAD,
    Y_SPREAD,
    gather_jumps,
    saddlepoint,
)
from gsquare.inference.scores import CENTRED, CONTRASTS, centre
from gsquare.inference.tails import log_gamma_tail
from gsquare.inference.trend import NO_VARIANCE

_COLLINEAR = 1e-8  # A product goes if the earlier ones leave less than this share of its variance.


@kernel
def find_pooled(
    strata: Ints, scores: Floats, n_x: int, n_y: int, sums: Floats
) -> tuple[float, int]:
    """The statistic and its degrees of freedom, for `n_x` contrasts against `n_y`."""
    x_scores, y_scores, excess, covariance = scores[X], scores[Y], sums[EXCESS], sums[COVARIANCE:]
    x_spread, y_spread, across = sums[X_SPREAD], sums[Y_SPREAD][: n_y * n_y], sums[ACROSS]
    products = sums[PRODUCTS][: n_x * n_x * len(y_spread)]  # Of each x_spread with each y_spread.
    for k in range(len(products)):
        products[k] = excess[k] = 0.0
    at = 0
    while at < len(strata):
        rows, x_ids = lines_at(strata, at, X)
        columns, y_ids = lines_at(strata, at, Y)
        n, _, _, at = stratum_at(strata, at)
        _spread(rows, x_ids, n, x_scores, n_x, x_spread)
        _spread(columns, y_ids, n, y_scores, n_y, y_spread)
        cell = at - len(rows) * len(columns)
        for i in range(len(rows)):
            for q in range(0, n_y, 4):  # Four sums at a time do not wait for each other.
                a = b = c = d = 0.0
                for j in range(len(columns)):
                    count, level, first = float(strata[cell + j]), y_ids[j], CENTRED + q
                    a += count * y_scores[level, first]
                    b += count * y_scores[level, first + 1]
                    c += count * y_scores[level, first + 2]
                    d += count * y_scores[level, first + 3]
                across[q], across[q + 1], across[q + 2], across[q + 3] = a, b, c, d
            for p in range(n_x):
                for q in range(n_y):
                    excess[p * n_y + q] += across[q] * x_scores[x_ids[i], CENTRED + p]
            cell += len(columns)
        for p in range(n_x):
            for k in range(p * n_x, p * n_x + p + 1):
                factor = x_spread[k] / (n - 1)
                for other in range(len(y_spread)):
                    products[k * len(y_spread) + other] += factor * y_spread[other]
    for p in range(n_x):  # The lower blocks of the Kronecker product.
        for r in range(p + 1):
            for q in range(n_y):
                for s in range(n_y):
                    product = products[((p * n_x + r) * n_y + q) * n_y + s]
                    covariance[p * n_y + q, r * n_y + s] = product
    return _quadratic_form(covariance, excess, n_x * n_y)


@kernel
def _spread(totals: Ints, ids: Ints, n: int, scores: Floats, count: int, spread: Floats) -> None:
    """Centre the contrasts in one stratum, and sum their products over its rows."""
    centre(totals, ids, n, scores, CONTRASTS, count)
    for p in range(count):
        for q in range(p + 1):
            total = 0.0
            for line in range(len(ids)):
                level = ids[line]
                total += totals[line] * scores[level, CENTRED + p] * scores[level, CENTRED + q]
            spread[p * count + q] = spread[q * count + p] = total


@kernel
def _quadratic_form(covariance: Floats, excess: Floats, size: int) -> tuple[float, int]:
    """DᵀV⁻D and V's rank. V becomes L of LΛLᵀ, with 1/Λ on its diagonal, and D becomes L⁻¹D."""
    statistic, rank = 0.0, 0
    for k in range(size):
        for j in range(k):
            for i in range(j):
                covariance[k, j] -= covariance[k, i] * covariance[j, i]
        left = covariance[k, k]
        for j in range(k):
            slope = covariance[k, j] * covariance[j, j]
            left -= slope * covariance[k, j]
            excess[k] -= slope * excess[j]
            covariance[k, j] = slope
        varies = left > NO_VARIANCE + _COLLINEAR * covariance[k, k]
        covariance[k, k] = 1 / left if varies else 0.0
        statistic += excess[k] * excess[k] * covariance[k, k]
        rank += varies
    return statistic, rank


@kernel
def log_pooled_tail(
    strata: Ints, statistic: float, dof: int, scores: Floats, n_x: int, n_y: int, sums: Floats
) -> float:
    """ln p from the likelihood ratio in the direction that `find_pooled` last observed.

    One row in a cell that expects almost none inflates the quadratic form, but not this.
    """
    slopes, covariance, size = sums[SLOPES], sums[COVARIANCE:], math.sqrt(statistic)
    for k in range(n_x * n_y - 1, -1, -1):
        slopes[k] = sums[EXCESS, k] * covariance[k, k] / size
        for later in range(k + 1, n_x * n_y):
            slopes[k] -= covariance[later, k] * slopes[later]
    root = saddlepoint(
        sums, gather_jumps(strata, scores, CONTRASTS, n_x, n_y, sums), size
    ).likelihood
    return log_gamma_tail(dof / 2, root * root / 2)

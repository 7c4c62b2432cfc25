"""Least squares from cross-products, with an intercept for each stratum."""

import math

from gsquare._jit import Floats, kernel, summing_kernel

# A feature is dropped as collinear if the others leave less than this share of its sum of squares.
# Rounding error in the sums is far smaller, so the order of the rows cannot change the decision.
TOLERANCE = 1e-9


@kernel
def centre_within_strata(products: Floats, totals: Floats, centred: Floats) -> tuple[float, int]:
    """Fill the lower triangle of `centred` with the within-stratum cross-products.

    Returns the numbers of rows and of strata, counting only strata with two or more rows.
    """
    for i in range(len(products)):
        for j in range(i + 1):
            centred[i, j] = products[i, j]
    n, n_strata = 0.0, 0
    for stratum in range(len(totals)):
        own = totals[stratum]
        if own[0] > 1.5:
            n, n_strata = n + own[0], n_strata + 1
        for i in range(len(own) if own[0] else 0):
            mean, row = own[i] / own[0], centred[i]
            for j in range(i + 1):
                row[j] -= mean * own[j]
    return n, n_strata


@summing_kernel
def dot(first: Floats, second: Floats, start: int, stop: int) -> float:
    first, second, total = first[start:stop], second[start:stop], 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total


@kernel
def eliminate(matrix: Floats, sizes: Floats, start: int, stop: int, height: int) -> int:
    """Do Cholesky's steps for columns `start` to `stop` of a lower triangle; return their rank.

    Those columns become the factor's. The block below and right of them becomes the cross-products
    of the residuals. A column is zeroed if its pivot is negligible beside `sizes[j, j]`.
    """
    rank = 0
    for j in range(start, stop):
        pivot = matrix[j, j] - dot(matrix[j], matrix[j], start, j)
        factor = 1 / math.sqrt(pivot) if pivot > TOLERANCE * sizes[j, j] else 0.0
        rank += factor > 0
        matrix[j, j] = pivot * factor
        for i in range(j + 1, height):
            matrix[i, j] = (matrix[i, j] - dot(matrix[i], matrix[j], start, j)) * factor
    for i in range(stop, height):
        for j in range(stop, min(i + 1, matrix.shape[1])):
            matrix[i, j] -= dot(matrix[i], matrix[j], start, stop)
    return rank


@kernel
def back_substitute(factor: Floats, n_features: int, response: int, coefficients: Floats) -> None:
    """A response's coefficients, once the features' columns have been eliminated."""
    for j in range(n_features):
        coefficients[j] = factor[response, j]
    for j in range(n_features - 1, 0, -1):
        coefficients[j] = coefficients[j] / factor[j, j] if factor[j, j] else 0.0
        for k in range(1, j):
            coefficients[k] -= factor[j, k] * coefficients[j]

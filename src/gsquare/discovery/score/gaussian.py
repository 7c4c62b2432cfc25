"""The score of a regression of a node on its parents, from cross-products alone.

Each parent enters linearly, or with a spline if that scores higher. With linear terms only, this
is the Gaussian BIC, and graphs that imply the same independences score the same.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gsquare._jit import Floats, Ints, kernel
from gsquare.inference.regression.fitting import dot

# The most features in one family, including the child's. More allow larger families, whose time
# grows as the cube of this.
MOST_TERMS = 160
TOO_LARGE = -1e4  # The score of a family that cannot be scored. It is finite; it may be required.
GRID = 65536  # Scores are multiples of 1/GRID, so that those equal in theory tie.
# Once less than this share of a child's variance is left, more parents gain nothing. A lower floor
# finds weaker parents of a nearly determined child, and lets such children dominate the score.
_LEAST_VARIANCE = 1e-3
_UNEXPLAINED = 1e-7  # Rounding in the data leaves about this share of any variance.


class Regression(NamedTuple):
    correlations: Floats
    spans: Ints  # Where each node's features start, where its curve's do, and where they stop.
    curved: NDArray[np.bool_]  # [a, b]: whether a's curve is worth trying for child b.
    n: float
    parent_cost: float
    dof_cost: float
    curve_cost: float
    factor: Floats  # Scratch space for a Cholesky factor.
    terms: Ints  # Scratch space for the feature in each row of the factor.


_NO_FLOATS, _NO_INTS = np.empty((0, 0)), np.empty((0, 0), np.int64)
NO_MODEL = Regression(
    _NO_FLOATS, _NO_INTS, _NO_INTS > 0, 0.0, 0.0, 0.0, 0.0, _NO_FLOATS, _NO_INTS.ravel()
)


@kernel
def regression_gain(model: Regression, child: int, parents: Ints) -> float:
    """The penalised log-likelihood, less that of the child without parents."""
    first, curve, stop = model.spans[0], model.spans[1], model.spans[2]
    width = curve[child] - first[child]
    for i in range(width):  # The child's rows come last in the factor.
        model.terms[MOST_TERMS - width + i] = first[child] + i
    size, cost = 0, 0.0
    for i in range(len(parents)):
        start = size
        size = _extend(model, size, first[parents[i]], curve[parents[i]], width)
        if size < 0 or size > model.n / 2:
            return TOO_LARGE
        # Few rows inflate a likelihood ratio, as in the corrected AIC.
        inflation = model.n / max(model.n - i - 3, 1)
        cost += inflation * (
            model.parent_cost + model.dof_cost * max((size - start) * width - 1, 0)
        )
    gain = _likelihood_gain(model, size, width)
    for i in range(len(parents) - 1, -1, -1):
        parent = parents[i]
        if model.curved[parent, child]:
            larger = _extend(model, size, curve[parent], stop[parent], width)
            if larger > size:
                price = model.curve_cost + model.dof_cost * (larger - size) * width
                improved = _likelihood_gain(model, larger, width)
                if improved > gain + price:
                    size, gain, cost = larger, improved, cost + price
    return float(np.rint((gain - cost) * GRID) / GRID)


@kernel
def _extend(model: Regression, size: int, start: int, stop: int, width: int) -> int:
    """Add the features that the others do not already span; return the new size, or -1 if full."""
    factor, terms = model.factor, model.terms
    if size + stop - start + 2 * width > MOST_TERMS:
        return -1
    for feature in range(start, stop):
        row, correlations = factor[size], model.correlations[feature]
        left = correlations[feature]
        for j in range(size):
            total, other = correlations[terms[j]], factor[j]
            for k in range(j):
                total -= row[k] * other[k]
            row[j] = total * other[j]  # The diagonal holds reciprocals.
            left -= row[j] * row[j]
        if left > _UNEXPLAINED:
            row[size], terms[size] = 1 / math.sqrt(left), feature
            for i in range(MOST_TERMS - width, MOST_TERMS):
                total, other = correlations[terms[i]], factor[i]
                for k in range(size):
                    total -= row[k] * other[k]
                other[size] = total * row[size]
            size += 1
    return size


@kernel
def _likelihood_gain(model: Regression, size: int, width: int) -> float:
    """−n/2 ln det of the residual covariance of the child's features, which are orthonormal."""
    child, log_determinant = model.factor[MOST_TERMS - width :], 0.0
    for i in range(width):
        for j in range(i):
            child[i, size + j] = -dot(child[i], child[j], 0, size + j) * child[j, size + j]
        left = max(1 - dot(child[i], child[i], 0, size + i), _UNEXPLAINED)
        child[i, size + i] = 1 / math.sqrt(left)
        log_determinant += math.log(max(left, _LEAST_VARIANCE))
    return -model.n / 2 * log_determinant

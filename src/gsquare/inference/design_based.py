"""A score test whose variance comes from the clusters' totals (Rao and Scott 1984)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from gsquare._jit import Floats, Ints

_TOLERANCE = 1e-9  # A smaller relative variance is rounding error.
_LEAST_P = 1e-300  # Keeps ln p finite where the F tail underflows.
# The variance is divided by 1 − (parameters / effective rows). That share is capped here, so the
# correction is at most twofold. A higher cap is more conservative with many parameters.
_MOST_SPENT = 0.5


class Clusters:
    """Rows sorted by cluster. `weights` sum to 1, and each cluster begins at one of `starts`."""

    def __init__(self, weights: Floats, starts: Ints) -> None:
        self.weights, self._starts = weights, starts
        # For each cluster, the sum of its rows' squared weights.
        self.own = self.totals(weights * weights)
        # For each cluster, the sum of the products of weights over its pairs of different rows.
        self.shared = np.maximum(self.totals(weights) ** 2 - self.own, 0)
        self.count = int(np.count_nonzero(self.own))

    def totals(self, values: Floats) -> Floats:
        if len(self._starts) == values.shape[-1]:
            return values
        return np.add.reduceat(values, self._starts, axis=-1)

    def correlation(self, standardised: Floats) -> float:
        """The mean correlation between two rows of one cluster, over features of variance 1."""
        if not (pairs := self.shared.sum()) > _TOLERANCE * self.own.sum() or not len(standardised):
            return 0.0
        terms = standardised * self.weights
        within = np.sum(self.totals(terms) ** 2) - np.sum(terms**2)
        return min(max(float(within / (pairs * len(terms))), 0.0), 1.0)

    def variances(self, correlation: float) -> Floats:
        """Each cluster's contribution to a weighted mean's variance, at this correlation."""
        return self.own + correlation * self.shared


class Score(NamedTuple):
    log_p: float
    statistic: float  # On the scale of χ² with `dof`.
    dof: int
    correlations: float  # The sum of the squared canonical correlations.
    expected: float  # The mean of that sum under the null.
    sign: int


def whiten(features: Floats, weights: Floats) -> Floats:
    """Uncorrelated features of variance 1 that span the same space; a lone one keeps its sign."""
    variances, axes = np.linalg.eigh((features * weights) @ features.T)
    kept = variances > _TOLERANCE
    return np.asarray((axes[:, kept] / np.sqrt(variances[kept])).T @ features)


def score_test(x: Floats, y: Floats, clusters: Clusters, n_fitted: int) -> Score:
    """Test that whitened residuals are uncorrelated, after a fit of `n_fitted` parameters."""
    dof, count = len(x) * len(y), clusters.count
    totals = np.concatenate([clusters.totals(row * clusters.weights * y) for row in x])
    scores = totals.sum(axis=1)
    spread = totals @ totals.T - np.outer(scores, scores) / count
    observed = np.trace(spread) * count / (count - 1)
    # Rare events often make the observed variance too small, so the null variance is a floor.
    parts = clusters.variances(clusters.correlation(x) * clusters.correlation(y))
    spent = min((n_fitted - 1) * parts.sum(), _MOST_SPENT)
    expected = max(observed, dof * parts.sum()) / (1 - spent)
    # Satterthwaite's degrees of freedom, for unequal design effects and for unequal clusters.
    first = np.trace(spread) ** 2 / np.sum(spread**2) if observed > _TOLERANCE * expected else dof
    second = first * max(parts.sum() ** 2 / (parts @ parts) - 1, 1)
    ratio = float(scores @ scores / expected)
    log_p = math.log(max(fdtrc(first, second, ratio), _LEAST_P))
    return Score(log_p, ratio * dof, dof, ratio * expected, expected, int(np.sign(scores[0])))

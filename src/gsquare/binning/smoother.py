"""Regression on continuous conditioners: splines in each, and surfaces for interactions."""

import itertools

import numpy as np
from scipy.interpolate import BSpline

from gsquare._jit import Floats, Ints
from gsquare.binning.groups import means, midranks, quantiles, split_until

# Limits on the basis. A larger basis follows finer detail, but its cost grows as its square.
_MOST_KNOTS = 30  # In one conditioner's spline.
_MOST_RADIAL = 256  # Roughly, the number of radial basis functions.
_MOST_PAIRED = 4  # Up to this many conditioners, each pair gets a tensor-product spline.
# A group gets its own fit if it has this many rows, and at least 1 / _MOST_GROUPS of all rows.
# Fitting more groups captures more interactions with them, but takes longer and is noisier.
_FEWEST_ROWS, _MOST_GROUPS = 60, 40
_PENALTIES = np.logspace(-4, 5, 19)  # The candidate ridge penalties, two for each power of ten.
_NORMAL_RANGE = 3.3  # Standard deviations between a normal's 5% and 95% quantiles.
# Basis functions are multiplied by these. The larger the factor, the less the ridge shrinks them.
_LINEAR_FACTOR, _SMOOTH_FACTOR = 10, 3
# Limits on outliers, in standard deviations. Larger limits follow heavy tails further, and give
# single rows more leverage. The radial functions' limit is soft: values beyond it are compressed.
_LINEAR_LIMIT, _PRODUCT_LIMIT, _RADIAL_LIMIT = 1e3, 30, 6


class Ridge:
    """Ridge regression on a fixed basis. Generalised cross-validation chooses the penalty."""

    def __init__(self, basis: Floats, weights: Floats) -> None:
        self._weights, self._n = weights, weights.sum()
        self._basis = basis - (basis @ weights / self._n)[:, None]
        scaled = self._basis * np.sqrt(weights)
        spectrum, self._axes = np.linalg.eigh(scaled @ scaled.T)
        self._spectrum = np.maximum(spectrum, 1e-9)
        self._shrinkage = self._spectrum / (self._spectrum + _PENALTIES[:, None])
        self.nbytes = self._basis.nbytes + self._axes.nbytes

    def __call__(self, target: Floats) -> Floats:
        mean = target @ self._weights / self._n
        weighted = (target - mean) * self._weights
        projections = self._basis @ weighted @ self._axes
        explained = (self._shrinkage * (2 - self._shrinkage)) @ (projections**2 / self._spectrum)
        free = np.maximum(self._n - 1 - self._shrinkage.sum(axis=1), 1e-9)
        best = np.argmin((weighted @ (target - mean) - explained) / free**2)
        coefficients = self._axes @ (projections * self._shrinkage[best] / self._spectrum)
        return np.asarray(mean + coefficients @ self._basis)


class Smoother:
    """Regresses a column on the conditioners, then refits the residuals in each large group."""

    def __init__(self, values: Floats, groups: Ints, weights: Floats) -> None:
        sizes = np.bincount(groups, weights)
        least = max(_FEWEST_ROWS, weights.sum() / _MOST_GROUPS)
        large = np.flatnonzero((sizes >= least) & (len(sizes) > 1))
        shifts = [groups == group for group in large]
        self._overall = Ridge(np.vstack([_basis(values, weights), *shifts]), weights)
        self._own = [
            (rows, Ridge(_basis(values[:, rows], weights[rows]), weights[rows]))
            for rows in map(np.flatnonzero, shifts)
        ]
        self.nbytes = self._overall.nbytes + sum(ridge.nbytes for _, ridge in self._own)

    def __call__(self, target: Floats) -> Floats:
        fit = self._overall(target)
        for rows, ridge in self._own:
            fit[rows] += ridge(target[rows] - fit[rows])
        return fit


def _basis(values: Floats, weights: Floats) -> Floats:
    """A row for each basis function. Smoother ones are larger, and so are penalised less."""
    n, one_group = weights.sum(), np.zeros(len(weights), np.int64)
    parts, scaled = [np.zeros((1, len(weights)))], []
    for column in values:
        low, middle, high = quantiles(column, weights, [0.05, 0.5, 0.95])
        if column.min() < column.max():
            scaled.append((column - middle) / ((high - low) / _NORMAL_RANGE or np.ptp(column)))
            finest = min(round(1.3 * n ** (1 / 3)), _MOST_KNOTS)
            parts.append(_splines(scaled[-1], weights, finest))
            parts.append(_SMOOTH_FACTOR * _splines(scaled[-1], weights, 3))
    compressed = _RADIAL_LIMIT * np.arcsinh(np.array(scaled) / _RADIAL_LIMIT)
    parts += [
        _LINEAR_FACTOR * np.clip(column, -_LINEAR_LIMIT, _LINEAR_LIMIT)[None] for column in scaled
    ]
    if len(scaled) > 1:
        clipped = np.clip(scaled, -_PRODUCT_LIMIT, _PRODUCT_LIMIT)
        parts += [(a * b)[None] for a, b in itertools.combinations(clipped, 2)]
        if len(scaled) <= _MOST_PAIRED:
            coarse = [_splines(column, weights, min(round(n**0.2) - 1, 5)) for column in scaled]
            for a, b in itertools.combinations(coarse, 2):
                parts.append(_SMOOTH_FACTOR * (a[:, None] * b).reshape(-1, len(weights)))
        # Gaussian radial basis functions, wide and narrow, centred on about √n cells of rows.
        most_rows = n / min(1.2 * n**0.5, _MOST_RADIAL) * 1.4
        ranks = np.array([midranks(column, weights, one_group) for column in compressed]) / n
        cells = split_until(one_group, ranks, weights, lambda sizes, _: sizes > most_rows)
        centres = means(cells, compressed, weights)
        distances = (
            (centres**2).sum(axis=0)[:, None]
            - 2 * centres.T @ compressed
            + (compressed**2).sum(axis=0)
        )
        radial = np.exp(-distances / len(scaled))
        parts.append(_SMOOTH_FACTOR * radial + radial**3)
    return np.vstack(parts)


def _splines(column: Floats, weights: Floats, n_pieces: int) -> Floats:
    """Cubic B-splines, with knots at quantiles that are closer together in the tails."""
    shares = (1 - np.cos(np.pi * np.arange(1, n_pieces) / n_pieces)) / 2
    knots = np.unique([column.min(), *quantiles(column, weights, shares), column.max()])
    padded = np.pad(knots, 3, mode="edge")
    return np.asarray(BSpline.design_matrix(column, padded, 3).T.toarray())

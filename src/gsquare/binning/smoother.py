"""Regression on continuous conditioners: splines in each, and surfaces for interactions."""

import itertools

import numpy as np
from scipy.interpolate import BSpline

from gsquare._jit import Floats, Ints
from gsquare.binning.groups import means, midranks, quantiles, split_until

_MOST_KNOTS = 30
_MOST_BUMPS = 256
_MOST_PAIRED = 4  # Up to this many conditioners, each pair gets a surface of its own.
_FEWEST_ROWS = 60  # For a group to get a fit of its own.
_MOST_GROUPS = 40
_PENALTIES = np.logspace(-4, 5, 19)


class Ridge:
    """Penalised least squares on a fixed basis, with the penalty chosen by GCV."""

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
    """Fits any column to the conditioners: over all rows, then what is left in each large group."""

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
    n, everyone = weights.sum(), np.zeros(len(weights), np.int64)
    parts, scaled = [np.zeros((1, len(weights)))], []
    for column in values:
        low, middle, high = quantiles(column, weights, [0.05, 0.5, 0.95])
        if column.min() < column.max():
            scaled.append((column - middle) / ((high - low) / 3.3 or np.ptp(column)))
            finest = min(round(1.3 * n ** (1 / 3)), _MOST_KNOTS)
            parts += [_splines(scaled[-1], weights, finest), 3 * _splines(scaled[-1], weights, 3)]
    tamed = 6 * np.arcsinh(np.array(scaled) / 6)
    parts += [10 * np.clip(column, -1e3, 1e3)[None] for column in scaled]
    if len(scaled) > 1:
        parts += [(a * b)[None] for a, b in itertools.combinations(np.clip(scaled, -30, 30), 2)]
        if len(scaled) <= _MOST_PAIRED:
            coarse = [_splines(column, weights, min(round(n**0.2) - 1, 5)) for column in scaled]
            for a, b in itertools.combinations(coarse, 2):
                parts.append(3 * (a[:, None] * b).reshape(-1, len(weights)))
        most_rows = n / min(1.2 * n**0.5, _MOST_BUMPS) * 1.4
        ranks = np.array([midranks(column, weights, everyone) for column in tamed]) / n
        cells = split_until(everyone, ranks, weights, lambda sizes, _: sizes > most_rows)
        centres = means(cells, tamed, weights)
        distances = (
            (centres**2).sum(axis=0)[:, None] - 2 * centres.T @ tamed + (tamed**2).sum(axis=0)
        )
        bumps = np.exp(-distances / len(scaled))
        parts.append(3 * bumps + bumps**3)
    return np.vstack(parts)


def _splines(column: Floats, weights: Floats, n_pieces: int) -> Floats:
    """Cubic B-splines, with knots at quantiles that crowd towards the thin tails."""
    shares = (1 - np.cos(np.pi * np.arange(1, n_pieces) / n_pieces)) / 2
    knots = np.unique([column.min(), *quantiles(column, weights, shares), column.max()])
    padded = np.pad(knots, 3, mode="edge")
    return np.asarray(BSpline.design_matrix(column, padded, 3).T.toarray())

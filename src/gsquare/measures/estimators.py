"""Models of a reference sample. Each gives the local information, in nats, at new points.

Points are rows of numbers. `x`, `y` and `z` list each role's columns.
"""

from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.special import digamma

from gsquare._jit import Floats
from gsquare.data.groups import compact

_POINTS_WORTH_THREADS = 5000  # A lower limit threads more searches, each with a start-up cost.


def _terms(x: list[int], y: list[int], z: list[int]) -> list[tuple[int, list[int]]]:
    """Information is a signed sum of log densities, over these sets of columns."""
    return [(1, x + y + z), (-1, x + z), (-1, y + z), (1, z)]


class Discrete:
    """Relative frequencies. Points hold codes from 1, or 0 for a level that was never seen."""

    def __init__(self, points: Floats, x: list[int], y: list[int], z: list[int], _k: int) -> None:
        codes = points.astype(np.int64)
        self._bases, self._tables = codes.max(axis=0) + 1, []
        for sign, columns in _terms(x, y, z):
            # Each column in turn maps (combination so far, code) to the next combination.
            combination, steps = np.ones(len(codes), np.int64), []
            for j in columns:
                keys, combination = compact(combination * self._bases[j] + codes[:, j])
                combination += 1  # 0 is kept for combinations that were never seen.
                steps.append((j, keys))
            with np.errstate(divide="ignore"):
                self._tables.append((sign, steps, np.log(np.bincount(combination))))

    def __call__(self, points: Floats, _own: bool) -> Floats:
        codes, local = points.astype(np.int64), np.zeros(len(points))
        for sign, steps, log_counts in self._tables:
            combination = np.ones(len(codes), np.int64)
            for j, keys in steps:
                wanted = combination * self._bases[j] + codes[:, j]
                found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
                combination = (found + 1) * (keys[found] == wanted)
            with np.errstate(invalid="ignore"):
                local += sign * log_counts[combination]
        return local


class Gaussian:
    """The normal distribution with the reference's mean and covariance."""

    def __init__(self, points: Floats, x: list[int], y: list[int], z: list[int], _k: int) -> None:
        self._mean, covariance = points.mean(axis=0), np.cov(points.T, bias=True)
        if np.linalg.matrix_rank(covariance, hermitian=True) < len(covariance):
            raise ValueError("One reference column is a linear function of others: drop it.")
        self._form, self._constant = np.zeros_like(covariance), 0.0
        for sign, columns in _terms(x, y, z):
            block = np.ix_(columns, columns)
            self._form[block] += sign * np.linalg.inv(covariance[block])
            self._constant += sign * np.linalg.slogdet(covariance[block])[1]

    def __call__(self, points: Floats, _own: bool) -> Floats:
        offsets = points - self._mean
        return np.asarray(
            -(self._constant + np.einsum("ij,ij->i", offsets @ self._form, offsets)) / 2
        )


class Neighbours:
    """Kraskov, Stögbauer and Grassberger's first estimator, with neighbours from the reference."""

    def __init__(self, points: Floats, x: list[int], y: list[int], z: list[int], k: int) -> None:
        if len(points) <= k:
            raise ValueError(f"k={k} needs more than {k} reference rows; there are {len(points)}.")
        self._k, self._n, self._joint = k, len(points), KDTree(points, balanced_tree=False)
        self._margins: list[tuple[int, list[int], Any]] = []
        for sign, columns in _terms(x, y, z)[1:]:
            margin = points[:, columns]
            index = KDTree(margin) if len(columns) > 1 else np.sort(margin, axis=0)
            self._margins.append((sign, columns, index))

    def __call__(self, points: Floats, own: bool) -> Floats:
        """If the points are the reference's `own`, each is left out of its neighbours."""
        workers = -1 if len(points) > _POINTS_WORTH_THREADS else 1
        distances, _ = self._joint.query(points, [self._k + own], p=np.inf, workers=workers)
        radii = np.ravel(distances)
        if not radii.all():
            raise ValueError(
                f"Some points coincide with {self._k} or more of the reference's, so KSG does not "
                'apply. Use estimator="discrete", or add noise the size of the rounding.'
            )
        radii *= 1 - 1e-10  # Count only what is strictly nearer.
        local = np.full(len(points), digamma(self._k))
        for sign, columns, index in self._margins:
            if len(columns) > 1:
                near = index.query_ball_point(
                    points[:, columns], radii, np.inf, workers=workers, return_length=True
                )
            elif columns:
                line, centres = index[:, 0], points[:, columns[0]]
                near = np.searchsorted(line, centres + radii, "right") - np.searchsorted(
                    line, centres - radii
                )
            else:
                near = self._n
            local += sign * digamma(near + 1 - own)
        return local

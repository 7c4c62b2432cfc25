"""Bins chosen for one query, so that a continuous conditioner is really conditioned on.

Any function of X and Z is independent of any function of Y and Z, given Z, if X and Y are. Coarse
strata break the test only as far as *both* still vary with Z inside them. So each side has its
trend taken out where it can, and strata are cut until what remains is too small to detect.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from gsquare._jit import Floats, Ints
from gsquare.binning.groups import midranks, quantiles, split_until
from gsquare.binning.smoother import Smoother
from gsquare.data.groups import combine, sums

_TIED_SHARE = 0.01  # With more of the rows at one value, subtracting a trend would break ties.
_FEWEST_TIED = 8
_SPIKE = 3.0  # A tied value this many times as common as its neighbours is a category.
_MOST_MODELLED = 6  # Categories of one column whose chances are fitted.
_ROUNDS = 5
_LOGISTIC_ROUNDS = 16
_LARGEST_STRATUM = 1.3  # Times the square root of the rows.
_MISFIT = 0.05  # The share of a side's variance assumed to follow Z unnoticed.
_TOLERATED = 0.5  # What leftover trends may add to G², in about its standard deviations.
_SMALLEST_SPLIT = 4


class Variable(NamedTuple):
    """Each row is in a category, numbered from 1, or else has category 0 and one of `values`."""

    categories: Ints
    values: Floats | None = None
    steps: Floats | None = None  # The rows' numbers, if they have too many ties to be detrended.

    def take(self, rows: Ints | slice) -> "Variable":
        values, steps = (None if part is None else part[rows] for part in (self.values, self.steps))
        return Variable(self.categories[rows], values, steps)


def measured(values: Floats, weights: Floats) -> Variable:
    """A continuous column. Its point masses, infinities and NaN become categories."""
    distinct, inverse = np.unique(values, return_inverse=True)
    totals, finite = sums(inverse, weights), np.isfinite(distinct)
    tied = finite & (totals >= max(_FEWEST_TIED, _TIED_SHARE * totals[finite].sum()))
    beside = np.pad(totals * finite, 1)
    special = ~finite | tied & (totals >= _SPIKE * np.maximum(beside[:-2], beside[2:]))
    centre = quantiles(distinct[finite], totals[finite], [0.5])[0] if finite.any() else 0.0
    values = np.where(finite[inverse], values, centre)
    steps = values if (tied & ~special).any() else None
    return Variable((special * special.cumsum())[inverse], values, steps)


class Side(NamedTuple):
    """X or Y, seen against one Z."""

    variable: Variable  # With its trend taken out, where that is possible.
    trends: Floats  # The ways in which it still varies with Z, in units of its noise.

    @property
    def nbytes(self) -> int:
        return 2 * self.variable.categories.nbytes + self.trends.nbytes


class Conditioning:
    """The work on one conditioning set, which all of its tests share."""

    def __init__(self, given: Sequence[Variable], weights: Floats) -> None:
        self.weights, n = weights, weights.sum()
        self._strata = combine([variable.categories for variable in given], len(weights))
        self._smooth, self.nbytes = None, 2 * weights.nbytes
        if values := [variable.values for variable in given if variable.values is not None]:
            self._values = np.array(values)
            self._smooth = Smoother(self._values, self._strata, weights)
            self._ranks = np.array([midranks(v, weights, 0 * self._strata) / n for v in values])
            self.nbytes += self._smooth.nbytes + 2 * self._ranks.nbytes

    def side(self, variable: Variable) -> Side:
        if self._smooth is None:
            return Side(variable, np.empty((0, len(self.weights))))
        totals = sums(variable.categories, self.weights)
        common = np.flatnonzero((totals > 0) & (totals >= np.sort(totals)[-_MOST_MODELLED:][0]))
        modelled = common[1:] if len(common) <= 2 else common[: 2 * _MOST_MODELLED]
        trends = [self._chance(variable.categories == k, self._smooth) for k in modelled]
        if variable.steps is not None:
            location, scale = _location_and_scale(variable.steps, self.weights, self._smooth)
            trends += [location / np.average(scale, weights=self.weights), np.log(scale)]
        elif variable.values is not None and len(rows := np.flatnonzero(variable.categories == 0)):
            smooth, weights, values = self._smooth, self.weights[rows], variable.values.copy()
            if len(rows) < len(values):  # A point mass would pull the fit away from the rest.
                smooth = Smoother(self._values[:, rows], self._strata[rows], weights)
            location, scale = _location_and_scale(values[rows], weights, smooth)
            values[rows] = (values[rows] - location) / scale
            variable = variable._replace(values=values)
        return Side(variable, np.array(trends).reshape(len(trends), len(self.weights)))

    def _chance(self, event: np.ndarray, smooth: Smoother) -> Floats:
        """The fitted chance of an event, on the scale at which its noise has variance 1."""
        share = np.average(event, weights=self.weights)
        last = np.full(len(event), np.log(share / (1 - share)))
        log_odds = smooth(last + (event - share) / (share * (1 - share)) ** 0.5 * 2)
        # Logistic regression with one weight for all rows, so that the smoother can be reused.
        for turn in range(_LOGISTIC_ROUNDS):
            ahead = log_odds + (log_odds - last) * turn / (turn + 3)
            last, log_odds = log_odds, smooth(ahead + 5 * (event - expit(ahead)))
        return np.asarray(2 * np.arcsin(np.sqrt(expit(log_odds))))

    def strata(self, xs: Sequence[Side], ys: Sequence[Side]) -> Ints:
        """Strata within which X's and Y's trends are too small to look like dependence."""
        n_x = sum(len(side.trends) for side in xs)

        def too_coarse(sizes: Floats, variances: Floats) -> np.ndarray:
            x, y = variances[:n_x].sum(axis=0), variances[n_x:].sum(axis=0)
            # The strata's excesses add up, while their noise grows only as a square root.
            excess = sizes * (x * y + _MISFIT * (x + y)) * len(sizes) ** 0.5
            return np.asarray((excess > _TOLERATED) & (sizes >= _SMALLEST_SPLIT))

        strata, largest = self._strata, _LARGEST_STRATUM * self.weights.sum() ** 0.5
        if len(trends := np.vstack([side.trends for side in (*xs, *ys)])):
            strata = split_until(strata, trends, self.weights, too_coarse)
        if self._smooth:
            strata = split_until(strata, self._ranks, self.weights, lambda n, _: n > largest)
        return strata

    def bins(self, side: Side, strata: Ints, n_bins: int | None) -> Ints:
        """Each row's bin by rank within its stratum, from 0; its category follows the last bin."""
        categories, values, _ = side.variable
        if values is None:
            return categories
        weights = self.weights * (categories == 0)
        sizes = np.maximum(sums(strata, weights), 1)[strata]
        counts = n_bins or np.clip(np.round(sizes**0.25), 2, 3 if self._smooth else 6)
        bins = (midranks(values, weights, strata) * counts / sizes).astype(np.int64)
        return np.where(categories, np.max(counts) + categories - 1, bins).astype(np.int64)


def _location_and_scale(values: Floats, weights: Floats, smooth: Smoother) -> tuple[Floats, Floats]:
    """Huber's regression, so that outliers cannot bend it; then one for the noise's size."""
    if not np.ptp(values):
        return values, np.ones(len(values))
    location = smooth(np.clip(values, *quantiles(values, weights, [0.01, 0.99])))
    for turn in range(_ROUNDS):
        residuals = values - location
        if turn % 2 == 0:
            typical = quantiles(abs(residuals), weights, [0.8])[0] + 1e-12 * np.ptp(values)
        location = smooth(location + np.clip(residuals, -3 * typical, 3 * typical))
    return location, np.exp(smooth(np.log(abs(values - location) + typical / 4)))

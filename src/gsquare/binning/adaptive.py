"""Bins chosen for one query, so that binning a continuous conditioner creates no dependence.

If X and Y are independent given Z, so are any function of (X, Z) and any function of (Y, Z).
Coarse strata bias the test only if *both* X and Y still vary with Z inside them. So the trend in Z
is removed from each where possible, and strata are split until what remains is too small to detect.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from gsquare._jit import Floats, Ints
from gsquare.binning.groups import midranks, quantiles, split_until
from gsquare.binning.smoother import Smoother
from gsquare.data.groups import combine, sums

# A value is heavily tied if it has this share of the rows, and at least this many. Subtracting a
# trend would break such ties and put Z into the ranks. Lower limits leave more trends in place.
_TIED_SHARE, _FEWEST_TIED = 0.01, 8
# A tied value this many times as common as its neighbours is a point mass, and becomes a category.
# A lower ratio would also catch rounded measurements, whose order would be lost.
_SPIKE = 3.0
_MOST_MODELLED = 6  # The commonest categories whose probabilities are fitted. Each costs a fit.
# Iterations of the robust and the logistic regression. More converge further, at one fit each.
_HUBER_ROUNDS, _LOGISTIC_ROUNDS = 5, 16
_LOGISTIC_STEP = 5  # Newton's step where p(1 − p) is 0.2. Larger steps are faster, but overshoot.
# Residuals are clipped at this multiple of this quantile of their size. Clipping less follows
# sharp trends better, and resists outliers less.
_HUBER_LIMIT, _HUBER_QUANTILE = 3, 0.8

# These decide how finely strata are split. Finer strata leave less confounding, and cost power.
_LARGEST_STRATUM = 1.3  # In rows, as a multiple of √n.
_MISFIT = 0.05  # The share of X's or Y's variance assumed to depend on Z without being fitted.
_TOLERATED = 0.5  # The bias allowed in G², roughly in null standard deviations.
_SMALLEST_SPLIT = 4  # A stratum with fewer rows is not split.

# The most bins of X or Y, with and without a continuous conditioner. More bins detect finer
# patterns, and spend more degrees of freedom in every stratum.
_MOST_BINS_SMOOTHED, _MOST_BINS = 3, 6


class Variable(NamedTuple):
    """Each row is in a category, numbered from 1, or else has category 0 and one of `values`."""

    categories: Ints
    values: Floats | None = None
    steps: Floats | None = None  # The numeric values, if they have too many ties to be detrended.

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
    """X or Y after it has been regressed on one conditioning set."""

    variable: Variable  # With its trend taken out, where that is possible.
    trends: Floats  # Its remaining fitted trends in Z, in standard deviations of its noise.

    @property
    def nbytes(self) -> int:
        return 2 * self.variable.categories.nbytes + self.trends.nbytes


class Conditioning:
    """The strata and smoother of one conditioning set, which all of its tests share."""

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
        trends = [self._probability(variable.categories == k, self._smooth) for k in modelled]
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

    def _probability(self, event: np.ndarray, smooth: Smoother) -> Floats:
        """An event's fitted probability, arcsine-transformed so that its noise has variance 1."""
        share = np.average(event, weights=self.weights)
        last = np.full(len(event), np.log(share / (1 - share)))
        log_odds = smooth(last + (event - share) / (share * (1 - share)) ** 0.5 * 2)
        # Logistic regression with one weight for all rows, so that the smoother can be reused.
        for turn in range(_LOGISTIC_ROUNDS):
            ahead = log_odds + (log_odds - last) * turn / (turn + 3)
            last, log_odds = log_odds, smooth(ahead + _LOGISTIC_STEP * (event - expit(ahead)))
        return np.asarray(2 * np.arcsin(np.sqrt(expit(log_odds))))

    def strata(self, xs: Sequence[Side], ys: Sequence[Side]) -> Ints:
        """Strata within which X's and Y's trends are too small to look like dependence."""
        n_x = sum(len(side.trends) for side in xs)

        def too_coarse(sizes: Floats, variances: Floats) -> np.ndarray:
            x, y = variances[:n_x].sum(axis=0), variances[n_x:].sum(axis=0)
            # Bias in G² adds up over the strata, while its noise grows only as a square root.
            excess = sizes * (x * y + _MISFIT * (x + y)) * len(sizes) ** 0.5
            return np.asarray((excess > _TOLERATED) & (sizes >= _SMALLEST_SPLIT))

        strata, largest = self._strata, _LARGEST_STRATUM * self.weights.sum() ** 0.5
        if len(trends := np.vstack([side.trends for side in (*xs, *ys)])):
            strata = split_until(strata, trends, self.weights, too_coarse)
        if self._smooth:
            strata = split_until(strata, self._ranks, self.weights, lambda n, _: n > largest)
        return strata

    def bins(self, side: Side, strata: Ints, n_bins: int | None) -> Ints:
        """Each row's bin by rank within its stratum. Categories are numbered after the bins."""
        categories, values, _ = side.variable
        if values is None:
            return categories
        weights = self.weights * (categories == 0)
        sizes = np.maximum(sums(strata, weights), 1)[strata]
        most = _MOST_BINS_SMOOTHED if self._smooth else _MOST_BINS
        counts = n_bins or np.clip(np.round(sizes**0.25), 2, most)
        bins = (midranks(values, weights, strata) * counts / sizes).astype(np.int64)
        return np.where(categories, np.max(counts) + categories - 1, bins).astype(np.int64)


def _location_and_scale(values: Floats, weights: Floats, smooth: Smoother) -> tuple[Floats, Floats]:
    """Fit the location by Huber's robust regression, then the scale from its residuals."""
    if not np.ptp(values):
        return values, np.ones(len(values))
    location = smooth(np.clip(values, *quantiles(values, weights, [0.01, 0.99])))
    for turn in range(_HUBER_ROUNDS):
        residuals = values - location
        if turn % 2 == 0:
            typical = quantiles(abs(residuals), weights, [_HUBER_QUANTILE])[0] + 1e-12 * np.ptp(
                values
            )
        limit = _HUBER_LIMIT * typical
        location = smooth(location + np.clip(residuals, -limit, limit))
    return location, np.exp(smooth(np.log(abs(values - location) + typical / 4)))

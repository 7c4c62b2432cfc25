"""Puts a column of numbers on a standard scale that no outlier, unit or direction can affect."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.data.quantiles import quantiles

N_KNOTS = 25  # Gives 24 intervals, which splines of 1, 2, 3, 4, 6, 8, 12 or 24 pieces share evenly.
_OUTERMOST_KNOT = 3.5  # As a normal score. Further out, too few rows are left to fit a curve.
# The unit comes from the quantiles near this normal score. A higher one copes with more ties in
# the middle, and resists fewer outliers.
_SCALE_KNOT = 1.2
# Standardised values are compressed by a logarithm beyond the first, and clipped at the second.
# Wider ranges keep linear relations linear further out, and give outliers more leverage.
_LINEAR_RANGE, _FULL_RANGE = 4.0, 12.0
# A value with this share of the rows gets its own feature. A lower share fits more such values.
_POINT_MASS = 0.1


class Scale(NamedTuple):
    centre: float
    unit: float
    knots: Floats  # These and the point masses are on the standard scale.
    point_masses: Floats

    def standardise(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            standard = (values - self.centre) / self.unit
        far = abs(standard) > _LINEAR_RANGE
        compressed = _LINEAR_RANGE + np.log1p(abs(standard[far]) - _LINEAR_RANGE)
        standard[far] = np.copysign(np.minimum(compressed, _FULL_RANGE), standard[far])
        return standard


def knot_scores(weight: int) -> Floats:
    """Normal scores, evenly spaced as far out as one or two rows reach."""
    outermost = min(NormalDist().inv_cdf(1 - 1.5 / max(weight, 10)), _OUTERMOST_KNOT)
    return np.linspace(-outermost, outermost, N_KNOTS)


def knot_shares(weight: int) -> Floats:
    return np.array([NormalDist().cdf(score) for score in knot_scores(weight)])


def scale_of(values: Floats, totals: Ints) -> Scale:
    """From the numbers that occur, rising, and the weight of each."""
    finite, weight = values[np.isfinite(values)], int(totals.sum())
    if not len(finite):
        return Scale(0.0, 1.0, np.zeros(N_KNOTS), np.empty(0))
    scores, shares = knot_scores(weight), knot_shares(weight)
    knots = quantiles(values, totals, shares)
    inner = knots[np.isfinite(knots)]
    knots = np.clip(knots, *(inner[[0, -1]] if len(inner) else (0, 0)))
    # Ties can fill the middle, and then the first wider span sets the unit.
    upper = scores >= _SCALE_KNOT
    spans = (knots - knots[::-1])[upper] / (2 * scores[upper])
    unit = next((span for span in [*spans, np.ptp(finite) / 4] if span > 0), 1.0)
    scale = Scale(knots[N_KNOTS // 2], unit, knots, np.empty(0))
    tied = shares[knots.searchsorted(knots, "right") - 1] - shares >= _POINT_MASS
    masses = scale.standardise(np.unique(knots[tied]))
    return scale._replace(knots=scale.standardise(knots), point_masses=masses)

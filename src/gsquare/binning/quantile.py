"""Bins of equal frequency, the same for every query."""

import itertools

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.data.sources import MISSING, Column, narrowed


def cut_points(values: Floats, weights: Ints, n_bins: int) -> Floats:
    """Cuts at the quantiles 1/n_bins, 2/n_bins, ...; a value equal to a cut falls below it.

    Ties stay together, so there may be fewer bins. A value that fills a bin or more gets its own.
    """
    seen = ~np.isnan(values)
    distinct, inverse = np.unique(values[seen], return_inverse=True)
    if len(distinct) < 2:
        return np.empty(0)
    totals = np.bincount(inverse, weights[seen])
    ends = totals.cumsum()
    places = (ends[-1] - 1) * np.arange(1, n_bins) / n_bins
    below, above = (np.searchsorted(ends, f(places), side="right") for f in (np.floor, np.ceil))
    with np.errstate(invalid="ignore"):
        between = distinct[below] + (distinct[above] - distinct[below]) * (places % 1)
    cuts = np.where(between < distinct[above], between, distinct[below])
    heavy = np.flatnonzero(totals[1:] * n_bins >= ends[-1])
    cuts = np.unique([*cuts, *distinct[heavy]])
    # Drop the cuts that would leave a bin empty.
    passed, first = np.unique(np.searchsorted(distinct, cuts, side="right"), return_index=True)
    return np.asarray(cuts[first[passed < len(distinct)]])


def cut(values: Floats, cuts: Floats) -> Column:
    """The values' bins, labelled as intervals."""
    codes = np.where(np.isnan(values), MISSING, np.searchsorted(cuts, values))
    bounds = [-np.inf, *cuts, np.inf]
    digits = next(d for d in range(4, 18) if len({f"{c:.{d}g}" for c in cuts}) == len(cuts))
    labels = [f"({low:.{digits}g}, {high:.{digits}g}]" for low, high in itertools.pairwise(bounds)]
    return narrowed(codes, labels, declared=True)

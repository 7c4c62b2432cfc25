"""Bins of equal frequency, the same for every query."""

import functools
import itertools
from collections.abc import Callable, Collection, Hashable, Mapping

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.data.columns import MISSING, Column, narrowed
from gsquare.data.numbers import as_floats


def cut_points(values: Floats, weights: Ints, n_bins: int) -> Floats:
    """Cuts at the quantiles 1/n_bins, 2/n_bins, ...; a value equal to a cut falls below it.

    Ties stay together, so there may be fewer bins. A value that fills a bin or more gets its own.
    """
    distinct, inverse = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        return np.empty(0)
    totals = np.bincount(inverse, weights)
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


def symmetric_cuts(values: Floats, totals: Ints, n_bins: int) -> Floats:
    """Cuts that give the same bins if the column's order is reversed.

    Tied values that straddle a quantile go to the side that holds most of their weight.
    """
    ends, turns = totals.cumsum(), np.arange(1, n_bins if len(values) else 0)
    bounds = totals.sum() * turns
    straddling = np.searchsorted(n_bins * ends, bounds, "right")
    excess = n_bins * (2 * ends - totals)[straddling] - 2 * bounds
    last_below = straddling - ((excess > 0) | (excess == 0) & (2 * turns < n_bins))
    inner = (last_below >= 0) & (last_below < len(values) - 1)
    return np.unique(values[last_below[inner]])


def cut(column: Column, cuts: Floats) -> Column:
    """The column's bins, labelled as intervals."""
    bounds = [-np.inf, *cuts, np.inf]
    digits = next(d for d in range(4, 18) if len({f"{c:.{d}g}" for c in cuts}) == len(cuts))
    labels = [f"({low:.{digits}g}, {high:.{digits}g}]" for low, high in itertools.pairwise(bounds)]
    bins = np.append(np.searchsorted(cuts, np.asarray(as_floats(column.labels))), MISSING)
    return narrowed(bins[column.codes], labels, declared=True, ordered=True)


def bin_changes(
    cuts: Mapping[Hashable, Floats], nominal: Collection[Hashable]
) -> dict[Hashable, Callable[[Column], Column]]:
    """For `Table.changed`: cuts some columns into bins, and makes others unordered categories."""
    binned = {name: functools.partial(cut, cuts=own) for name, own in cuts.items()}
    return {**dict.fromkeys(nominal, _as_nominal), **binned}


def _as_nominal(column: Column) -> Column:
    return column._replace(declared=True, ordered=False)

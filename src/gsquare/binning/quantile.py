"""Bins of equal frequency, the same for every query."""

import itertools
from collections.abc import Collection, Hashable, Mapping

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.data.columns import MISSING, Column, narrowed
from gsquare.data.numbers import numeric_labels
from gsquare.data.table import Table

Spread = tuple[Floats, Ints]


def spread(column: Column, weights: Ints | None) -> Spread:
    """The numbers that occur in a column, rising, and the weight of each."""
    values, totals = np.asarray(numeric_labels(column)), column.totals(weights)
    order = np.argsort(values)
    order = order[totals[order] > 0]
    return values[order], totals[order].astype(np.int64)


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


def cut(column: Column, cuts: Floats) -> Column:
    """The column's bins, labelled as intervals."""
    bounds = [-np.inf, *cuts, np.inf]
    digits = next(d for d in range(4, 18) if len({f"{c:.{d}g}" for c in cuts}) == len(cuts))
    labels = [f"({low:.{digits}g}, {high:.{digits}g}]" for low, high in itertools.pairwise(bounds)]
    bins = np.append(np.searchsorted(cuts, np.asarray(numeric_labels(column))), MISSING)
    return narrowed(bins[column.codes], labels, declared=True)


def with_bins(
    cuts: Mapping[Hashable, Floats], declared: Collection[Hashable], table: Table
) -> Table:
    """The table with some columns cut into bins, and others declared to be categories."""
    columns = list(table.columns)
    for j, name in enumerate(table.names.labels):
        if name in cuts:
            columns[j] = cut(columns[j], cuts[name])
        elif name in declared:
            columns[j] = columns[j]._replace(declared=True)
    return table._replace(columns=columns)

"""Weighted summaries of rows in numbered groups, and cuts that refine the groups."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gsquare._jit import Floats, Ints
from gsquare.data.groups import sums

# Smaller variances and offsets are rounding error, so they do not split a group.
_ZERO_VARIANCE, _ZERO_OFFSET = 1e-12, 1e-9


def means(groups: Ints, features: Floats, weights: Floats) -> Floats:
    """The weighted means, with a row for each feature and a column for each group."""
    totals = [sums(groups, weights * feature) for feature in features]
    return np.array(totals) / sums(groups, weights)


def midranks(values: Floats, weights: Floats, groups: Ints) -> Floats:
    """Each value's rank within its group: the weight below it, plus half the weight tied to it."""
    order = np.argsort(values)
    order = order[np.argsort(groups[order].astype(np.min_scalar_type(groups.max())), kind="stable")]
    changes = (np.diff(values[order]) != 0) | (np.diff(groups[order]) != 0)
    ties = np.concatenate([[0], changes.cumsum()])
    tied, sizes = sums(ties, weights[order]), sums(groups, weights)
    ranks = np.empty(len(values))
    ranks[order] = (tied.cumsum() - tied / 2)[ties]
    return np.asarray(ranks - (sizes.cumsum() - sizes)[groups])


def quantiles(values: Floats, weights: Floats, shares: Floats | list[float]) -> Floats:
    order = np.argsort(values)
    ends = weights[order].cumsum()
    return np.asarray(values[order[np.searchsorted(ends, np.multiply(shares, ends[-1]))]])


def split_until(
    groups: Ints,
    features: Floats,
    weights: Floats,
    too_coarse: Callable[[Floats, Floats], NDArray[np.bool_]],
) -> Ints:
    """Split groups in two for as long as `too_coarse(sizes, variances)` selects them.

    A group is split at the mean of the feature that has the largest variance within it.
    """
    rows = np.arange(len(groups))
    while True:
        offsets = features - means(groups, features, weights)[:, groups]
        # Rounded, so that the order of the rows cannot break a tie between features.
        variances = means(groups, offsets**2, weights).astype(np.float32).astype(np.float64)
        splitting = too_coarse(sums(groups, weights), variances) & (
            variances.max(axis=0) > _ZERO_VARIANCE
        )
        if not splitting.any():
            return groups
        upper = splitting[groups] & (offsets[variances.argmax(axis=0)[groups], rows] > _ZERO_OFFSET)
        groups = np.where(upper, len(splitting) + splitting.cumsum()[groups] - 1, groups)

"""How far a distribution is from products of its margins: Kirkwood's and the ouroboros.

These are divergences from an approximation, not from a fitted model, so they have no p-value.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from scipy.special import rel_entr

from gsquare._checks import check_integer
from gsquare._jit import Floats
from gsquare._names import Columns, Names
from gsquare.data.stored.lazy import open_table
from gsquare.measures.samples import Sample

MAX_CELLS = 2**24  # Bounds memory: each array of the joint distribution then takes 128 MB.
MAX_WORK = 2**31  # Bounds time, as the number of cells times the number of margins.
_LEAST_WORK = 2**12  # A margin's overhead in Python, counted as this many cells.
_SUM_TOLERANCE = 1e-6  # Lets probabilities that were rounded to single precision sum to 1.

Groups = Iterable[Columns] | None
Exponents = dict[int, float]  # For each size of margin.


class Probabilities:
    """A joint distribution in place of samples: an array with an axis for each variable."""

    def __init__(self, table: Any, names: Iterable[Any] | None = None) -> None:
        self.table = np.array(table, np.float64)
        self.names = Names(range(self.table.ndim) if names is None else names)
        if len(self.names) != self.table.ndim:
            raise ValueError(f"There are {len(self.names)} names for {self.table.ndim} axes.")
        if not ((self.table >= 0).all() and abs(self.table.sum() - 1) < _SUM_TOLERANCE):
            raise ValueError(
                f"Probabilities must be at least 0 and sum to 1, not {self.table.sum():g}."
            )


def kirkwood(
    data: Any,
    groups: Groups = None,
    given: Columns = None,
    order: int | None = None,
    **options: Any,
) -> float:
    """The divergence from the normalised Kirkwood approximation of this order.

    Args:
        data: A table of samples, or `Probabilities`.
        groups: The variables, each a column or a list of them; by default all not in `given`.
        order: The largest margin used, from 0 to n - 1 (the default). 1 gives total correlation.
    """
    return _divergence(_joint(data, groups, given, options), _kirkwood_exponents, order)


def ouroboros(
    data: Any,
    groups: Groups = None,
    given: Columns = None,
    order: int | None = None,
    **options: Any,
) -> float:
    """The divergence from the normalised ouroboros approximation; arguments as for `kirkwood`.

    `order`, from 1 to n - 2 (the default), is how many variables feed each of the others.
    """
    return _divergence(_joint(data, groups, given, options), _ouroboros_exponents, order)


def kirkwood_approximation(
    data: Any,
    groups: Groups = None,
    order: int | None = None,
    normalise: bool = True,
    **options: Any,
) -> Floats:
    """The product of margins itself: an axis for each group, with levels in sorted order."""
    joint = _joint(data, groups, None, options)
    product = _product(joint, _kirkwood_exponents(joint.ndim - 1, order))[0]
    return np.asarray(product / product.sum() if normalise else product)


def lancaster_approximation(
    data: Any, groups: Groups = None, order: int | None = None, **options: Any
) -> Floats:
    """The additive counterpart of Kirkwood's product. It sums to 1, but can be negative."""
    joint = _joint(data, groups, None, options)
    singles = [margin for _, margin in _margins(joint, {1: 1})]
    n = len(singles)
    coefficients = _kirkwood_exponents(n, order)
    coefficients[0] = 1 - sum(math.comb(n, size) * c for size, c in coefficients.items())
    total = np.zeros(joint.shape)
    for axes, margin in _margins(joint, coefficients):
        rest = (single for axis, single in enumerate(singles, 1) if axis not in axes)
        total += coefficients[len(axes)] * math.prod(rest, start=margin)
    return np.asarray(total[0])


def _order(order: int | None, lowest: int, highest: int) -> int:
    if order is not None and check_integer("order", order, lowest) > highest:
        raise ValueError(f"order must be from {lowest} to {highest} here, not {order}.")
    return highest if order is None else int(order)


def _kirkwood_exponents(n: int, order: int | None) -> Exponents:
    k = _order(order, 0, n - 1)
    if n == 1 and order is None:
        return {1: 1}
    return {
        size: (-1) ** (k - size) * math.comb(n - size - 1, k - size) for size in range(1, k + 1)
    }


def _ouroboros_exponents(n: int, order: int | None) -> Exponents:
    if n < 3:
        raise ValueError(f"The ouroboros needs at least 3 variables, not {n}.")
    k = _order(order, 1, n - 2)
    return {k + 1: n / math.comb(n, k + 1), k: -n / math.comb(n, k)}


def _divergence(
    joint: Floats, exponents: Callable[[int, int | None], Exponents], order: int | None
) -> float:
    axes = tuple(range(1, joint.ndim))
    joint = joint[joint.any(axis=axes)]
    strata = joint.sum(axis=axes, keepdims=True)
    product = _product(joint / strata, exponents(len(axes), order))
    approximation = strata * product / product.sum(axis=axes, keepdims=True)
    return max(float(rel_entr(joint, approximation).sum()) / math.log(2), 0.0)


def _margins(joint: Floats, sizes: Exponents) -> Iterator[tuple[tuple[int, ...], Floats]]:
    axes = range(1, joint.ndim)
    count = sum(math.comb(len(axes), size) for size in sizes)
    if count * max(joint.size, _LEAST_WORK) > MAX_WORK:
        raise ValueError(
            f"{count:,} margins of {joint.size:,} cells are above the limit of {MAX_WORK:,} in "
            "all. Lower the order, or use fewer groups."
        )
    for kept in (kept for size in sizes for kept in itertools.combinations(axes, size)):
        yield kept, joint.sum(axis=tuple(set(axes) - set(kept)), keepdims=True)


def _product(joint: Floats, exponents: Exponents) -> Floats:
    """The product of the margins raised to their exponents; 0 wherever a margin is 0."""
    logs = np.zeros(joint.shape)
    for axes, margin in _margins(joint, exponents):
        logs += np.where(margin > 0, exponents[len(axes)] * np.log(margin + (margin == 0)), -np.inf)
    return np.exp(logs)


def _joint(data: Any, groups: Groups, given: Columns, options: dict[str, Any]) -> Floats:
    """Probabilities with an axis for the strata, then one for each group."""
    if not isinstance(data, Probabilities):
        data = open_table(data, options.pop("weights", None), min_columns=1)
    if groups is None:
        conditioners = data.names.find_all(given)
        groups = [[name] for j, name in enumerate(data.names.labels) if j not in conditioners]
    roles = {"given": given} | {f"group {i}": group for i, group in enumerate(groups)}
    if isinstance(data, Probabilities):
        parts = data.names.find_disjoint(**roles)
        used = [axis for part in parts for axis in part]
        table = np.moveaxis(data.table, used, range(len(used)))
        table = table.sum(axis=tuple(range(len(used), table.ndim)))
        return np.reshape(
            table, [math.prod(data.table.shape[axis] for axis in part) for part in parts]
        )
    sample = Sample(data, options, **roles)
    codes, counts = sample.cells()
    places = tuple(map(sample.data.number, sample.groups, codes))
    shape = [int(place.max()) + 1 for place in places]
    if math.prod(shape) > MAX_CELLS:
        raise ValueError(
            f"The product of the groups' levels has {math.prod(shape):,} cells, above the limit of "
            f"{MAX_CELLS:,}. Use fewer groups, or merge levels."
        )
    joint = np.zeros(shape)
    joint[places] = counts / counts.sum()
    return joint

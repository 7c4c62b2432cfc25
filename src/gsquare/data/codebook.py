"""What is known about a table's columns without its rows: their levels, codes and totals."""

import functools
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gsquare._jit import Floats, Ints
from gsquare._names import Names
from gsquare.data.columns import MISSING, SMALL_CODES, Labels, as_list
from gsquare.data.groups import combine, compact, representatives
from gsquare.data.kinds import Kind, Profile, default_max_levels, kind_of

MISSING_POLICIES = ("drop", "category", "raise")


class Coding(NamedTuple):
    """How many codes each column has; then, column after column, each code's weight and label."""

    sizes: Ints
    totals: Ints
    label_of_code: Ints  # A place among the column's labels, or `MISSING`, which comes last.


def _label_ranks(labels: Labels) -> Ints:
    """Each label's place in their order, if they have one; then an entry for `MISSING`."""
    ranks = np.full(len(labels.values) + 1, MISSING)
    if (keys := labels.sort_keys()) is not None:
        ranks[keys.argsort()] = np.arange(len(keys))
    return ranks


class Codebook:
    """Only the levels that occur have codes, and "missing" has the last.

    Attributes:
        sizes: How many codes each column has.
        kept: How many of them a test keeps: all, or all but "missing".
        totals: The total weight of each code; column j's start at `first_code[j]`.
    """

    def __init__(
        self, names: Names, labels: Sequence[Labels], coding: Coding, n_rows: int, missing: str
    ) -> None:
        self.names, self.n_rows, self.missing, self._labels = names, n_rows, missing, labels
        self.sizes, self.totals, self._label_of_code = coding
        ends = self.sizes.cumsum()
        self.first_code = ends - self.sizes
        self.has_missing = self._label_of_code[ends - 1] == MISSING
        self.kept = self.sizes - self.has_missing if missing == "drop" else self.sizes
        self.drops_rows = self.kept < self.sizes

    @functools.cached_property
    def total_weight(self) -> int:
        return int(self.totals_of(0).sum())

    def totals_of(self, column: int) -> Ints:
        return self.totals[self.first_code[column] :][: self.sizes[column]]

    @functools.cached_property
    def observed_weights(self) -> Ints:
        """`observed` for every column."""
        dropped: Ints = self.totals[self.first_code + self.sizes - 1] * self.drops_rows
        return self.total_weight - dropped

    def observed(self, column: int) -> int:
        """The total weight of the rows that tests of this column keep."""
        return int(self.observed_weights[column])

    @functools.cached_property
    def entropies(self) -> Floats:
        """Each column's entropy in nats, over the codes that tests keep."""
        totals = self.totals.astype(np.float64)
        totals[(self.first_code + self.kept)[self.drops_rows]] = 0
        n = np.maximum(np.add.reduceat(totals, self.first_code), 1)
        sums = np.add.reduceat(totals * np.log(np.maximum(totals, 1)), self.first_code)
        return np.log(n) - sums / n

    @property
    def _shares_labels(self) -> bool:
        """Whether one `Labels` serves every column, as it does for a matrix of bytes."""
        return self._labels[0] is self._labels[-1]

    def profile(self, column: int) -> Profile:
        labels, start = self._labels[column], self.first_code[column]
        present = slice(start, start + self.sizes[column] - self.has_missing[column])
        values, used = labels.values, self._label_of_code[present]
        values = values[used] if isinstance(values, np.ndarray) else [values[i] for i in used]
        return Profile.of(labels._replace(values=values), int(self.totals[present].sum()))

    @functools.cached_property
    def kinds(self) -> list[Kind]:
        return self.find_kinds(default_max_levels(self.total_weight))

    def find_kinds(self, max_levels: float) -> list[Kind]:
        # Columns of bytes that have equally many levels are of one kind.
        groups = compact(self.sizes)[1] if self._shares_labels else np.arange(len(self.sizes))
        kinds = [kind_of(self.profile(j), max_levels) for j in representatives(groups)]
        return list(np.array(kinds, object)[groups])

    @functools.cached_property
    def ranks(self) -> Ints:
        """Each code's place in its column's order; -1 for "missing", and if there is no order."""
        keys = self._label_of_code.copy()  # Small codes are in order as they are.
        bounds = [0, len(keys)] if self._shares_labels else [*self.first_code.tolist(), len(keys)]
        for labels, start, stop in zip(self._labels, bounds, bounds[1:], strict=False):
            if labels.declared:  # The labels are listed in their order, if they have one.
                if not labels.ordered:
                    keys[start:stop] = MISSING
            elif labels.values is not SMALL_CODES:
                keys[start:stop] = _label_ranks(labels)[keys[start:stop]]
        if keys.max() == MISSING:
            return keys
        column = np.repeat(np.arange(len(self.sizes)), self.sizes)
        order = np.lexsort((keys, keys == MISSING, column))
        ranks = np.empty_like(keys)
        ranks[order] = np.arange(len(keys)) - self.first_code[column]
        return np.where(keys == MISSING, MISSING, ranks)

    @functools.cached_property
    def unordered(self) -> NDArray[np.bool_]:
        """Which columns have no order, and enough levels for that to matter."""
        return (np.maximum.reduceat(self.ranks, self.first_code) < 0) & (self.kept > 2)

    def levels(self, column: int) -> list[Any]:
        """The label of each code; None stands for missing."""
        start = self.first_code[column]
        labels = [*as_list(self._labels[column].values), None]
        return [labels[i] for i in self._label_of_code[start : start + self.sizes[column]]]

    def declared_levels(self, column: int) -> list[Any]:
        """The categories of a categorical column, used or not; otherwise none."""
        values, declared, _ = self._labels[column]
        return as_list(values) if declared else []

    def declares_order(self, column: int) -> bool:
        return self._labels[column].ordered

    def level_order(self, column: int) -> list[int]:
        """The codes as people list them: as declared or else sorted, and missing last."""
        levels = self.levels(column)
        declared = {level: place for place, level in enumerate(self.declared_levels(column))}

        def key(code: int) -> tuple[bool, str, Any]:
            level = declared.get(levels[code], levels[code])
            if isinstance(level, Real):
                return False, "", level
            return level is None, type(level).__name__, str(level)

        return sorted(range(len(levels)), key=key)

    def number(self, columns: Sequence[int], codes: Ints) -> Ints:
        """Number the distinct rows of these columns' `codes`, following each `level_order`."""
        places = (np.argsort(self.level_order(j)) for j in columns)
        return combine(map(np.take, places, codes.T), len(codes))

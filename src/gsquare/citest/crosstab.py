"""A query's contingency table, with labels, for people to look at."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.counting.tables import Tables
from gsquare.data.codebook import Codebook
from gsquare.data.groups import representatives

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Crosstab:
    """Counts of X against Y in each stratum of Z that occurs.

    `counts[k, i, j]` is for `strata[k]`, `x_levels[i]` and `y_levels[j]`. A stratum, or a level
    of several columns taken jointly, is a tuple. The diagnostics leave out the rows and columns
    that are empty in their stratum, as the observed ν does.
    """

    x: tuple[Hashable, ...]
    y: tuple[Hashable, ...]
    z: tuple[Hashable, ...]
    x_levels: list[Any]
    y_levels: list[Any]
    strata: list[tuple[Any, ...]]
    counts: Ints

    @property
    def n(self) -> int:
        return int(self.counts.sum())

    @property
    def expected(self) -> Floats:
        """The counts that conditional independence predicts from the margins."""
        rows = self.counts.sum(axis=2, keepdims=True, dtype=np.float64)
        columns = self.counts.sum(axis=1, keepdims=True)
        return np.asarray(rows * columns / rows.sum(axis=1, keepdims=True))

    @property
    def min_expected(self) -> float:
        expected = self.expected
        return float(expected[expected > 0].min()) if self.n else 0.0

    @property
    def share_below_5(self) -> float:
        """The share of cells that expect fewer than 5."""
        expected = self.expected
        return float(np.mean(expected[expected > 0] < 5)) if self.n else 1.0

    @property
    def cochran(self) -> bool:
        """Cochran's rule for trusting χ²: no cell expects under 1, at most a fifth under 5."""
        expected = self.expected
        return self.n > 0 and meets_cochran(expected[expected > 0])

    def to_frame(self) -> "pd.DataFrame":
        """A pandas table with a row for each cell, indexed by its levels."""
        import pandas as pd

        xs = self.x_levels if len(self.x) > 1 else [(level,) for level in self.x_levels]
        ys = self.y_levels if len(self.y) > 1 else [(level,) for level in self.y_levels]
        cells = [(*z, *x, *y) for z in self.strata for x in xs for y in ys]
        index = pd.MultiIndex.from_tuples(cells, names=[*self.z, *self.x, *self.y])
        return pd.DataFrame(
            {"count": self.counts.ravel(), "expected": self.expected.ravel()}, index
        )

    def __repr__(self) -> str:
        verdict = "met" if self.cochran else "not met"
        return f"{self.to_frame()}\nn = {self.n:,}; Cochran's rule is {verdict}"


def meets_cochran(expected: Floats) -> bool:
    return bool(expected.min() >= 1 and np.mean(expected < 5) <= 0.2)


def crosstab(counter: Tables, x: Sequence[int], y: Sequence[int], z: Sequence[int]) -> Crosstab:
    data = counter.data
    codes, totals = counter.occurring([*x, *y, *z])
    parts = np.split(codes, [len(x), len(x) + len(y)], axis=1)
    (xs, i), (ys, j), (zs, k) = map(_label, [data] * 3, (x, y, z), parts)
    if (size := len(zs) * len(xs) * len(ys)) > counter.size_limit:
        counter.refuse_size([*x, *y, *z], size)
    counts = np.zeros((len(zs), len(xs), len(ys)), np.int64)
    counts[k, i, j] = totals
    x_names, y_names, z_names = (tuple(data.names.labels[c] for c in group) for group in (x, y, z))
    x_levels, y_levels = ([one[0] if len(one) == 1 else one for one in side] for side in (xs, ys))
    return Crosstab(x_names, y_names, z_names, x_levels, y_levels, zs, counts)


def _label(
    data: Codebook, columns: Sequence[int], codes: Ints
) -> tuple[list[tuple[Any, ...]], Ints]:
    """The combinations of labels that occur, in order, and which of them each row of codes is."""
    groups, levels = data.number(columns, codes), list(map(data.levels, columns))
    distinct = codes[representatives(groups)].tolist()
    return [tuple(map(list.__getitem__, levels, row)) for row in distinct], groups

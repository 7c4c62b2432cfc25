"""Cross mutual information: how far the dependence in a reference shows in test data."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.spatial import KDTree

from gsquare._checks import check_choice, check_integer
from gsquare._jit import Floats
from gsquare._names import Columns
from gsquare.data.columns import as_list
from gsquare.data.dataset import check_categorical
from gsquare.data.numbers import numeric_values
from gsquare.data.table import Table
from gsquare.measures.estimators import Discrete, Gaussian, Neighbours
from gsquare.measures.samples import select

Estimator = Literal["discrete", "gaussian", "ksg"]
_ESTIMATORS: dict[str, type[Discrete | Gaussian | Neighbours]]
_ESTIMATORS = {"discrete": Discrete, "gaussian": Gaussian, "ksg": Neighbours}
# Test rows may be this many times as far from the reference as its rows are from each other. A
# higher ratio accepts more extrapolation.
_COVERED_RATIO = 2.0


@dataclass(frozen=True, eq=False)
class CrossInformation:
    """`local` has each test row's information, and `bits` is its mean over the complete rows.

    A row with a missing value is NaN. With a discrete reference, a row is also NaN if one of its
    margins never occurs there, and is -inf if its margins occur but never together. Those two
    kinds of row are counted in `unseen`, and make `bits` NaN or -inf.
    """

    bits: float
    local: Floats
    unseen: int


@dataclass(frozen=True)
class Coverage:
    """Whether a reference spans test data.

    Attributes:
        covered: No test row is unseen (discrete), or `distance_ratio` is at most 2.
        unseen_share: The share of test rows that a discrete reference never had.
        distance_ratio: The mean distance from a test row to the nearest reference row, over that
            between reference rows; NaN for a discrete reference.
    """

    covered: bool
    unseen_share: float
    distance_ratio: float


class Reference:
    """A fitted reference, which scores new rows in batches or one at a time.

    Args:
        data: The reference sample. Rows with a missing value are left out.
        estimator: "discrete" for categories; "gaussian" or "ksg" for numbers.
        k: The number of neighbours for "ksg".
    """

    def __init__(
        self,
        data: Any,
        x: Columns,
        y: Columns,
        given: Columns = None,
        estimator: Estimator = "discrete",
        k: int = 4,
    ) -> None:
        check_choice("estimator", estimator, _ESTIMATORS)
        table, self.groups = select(data, x=x, y=y, given=given)
        self._labels, self._kind = table.names.labels, _ESTIMATORS[estimator]
        self._k = check_integer("k", k, 1)
        self._codes: list[dict[Any, int]] = []
        for label, column in zip(self._labels, table.columns, strict=True):
            if estimator == "discrete":
                check_categorical(label, column)
                used = np.flatnonzero(column.totals())
                levels = as_list(column.labels)
                self._codes.append({levels[i]: code for code, i in enumerate(used, 1)})
        self._scale = np.ones(len(self._labels))
        self.points = complete(self._encode(table))
        if not self._codes:
            self._scale = self.points.std(axis=0)
            for j in np.flatnonzero(~(np.isfinite(self._scale) & (self._scale > 0))):
                raise ValueError(f"Reference column {self._labels[j]!r} is constant or infinite.")
            self.points /= self._scale
        self.model = self.fit(self.points)

    def fit(self, points: Floats) -> Discrete | Gaussian | Neighbours:
        """The same kind of model, on other encoded points."""
        x, y, z = self.groups
        return self._kind(points, x, y, z, self._k)

    def encode(self, data: Any) -> Floats:
        """A table's rows as the models take them."""
        return self._encode(select(data, columns=list(self._labels))[0])

    def _encode(self, table: Table) -> Floats:
        columns = []
        for j, column in enumerate(table.columns):
            if self._codes:
                codes = [self._codes[j].get(level, 0) for level in as_list(column.labels)]
                columns.append(np.array([*codes, np.nan])[column.codes])
            elif (values := numeric_values(column)) is not None:
                columns.append(values / self._scale[j])
            else:
                raise ValueError(
                    f'Column {self._labels[j]!r} is not numeric: use estimator="discrete".'
                )
        return np.array(columns).T

    def score(self, data: Any) -> CrossInformation:
        """The cross mutual information of a table with the reference's columns."""
        points = self.encode(data)
        rows, local = complete(points), np.full(len(points), np.nan)
        bits = self.model(rows, np.array_equal(rows, self.points)) / math.log(2)
        local[~np.isnan(points).any(axis=1)] = bits
        if unseen := int(np.count_nonzero(~np.isfinite(bits))):
            warnings.warn(
                f"{unseen} test rows never occur in the reference, so their information is -inf or "
                "NaN. Use a reference that covers them, or merge rare levels.",
                stacklevel=2,
            )
        return CrossInformation(float(bits.mean()), local, unseen)

    def score_one(self, row: Mapping[Any, Any] | Any) -> float:
        """One row's local information; the row is indexed by column label."""
        return self.score({label: [row[label]] for label in self._labels}).bits

    def coverage(self, data: Any) -> Coverage:
        """Whether the reference spans a table."""
        points = complete(self.encode(data))
        if self._codes:
            share = float(np.mean(~np.isfinite(self.model(points, False))))
            return Coverage(share == 0, share, math.nan)
        tree = KDTree(self.points)
        ratio = float(np.mean(tree.query(points)[0]) / np.mean(tree.query(self.points, [2])[0]))
        return Coverage(ratio <= _COVERED_RATIO, 0.0, ratio)


def complete(points: Floats) -> Floats:
    gaps = np.isnan(points).any(axis=1)
    if gaps.all():
        raise ValueError("No row has a value in every column that is needed.")
    return points[~gaps] if gaps.any() else points


def cross_mutual_information(
    test: Any,
    reference: Any,
    x: Columns,
    y: Columns,
    given: Columns = None,
    estimator: Estimator = "discrete",
    k: int = 4,
) -> CrossInformation:
    """The mean, over `test`'s rows, of the local information under `reference`'s distribution."""
    return Reference(reference, x, y, given, estimator, k).score(test)

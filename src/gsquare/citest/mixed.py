"""The conditional-independence test for continuous and mixed columns."""

import dataclasses
import hashlib
from collections.abc import Hashable
from typing import Any, Literal, Self

import numpy as np

from gsquare._checks import check_choice, check_integer, refuse_unknown_options
from gsquare._jit import Floats, Ints
from gsquare.binning.kinds import continuous_columns
from gsquare.binning.quantile import cut, cut_points
from gsquare.citest.base import BaseTest
from gsquare.citest.crosstab import Crosstab, crosstab
from gsquare.citest.discrete import CITest
from gsquare.citest.options import Options
from gsquare.citest.queries import resolve, split
from gsquare.citest.support import Support
from gsquare.data.dataset import Dataset
from gsquare.data.names import Columns
from gsquare.data.numbers import numeric_values
from gsquare.data.table import load_table

_QUANTILE_BINS = 5
_MOST_BINS = 1000
_BINNING_OPTIONS = "binning", "n_bins", "continuous", "categorical"


class DiscCITest(BaseTest):
    """`CITest` for tables with continuous columns, which it cuts into bins.

    Args:
        data: A table, as for `CITest`.
        binning: "adaptive" chooses bins for each query, so that continuous conditioners are
            really conditioned on. "quantile" cuts each column once into bins of equal frequency:
            it is much faster, but rejects true independences given a continuous column.
        n_bins: Bins for each continuous column: 5 for "quantile", and for "adaptive" 2 to 6 in
            each stratum, by its size.
        continuous: Columns to bin, besides those that look continuous: the real-valued ones, and
            numbers with more distinct values than both 20 and the square root of the rows.
        categorical: Columns never to bin.
        **options: `CITest`'s options.

    Attributes:
        binned: The continuous columns.
        cut_points: Each one's quantile cuts. Adaptive bins are not fixed: see `table`.
    """

    def __init__(
        self,
        data: Any,
        binning: Literal["adaptive", "quantile"] = "adaptive",
        n_bins: int | None = None,
        continuous: Columns = None,
        categorical: Columns = None,
        **options: Any,
    ) -> None:
        known = [*(field.name for field in dataclasses.fields(Options)), "weights"]
        refuse_unknown_options(options.keys() - known, [*known, *_BINNING_OPTIONS])
        check_choice("binning", binning, ("adaptive", "quantile"))
        if n_bins is not None and (n_bins := check_integer("n_bins", n_bins, 2)) > _MOST_BINS:
            raise ValueError(f"n_bins={n_bins} is above the limit of {_MOST_BINS}.")
        table = load_table(data, options.pop("weights", None))
        settings = Options(**options)
        weights = (
            np.ones(len(table.columns[0].codes), np.int64)
            if table.weights is None
            else table.weights
        )
        columns = list(table.columns)
        for j in table.names.find_all(categorical):
            columns[j] = columns[j]._replace(declared=True)
        values, cuts = {}, {}
        for j in continuous_columns(table, continuous, categorical):
            values[j] = np.asarray(numeric_values(columns[j]))
            cuts[j] = cut_points(values[j], weights, n_bins or _QUANTILE_BINS)
            columns[j] = cut(values[j], cuts[j])
        if binning == "adaptive" and values and isinstance(settings.support, Support):
            raise ValueError('A declared Support needs fixed bins: use binning="quantile".')
        dataset = Dataset(table._replace(columns=columns), settings.missing)
        self.__setstate__(
            (dataset, settings, values if binning == "adaptive" else {}, cuts, n_bins)
        )

    def __getstate__(self) -> tuple[Any, ...]:
        return self._state

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._state = data, options, values, cuts, n_bins = state
        self.columns, self._fixed = data.names, options.engine(data)
        self.cut_points: dict[Hashable, Floats] = {self.names[j]: cuts[j] for j in cuts}
        self.binned, self.engine, self._adaptive = tuple(self.cut_points), self._fixed, None
        if values:
            from gsquare.citest.adaptive import AdaptiveEngine  # It needs much of scipy.

            self.engine = self._adaptive = AdaptiveEngine(self._fixed, values, n_bins, options)

    def __repr__(self) -> str:
        return f"<DiscCITest on {len(self.names):,} columns; continuous: {list(self.binned)}>"

    @property
    def kinds(self) -> dict[Hashable, str]:
        """Whether each column is "continuous" or "categorical"."""
        return {name: "continuous" if name in self.binned else "categorical" for name in self.names}

    @property
    def n_bins(self) -> dict[Hashable, int]:
        """How many quantile bins each continuous column really has, which ties can lower."""
        return {name: len(cuts) + 1 for name, cuts in self.cut_points.items()}

    def fingerprint(self) -> tuple[str, dict[str, str]]:
        data, options, values, cuts, n_bins = self._state
        digest = hashlib.sha256(data.digest().encode())
        for column in values.values():
            digest.update(column.astype("<f8").data)
        binning = f"{'adaptive' if values else 'quantile'}, {n_bins} bins, columns {list(cuts)}"
        return digest.hexdigest(), options.describe() | {"binning": binning}

    def reweighted(self, weights: Ints) -> Self:
        data, options, *binning = self._state
        other = object.__new__(type(self))
        other.__setstate__((data.reweighted(weights), options.for_one_thread(), *binning))
        return other

    def table(self, x: Columns, y: Columns, z: Columns = None) -> Crosstab:
        engine, row = self._fixed, resolve(self.columns, x, y, z)
        if self._adaptive:
            engine, row = self._adaptive.bin_for(row)
        return crosstab(engine.counter, *split(row))


def suitable_test(data: Any, **options: Any) -> BaseTest:
    """A `DiscCITest` if the data has continuous columns, and otherwise a `CITest`."""
    table = load_table(data, options.pop("weights", None))
    mixed = not options.keys().isdisjoint(_BINNING_OPTIONS) or continuous_columns(table)
    return (DiscCITest if mixed else CITest)(table, **options)

"""Tests on continuous columns: bin for the query, then count and infer as usual."""

import dataclasses
import threading
from collections.abc import Hashable, Sequence

import cachetools
import numpy as np

from gsquare._jit import Floats, Ints
from gsquare._names import Names
from gsquare.binning.adaptive import Conditioning, Side, Variable, measured
from gsquare.citest.engines.factory import make_tester, open_counter
from gsquare.citest.options import Options
from gsquare.citest.outcomes import Outcomes
from gsquare.citest.queries import Queries, Query
from gsquare.citest.tester import Tester
from gsquare.data.columns import MISSING, narrowed
from gsquare.data.dataset import Dataset
from gsquare.data.numbers import as_floats
from gsquare.data.table import Table
from gsquare.inference.calibrate import FULL_RESULT


class AdaptiveTester(Tester):
    """Queries without a continuous column go to the `fixed` tester."""

    def __init__(
        self,
        data: Dataset,
        fixed: Tester,
        values: dict[int, Floats],
        n_bins: int | None,
        options: Options,
    ) -> None:
        self._data, self._fixed, self._n_bins = data, fixed, n_bins
        self._weights = data.row_weights().astype(np.float64)
        self._measured = {j: measured(column, self._weights) for j, column in values.items()}
        # Conditioners are sorted by their values, so column order cannot decide a tied split.
        self._sort_keys = {
            j: [
                np.float32(np.average(np.arctan(v.values) ** k, weights=self._weights))
                for k in (1, 2)
            ]
            for j, v in self._measured.items()
            if v.values is not None
        }
        self._options = dataclasses.replace(options, cache_bytes=0, n_jobs=1)
        fits: cachetools.LRUCache[Hashable, Conditioning | Side]
        fits = cachetools.LRUCache(options.cache_bytes, lambda fit: fit.nbytes)
        lock = threading.Lock()
        self._conditioning = cachetools.cached(fits, lock=lock)(self._condition)
        self._side = cachetools.cached(fits, lambda *key: key[:3], lock)(self._fit_side)

    def test(self, queries: Queries, log_floor: float = FULL_RESULT) -> Outcomes:
        outcomes, options = Outcomes.unknown(len(queries)), self._options
        for i, query in enumerate(queries):
            binned, query = self.binned(query) or (None, query)
            tester = make_tester(open_counter(binned, options), options) if binned else self._fixed
            outcomes[i : i + 1] = tester.test_one(query, log_floor)
        return outcomes

    def binned(self, query: Query) -> tuple[Dataset, Query] | None:
        """The data binned for this query, and the query in its columns.

        None if the query has no continuous column or no complete row.
        """
        data, (x, y, z) = self._data, query
        incomplete = tuple(sorted(j for j in (*x, *y, *z) if data.kept[j] < data.sizes[j]))
        rows = self._complete_rows(incomplete)
        if self._measured.keys().isdisjoint((*x, *y, *z)) or not len(self._weights[rows]):
            return None
        given = tuple(sorted(z, key=lambda j: (self._sort_keys.get(j, []), j)))
        conditioning = self._conditioning(given, incomplete)
        xs, ys = ([self._side(j, given, incomplete, conditioning) for j in part] for part in (x, y))
        strata = conditioning.strata(xs, ys)
        columns = []
        for j, side in zip((*x, *y), xs + ys, strict=True):
            codes = conditioning.bins(side, strata, self._n_bins)
            labels = range(codes.max() + 1) if j in self._measured else [None, *data.levels(j)]
            columns.append(narrowed(codes, labels))
        columns.append(narrowed(strata, range(strata.max() + 1)))
        names = [data.names.labels[j] for j in (*x, *y)]
        names.append(f"stratum of {[data.names.labels[j] for j in z]}")
        table = Table(
            Names(names), columns, data.weights[rows] if len(data.weights) else None, None
        )
        places = range(len(columns))
        return Dataset(table), (places[: len(x)], places[len(x) : -1], places[-1:])

    def _complete_rows(self, incomplete: Sequence[int]) -> Ints | slice:
        present = [self._data.column(j).codes != MISSING for j in incomplete]
        used = np.all([self._weights > 0, *present], axis=0)
        return slice(None) if used.all() else np.flatnonzero(used)

    def _variable(self, column: int) -> Variable:
        if column in self._measured:
            return self._measured[column]
        data = self._data
        codes, levels = data.codes(column).astype(np.int64), data.levels(column)
        # Numeric levels are often a rounded measurement, so the trend of their values is fitted.
        numbers = as_floats([level or 0 for level in levels])
        ordered = numbers is not None and len(levels) > 2 and np.isfinite(numbers).all()
        return Variable(
            codes + 1, None, numbers[codes] if numbers is not None and ordered else None
        )

    def _condition(self, given: tuple[int, ...], incomplete: tuple[int, ...]) -> Conditioning:
        rows = self._complete_rows(incomplete)
        return Conditioning([self._variable(j).take(rows) for j in given], self._weights[rows])

    def _fit_side(
        self, column: int, _given: Hashable, incomplete: tuple[int, ...], conditioning: Conditioning
    ) -> Side:
        return conditioning.side(self._variable(column).take(self._complete_rows(incomplete)))

"""Runs queries on continuous columns: bin for the query, then count and infer as usual."""

import dataclasses
import threading
from collections.abc import Hashable, Sequence

import cachetools
import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.binning.adaptive import Conditioning, Side, Variable, measured
from gsquare.citest.engines.base import NO_GROUPS, Engine, Runner, one_at_a_time
from gsquare.citest.options import Options
from gsquare.citest.queries import HEADER, split
from gsquare.data.columns import MISSING, Column, narrowed
from gsquare.data.dataset import Dataset
from gsquare.data.names import Names
from gsquare.data.numbers import numeric_labels
from gsquare.data.table import Table
from gsquare.inference.calibrate import FULL_RESULT


class AdaptiveEngine(Runner):
    """Queries without a continuous column go to an engine on `data` itself."""

    def __init__(
        self, data: Dataset, values: dict[int, Floats], n_bins: int | None, options: Options
    ) -> None:
        self._data, self._fixed, self._n_bins = data, options.engine(data), n_bins
        self._weights = data.row_weights().astype(np.float64)
        self._measured = {j: measured(column, self._weights) for j, column in values.items()}
        # Splits choose among conditioners in an order that follows their values, not their places.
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

    def whole(self) -> Engine:
        return self._fixed

    def run(
        self,
        queries: Ints,
        groups: Ints = NO_GROUPS,
        log_alpha: float = 0.0,
        log_decisive: float = FULL_RESULT,
    ) -> Floats:
        return one_at_a_time(
            lambda row: self.outcome(row, log_decisive), queries, groups, log_alpha
        )

    def engine_for(self, row: list[int]) -> tuple[Engine, list[int]]:
        """An engine on the query's own bins and strata, and the query as it reads there."""
        x, y, z = split(row)
        data, row = self._data, row[: HEADER + len(x) + len(y) + len(z)]
        gappy = tuple(sorted(j for j in row[HEADER:] if data.kept[j] < data.sizes[j]))
        rows = self._complete_rows(gappy)
        if self._measured.keys().isdisjoint(row[HEADER:]) or not len(self._weights[rows]):
            return self._fixed, row
        given = tuple(sorted(z, key=lambda j: (self._sort_keys.get(j, []), j)))
        conditioning = self._conditioning(given, gappy)
        xs, ys = ([self._side(j, given, gappy, conditioning) for j in part] for part in (x, y))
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
        return self._options.engine(Dataset(table)), [len(x), len(y), 1, *range(len(columns))]

    def _complete_rows(self, gappy: Sequence[int]) -> Ints | slice:
        present = [self._data.column(j).codes != MISSING for j in gappy]
        used = np.all([self._weights > 0, *present], axis=0)
        return slice(None) if used.all() else np.flatnonzero(used)

    def _variable(self, column: int) -> Variable:
        if column in self._measured:
            return self._measured[column]
        data = self._data
        codes, levels = data.codes(column).astype(np.int64), data.levels(column)
        # Numbered levels are often a rounded measurement, whose trend says more than their chances.
        numbers = numeric_labels(Column(codes, [level or 0 for level in levels]))
        ordered = numbers is not None and len(levels) > 2 and np.isfinite(numbers).all()
        return Variable(
            codes + 1, None, numbers[codes] if numbers is not None and ordered else None
        )

    def _condition(self, given: tuple[int, ...], gappy: tuple[int, ...]) -> Conditioning:
        rows = self._complete_rows(gappy)
        return Conditioning([self._variable(j).take(rows) for j in given], self._weights[rows])

    def _fit_side(
        self, column: int, _given: Hashable, gappy: tuple[int, ...], conditioning: Conditioning
    ) -> Side:
        return conditioning.side(self._variable(column).take(self._complete_rows(gappy)))

"""The questions that every test answers, whatever it does to its columns first."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Self

import numpy as np

from gsquare._jit import Ints
from gsquare.citest.crosstab import Crosstab, crosstab
from gsquare.citest.engines.base import Runner
from gsquare.citest.engines.blocks import BlockEngine
from gsquare.citest.options import Options
from gsquare.citest.queries import Labelled, Query, pair_queries, resolve, resolve_all, split
from gsquare.counting.cache import CacheInfo
from gsquare.data.dataset import Dataset
from gsquare.data.names import Columns, Names
from gsquare.data.stored.lazy import LazyTable
from gsquare.inference.result import Result, Results, result_from, results_from

MAX_BATCH = 50_000_000


class BaseTest(ABC):
    """A test bound to its data. It never changes, and any number of threads may share it."""

    columns: Names
    engine: Runner
    binned: tuple[Hashable, ...] = ()  # The continuous columns, which the test cuts into bins.

    @property
    def names(self) -> tuple[Hashable, ...]:
        """The column labels."""
        return self.columns.labels

    @property
    def n_rows(self) -> int:
        return self.engine.n_rows

    def __call__(self, x: Columns, y: Columns, z: Columns = None) -> float:
        """The p-value for "x is independent of y given z"."""
        if not self.columns.integers_are_positions:
            raise ValueError(
                "This table's integer labels are not 0, 1, 2, ... in order, and hosts call "
                "t(x, y, z) with positions, so the call is ambiguous. Use t.test(x, y, z).pvalue, "
                "which takes labels, or rename the columns."
            )
        return math.exp(self.engine.log_pvalue(resolve(self.columns, x, y, z)))

    def pvalue_at(self, positions: Sequence[int]) -> float:
        """The p-value for the columns at positions (x, y, *z), whatever their labels."""
        if len(self._all_positions.intersection(positions)) < len(positions):
            x, y, *z = positions
            Names(range(len(self.columns))).find_disjoint(x=x, y=y, z=z)  # Names the fault.
        return math.exp(self.engine.log_pvalue([1, 1, len(positions) - 2, *positions]))

    @functools.cached_property
    def _all_positions(self) -> frozenset[int]:
        return frozenset(range(len(self.columns)))

    def test(self, x: Columns, y: Columns, z: Columns = None) -> Result:
        """The full result. x and y may each be a list of columns, taken jointly."""
        return result_from(self.engine.outcome(resolve(self.columns, x, y, z)))

    def test_many(self, queries: Iterable[Query]) -> Results:
        """Test each (x, y) or (x, y, z), on all threads."""
        return self._run(resolve_all(self.columns, queries))

    def pairwise(self, given: Columns = None) -> Results:
        """Test every pair of the columns that are not in `given`."""
        (z,) = self.columns.find_disjoint(given=given)
        others = np.delete(np.arange(len(self.columns)), z)
        if (n_pairs := math.comb(len(others), 2)) > MAX_BATCH:
            raise ValueError(
                f"{len(others):,} columns make {n_pairs:,} pairs, above the limit of "
                f"{MAX_BATCH:,}. Choose fewer columns, or scan one target at a time."
            )
        first, second = np.triu_indices(len(others), 1)
        return self._run(pair_queries(others[first], others[second], z))

    def scan(self, target: Hashable, given: Columns = None) -> Results:
        """Test `target` against every other column that is not in `given`."""
        (x,), z = self.columns.find_disjoint(target=[target], given=given)
        return self._run(pair_queries(x, np.delete(np.arange(len(self.columns)), [x, *z]), z))

    def table(self, x: Columns, y: Columns, z: Columns = None) -> Crosstab:
        """The counts behind a test, with expected counts and sparsity diagnostics."""
        engine, row = self.engine.engine_for(resolve(self.columns, x, y, z))
        return crosstab(engine.counter, *split(row))

    def rows(self, purpose: str) -> Dataset:
        """The encoded rows, for a `purpose` that tables cannot serve."""
        data = self.engine.whole().data
        if not isinstance(data, Dataset):
            raise ValueError(
                f"{purpose} needs the rows in memory, and this table is read in parts. Load it, "
                "or a sample of it, as a pandas, polars or pyarrow table."
            )
        return data

    @abstractmethod
    def fingerprint(self) -> tuple[str, dict[str, str]]:
        """All that p-values depend on: a hash of the data, and the options as text."""

    @abstractmethod
    def reweighted(self, weights: Ints) -> Self:
        """A single-threaded test on the same rows, which are not copied, with other weights."""

    def cache_info(self) -> CacheInfo:
        """How the table cache has done."""
        return self.engine.cache_info()

    def _run(self, queries: Ints) -> Results:
        return results_from(self.engine.run(queries), Labelled(self.columns, queries))

    def __deepcopy__(self, _memo: Any) -> Self:
        return self


def open_engine(data: Dataset | LazyTable, options: Options) -> Runner:
    """The engine for columns whose levels are fixed."""
    if isinstance(data, LazyTable) and data.wide:
        return BlockEngine(data, options)
    return options.engine(data)

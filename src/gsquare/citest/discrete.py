"""The conditional-independence test for categorical columns."""

import functools
import hashlib
import inspect
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence, Sized
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gsquare._checks import refuse_unknown_options
from gsquare._names import Columns, Names
from gsquare.citest.crosstab import Crosstab, crosstab
from gsquare.citest.engines.blocks import BlockTester
from gsquare.citest.engines.factory import AnyCounter, encode, make_tester, open_counter
from gsquare.citest.options import (
    CACHE_BYTES,
    Calibration,
    Missing,
    Options,
    Statistic,
    SupportOption,
)
from gsquare.citest.outcomes import Outcomes
from gsquare.citest.queries import Labelled, NamedQuery, Queries, Query, resolve, resolve_all
from gsquare.citest.result import Result, Results, result_from, results_from
from gsquare.citest.tester import Tester
from gsquare.counting.cache import CacheInfo
from gsquare.counting.measurements import InMemory, InParts, Measurements
from gsquare.data.columns import Column
from gsquare.data.dataset import Dataset
from gsquare.data.kinds import mostly_distinct
from gsquare.data.order import with_order
from gsquare.data.scales import Scale
from gsquare.data.sources import is_table, read_column, read_table
from gsquare.data.stored.lazy import LazyTable, open_table
from gsquare.data.survey import with_survey

if TYPE_CHECKING:
    from gsquare.citest.engines.survey import SurveyTester

MAX_BATCH = 50_000_000  # Queries. Their results take several gigabytes.
_LOG_UNDERFLOW = -750.0  # A smaller p-value is 0 as a float, so it need not be found exactly.


class CITest:
    """Tests whether X is independent of Y given Z, in a table of categories.

    A test never changes, and any number of threads may share it.

    Args:
        data: A 2-D array, a pandas, polars or pyarrow table, or a dict of columns, which is
            copied; or a Parquet path, a memory-mapped array or a Dask collection, of any size.
        statistic: "auto" combines a trend, a pooled and the full-table component. "g2" (2n times
            the conditional mutual information in nats) and "pearson" use the full table alone.
        calibration: How the statistic becomes a p-value. "auto" stays right on sparse tables;
            "chi2" is the textbook reference; "moments" fits the exact null mean and variance;
            a `Permutation` samples the null.
        support: Which levels count towards the χ² reference's degrees of freedom: those
            "observed" in each stratum, the "full" product, or all that a `Support` allows.
            The last two imply calibration="chi2".
        missing: "drop" a row from the tests of the columns it lacks, treat missing as a
            "category", or "raise" an error.
        weights: How many times each row was observed: an array, or a column's name.
        cache_bytes: The most memory that cached tables may take.
        n_jobs: Threads for batches and searches; -1 is one for each core.
        ordered: For columns of text that have an order, their labels from lowest to highest.
        sampling_weights: Survey or inverse-probability weights: an array, or a column's name.
        clusters: The person, household or site of each row: an array, or a column's name.

    Example:
        >>> test = CITest({"rain": [0, 0, 0, 0, 1, 1, 1, 1], "wet": [0, 0, 0, 0, 1, 1, 1, 1]})
        >>> round(test("rain", "wet"), 4)
        0.0286
    """

    binned: tuple[Hashable, ...] = ()  # The continuous columns.

    def __init__(
        self,
        data: Any,
        statistic: Statistic = "auto",
        calibration: Calibration = "auto",
        support: SupportOption = "observed",
        missing: Missing = "drop",
        weights: Any = None,
        cache_bytes: int = CACHE_BYTES,
        n_jobs: int = -1,
        ordered: Mapping[Any, Iterable[Any]] | None = None,
        sampling_weights: Any = None,
        clusters: Any = None,
        **unknown: None,
    ) -> None:
        if unknown:
            refuse_unknown_options(unknown, list(inspect.signature(CITest).parameters)[1:-1])
        options = Options(statistic, calibration, support, missing, cache_bytes, n_jobs)
        table = with_order(open_table(data, weights), ordered)
        table = with_survey(table, sampling_weights, clusters)
        self._bind(table if isinstance(table, LazyTable) else encode(table, options), options)

    def _bind(self, data: Dataset | LazyTable, options: Options) -> None:
        self._data, self.options, self.columns = data, options, data.names
        self.survey = data.survey if isinstance(data, Dataset) else None
        if self.survey and not options.combined:
            raise ValueError(
                "Sampling weights and clusters have a test of their own. Leave statistic, "
                "calibration and support at their defaults."
            )
        if isinstance(data, LazyTable) and data.wide:
            self._blocks: BlockTester | None = BlockTester(data, options)
        else:  # Read and check everything now, so that errors come at construction.
            self._blocks, self._single = None, self.tester

    def __getstate__(self) -> tuple[Any, ...]:
        return self._data, self.options

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._bind(*state)

    def __deepcopy__(self, _memo: Any) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<CITest on {self.n_rows:,} rows and {len(self.columns):,} columns>"

    @functools.cached_property
    def counter(self) -> AnyCounter:
        """The tables of any columns. A wide stored table is read whole at the first use."""
        return open_counter(self._data, self.options)

    @functools.cached_property
    def tester(self) -> Tester:
        """Answers queries from `counter`."""
        return self.survey_tester or self._for_independent_rows()

    @functools.cached_property
    def survey_tester(self) -> "SurveyTester | None":
        if not (self.survey and isinstance(source := self.measurements, InMemory)):
            return None
        from gsquare.citest.engines.survey import SurveyTester  # It needs scipy.

        return SurveyTester(source, self.survey, self.options.cache_bytes)

    def _for_independent_rows(self) -> Tester:
        return make_tester(self.counter, self.options)

    @functools.cached_property
    def measurements(self) -> Measurements:
        """The columns as numbers, for regressions."""
        return self._measure({}, self._data)

    def _measure(self, scales: dict[int, Scale], values: Any) -> Measurements:
        data, options = self.counter.data, self.options
        if isinstance(data, Dataset):
            return InMemory(data, scales, values, options.cache_bytes, options.threads)
        return InParts(data, scales, values, options.threads)

    @functools.cached_property
    def identifiers(self) -> list[Hashable]:
        """The columns that name the rows, or are free text, and so cannot be a cause or effect."""
        data = self.counter.data
        levels = data.sizes - data.has_missing
        return [
            self.names[j] for j in np.flatnonzero(mostly_distinct(levels, data.observed_weights))
        ]

    @property
    def streaming_tester(self) -> Tester:
        """`tester`, unless that would mean reading the whole of a wide stored table."""
        return self._blocks if self._blocks and "counter" not in vars(self) else self.tester

    @functools.cached_property
    def _single(self) -> Tester:
        """Whoever asks one query at a time will ask again, so a table that fits is read whole."""
        return self._blocks if self._blocks and not self._blocks.table.fits else self.tester

    @property
    def names(self) -> tuple[Hashable, ...]:
        """The column labels."""
        return self.columns.labels

    @property
    def n_rows(self) -> int:
        return (self._blocks.table.stored if self._blocks else self.counter.data).n_rows or 0

    def __call__(self, x: Columns, y: Columns, z: Columns = None) -> float:
        """The p-value for "x is independent of y given z"."""
        if not self.columns.integers_are_positions:
            raise ValueError(
                "This table's integer labels are not 0, 1, 2, ... in order, and hosts call "
                "t(x, y, z) with positions, so the call is ambiguous. Use t.test(x, y, z).pvalue, "
                "which takes labels, or rename the columns."
            )
        query = resolve(self.columns, x, y, z)
        return math.exp(self._single.test_one(query, _LOG_UNDERFLOW).log_p.item())

    def pvalue_at(self, x: int, y: int, z: Sequence[int]) -> float:
        """The p-value for the columns at these positions, whatever their labels."""
        return math.exp(self.outcome_at(x, y, z).log_p.item())

    def outcome_at(self, x: int, y: int, z: Sequence[int]) -> Outcomes:
        """The outcome behind `pvalue_at`, which this thread's next call may overwrite."""
        if len(self._all_positions.intersection((x, y, *z))) < len(z) + 2:
            Names(range(len(self.columns))).find_disjoint(x=x, y=y, z=z)  # Names the fault.
        return self._single.test_one(((x,), (y,), z), _LOG_UNDERFLOW)

    @functools.cached_property
    def _all_positions(self) -> frozenset[int]:
        return frozenset(range(len(self.columns)))

    def test(self, x: Columns, y: Columns, z: Columns = None) -> Result:
        """The full result. x and y may each be a list of columns, taken jointly."""
        return result_from(self.outcome_of(resolve(self.columns, x, y, z)))

    def outcome_of(self, query: Query) -> Outcomes:
        """The outcome behind `test`, which this thread's next call may overwrite."""
        return self._single.test_one(query)

    def test_many(self, queries: Iterable[NamedQuery]) -> Results:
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
        return self._run(Queries.pairs(others[first], others[second], z))

    def scan(self, target: Hashable, given: Columns = None) -> Results:
        """Test `target` against every other column that is not in `given`."""
        (x,), z = self.columns.find_disjoint(target=[target], given=given)
        return self._run(Queries.pairs(x, np.delete(np.arange(len(self.columns)), [x, *z]), z))

    def _run(self, queries: Queries) -> Results:
        return results_from(self.streaming_tester.test(queries), Labelled(self.columns, queries))

    def table(self, x: Columns, y: Columns, z: Columns = None) -> Crosstab:
        """The counts behind a test, with expected counts and sparsity diagnostics."""
        return self._crosstab(resolve(self.columns, x, y, z))

    def _crosstab(self, query: Query) -> Crosstab:
        if not isinstance(blocks := self._single, BlockTester):
            return crosstab(self.counter, *query)
        columns, (local,) = blocks.localise(Queries.of([query]))
        return crosstab(open_counter(blocks.table.take(columns), self.options), *local)

    def cache_info(self) -> CacheInfo:
        """How the table cache has done."""
        info = self.counter.cache_info() if "counter" in vars(self) else CacheInfo(0, 0, 0)
        hits, misses = (self._blocks.hits, self._blocks.misses) if self._blocks else (0, 0)
        return CacheInfo(info.hits + hits, info.misses + misses, info.bytes)

    def rows(self, purpose: str) -> Dataset:
        """The encoded rows, for a `purpose` that tables cannot serve."""
        if not isinstance(data := self.counter.data, Dataset):
            raise ValueError(
                f"{purpose} needs the rows in memory, and this table is read in parts. Load it, "
                "or a sample of it, as a pandas, polars or pyarrow table."
            )
        return data

    def fingerprint(self) -> tuple[str, dict[str, str]]:
        """All that p-values depend on: a hash of the data, and the options as text."""
        data, options = self.rows("cache_path"), self.options.describe()
        if self.options.combined:
            order = (
                data.first_code[j] + np.array(data.level_order(j)) for j in range(len(data.names))
            )
            ranks = data.ranks[np.concatenate(list(order))].astype("<i8")
            options["order"] = hashlib.sha256(ranks.data).hexdigest()[:16]
        if self.survey:
            design = np.concatenate(self.survey).astype("<f8")
            options["survey"] = hashlib.sha256(design.data).hexdigest()[:16]
        return data.digest(), options

    def reweighted(self, weights: Any) -> Self:
        """A single-threaded test on the same rows, which are not copied, with other weights."""
        other, data = object.__new__(type(self)), self.rows("Reweighting").reweighted(weights)
        other.__setstate__((data, self.options.for_one_thread(), *self.__getstate__()[2:]))
        return other


def pvalue(x_values: Any, y_values: Any, z_values: Any = None, **options: Any) -> float:
    """The p-value for one set of raw columns. `options` are `CITest`'s.

    Each argument is one column, or a 2-D array or table whose columns are taken jointly.
    `z_values` may also be a list of columns.
    """
    x = _columns_of("x", x_values)
    n_rows = len(next(iter(x.values())).codes) if x else 0
    if isinstance(z_values, list | tuple) and len(z_values) != n_rows:  # Columns, then, not rows.
        z_values = dict(enumerate(z_values)) if all(map(_is_sequence, z_values)) else z_values
    y, z = _columns_of("y", y_values), _columns_of("z", z_values)
    return one_off_test(x | y | z, options)(list(x), list(y), list(z))


def one_off_test(data: Any, options: dict[str, Any]) -> CITest:
    """A test for a single query, which a cache or threads would only delay."""
    return CITest(data, **{"cache_bytes": 0, "n_jobs": 1, **options})


def _is_sequence(values: Any) -> bool:
    return isinstance(values, Sized) and not isinstance(values, str | bytes)


def _columns_of(role: str, values: Any) -> dict[str, Column]:
    if values is None:
        return {}
    if is_table(values):
        return {f"{role}[{name}]": one for name, one in zip(*read_table(values), strict=True)}
    return {role: read_column(values, role)}

"""The conditional-independence test for categorical columns."""

import inspect
from collections.abc import Sized
from typing import Any, Self

from gsquare._checks import refuse_unknown_options
from gsquare._jit import Ints
from gsquare.citest.base import BaseTest, open_engine
from gsquare.citest.options import (
    CACHE_BYTES,
    Calibration,
    Missing,
    Options,
    Statistic,
    SupportOption,
)
from gsquare.data.columns import Column
from gsquare.data.dataset import Dataset
from gsquare.data.sources import is_table, read_column, read_table
from gsquare.data.stored.lazy import LazyTable, open_table


class CITest(BaseTest):
    """Tests whether X is independent of Y given Z, in a table of categories.

    Args:
        data: A 2-D array, a pandas, polars or pyarrow table, or a dict of columns, which is
            copied; or a Parquet path, a memory-mapped array or a Dask collection, of any size.
        statistic: "g2" (2n times the conditional mutual information in nats) or "pearson".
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

    Example:
        >>> test = CITest({"rain": [0, 0, 0, 0, 1, 1, 1, 1], "wet": [0, 0, 0, 0, 1, 1, 1, 1]})
        >>> round(test("rain", "wet"), 4)
        0.0286
    """

    def __init__(
        self,
        data: Any,
        statistic: Statistic = "g2",
        calibration: Calibration = "auto",
        support: SupportOption = "observed",
        missing: Missing = "drop",
        weights: Any = None,
        cache_bytes: int = CACHE_BYTES,
        n_jobs: int = -1,
        **unknown: None,
    ) -> None:
        if unknown:
            refuse_unknown_options(unknown, list(inspect.signature(CITest).parameters)[1:-1])
        options = Options(statistic, calibration, support, missing, cache_bytes, n_jobs)
        table = open_table(data, weights)
        self.__setstate__(
            (table if isinstance(table, LazyTable) else options.encode(table), options)
        )

    def __getstate__(self) -> tuple[Dataset | LazyTable, Options]:
        return self._data, self._options

    def __setstate__(self, state: tuple[Dataset | LazyTable, Options]) -> None:
        self._data, self._options = state
        self.columns, self.engine = self._data.names, open_engine(*state)

    def __repr__(self) -> str:
        return f"<CITest on {self.n_rows:,} rows and {len(self.columns):,} columns>"

    def fingerprint(self) -> tuple[str, dict[str, str]]:
        return self.rows("cache_path").digest(), self._options.describe()

    def reweighted(self, weights: Ints) -> Self:
        other, data = object.__new__(type(self)), self.rows("Reweighting").reweighted(weights)
        other.__setstate__((data, self._options.for_one_thread()))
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

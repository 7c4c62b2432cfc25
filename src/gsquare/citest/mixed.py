"""The conditional-independence test for continuous and mixed columns."""

import contextlib
import dataclasses
import functools
import hashlib
import zlib
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from gsquare._checks import check_choice, check_integer, refuse_unknown_options
from gsquare._jit import Floats, Ints
from gsquare._names import Columns
from gsquare.binning.quantile import bin_changes, cut_points, symmetric_cuts
from gsquare.citest.crosstab import Crosstab, crosstab
from gsquare.citest.discrete import CITest
from gsquare.citest.engines.factory import encode, make_tester, open_counter
from gsquare.citest.engines.regression import RegressionTester
from gsquare.citest.options import Options
from gsquare.citest.queries import Query
from gsquare.citest.support import Support
from gsquare.citest.tester import Tester
from gsquare.counting.measurements import Measurements, standardised
from gsquare.data.dataset import Dataset
from gsquare.data.kinds import MAX_CODES, Kind, find_continuous, numbers_the_rows
from gsquare.data.numbers import numeric_values
from gsquare.data.order import with_order
from gsquare.data.quantiles import summarise_columns
from gsquare.data.scales import Scale, knot_shares, scale_of
from gsquare.data.stored.agreement import NotCategoricalError
from gsquare.data.stored.lazy import LazyTable, open_table
from gsquare.data.survey import with_survey
from gsquare.data.table import Table

if TYPE_CHECKING:
    from gsquare.citest.engines.adaptive import AdaptiveTester

_QUANTILE_BINS = 5  # More bins lose less of a measurement, and make sparser tables.
_MOST_BINS = 1000
_BINNING_OPTIONS = "binning", "n_bins", "continuous", "categorical"
_OPTIONS = tuple(field.name for field in dataclasses.fields(Options))


class _Continuous(NamedTuple):
    """The continuous columns, besides the fixed bins in which they are counted."""

    cut_points: dict[Hashable, Floats]
    n_bins: int | None
    scales: dict[int, Scale]  # Empty if only the fixed bins are tested.
    values: Any  # A row for each, standardised unless for plain G²; or the table, if in parts.
    checksums: list[int]
    row_numbers: list[Hashable]


class DiscCITest(CITest):
    """`CITest` for tables with continuous columns.

    Args:
        data: A table, as for `CITest`.
        binning: "adaptive" really conditions on continuous columns: by regression, or for plain G²
            by bins chosen for each query. "quantile" cuts each column once into bins of equal
            frequency, and rejects true independences given a continuous column.
        n_bins: Bins for each continuous column: 5, or for plain G² with "adaptive" 2 to 6 in each
            stratum, by its size.
        continuous: Columns to treat as continuous, besides those that look so: the real-valued
            ones, and numbers with more than 20 distinct values.
        categorical: Columns to treat as unordered categories.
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
        check_choice("binning", binning, ("adaptive", "quantile"))
        if n_bins is not None and (n_bins := check_integer("n_bins", n_bins, 2)) > _MOST_BINS:
            raise ValueError(f"n_bins={n_bins} is above the limit of {_MOST_BINS}.")
        table, settings = _open(data, options)
        found = _find_continuous(table, settings, continuous, categorical)
        adaptive = binning == "adaptive" and bool(found)
        if adaptive and isinstance(settings.support, Support):
            raise ValueError('A declared Support needs fixed bins: use binning="quantile".')
        if adaptive and not settings.combined and isinstance(table, LazyTable) and not table.fits:
            raise ValueError(
                f"Column {table.names.labels[found[0]]!r} is continuous, and plain G² cannot "
                "choose bins for a table that is read in parts. Use the default statistic and "
                'calibration, or binning="quantile" (--binning quantile).'
            )
        if adaptive and (isinstance(table, Table) or table.fits):
            table = table.take()
        count, labels = n_bins or _QUANTILE_BINS, [table.names.labels[j] for j in found]
        shares, summarise = functools.partial(_shares, count), functools.partial(_summarise, count)
        summaries = summarise_columns(table, found, shares, summarise, settings.threads)
        cuts = {name: summary.cuts for name, summary in zip(labels, summaries, strict=True)}
        scales = {j: summary.scale for j, summary in zip(found, summaries, strict=True) if adaptive}
        fixed, checksums = cuts, [summary.checksum for summary in summaries]
        if adaptive and settings.combined:
            fixed = {
                name: each.symmetric_cuts for name, each in zip(labels, summaries, strict=True)
            }
        if isinstance(table, LazyTable):
            values: Any = table if adaptive else ()
        elif settings.combined:
            values = np.array([standardised(table, j, scale) for j, scale in scales.items()])
        else:
            values = np.array([numeric_values(table.columns[j]) for j in scales])
        named = {table.names.labels[j] for j in table.names.find_all(continuous)}
        row_numbers = [
            name
            for name, each in zip(labels, summaries, strict=True)
            if each.numbers_rows and name not in named
        ]
        nominal = {table.names.labels[j] for j in table.names.find_all(categorical)}
        table = table.changed(bin_changes(fixed, nominal))
        binned = table if isinstance(table, LazyTable) else encode(table, settings)
        self.__setstate__(
            (binned, settings, _Continuous(cuts, n_bins, scales, values, checksums, row_numbers))
        )

    def __getstate__(self) -> tuple[Any, ...]:
        return self._data, self.options, self._continuous

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        data, options, self._continuous = state
        self.cut_points: dict[Hashable, Floats] = dict(self._continuous.cut_points)
        self.binned = tuple(self.cut_points)
        self._bind(data, options)

    def __repr__(self) -> str:
        return f"<DiscCITest on {len(self.names):,} columns; continuous: {list(self.binned)}>"

    def _for_independent_rows(self) -> Tester:
        if not self._continuous.scales:
            return make_tester(self.counter, self.options)
        if not self.options.combined:
            return self._adaptive
        g2 = make_tester(self.counter, dataclasses.replace(self.options, statistic="g2"))
        return RegressionTester(self.measurements, make_tester(self.counter, self.options), g2)

    @functools.cached_property
    def measurements(self) -> Measurements:
        _, _, scales, values, *_ = self._continuous
        if not scales:
            return super().measurements
        if not self.options.combined:  # Plain G² keeps the values as they were.
            values = np.array(list(map(Scale.standardise, scales.values(), values)), np.float32)
        return self._measure(scales, values)

    @functools.cached_property
    def identifiers(self) -> list[Hashable]:
        return [*super().identifiers, *self._continuous.row_numbers]

    @functools.cached_property
    def _adaptive(self) -> "AdaptiveTester":
        from gsquare.citest.engines.adaptive import AdaptiveTester  # It needs much of scipy.

        data, (_, n_bins, scales, values, *_) = self.rows("Adaptive binning"), self._continuous
        by_column = dict(zip(scales, values.astype(np.float64, copy=False), strict=True))
        fixed = make_tester(self.counter, self.options)
        return AdaptiveTester(data, fixed, by_column, n_bins, self.options)

    def _bind(self, data: Dataset | LazyTable, options: Options) -> None:
        super()._bind(data, options)
        if self._continuous.scales:
            self._blocks = None  # Blocks of columns would hold only the bins.

    def _crosstab(self, query: Query) -> Crosstab:
        adapted = query[2] if self.options.combined else [j for group in query for j in group]
        if self._continuous.scales.keys() & adapted and (binned := self._adaptive.binned(query)):
            return crosstab(open_counter(binned[0], self.options), *binned[1])
        return super()._crosstab(query)

    @property
    def kinds(self) -> dict[Hashable, str]:
        """Whether each column is "continuous" or "categorical"."""
        return {name: "continuous" if name in self.binned else "categorical" for name in self.names}

    @property
    def n_bins(self) -> dict[Hashable, int]:
        """How many quantile bins each continuous column really has, which ties can lower."""
        return {name: len(cuts) + 1 for name, cuts in self.cut_points.items()}

    def fingerprint(self) -> tuple[str, dict[str, str]]:
        (data, options), (cuts, n_bins, scales, values, checksums, _) = (
            super().fingerprint(),
            self._continuous,
        )
        digest = hashlib.sha256((f"{data}{checksums}" if self.options.combined else data).encode())
        for column in values:
            digest.update(column.astype("<f8").data)
        columns = self.columns.find_all(list(cuts))
        binning = f"{'adaptive' if scales else 'quantile'}, {n_bins} bins, columns {columns}"
        return digest.hexdigest(), options | {"binning": binning}


class _Summary(NamedTuple):
    cuts: Floats
    symmetric_cuts: Floats
    scale: Scale
    checksum: int  # Of the exact values, which the standardised ones round.
    numbers_rows: bool


def _shares(n_bins: int, weight: int) -> Floats:
    return np.concatenate([[0, 1], np.arange(1, n_bins) / n_bins, knot_shares(weight)])


def _summarise(n_bins: int, values: Floats, totals: Ints) -> _Summary:
    cuts = cut_points(values, totals, n_bins), symmetric_cuts(values, totals, n_bins)
    return _Summary(
        *cuts, scale_of(values, totals), zlib.crc32(values.data), numbers_the_rows(values, totals)
    )


def _open(data: Any, options: dict[str, Any]) -> tuple[Table | LazyTable, Options]:
    known = (*_OPTIONS, "weights", "ordered", "sampling_weights", "clusters")
    refuse_unknown_options(options.keys() - known, [*known, *_BINNING_OPTIONS])
    kinds: dict[str, Any] = {kind: options.get(kind) for kind in ("categorical", "continuous")}
    table = with_order(open_table(data, options.get("weights"), **kinds), options.get("ordered"))
    table = with_survey(table, options.get("sampling_weights"), options.get("clusters"))
    return table, Options(**{name: options[name] for name in _OPTIONS if name in options})


def _find_continuous(
    table: Table | LazyTable,
    options: Options,
    continuous: Columns = None,
    categorical: Columns = None,
) -> list[int]:
    # Bins lose detail that plain G² can use as categories, once there are enough rows for each.
    max_levels = MAX_CODES if options.combined else None
    return find_continuous(table, continuous, categorical, options.threads, max_levels)


def suitable_test(data: Any, **options: Any) -> CITest:
    """A `DiscCITest` if the data has continuous columns, and otherwise a `CITest`."""
    if not options.keys().isdisjoint(_BINNING_OPTIONS):
        return DiscCITest(data, **options)
    table, settings = _open(data, options)
    kept = {name: getattr(settings, name) for name in _OPTIONS}
    if isinstance(table, Table) or table.wide:
        return (DiscCITest if _find_continuous(table, settings) else CITest)(table, **kept)
    # A tall table's levels tell its kinds without a second pass. Measurements stop the first early.
    with contextlib.suppress(NotCategoricalError):
        test = CITest(table, **kept)
        data = test.counter.data
        if Kind.CONTINUOUS not in (data.find_kinds(MAX_CODES) if settings.combined else data.kinds):
            return test
    return DiscCITest(table, **kept)

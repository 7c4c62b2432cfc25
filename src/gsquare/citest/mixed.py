"""The conditional-independence test for continuous and mixed columns."""

import dataclasses
import functools
import hashlib
from collections.abc import Hashable
from typing import Any, Literal

import numpy as np

from gsquare._checks import check_choice, check_integer, refuse_unknown_options
from gsquare._jit import Floats
from gsquare._names import Columns
from gsquare._threads import thread_count
from gsquare.binning.quantile import bin_changes, find_cuts
from gsquare.citest.crosstab import Crosstab, crosstab
from gsquare.citest.discrete import CITest
from gsquare.citest.engines.factory import encode, make_tester, open_counter
from gsquare.citest.options import Options
from gsquare.citest.queries import Query
from gsquare.citest.support import Support
from gsquare.citest.tester import Tester
from gsquare.data.kinds import Kind, find_continuous
from gsquare.data.numbers import numeric_values
from gsquare.data.stored.agreement import needs_fixed_bins
from gsquare.data.stored.lazy import LazyTable, open_table

_QUANTILE_BINS = 5
_MOST_BINS = 1000
_BINNING_OPTIONS = "binning", "n_bins", "continuous", "categorical"


class DiscCITest(CITest):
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
        table = open_table(data, options.pop("weights", None))
        settings, values = Options(**options), dict[int, Floats]()
        found = find_continuous(table, continuous, categorical, settings.threads)
        if binning == "adaptive" and found:
            if isinstance(settings.support, Support):
                raise ValueError('A declared Support needs fixed bins: use binning="quantile".')
            if isinstance(table, LazyTable) and not table.fits:
                raise needs_fixed_bins(table.names.labels[found[0]])
            table = table.take()
            values = {j: np.asarray(numeric_values(table.columns[j])) for j in found}
        cuts = find_cuts(table, found, n_bins or _QUANTILE_BINS, settings.threads)
        labels = table.names.labels
        named = {labels[j]: own for j, own in zip(found, cuts, strict=True)}
        nominal = {labels[j] for j in table.names.find_all(categorical)}
        table = table.changed(bin_changes(named, nominal))
        fixed = table if isinstance(table, LazyTable) else encode(table, settings)
        self.__setstate__((fixed, settings, values, named, n_bins))

    def __getstate__(self) -> tuple[Any, ...]:
        return self._data, self.options, self._values, self.cut_points, self._n_bins

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        data, options, self._values, cuts, self._n_bins = state
        self.cut_points: dict[Hashable, Floats] = dict(cuts)
        self.binned = tuple(cuts)
        self._bind(data, options)

    @functools.cached_property
    def tester(self) -> Tester:
        fixed = make_tester(self.counter, self.options)
        if not self._values:
            return fixed
        from gsquare.citest.engines.adaptive import AdaptiveTester  # It needs much of scipy.

        return AdaptiveTester(
            self.rows("Adaptive binning"), fixed, self._values, self._n_bins, self.options
        )

    def _crosstab(self, query: Query) -> Crosstab:
        if self._values and (binned := self.tester.binned(query)):  # type: ignore[attr-defined]
            return crosstab(open_counter(binned[0], self.options), *binned[1])
        return super()._crosstab(query)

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
        _, options, values, cuts, n_bins = self.__getstate__()
        digest = hashlib.sha256(self.rows("cache_path").digest().encode())
        for column in values.values():
            digest.update(column.astype("<f8").data)
        columns = self.columns.find_all(list(cuts))
        binning = f"{'adaptive' if values else 'quantile'}, {n_bins} bins, columns {columns}"
        return digest.hexdigest(), options.describe() | {"binning": binning}


def suitable_test(data: Any, **options: Any) -> CITest:
    """A `DiscCITest` if the data has continuous columns, and otherwise a `CITest`."""
    table = open_table(data, options.pop("weights", None))
    if not options.keys().isdisjoint(_BINNING_OPTIONS):
        return DiscCITest(table, **options)
    if isinstance(table, LazyTable) and not table.wide:
        test = CITest(table, **options)  # Its levels tell, without a second pass over the rows.
        if Kind.CONTINUOUS in (kinds := test.counter.data.kinds):
            raise needs_fixed_bins(test.names[kinds.index(Kind.CONTINUOUS)])
        return test
    mixed = find_continuous(table, threads=thread_count(options.get("n_jobs", -1)))
    return (DiscCITest if mixed else CITest)(table, **options)

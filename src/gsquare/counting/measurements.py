"""A table's columns as numbers, from which features are computed, in memory or in parts."""

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare._threads import map_all
from gsquare.counting.features import CrossProducts, Inputs, Program, Rows, Singles, cross_products
from gsquare.data.codebook import Codebook
from gsquare.data.columns import MISSING, as_list
from gsquare.data.dataset import Dataset
from gsquare.data.numbers import as_floats
from gsquare.data.scales import N_KNOTS, Scale
from gsquare.data.stored.lazy import LazyTable
from gsquare.data.stored.parts import SpillFile, make_parts
from gsquare.data.table import Table

Request = tuple[Program, Inputs]
# An unordered column gets indicators for this many of its commonest levels, if each has enough
# rows. Dependence through the other levels is missed, but time grows as the square of the number.
_MOST_MARKED_LEVELS = 256
_FEWEST_PER_LEVEL = 3
_EVEN_KNOTS = np.linspace(0, 1, N_KNOTS)


class Shape(NamedTuple):
    """What a model needs to know about a column."""

    ordered: bool
    n_levels: int  # Besides "missing"; 0 for a continuous column.
    n_marks: int  # The levels or point masses that get an indicator. Any "missing" comes last.
    marks_missing: bool


class Variable(NamedTuple):
    shape: Shape
    scale: Floats  # Laid out as `features` reads it.
    numbers: Singles  # For a discrete column, the number of each of its codes.
    n_strata: int
    observed: int
    dropping: bool


class Measurements:
    """Describes any column on request. Subclasses hold the rows."""

    def __init__(self, data: Codebook, scales: dict[int, Scale], threads: int) -> None:
        self.data, self.scales, self.threads = data, scales, threads
        self._variables: dict[int, Variable] = {}

    def sums(self, requests: Sequence[Request]) -> list[CrossProducts]:
        raise NotImplementedError

    def variable(self, column: int) -> Variable:
        if column not in self._variables:
            self._variables[column] = self._describe(column)
        return self._variables[column]

    def _describe(self, column: int) -> Variable:
        data, gaps = self.data, int(self.data.has_missing[column])
        totals = data.totals_of(column)[: data.sizes[column] - gaps]
        ranks, n_levels = data.ranks[data.first_code[column] :][: len(totals)], len(totals)
        ordered = column in self.scales or n_levels <= 2 or ranks[0] != MISSING
        numbers = ranks if n_levels and ranks[0] != MISSING else np.arange(n_levels)
        centre, unit, knots, marks = 0.0, 1.0, np.zeros(N_KNOTS), np.empty(0)
        if column in self.scales:
            _, _, knots, marks = self.scales[column]
        elif not ordered:
            rarest = np.sort(totals)[:-_MOST_MARKED_LEVELS].max(initial=_FEWEST_PER_LEVEL - 1)
            marks = numbers[totals > rarest].astype(np.float64)
        elif np.count_nonzero(totals) > 1:
            n = sum(totals.tolist())
            centre = float(numbers @ totals.astype(np.float64)) / n
            unit = math.sqrt((numbers - centre) ** 2 @ totals / n)
            knots = (_EVEN_KNOTS * (n_levels - 1) - centre) / unit
        if marks_missing := bool(gaps and not data.drops_rows[column]):
            marks = np.append(marks, np.nan)
        n_strata = max(len(totals) + marks_missing, 1)
        n_levels = 0 if column in self.scales else max(n_levels, 1)
        return Variable(
            Shape(bool(ordered), n_levels, len(marks), marks_missing),
            np.concatenate([[centre, unit, n_strata], knots, marks.astype(np.float32)]),
            np.concatenate([numbers, [np.nan]], dtype=np.float32),
            n_strata,
            data.observed(column),
            bool(data.drops_rows[column]),
        )

    def inputs(self, columns: Sequence[int], n_models: int, width: int, n_strata: int) -> Inputs:
        """Inputs with room for `n_models` models of `width` terms."""
        variables = [self.variable(j) for j in columns]
        scales = np.empty((len(columns), max(len(variable.scale) for variable in variables)))
        for row, variable in zip(scales, variables, strict=True):
            row[: len(variable.scale)] = variable.scale
        dropping = any(variable.dropping for variable in variables)
        models = np.zeros((n_models, width)), np.zeros((n_models, n_strata))
        return Inputs(np.array(columns, np.int64), scales, dropping, *models)


def standardised(table: Table, column: int, scale: Scale) -> Singles:
    codes, labels, *_ = table.columns[column]
    values = scale.standardise(np.asarray(as_floats(labels)))
    return np.append(values, np.nan).astype(np.float32).take(codes)


class InMemory(Measurements):
    """`values` has the continuous columns, standardised. The others come from their codes."""

    data: Dataset

    def __init__(
        self,
        data: Dataset,
        scales: dict[int, Scale],
        values: Singles,
        cache_bytes: int,
        threads: int,
    ) -> None:
        super().__init__(data, scales, threads)
        self._values, self._row_of = values, {j: i for i, j in enumerate(scales)}
        self._whole: Singles | None = values if len(scales) == len(data.names) else None
        if self._whole is None and 4 * data.n_rows * len(data.names) <= cache_bytes:
            self._whole = np.array([self.column(j) for j in range(len(data.names))])

    def column(self, column: int) -> Singles:
        if column in self._row_of:
            return self._values[self._row_of[column]]  # type: ignore[no-any-return]
        return self.variable(column).numbers.take(self.data.codes(column))

    def sums(self, requests: Sequence[Request]) -> list[CrossProducts]:
        return map_all(self._sum, requests, self.threads)

    def _sum(self, request: Request) -> CrossProducts:
        (program, inputs), values = request, self._whole
        if values is None:
            values = np.array([self.column(j) for j in inputs.columns.tolist()])
            inputs = inputs._replace(columns=np.arange(len(values)))
        return cross_products(Rows(values, self.data.weights), program, inputs)


class InParts(Measurements):
    """Each chunk's numbers stay in a temporary file or on a worker, and only sums move."""

    def __init__(
        self, data: Codebook, scales: dict[int, Scale], table: LazyTable, threads: int
    ) -> None:
        super().__init__(data, scales, threads)
        readings = [
            scales.get(j) or dict(zip(data.levels(j), self.variable(j).numbers, strict=False))
            for j in range(len(data.names))
        ]
        make = functools.partial(_Part, readings, None if table.client else SpillFile())
        self._parts = make_parts(table, make, threads)

    def sums(self, requests: Sequence[Request]) -> list[CrossProducts]:
        return self._parts.total(_Part.sums, _add, self._parts.share(requests))


class _Part:
    def __init__(
        self, readings: list[Scale | dict[Hashable, Any]], spill: SpillFile | None, chunk: Table
    ) -> None:
        values = np.empty((len(readings), chunk.n_rows), np.float32)
        for j, reading in enumerate(readings):
            if isinstance(reading, Scale):
                values[j] = standardised(chunk, j, reading)
            else:
                codes, labels, *_ = chunk.columns[j]
                numbers = [reading.get(label, np.nan) for label in as_list(labels)]
                values[j] = np.array([*numbers, np.nan])[codes]
        weights: Ints = np.empty(0, np.int64) if chunk.weights is None else chunk.weights
        self._open: Callable[[], Rows] = functools.partial(Rows, values, weights)
        self._bytes = values.nbytes
        if spill:
            self._open = spill.put(Rows(values, weights))

    def __sizeof__(self) -> int:
        return self._bytes  # Dask uses this to decide whether to move or spill a part.

    def sums(self, requests: Sequence[Request]) -> list[CrossProducts]:
        rows = self._open()
        return [cross_products(rows, *request) for request in requests]


def _add(first: list[CrossProducts], second: list[CrossProducts]) -> list[CrossProducts]:
    return [CrossProducts(*map(np.add, a, b)) for a, b in zip(first, second, strict=True)]

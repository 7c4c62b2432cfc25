"""One column in gsquare's own form, and how arrays of each kind become one."""

import functools
from collections.abc import Hashable, Iterable, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MISSING = -1
MAX_ROWS = 2**31 - 1
SMALL_CODES = range(127)
_BLOCK_VALUES = 1 << 16  # A block and its copies stay in the processor's cache.
_ORDERED_TYPES = Real, Decimal, np.bool_, np.datetime64, date, time, timedelta


class Column(NamedTuple):
    """Row i holds `labels[codes[i]]`, or nothing if `codes[i]` is `MISSING`."""

    codes: NDArray[np.signedinteger]
    labels: Sequence[Any] | NDArray[Any]
    declared: bool = False  # The labels come from a categorical type, not from the values.
    ordered: bool = False  # That type lists its labels from lowest to highest.

    def totals(self, weights: NDArray[np.int64] | None = None) -> NDArray[Any]:
        """The number of rows that hold each label, or their total weight."""
        return np.bincount(np.add(self.codes, 1, dtype=np.intp), weights, len(self.labels) + 1)[1:]


class Labels(NamedTuple):
    """A `Column` without its rows."""

    values: Sequence[Any] | NDArray[Any]
    declared: bool = False
    ordered: bool = False

    def sort_keys(self) -> NDArray[Any] | None:
        """A value for each label that sorts as the labels do; None if they have no order."""
        values = self.values
        if self.declared:
            return np.arange(len(values)) if self.ordered else None
        if isinstance(values, np.ndarray) and values.dtype.kind in "biufmM":
            return values
        if not all(isinstance(value, _ORDERED_TYPES) for value in values):
            return None
        try:
            return np.argsort(sorted(range(len(values)), key=values.__getitem__))
        except TypeError:  # Numbers mixed with dates, say.
            return None


class ByteColumns(Sequence[Column]):
    """A matrix of one-byte values. It can be encoded whole, with no step for each column."""

    def __init__(self, matrix: NDArray[Any]) -> None:
        self.matrix = matrix

    def __len__(self) -> int:
        return int(self.matrix.shape[1])

    def __getitem__(self, index: Any) -> Any:
        return self._columns[index]

    @functools.cached_property
    def _columns(self) -> list[Column]:
        return from_matrix(self.matrix, range(len(self)))


def as_list(labels: Any) -> list[Any]:
    plain = hasattr(labels, "tolist") and labels.dtype.kind not in "mM"  # Dates would become ints.
    return list(labels.tolist() if plain else labels)


def narrowed(
    codes: NDArray[Any], labels: Any, declared: bool = False, ordered: bool = False
) -> Column:
    narrowest = np.int8 if len(labels) <= len(SMALL_CODES) else np.int32
    return Column(codes.astype(narrowest), labels, declared, ordered)


def same_order(listings: Iterable[Sequence[Any]]) -> bool:
    """Whether the parts of a column list the same labels in the same order, if they list any."""
    return len({tuple(labels) for labels in listings if labels}) <= 1


def relabelled(column: Column, values: Any, name: Hashable) -> Column:
    """The column with `values` for labels. Those that are equal merge, and nulls are missing."""
    merged = factorize(values, name)
    codes = np.append(merged.codes, merged.codes.dtype.type(MISSING))[column.codes]
    return column._replace(codes=codes, labels=merged.labels)


def check_row_count(n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise ValueError(f"{n_rows:,} rows exceed the limit of {MAX_ROWS:,}. Use weights.")


def from_matrix(matrix: NDArray[Any], names: Sequence[Hashable]) -> list[Column]:
    check_row_count(len(matrix))
    if isinstance(matrix, np.ma.MaskedArray):
        # What lies under the mask is arbitrary, so a visible value takes its place.
        hidden, values = np.ma.getmaskarray(matrix), np.asarray(matrix.data)
        if len(values):
            values = np.where(hidden, values[hidden.argmin(axis=0), range(len(names))], values)
        columns = from_matrix(values, names)
        for column, rows in zip(columns, hidden.T, strict=True):
            column.codes[rows] = MISSING
        return columns
    if matrix.dtype.kind not in "biuf":
        return [factorize(values, name) for values, name in zip(matrix.T, names, strict=True)]
    codes, misfits = _narrow(matrix)
    labels = (False, True) if matrix.dtype.kind == "b" else SMALL_CODES
    return [
        factorize(matrix[:, j], name) if j in misfits else Column(codes[j], labels)
        for j, name in enumerate(names)
    ]


def _narrow(matrix: NDArray[Any]) -> tuple[NDArray[np.int8], set[int]]:
    """The columns as rows of bytes, and those that held more than `SMALL_CODES` and NaN."""
    n_rows, width = matrix.shape
    codes, misfits = np.empty((width, n_rows), np.int8), set[int]()
    height = max(256, _BLOCK_VALUES // max(width, 1))
    whole, unsigned = matrix.dtype.kind != "f", matrix.dtype.str.replace("i", "u")
    for start in range(0, n_rows, height):
        block = matrix[start : start + height]
        if not whole or block.view(unsigned).max(initial=0) >= len(SMALL_CODES):
            with np.errstate(invalid="ignore"):
                small = block.astype(np.int8)
            exact = (small == block) & (small.view(np.uint8) < len(SMALL_CODES))
            if not exact.all():
                missing = block != block
                small |= -missing.view(np.int8)
                misfits.update(np.flatnonzero(~(exact | missing).all(axis=0)).tolist())
                if len(misfits) == width:
                    break
            block = small
        codes[:, start : start + height] = block.T
    return codes, misfits


def factorize(values: Any, name: Hashable) -> Column:
    """A column from a numpy or pandas array of any type."""
    import pandas as pd

    check_row_count(len(values))
    if isinstance(values, np.ndarray) and values.dtype.kind in "SUT":
        values = values.astype(object)
    elif isinstance(values, np.ndarray) and not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    try:
        codes, labels = pd.factorize(values)
    except (TypeError, NotImplementedError) as error:
        raise _not_categories(name, error) from None
    labels = np.asarray(labels)
    if (absent := pd.isna(labels)).any():  # Arrow's NaN is a value, not a null.
        codes = np.append(np.where(absent, MISSING, (~absent).cumsum() - 1), MISSING)[codes]
        labels = labels[~absent]
    return narrowed(codes, labels)


def from_arrow(array: Any, name: Hashable) -> Column:
    """A column from a pyarrow ChunkedArray."""
    import pyarrow as pa

    check_row_count(len(array))
    kind, declared = array.type, pa.types.is_dictionary(array.type)
    if array.null_count == len(array) and not declared:
        return Column(np.full(len(array), MISSING, np.int8), ())
    # numpy holds integers with nulls as floats, which is exact for all but the widest.
    exact = pa.types.is_integer(kind) and (kind.bit_width < 64 or not array.null_count)
    if exact or pa.types.is_floating(kind) or pa.types.is_temporal(kind):
        return from_matrix(array.to_numpy()[:, np.newaxis], [name])[0]
    try:
        encoded = array.dictionary_encode().combine_chunks()
    except NotImplementedError as error:
        raise _not_categories(name, error) from None
    codes = encoded.indices.cast(pa.int32(), safe=False)
    codes = codes.fill_null(MISSING) if codes.null_count else codes
    ordered = declared and kind.ordered and chunks_agree(array)
    column = narrowed(codes.to_numpy(), labels := encoded.dictionary.to_pylist(), declared, ordered)
    if len({label for label in labels if label is not None and label == label}) < len(labels):
        return relabelled(column, np.array(labels, object), name)
    return column


def chunks_agree(array: Any) -> bool:
    """Whether the chunks of a pyarrow dictionary array share one order."""
    return same_order(chunk.dictionary.to_pylist() for chunk in array.chunks)


class NestedValuesError(TypeError, ValueError):
    """A column of lists or records: a wrong type in memory, and bad content in a file."""


def _not_categories(name: Hashable, error: Exception) -> TypeError:
    return NestedValuesError(
        f"Column {name!r} holds values that cannot be categories ({error}). "
        "Convert them to strings or drop the column."
    )

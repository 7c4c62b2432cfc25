"""One column in gsquare's own form, and how arrays of each kind become one."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MISSING = -1
SMALL_CODES = range(127)
_BLOCK_VALUES = 1 << 16  # A block and its copies stay in the processor's cache.


class Column(NamedTuple):
    """Row i holds `labels[codes[i]]`, or nothing if `codes[i]` is `MISSING`."""

    codes: NDArray[np.signedinteger]
    labels: Sequence[Any] | NDArray[Any]
    declared: bool = False  # The labels come from a categorical type, not from the values.

    def totals(self, weights: NDArray[np.int64] | None = None) -> NDArray[Any]:
        """The number of rows that hold each label, or their total weight."""
        return np.bincount(np.add(self.codes, 1, dtype=np.intp), weights, len(self.labels) + 1)[1:]


class Labels(NamedTuple):
    """A `Column` without its rows."""

    values: Sequence[Any] | NDArray[Any]
    declared: bool = False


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


def narrowed(codes: NDArray[Any], labels: Any, declared: bool = False) -> Column:
    narrowest = np.int8 if len(labels) <= len(SMALL_CODES) else np.int32
    return Column(codes.astype(narrowest), labels, declared)


def relabelled(column: Column, values: Any, name: Hashable) -> Column:
    """The column with `values` for labels. Those that are equal merge, and nulls are missing."""
    codes, labels, _ = factorize(values, name)
    return Column(
        np.append(codes, codes.dtype.type(MISSING))[column.codes], labels, column.declared
    )


def from_matrix(matrix: NDArray[Any], names: Sequence[Hashable]) -> list[Column]:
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
    column = narrowed(codes.to_numpy(), labels := encoded.dictionary.to_pylist(), declared)
    if len({label for label in labels if label is not None and label == label}) < len(labels):
        return relabelled(column, np.array(labels, object), name)
    return column


def _not_categories(name: Hashable, error: Exception) -> TypeError:
    return TypeError(
        f"Column {name!r} holds values that cannot be categories ({error}). "
        "Convert them to strings or drop the column."
    )

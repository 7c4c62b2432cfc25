"""Reads the tables that people have into one form: a label and a `Column` for each column."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MISSING = -1
SMALL_CODES = range(127)
_BLOCK_VALUES = 1 << 16  # A block and its copies stay in the processor's cache.
_EXPECTED = "a 2-D array, a pandas, polars or pyarrow table, or a dict of columns"


class Column(NamedTuple):
    """Row i holds `labels[codes[i]]`, or nothing if `codes[i]` is `MISSING`."""

    codes: NDArray[np.signedinteger]
    labels: Sequence[Any] | NDArray[Any]
    declared: bool = False  # The labels come from a categorical type, not from the values.


def read_table(data: Any) -> tuple[list[Hashable], list[Column]]:
    """The labels and columns of any supported table."""
    if isinstance(data, Mapping):
        return list(data), [read_column(values, name) for name, values in data.items()]
    if _is_pandas(data, "DataFrame"):
        return data.columns.tolist(), [read_column(values, name) for name, values in data.items()]
    if isinstance(data, np.ndarray | list | tuple) or _is_pandas(data, "Series"):
        return _read_array(data)
    import narwhals as nw

    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(f"Expected {_EXPECTED}, not {type(data).__name__}.")
    return list(frame.columns), [_read_series(series) for series in frame.iter_columns()]


def read_column(values: Any, name: Hashable) -> Column:
    """One column from any one-dimensional collection."""
    if isinstance(values, Column):
        return values
    if _is_pandas(values, "Series") or _is_pandas(values, "Index"):
        values = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
    if _is_pandas(values, "Categorical"):
        return Column(values.codes, values.categories, declared=True)
    if type(values).__module__.startswith("pandas"):
        return _factorize(values, name)
    if not isinstance(values, np.ndarray | list | tuple | range):
        import narwhals as nw

        series = nw.from_native(values, allow_series=True, pass_through=True)
        if isinstance(series, nw.Series):
            return _read_series(series)
        values = values.to_pylist() if hasattr(values, "to_pylist") else values
    array = _as_array(values)
    if array.ndim != 1:
        raise ValueError(f"Column {name!r} must be one-dimensional, but has shape {array.shape}.")
    return _read_matrix(array[:, np.newaxis], [name])[0]


def _is_pandas(data: object, kind: str) -> bool:
    # Whoever holds a pandas object has imported pandas; the others need not wait for it.
    return isinstance(data, getattr(sys.modules.get("pandas"), kind, ()))


def _as_array(values: Any) -> NDArray[Any]:
    if isinstance(values, np.ma.MaskedArray):
        return values
    # Left to itself, numpy would turn [1, "1", nan] into three strings.
    return np.asarray(values, dtype=None if hasattr(values, "dtype") else object)


def _read_array(data: Any) -> tuple[list[Hashable], list[Column]]:
    array = _as_array(data)
    if array.ndim == 1 and array.dtype.names:
        return read_table({name: array[name] for name in array.dtype.names})
    if array.ndim != 2:
        raise ValueError(
            f"Expected {_EXPECTED}, with a row for each sample; got shape {array.shape}."
        )
    names: list[Hashable] = list(range(array.shape[1]))
    return names, _read_matrix(array, names)


def _read_matrix(matrix: NDArray[Any], names: Sequence[Hashable]) -> list[Column]:
    if isinstance(matrix, np.ma.MaskedArray):
        # What lies under the mask is arbitrary, so a visible value takes its place.
        hidden, values = np.ma.getmaskarray(matrix), np.asarray(matrix.data)
        if len(values):
            values = np.where(hidden, values[hidden.argmin(axis=0), range(len(names))], values)
        columns = _read_matrix(values, names)
        for column, rows in zip(columns, hidden.T, strict=True):
            column.codes[rows] = MISSING
        return columns
    if matrix.dtype.kind not in "biuf":
        return [_factorize(values, name) for values, name in zip(matrix.T, names, strict=True)]
    codes, fits = _narrow(matrix)
    labels = (False, True) if matrix.dtype.kind == "b" else SMALL_CODES
    return [
        Column(codes[j], labels) if fits[j] else _factorize(matrix[:, j], name)
        for j, name in enumerate(names)
    ]


def _narrow(matrix: NDArray[Any]) -> tuple[NDArray[np.int8], NDArray[np.bool_]]:
    """The columns as rows of bytes, and which of them held only `SMALL_CODES` and NaN."""
    n_rows, width = matrix.shape
    codes = np.empty((width, n_rows), np.int8)
    fits = np.ones(width, np.bool_)
    height = max(256, _BLOCK_VALUES // max(width, 1))
    for start in range(0, n_rows, height):
        block = matrix[start : start + height]
        with np.errstate(invalid="ignore"):
            small = block.astype(np.int8)
        exact = (small == block) & (small.view(np.uint8) < len(SMALL_CODES))
        if not exact.all():
            missing = block != block
            small[missing] = MISSING
            fits &= (exact | missing).all(axis=0)
            if not fits.any():
                break
        codes[:, start : start + height] = small.T
    return codes, fits


def _factorize(values: Any, name: Hashable) -> Column:
    import pandas as pd

    if isinstance(values, np.ndarray) and values.dtype.kind in "SUT":
        values = values.astype(object)
    elif isinstance(values, np.ndarray) and not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    try:
        codes, labels = pd.factorize(values)
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            f"Column {name!r} holds values that cannot be categories ({error}). "
            "Convert them to strings or drop the column."
        ) from None
    labels = np.asarray(labels)
    if (absent := pd.isna(labels)).any():  # Arrow's NaN is a value, not a null.
        codes = np.append(np.where(absent, MISSING, (~absent).cumsum() - 1), MISSING)[codes]
        labels = labels[~absent]
    return narrowed(codes, labels)


def _read_series(series: Any) -> Column:
    import narwhals as nw

    declared = series.dtype in (nw.Categorical, nw.Enum)
    categories = list(series.dtype.categories) if series.dtype == nw.Enum else None
    if declared:
        series = series.cast(nw.String)
    if series.null_count() == len(series):
        return Column(np.full(len(series), MISSING, np.int8), ())
    whole = series.dtype.is_integer() and not series.null_count()
    if whole or series.dtype.is_float() or series.dtype.is_temporal():
        return read_column(series.to_numpy(), series.name)
    labels = categories or series.drop_nulls().unique().to_list()
    codes = series.replace_strict(labels, list(range(len(labels))), return_dtype=nw.Int32)
    return narrowed(codes.fill_null(MISSING).to_numpy(), labels, declared)


def narrowed(codes: NDArray[Any], labels: Any, declared: bool = False) -> Column:
    narrowest = np.int8 if len(labels) <= len(SMALL_CODES) else np.int32
    return Column(codes.astype(narrowest), labels, declared)

"""Reads the tables that people hold in memory: a label and a `Column` for each column."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gsquare.data.columns import ByteColumns, Column, factorize, from_arrow, from_matrix

_EXPECTED = "a 2-D array, a pandas, polars or pyarrow table, a dict of columns or a path"


def is_a(data: object, module: str, kind: str) -> bool:
    """`isinstance` with no import: whoever holds such an object has imported its library."""
    return isinstance(data, getattr(sys.modules.get(module), kind, ()))


def is_table(values: Any) -> bool:
    """Whether `values` holds several columns, as opposed to being one."""
    if isinstance(values, Mapping) or hasattr(type(values), "columns"):
        return True
    return not _is_arrow(values) and np.ndim(values) == 2


def _is_arrow(values: object) -> bool:
    return hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__")


def read_table(data: Any, with_index: bool = False) -> tuple[list[Hashable], Sequence[Column]]:
    """The labels and columns of any supported table. A pandas index in Arrow is no column."""
    if isinstance(data, Mapping):
        return list(data), [read_column(values, name) for name, values in data.items()]
    if is_a(data, "pandas", "DataFrame"):
        return _read_frame(data)
    if isinstance(data, np.ndarray | list | tuple) or is_a(data, "pandas", "Series"):
        return _read_array(data)
    data = data.collect() if is_a(data, "polars", "LazyFrame") else data
    if is_a(data, "polars", "DataFrame") and any(kind.is_object() for kind in data.dtypes):
        return read_table(data.to_dict())
    if not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(f"Expected {_EXPECTED}, not {type(data).__name__}.")
    import pyarrow as pa

    table = data if isinstance(data, pa.Table) else pa.table(data)
    if not with_index and (index := (table.schema.pandas_metadata or {}).get("index_columns")):
        table = table.drop_columns([name for name in table.column_names if name in index])
    return table.column_names, list(map(from_arrow, table.columns, table.column_names))


def read_column(values: Any, name: Hashable) -> Column:
    """One column from any one-dimensional collection."""
    if isinstance(values, Column):
        return values
    if type(values).__module__.startswith("pandas") and not hasattr(values, "columns"):
        return _read_pandas(getattr(values, "values", values), name)
    if is_a(values, "polars", "Series") and values.dtype.is_object():  # Arrow gets only addresses.
        return factorize(np.fromiter(values.to_list(), object), name)
    if _is_arrow(values):
        import pyarrow as pa

        return from_arrow(pa.chunked_array(values), name)
    array = _as_array(values)
    if array.ndim != 1:
        raise ValueError(f"Column {name!r} must be one-dimensional, but has shape {array.shape}.")
    return from_matrix(array[:, np.newaxis], [name])[0]


def _read_pandas(values: Any, name: Hashable) -> Column:
    """A column from the array that a Series holds."""
    if isinstance(values, np.ndarray):
        return from_matrix(values[:, np.newaxis], [name])[0]
    if is_a(values, "pandas", "Categorical"):
        kind = values.dtype
        return Column(values.codes, kind.categories, declared=True, ordered=bool(kind.ordered))
    return factorize(values, name)


def _read_frame(frame: Any) -> tuple[list[Hashable], Sequence[Column]]:
    names, arrays = frame.columns.tolist(), _arrays_of(frame)
    if all(isinstance(a, np.ndarray) for a in arrays) and len({a.dtype for a in arrays}) == 1:
        return names, _read_matrix(frame.to_numpy(), names)
    return names, list(map(_read_pandas, arrays, names))


def _arrays_of(frame: Any) -> list[Any]:
    """Each column's values. A Series for each would take longer than a small table's tests do."""
    if hasattr(frame, "_iter_column_arrays"):  # pandas does not promise to keep it.
        arrays = list(frame._iter_column_arrays())
        if not any(array.dtype.kind in "mM" for array in arrays):  # A Series converts these.
            return arrays
    return [series.values for _, series in frame.items()]


def _as_array(values: Any) -> NDArray[Any]:
    if isinstance(values, np.ma.MaskedArray):
        return values
    # Left to itself, numpy would turn [1, "1", nan] into three strings.
    return np.asarray(values, dtype=None if hasattr(values, "dtype") else object)


def _read_array(data: Any) -> tuple[list[Hashable], Sequence[Column]]:
    array = _as_array(data)
    if array.ndim == 1 and array.dtype.names:
        return read_table({name: array[name] for name in array.dtype.names})
    if array.ndim != 2:
        raise ValueError(
            f"Expected {_EXPECTED}, with a row for each sample; got shape {array.shape}."
        )
    names: list[Hashable] = list(range(array.shape[1]))
    return names, _read_matrix(array, names)


def _read_matrix(matrix: NDArray[Any], names: Sequence[Hashable]) -> Sequence[Column]:
    if type(matrix) is np.ndarray and matrix.dtype.kind in "biu" and matrix.itemsize == 1:
        return ByteColumns(matrix)
    return from_matrix(matrix, names)

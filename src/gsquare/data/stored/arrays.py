"""Memory-mapped arrays, Dask arrays and Dask DataFrames."""

import mmap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gsquare.data.stored.base import BLOCK_VALUES, Recipe, Stored, changed, chunk_rows

_SLAB_BYTES = 32 << 20  # Read between releases of mapped pages. More uses memory, and saves calls.
# The largest block of a row-major file. Larger blocks take fewer passes over it, and more memory.
_MOST_BLOCK_BYTES = 16 * BLOCK_VALUES


def _runs(columns: Sequence[int]) -> list[slice]:
    """The columns as slices, which are read far faster than a list of positions is."""
    runs = np.split(np.asarray(columns), np.flatnonzero(np.diff(columns) != 1) + 1)
    return [slice(int(run[0]), int(run[-1]) + 1) for run in runs]


class MappedArray(Stored):
    def __init__(self, array: np.memmap[Any, Any]) -> None:
        self._array, self._path = array, Path(str(array.filename))
        self.labels, self.n_rows = list(range(array.shape[1])), len(array)
        self._by_rows = abs(array.strides[0]) > abs(array.strides[1])
        self._release()  # So that the next write to a page updates the file's modification time.
        self._stamp = self._current_stamp()

    @property
    def block_width(self) -> int:
        if not self._by_rows:
            return super().block_width
        # Each row costs a page of the file, however little of it is used.
        affordable = min(mmap.PAGESIZE // 4, _MOST_BLOCK_BYTES // len(self._array))
        return max(super().block_width, affordable // self._array.itemsize)

    def block(self, columns: Sequence[int]) -> Recipe:
        return Recipe(self._read, (slice(None), columns))

    def pieces(self, columns: Sequence[int]) -> list[Recipe]:
        step = chunk_rows(len(columns))
        starts = range(0, len(self._array), step)
        return [Recipe(self._read, (slice(start, start + step), columns)) for start in starts]

    def _read(self, rows: slice, columns: Sequence[int]) -> Iterator[NDArray[Any]]:
        self._check_unchanged()
        source, runs = np.asarray(self._array)[rows], _runs(columns)
        table = np.empty((len(source), len(columns)), source.dtype, "C" if self._by_rows else "F")
        step = max(1, _SLAB_BYTES // abs(source.strides[0])) if self._by_rows else len(source)
        for start in range(0, len(source), step):
            slab = slice(start, start + step)
            np.concatenate([source[slab, run] for run in runs], axis=1, out=table[slab])
            self._release()
        self._check_unchanged()
        yield table

    def _release(self) -> None:
        """Unmap the pages read so far, which would otherwise all count as this process's memory."""
        mapping: Any = self._array
        while isinstance(mapping, np.ndarray):
            mapping = mapping.base
        if hasattr(mapping, "madvise"):
            mapping.madvise(mmap.MADV_DONTNEED)

    def _current_stamp(self) -> tuple[int, int] | None:
        if not self._path.exists():  # A mapping outlives its file's name.
            return None
        status = self._path.stat()
        return status.st_size, status.st_mtime_ns

    def _check_unchanged(self) -> None:
        if self._current_stamp() not in (self._stamp, None):
            raise changed(self._path)


class DaskArray(Stored):
    needs_dask = True

    def __init__(self, array: Any) -> None:
        if array.ndim != 2 or np.isnan(array.shape[1]):
            raise ValueError(
                f"Expected a 2-D array, with a row for each sample; got {array.shape}."
            )
        self._array, self.labels = array, list(range(array.shape[1]))
        self.n_rows = None if np.isnan(array.shape[0]) else len(array)

    def _take(self, columns: Sequence[int]) -> Any:
        import dask.array as da

        slices = [self._array[:, run] for run in _runs(columns)]
        return da.concatenate(slices, axis=1, allow_unknown_chunksizes=True)

    def block(self, columns: Sequence[int]) -> Recipe:
        return Recipe(_whole, (self._take(columns),))

    def pieces(self, columns: Sequence[int]) -> list[Recipe]:
        pieces = self._take(columns).rechunk({1: -1}).to_delayed().ravel()
        return [Recipe(_chunks, (piece,)) for piece in pieces]


class DaskFrame(Stored):
    needs_dask = True

    def __init__(self, frame: Any) -> None:
        self._frame, self.labels = frame, frame.columns.tolist()

    def _take(self, columns: Sequence[int]) -> Any:
        return self._frame[[self.labels[j] for j in columns]]

    def block(self, columns: Sequence[int]) -> Recipe:
        return Recipe(_whole, (self._take(columns),))

    def pieces(self, columns: Sequence[int]) -> list[Recipe]:
        return [Recipe(_chunks, (piece,)) for piece in self._take(columns).to_delayed()]


def _whole(table: Any) -> Iterator[Any]:
    yield table


def _chunks(table: Any) -> Iterator[Any]:
    count = max(1, len(table) // chunk_rows(table.shape[1]))
    rows, bounds = getattr(table, "iloc", table), len(table) * np.arange(count + 1) // count
    return (rows[bounds[i] : bounds[i + 1]] for i in range(count) if len(table))

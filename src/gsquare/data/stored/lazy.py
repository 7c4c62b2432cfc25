"""Loads a small stored table into memory, and reads a large one in pieces, here or on Dask."""

import functools
import os
import sys
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gsquare._names import Names
from gsquare._threads import map_all
from gsquare.data.columns import Column
from gsquare.data.sources import is_a, read_table
from gsquare.data.stored.arrays import DaskArray, DaskFrame, MappedArray
from gsquare.data.stored.base import BLOCK_VALUES, Recipe, Stored
from gsquare.data.table import Table, check_width, is_label, load_table, make_table

MOST_VALUES_IN_MEMORY = 1 << 27  # A higher limit uses more memory, and makes more tables fast.
# A table with this many columns and at most this many rows is *wide*: it is read by blocks of
# columns. That skips the columns which no query needs, but whole columns must fit in memory.
_FEWEST_WIDE_COLUMNS = 256
_MOST_WIDE_ROWS = 1 << 24

Step = Callable[[Table], Table]
Made = TypeVar("Made")


def open_table(
    data: Any, weights: Any = None, min_columns: int = 2, **kinds: Any
) -> "Table | LazyTable":
    """`data` in memory, unless it is stored elsewhere and is large.

    `kinds` are the columns named `categorical` and `continuous`, which settle how text is read.
    """
    if isinstance(data, str | os.PathLike):
        data = _open_path(data, kinds)
    if isinstance(data, LazyTable):
        return data
    if (stored := _as_stored(data)) is None:
        return load_table(data, weights, min_columns)
    table = LazyTable.over(stored, weights)
    check_width(len(table.names), min_columns)
    return table.take() if table.fits and not table.wide else table


def _open_path(path: Any, kinds: dict[str, Any]) -> Any:
    from gsquare.data.readers.files import read_columns
    from gsquare.data.readers.options import ReadOptions
    from gsquare.data.stored.parquet import Parquet, is_parquet

    return Parquet(path) if is_parquet(path) else read_columns(path, ReadOptions(**kinds))


def _as_stored(data: Any) -> Stored | None:
    if isinstance(data, Stored):
        return data
    if is_a(data, "pyarrow.dataset", "FileSystemDataset"):
        from gsquare.data.stored.parquet import Parquet

        return Parquet(data)
    if isinstance(data, np.memmap) and data.ndim == 2 and data.size > BLOCK_VALUES:
        return MappedArray(data) if data.filename and data.mode != "c" else None
    if is_a(data, "dask.array", "Array"):
        return DaskArray(data)
    return DaskFrame(data) if is_a(data, "dask.dataframe", "DataFrame") else None


class Chunk(NamedTuple):
    """What was made from some rows; None if all their weights were zero."""

    n_rows: int
    made: Any


@dataclass(frozen=True)
class _Job:
    """Applies `make` to each table that a recipe yields. It may be sent to a worker."""

    labels: list[Hashable]
    weights: Any
    steps: tuple[Step, ...]
    make: Callable[[Table], Any]
    where: str = ""

    def __call__(self, read: Callable[..., Iterable[Any]], *arguments: Any) -> list[Chunk]:
        try:
            return [self._chunk(raw) for raw in read(*arguments)]
        except ValueError as error:
            if not self.where or type(error) is not ValueError:  # Callers catch the subclasses.
                raise
            raise ValueError(f"{self.where}: {error}") from None

    def _chunk(self, raw: Any) -> Chunk:
        columns = read_table(raw, with_index=True)[1]
        del raw
        table, n_rows = make_table(self.labels, columns, self.weights, 1)
        if not table.n_rows:
            return Chunk(n_rows, None)
        return Chunk(n_rows, self.make(functools.reduce(lambda t, f: f(t), self.steps, table)))


@dataclass(frozen=True, eq=False)
class LazyTable:
    """Some columns of a stored table, and the steps that follow each reading of them.

    A *wide* one is read a block of columns at a time; the others, in chunks of rows.
    """

    stored: Stored
    names: Names
    positions: Sequence[int]  # Of each column, in `stored`.
    weights: Any = None  # An array, or a position in `stored`.
    steps: tuple[Step, ...] = ()
    cluster: Any = None  # A Dask client that reads the table even if it is not Dask's own.

    @staticmethod
    def over(stored: Stored, weights: Any = None, cluster: Any = None) -> "LazyTable":
        names = Names(stored.labels)
        table = LazyTable(stored, names, range(len(names)), weights, (), cluster)
        if not is_label(weights):
            return table
        position = names.find(weights)
        others = [j for j in range(len(names)) if j != position]
        return replace(table.select(others), weights=position)

    @property
    def _size(self) -> float:
        return np.inf if self.stored.n_rows is None else self.stored.n_rows * len(self.names)

    @property
    def fits(self) -> bool:
        """Whether it is best held in memory."""
        return self._size <= MOST_VALUES_IN_MEMORY and self.cluster is None

    @property
    def wide(self) -> bool:
        width = len(self.names)
        return (
            width >= _FEWEST_WIDE_COLUMNS and BLOCK_VALUES < self._size <= width * _MOST_WIDE_ROWS
        )

    @property
    def client(self) -> Any:
        """The Dask client whose workers do the reading, if there is one."""
        if self.cluster is None and self.stored.needs_dask and "distributed" in sys.modules:
            try:
                return sys.modules["distributed"].get_client()
            except ValueError:
                return None
        return self.cluster

    def select(self, columns: Sequence[int]) -> "LazyTable":
        names = Names(self.names.labels[j] for j in columns)
        return replace(self, names=names, positions=[self.positions[j] for j in columns])

    def then(self, step: Step) -> "LazyTable":
        return replace(self, steps=(*self.steps, step))

    def changed(self, changes: Mapping[Any, Callable[[Column], Column]]) -> "LazyTable":
        return self.then(functools.partial(Table.changed, changes=changes))

    def take(self, columns: Sequence[int] | None = None) -> Table:
        """All the rows of some columns, or of all, in memory."""
        chosen = range(len(self.names)) if columns is None else columns
        return self.map_blocks([(chosen, _itself)], 1)[0]

    def map_blocks(
        self, blocks: Sequence[tuple[Sequence[int], Callable[[Table], Made]]], threads: int
    ) -> list[Made]:
        """For each (columns, function), what the function makes of all their rows."""

        def task(block: tuple[Sequence[int], Callable[[Table], Made]]) -> tuple[_Job, Recipe]:
            job, positions = self._job(*block)
            return job, self.stored.block(positions)

        chunks = [chunk for (chunk,) in self._run(blocks, task, threads)]
        if any(chunk.made is None for chunk in chunks):
            raise ValueError("The weights sum to 0; the sum must be above 0.")
        return [chunk.made for chunk in chunks]

    def map_columns(self, make: Callable[[Table], list[Made]], threads: int) -> list[Made]:
        """A value for each column, from a function that gives those of a block of columns."""
        everything, width = range(len(self.names)), self.stored.block_width
        blocks = [(everything[start : start + width], make) for start in everything[::width]]
        return [each for block in self.map_blocks(blocks, threads) for each in block]

    def map_rows(self, make: Callable[[Table], Any], threads: int) -> list[Chunk]:
        """What `make` gives for each chunk of rows, in order."""
        pieces = self._run(self.row_tasks(make), lambda task: task, threads)
        return [chunk for piece in pieces for chunk in piece]

    def map_chunks(self, make: Callable[[Table], Made], threads: int) -> list[Made]:
        """As `map_rows`, but only the values, and none for a chunk whose weights are all 0."""
        return [chunk.made for chunk in self.map_rows(make, threads) if chunk.made is not None]

    def row_tasks(self, make: Callable[[Table], Any]) -> list[tuple[_Job, Recipe]]:
        """A task for each piece, that gives a list of `Chunk`s."""
        if not isinstance(self.weights, int | None):
            raise ValueError(
                "This table is read in parts, so an array of weights cannot be matched to its "
                "rows. Store the weights as a column, and pass its name."
            )
        job, positions = self._job(range(len(self.names)), make)
        pieces = enumerate(self.stored.pieces(positions))
        return [(replace(job, where=f"In partition {i}"), recipe) for i, recipe in pieces]

    def _job(self, columns: Sequence[int], make: Callable[[Table], Any]) -> tuple[_Job, list[int]]:
        positions, weights = [self.positions[j] for j in columns], self.weights
        if isinstance(weights, int):
            positions.append(weights)
            weights = self.stored.labels[weights]
        labels = [self.stored.labels[j] for j in positions]
        return _Job(labels, weights, self.steps, make), positions

    def _run(
        self, items: Sequence[Any], task: Callable[[Any], tuple[_Job, Recipe]], threads: int
    ) -> list[list[Chunk]]:
        """Run each item's task: on the cluster if there is one, and otherwise here."""
        if not self.stored.needs_dask and self.cluster is None:
            return map_all(lambda item: _run_here(*task(item)), items, threads)
        import dask

        calls = [delayed(*task(item)) for item in items]
        return list(dask.compute(*calls, scheduler=self.client or "threads", num_workers=threads))


def _run_here(job: _Job, recipe: Recipe) -> list[Chunk]:
    return job(recipe.read, *recipe.arguments)


def delayed(job: _Job, recipe: Recipe) -> Any:
    import dask

    # Under `delayed_pure`, jobs would be told apart by their name and arguments alone.
    return dask.delayed(job.__call__, name="gsquare-read", pure=False)(
        recipe.read, *recipe.arguments
    )


def _itself(table: Table) -> Table:
    return table

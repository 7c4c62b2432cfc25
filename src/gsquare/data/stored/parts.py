"""Objects made from a lazy table's chunks of rows. They stay where they were made."""

import functools
import mmap
import pickle
import tempfile
import threading
import weakref
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from gsquare._threads import for_each, map_all
from gsquare.data.stored.lazy import Chunk, LazyTable, delayed
from gsquare.data.table import Table

Value = TypeVar("Value")
_ALIGNMENT = 64  # Bytes in a cache line, so that vector loads from spilled arrays are aligned.


class Parts(ABC):
    @abstractmethod
    def map(self, function: Callable[[Any], Any]) -> list[Chunk]:
        """What `function` makes of each part, in the order of the rows."""

    @abstractmethod
    def total(
        self, function: Callable[..., Value], add: Callable[[Value, Value], Value], shared: Any
    ) -> Value:
        """The sum of `function(part, shared)`, where `shared` is from `share`."""

    def share(self, value: Any) -> Any:
        """Send a value once, for use in many calls."""
        return value


def make_parts(table: LazyTable, make: Callable[[Table], Any], threads: int) -> Parts:
    return _OnWorkers(table, make) if table.client else _InProcess(table, make, threads)


def _apply(function: Callable[[Any], Any], chunk: Chunk) -> Chunk:
    return chunk if chunk.made is None else chunk._replace(made=function(chunk.made))


class _InProcess(Parts):
    def __init__(self, table: LazyTable, make: Callable[[Table], Any], threads: int) -> None:
        self._chunks, self._threads = table.map_rows(make, threads), threads

    def map(self, function: Callable[[Any], Any]) -> list[Chunk]:
        return map_all(functools.partial(_apply, function), self._chunks, self._threads)

    def total(
        self, function: Callable[..., Value], add: Callable[[Value, Value], Value], shared: Any
    ) -> Value:
        totals, lock = list[Value](), threading.Lock()

        def include(part: Any) -> None:
            value = function(part, shared)
            with lock:
                totals[:] = [functools.reduce(add, totals, value)]

        for_each(include, (c.made for c in self._chunks if c.made is not None), self._threads)
        return totals[0]


class _OnWorkers(Parts):
    """Each piece is a future. If its worker dies, Dask makes it again from the source."""

    def __init__(self, table: LazyTable, make: Callable[[Table], Any]) -> None:
        from distributed import as_completed

        self._client = table.client
        self._pieces = self._client.compute([delayed(*task) for task in table.row_tasks(make)])
        for piece in as_completed(self._pieces, loop=self._client.loop):
            if piece.status == "error":
                piece.result()  # Raises it, without waiting for the other pieces.

    def share(self, value: Any) -> Any:
        return self._client.submit(pickle.loads, pickle.dumps(value), pure=False)

    def map(self, function: Callable[[Any], Any]) -> list[Chunk]:
        groups = self._groups()
        answers = self._ask(groups, functools.partial(_map_pieces, function), None)
        by_piece = {
            i: chunks
            for group, answer in zip(groups, answers, strict=True)
            for i, chunks in zip(group, answer, strict=True)
        }
        return [chunk for i in sorted(by_piece) for chunk in by_piece[i]]

    def total(
        self, function: Callable[..., Value], add: Callable[[Value, Value], Value], shared: Any
    ) -> Value:
        answers = self._ask(self._groups(), functools.partial(_add_pieces, function, add), shared)
        totals: list[Value] = [answer for answer in answers if answer is not None]
        return functools.reduce(add, totals)

    def _groups(self) -> list[list[int]]:
        """The pieces, a group for each thread of the worker that holds them.

        A task for each piece would queue, and idle workers would steal it along with its rows.
        """
        from distributed import wait

        if self._client.status != "running":
            raise RuntimeError("This test's Dask client has closed. Build the test again.")
        wait(self._pieces)
        homes, threads = self._client.who_has(self._pieces), self._client.nthreads()
        held = defaultdict(list)
        for i, piece in enumerate(self._pieces):
            held[min(homes.get(piece.key) or [str(i)])].append(i)
        lanes = {home: min(threads.get(home, 1), len(own)) for home, own in held.items()}
        return [held[home][lane::count] for home, count in lanes.items() for lane in range(count)]

    def _ask(self, groups: list[list[int]], task: Callable[..., Any], shared: Any) -> list[Any]:
        futures = [
            self._client.submit(task, shared, *(self._pieces[i] for i in group), pure=False)
            for group in groups
        ]
        return list(self._client.gather(futures))


def _map_pieces(function: Callable[[Any], Any], _: None, *pieces: list[Chunk]) -> list[list[Chunk]]:
    return [[_apply(function, chunk) for chunk in piece] for piece in pieces]


def _add_pieces(function: Any, add: Any, shared: Any, *pieces: list[Chunk]) -> Any:
    parts = [chunk.made for piece in pieces for chunk in piece if chunk.made is not None]
    return functools.reduce(add, (function(part, shared) for part in parts)) if parts else None


class SpillFile:
    """Keeps objects' arrays in a temporary file, which has no name and so is never left behind."""

    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def put(self, value: Value) -> Callable[[], Value]:
        """A function that gives `value` back. Its arrays take memory only while it is in use."""
        buffers, spans = list[pickle.PickleBuffer](), []
        pickled = pickle.dumps(value, 5, buffer_callback=buffers.append)
        with self._lock:
            start = self._pad(mmap.ALLOCATIONGRANULARITY)
            for buffer in buffers:
                at = self._pad(_ALIGNMENT) - start
                spans.append(slice(at, at + self._write(buffer.raw())))
            size = self._pad(_ALIGNMENT) - start
        return functools.partial(self._get, pickled, start, size, spans)

    def _pad(self, multiple: int) -> int:
        self._write(bytes(-self._file.tell() % multiple))
        return self._file.tell()

    def _write(self, data: bytes | memoryview) -> int:
        try:
            length = self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise OSError(
                f"Cannot keep the encoded data in {tempfile.gettempdir()} ({error.strerror}). Set "
                "TMPDIR to a folder with room for 1.5 bytes per value, or 5.5 if any column is "
                "continuous."
            ) from None
        return length

    def _get(self, pickled: bytes, start: int, size: int, spans: Sequence[slice]) -> Any:
        mapped = memoryview(mmap.mmap(self._file.fileno(), size, offset=start))
        return pickle.loads(pickled, buffers=[mapped[span] for span in spans])

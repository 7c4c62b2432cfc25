"""Runs queries on rows in memory: one compiled loop serves single calls, batches and searches."""

import functools
import math
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gsquare._jit import Floats, Ints, entry_point, specialise
from gsquare._threads import for_each
from gsquare.citest.engines.base import NO_GROUPS, Engine
from gsquare.citest.queries import HEADER, unpack
from gsquare.counting.cache import Cache
from gsquare.counting.counter import Counter
from gsquare.counting.store import Scratch, Store
from gsquare.counting.strata import NO_ROOM, count_strata
from gsquare.inference.calibrate import FULL_RESULT, LOG_P, N_FIELDS, N, Workspace, infer

_FINISHED = -1
_SINGLE_WIDTH = 32
_PACKERS = [struct.Struct(f"{length}q").pack_into for length in range(_SINGLE_WIDTH + 1)]
_NO_FLOATS = np.empty(0)

# A batch is cut so that Ctrl-C is prompt and threads end together, but calls stay few.
_SHORTEST_CHUNK_SECONDS = 3e-4
_LONGEST_CHUNK_SECONDS = 0.2
_CHUNKS_A_THREAD = 8


class Batch(NamedTuple):
    """Queries and their outcomes. The three other arrays may be empty."""

    queries: Ints
    outcomes: Floats
    dofs: Floats  # Each query's declared ν.
    groups: Ints  # Each query's group. A group stops at its first independence, ...
    stopped_at: Ints  # ... and notes that query's index here.


class MemoryEngine(Engine):
    counter: Counter

    def outcome(self, row: list[int], log_decisive: float = FULL_RESULT) -> Floats:
        if self._direct and len(row) <= _SINGLE_WIDTH:
            try:
                query, outcome, run = self._local.single
            except AttributeError:
                query, outcome, run = self._local.single = self._bind_single()
            _PACKERS[len(row)](query, 0, *row)
            if run(log_decisive) == _FINISHED:
                return outcome  # type: ignore[no-any-return]
            del self._local.single  # The scratch is about to be replaced.
        return super().outcome(row, log_decisive)

    def _bind_single(self) -> tuple[memoryview, Floats, Callable[[float], int]]:
        queries, outcomes = np.zeros((1, _SINGLE_WIDTH), np.int64), np.empty((1, N_FIELDS))
        batch = Batch(queries, outcomes, _NO_FLOATS, NO_GROUPS, NO_GROUPS)
        return queries.data, outcomes[0], self._bind(batch, 0, 1, 0.0)

    def _bind(
        self, batch: Batch, start: int, stop: int, log_alpha: float
    ) -> Callable[[float], int]:
        counter = self.counter
        memory = counter.store, counter.cache, counter.scratch, self._workspace()
        arguments = *memory, batch, start, stop, self._pearson, self._method, log_alpha
        return functools.partial(_compiled(*arguments, 0.0), *arguments)

    def run(
        self,
        queries: Ints,
        groups: Ints = NO_GROUPS,
        log_alpha: float = 0.0,
        log_decisive: float = FULL_RESULT,
    ) -> Floats:
        outcomes, dofs = np.empty((len(queries), N_FIELDS)), self._dofs(queries)
        stopped_at = np.full(groups.max(initial=-1) + 1, len(queries))
        batch = Batch(queries, outcomes, dofs, groups, stopped_at)
        step = 1 if self._permutation else self._chunk_length(len(queries))
        work = self._permute if self._permutation else self._run_chunk
        for_each(
            lambda start: work(
                batch, start, min(start + step, len(queries)), log_alpha, log_decisive
            ),
            range(0, len(queries), step),
            self.threads,
        )
        return outcomes

    def _chunk_length(self, n_queries: int) -> int:
        n_rows = self.counter.data.n_rows
        quickest, slowest = 1e-6 + 2e-11 * n_rows, 5e-5 + 5e-9 * n_rows
        even = n_queries / (_CHUNKS_A_THREAD * self.threads)
        length = min(
            max(even, _SHORTEST_CHUNK_SECONDS / quickest), _LONGEST_CHUNK_SECONDS / slowest
        )
        return math.ceil(length)

    def _run_chunk(
        self, batch: Batch, start: int, stop: int, log_alpha: float, log_decisive: float
    ) -> None:
        while (start := self._bind(batch, start, stop, log_alpha)(log_decisive)) != _FINISHED:
            columns, n_x, n_y = unpack(batch.queries[start])
            self.counter.make_room(columns, n_x + n_y, int(batch.outcomes[start, N]))

    def _permute(
        self, batch: Batch, start: int, stop: int, log_alpha: float, log_decisive: float
    ) -> None:
        self._run_chunk(batch, start, stop, 0.0, log_decisive)
        outcome = batch.outcomes[start]
        self._resample(lambda: self.counter.strata(*unpack(batch.queries[start])), outcome)
        if len(batch.groups) and outcome[LOG_P] > log_alpha:
            batch.stopped_at[batch.groups[start]] = start


_machine_code: list[Callable[..., int]] = []


def _compiled(*arguments: Any) -> Callable[..., int]:
    """`_run_queries`, whose argument types never vary."""
    if not _machine_code:
        _machine_code.append(specialise(_run_queries, *arguments))
    return _machine_code[0]


@entry_point
def _run_queries(
    store: Store,
    cache: Cache,
    scratch: Scratch,
    work: Workspace,
    batch: Batch,
    start: int,
    stop: int,
    pearson: bool,
    method: int,
    log_alpha: float,
    log_decisive: float,
) -> int:
    """Answer queries `start` to `stop`; return `_FINISHED`, or the one that needs more room."""
    for i in range(start, stop):
        query, outcome = batch.queries[i], batch.outcomes[i]
        if len(batch.groups) and batch.stopped_at[batch.groups[i]] < i:
            outcome[LOG_P] = math.nan
            continue
        columns = query[HEADER : HEADER + query[0] + query[1] + query[2]]
        length, n = count_strata(store, cache, columns, query[0], query[1], scratch)
        if length == NO_ROOM or length > len(scratch.strata):
            outcome[N] = length
            return i
        dof, outcome[N] = batch.dofs[i] if len(batch.dofs) else -1.0, n
        infer(scratch.strata[:length], pearson, method, dof, log_decisive, work, outcome)
        if len(batch.groups) and outcome[LOG_P] > log_alpha:
            batch.stopped_at[batch.groups[i]] = i
    return _FINISHED

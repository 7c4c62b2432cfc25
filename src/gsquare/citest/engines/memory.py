"""Tests on rows in memory: one compiled loop serves single calls, batches and searches."""

import functools
import math
import struct
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gsquare._jit import Ints, entry_point, exchange, kernel, specialise
from gsquare._threads import for_each, stop_if_cancelled
from gsquare.citest.outcomes import Outcomes
from gsquare.citest.queries import Queries, Query, query_at
from gsquare.citest.tester import Tester
from gsquare.counting.cache import Cache
from gsquare.counting.counter import Counter
from gsquare.counting.store import FIRST_CODE, SIZE, Scratch, Store
from gsquare.counting.strata import NO_ROOM, count_strata
from gsquare.inference.calibrate import (
    FULL_RESULT,
    OUTCOME,
    Method,
    Records,
    Workspace,
    thread_workspace,
)
from gsquare.inference.infer import infer

_FINISHED = -1
_NO_GROUPS = np.empty(0, np.int64)
_MOST_SINGLE_COLUMNS = 29  # A wider query runs as a batch of one, which has more overhead.
_PACKERS = [struct.Struct(f"{3 + count}q").pack_into for count in range(_MOST_SINGLE_COLUMNS + 1)]

# Threads claim small jobs inside the compiled loop, so they end together whatever each one costs.
_JOBS_PER_THREAD, _LONGEST_JOB = 32, 32
_SECONDS_WORTH_A_THREAD = 3e-4  # Waking one takes a third of this.
_SECONDS_PER_QUERY, _SECONDS_PER_ROW, _SECONDS_PER_CELL = (
    3e-6,
    1e-10,
    1e-7,
)  # Rough, for that choice.
_CELLS_PER_CALL = 1 << 20  # About 0.1 s at worst. Python notices Ctrl-C only between calls.
_ROWS_AS_SLOW_AS_A_CELL = 32  # Counting this many rows takes as long as calibrating one cell.


class Batch(NamedTuple):
    """Queries and their outcomes, in jobs."""

    queries: Ints
    outcomes: Records
    bounds: Ints  # Job j is the queries from `bounds[j]` to `bounds[j + 1]`.
    claimed: Ints  # Whether a thread has taken each job.
    groups: Ints  # Each query's group, or empty. A group stops at its first independence, ...
    stopped_at: Ints  # ... and notes that query's index here.


class MemoryTester(Tester):
    def __init__(self, counter: Counter, method: Method, threads: int) -> None:
        self.counter, self._method, self._threads = counter, method, threads
        self._ranks = counter.data.ranks if method.combined else np.empty(0, np.int64)
        self._local = threading.local()

    def strata(self, query: Query) -> Ints:
        x, y, z = query
        return self.counter.strata(np.array([*x, *y, *z], np.int64), len(x), len(y))

    def test(self, queries: Queries, log_floor: float = FULL_RESULT) -> Outcomes:
        return self._run(queries, _NO_GROUPS, log_floor)

    def first_independent(self, queries: Queries, groups: Ints, log_alpha: float) -> Outcomes:
        return self._run(queries, groups, log_alpha)

    def test_one(self, query: Query, log_floor: float = FULL_RESULT) -> Outcomes:
        x, y, z = query
        if (width := len(x) + len(y) + len(z)) <= _MOST_SINGLE_COLUMNS:
            try:
                row, outcomes, run = self._local.single
            except AttributeError:
                row, outcomes, run = self._local.single = self._bind_single()
            _PACKERS[width](row, 0, len(x), len(y), len(z), *x, *y, *z)
            if run(0, log_floor)[0] == _FINISHED:
                return outcomes  # type: ignore[no-any-return]
            del self._local.single  # The scratch is about to be replaced.
        return self.test(Queries.of([query]), log_floor)

    def _bind_single(self) -> tuple[memoryview, Outcomes, Callable[[int, float], tuple[int, int]]]:
        rows, records = np.zeros((1, 3 + _MOST_SINGLE_COLUMNS), np.int64), np.empty(1, OUTCOME)
        batch = Batch(rows, records, np.arange(2), _NO_GROUPS, _NO_GROUPS, _NO_GROUPS)
        return rows.data, Outcomes(records), self._bind(batch)

    def _bind(self, batch: Batch) -> Callable[[int, float], tuple[int, int]]:
        counter, work = self.counter, thread_workspace(self.counter.size_limit)
        memory = counter.store, counter.cache, counter.scratch, work
        arguments = *memory, batch, self._ranks, self._method
        return functools.partial(_compiled(*arguments, 0, 0.0), *arguments)

    def _run(self, queries: Queries, groups: Ints, log_floor: float) -> Outcomes:
        count = len(queries)
        threads = self._threads if self._seconds_for(queries) > _SECONDS_WORTH_A_THREAD else 1
        bounds = _cut(
            count, min(max(count // (_JOBS_PER_THREAD * threads), 1), _LONGEST_JOB), groups
        )
        stopped_at = np.full(groups[-1] + 1 if len(groups) else 0, count)
        rows, groups = (np.ascontiguousarray(each, np.int64) for each in (queries.rows, groups))
        batch = Batch(rows, np.empty(count, OUTCOME), bounds, 0 * bounds, groups, stopped_at)
        for_each(lambda _: self._work_on(batch, float(log_floor)), range(threads), threads)
        return Outcomes(batch.outcomes)

    def _seconds_for(self, queries: Queries) -> float:
        data = self.counter.data
        levels = len(data.totals) / len(data.sizes)
        cells = min(levels ** min(queries.width, 4), data.n_rows)
        each = _SECONDS_PER_QUERY + _SECONDS_PER_ROW * data.n_rows + _SECONDS_PER_CELL * cells
        return len(queries) * each

    def _work_on(self, batch: Batch, log_floor: float) -> None:
        index, room = self._bind(batch)(-1, log_floor)
        while index != _FINISHED:
            stop_if_cancelled()
            if room:
                columns, n_x, n_y = query_at(batch.queries, index)
                self.counter.make_room(columns, n_x + n_y, room)
            index, room = self._bind(batch)(index, log_floor)


def _cut(n_queries: int, step: int, groups: Ints) -> Ints:
    """Bounds of jobs. Short groups stay whole, or a second thread would run past their stops."""
    bounds = np.arange(0, n_queries + step, step)
    bounds[-1], inner = n_queries, bounds[:-1]
    if len(groups):
        starts = groups.searchsorted(groups[inner])
        np.copyto(inner, starts, where=inner - starts < 2 * _LONGEST_JOB)
    return bounds


_machine_code: list[Callable[..., tuple[int, int]]] = []


def _compiled(*arguments: Any) -> Callable[..., tuple[int, int]]:
    """`_run_queries`, whose argument types never vary."""
    if not _machine_code:
        _machine_code.append(specialise(_run_queries, *arguments))
    return _machine_code[0]


@kernel
def _codes_of(store: Store, column: int, n_columns: int) -> tuple[int, int]:
    """Where a side's ranks start and stop. Several columns taken jointly have none."""
    start = store.layout[FIRST_CODE, column]
    return start, start + store.layout[SIZE, column] * (n_columns == 1)


@entry_point
def _run_queries(
    store: Store,
    cache: Cache,
    scratch: Scratch,
    work: Workspace,
    batch: Batch,
    ranks: Ints,
    method: Method,
    resume: int,
    log_floor: float,
) -> tuple[int, int]:
    """Finish the job that holds query `resume`, unless that is -1, then do the unclaimed jobs.

    Returns `_FINISHED`, or the query to resume at; and the room that it needs, if it lacks any.
    """
    effort, grouped = 0, len(batch.groups) > 0
    for job in range(len(batch.bounds) - 1):
        start = batch.bounds[job]
        if start > resume and (batch.claimed[job] or exchange(batch.claimed[job:], 1)):
            continue
        for i in range(max(start, resume), batch.bounds[job + 1]):
            outcome = batch.outcomes[i]
            if grouped and batch.stopped_at[batch.groups[i]] < i:
                outcome["log_p"] = math.nan
                continue
            if effort > _CELLS_PER_CALL:
                return i, 0
            columns, n_x, n_y = query_at(batch.queries, i)
            length, n = count_strata(store, cache, columns, n_x, n_y, scratch)
            if length == NO_ROOM or length > len(scratch.strata):
                return i, length
            x_start, x_stop = _codes_of(store, columns[0], n_x)
            y_start, y_stop = _codes_of(store, columns[n_x], n_y)
            x_ranks, y_ranks = ranks[x_start:x_stop], ranks[y_start:y_stop]
            infer(scratch.strata[:length], n, x_ranks, y_ranks, method, log_floor, work, outcome)
            if grouped and outcome["log_p"] > log_floor:
                batch.stopped_at[batch.groups[i]] = i
            effort += 64 + length + store.planes.shape[1] // _ROWS_AS_SLOW_AS_A_CELL
    return _FINISHED, 0

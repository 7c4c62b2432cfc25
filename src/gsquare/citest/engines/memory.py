"""Runs queries on rows in memory: one compiled loop serves single calls, batches and searches."""

import functools
import math
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gsquare._jit import Floats, Ints, entry_point, exchange, specialise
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

# Threads claim small jobs inside the compiled loop, so they end together whatever each one costs.
_JOBS_A_THREAD, _LONGEST_JOB = 32, 32
_SECONDS_WORTH_A_THREAD = 1e-4
_LONGEST_CALL_SECONDS = 0.2  # Ctrl-C is noticed between calls.


class Batch(NamedTuple):
    """Queries and their outcomes, in jobs. The last four arrays may be empty."""

    queries: Ints
    outcomes: Floats
    bounds: Ints  # Job j is the queries from `bounds[j]` to `bounds[j + 1]`.
    claimed: Ints  # Whether a thread has taken each job.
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
        batch = Batch(queries, outcomes, np.arange(2), NO_GROUPS, np.empty(0), NO_GROUPS, NO_GROUPS)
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
        n_queries, n_rows = len(queries), self.counter.data.n_rows
        outcomes = np.empty((n_queries, N_FIELDS))
        if not n_queries:
            return outcomes
        usual, slowest = 2e-6 + 5e-11 * n_rows, 5e-5 + 5e-9 * n_rows
        shared = self._permutation or n_queries * usual > _SECONDS_WORTH_A_THREAD
        threads, a_call = self.threads if shared else 1, math.ceil(_LONGEST_CALL_SECONDS / slowest)
        step = min(max(n_queries // (_JOBS_A_THREAD * threads), 1), _LONGEST_JOB, a_call)
        bounds = np.arange(n_queries + 1) if self._permutation else _cut(n_queries, step, groups)
        n_jobs, stopped_at = (
            len(bounds) - 1,
            np.full(groups[-1] + 1 if len(groups) else 0, n_queries),
        )
        claimed = np.zeros(n_jobs, np.int64)
        batch = Batch(queries, outcomes, bounds, claimed, self._dofs(queries), groups, stopped_at)
        if self._permutation:
            for_each(
                lambda i: self._permute(batch, i, log_alpha, log_decisive), range(n_jobs), threads
            )
            return outcomes
        window = threads * a_call // step
        for_each(
            lambda at: self._run_jobs(batch, at, min(at + window, n_jobs), log_alpha, log_decisive),
            (at for at in range(0, n_jobs, window) for _ in range(threads)),
            threads,
        )
        return outcomes

    def _run_jobs(
        self, batch: Batch, start: int, stop: int, log_alpha: float, log_decisive: float
    ) -> None:
        while (stuck := self._bind(batch, start, stop, log_alpha)(log_decisive)) != _FINISHED:
            columns, n_x, n_y = unpack(batch.queries[stuck])
            self.counter.make_room(columns, n_x + n_y, int(batch.outcomes[stuck, N]))
            start = int(np.searchsorted(batch.bounds, stuck, side="right")) - 1
            batch.claimed[start] = 0

    def _permute(self, batch: Batch, index: int, log_alpha: float, log_decisive: float) -> None:
        self._run_jobs(batch, index, index + 1, 0.0, log_decisive)
        outcome = batch.outcomes[index]
        self._resample(lambda: self.counter.strata(*unpack(batch.queries[index])), outcome)
        if len(batch.groups) and outcome[LOG_P] > log_alpha:
            batch.stopped_at[batch.groups[index]] = index


def _cut(n_queries: int, step: int, groups: Ints) -> Ints:
    """Bounds of jobs. Short groups stay whole, or a second thread would run past their stops."""
    bounds = np.arange(0, n_queries + step, step)
    bounds[-1], inner = n_queries, bounds[:-1]
    if len(groups):
        starts = groups.searchsorted(groups[inner])
        np.copyto(inner, starts, where=inner - starts < 2 * _LONGEST_JOB)
    return bounds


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
    """Do the unclaimed jobs from `start` to `stop`.

    Returns `_FINISHED`, or the index of a query that needs more room.
    """
    for job in range(start, stop):
        if len(batch.claimed) and (batch.claimed[job] or exchange(batch.claimed[job:], 1)):
            continue
        for i in range(batch.bounds[job], batch.bounds[job + 1]):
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

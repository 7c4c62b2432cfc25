"""Runs queries: one compiled loop counts and calibrates for single calls, batches and searches."""

import functools
import math
import struct
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from gsquare._jit import Floats, Ints, entry_point, specialise
from gsquare._threads import for_each
from gsquare.citest.queries import HEADER, split
from gsquare.citest.support import DeclaredDof
from gsquare.counting.cache import Cache
from gsquare.counting.counter import Counter
from gsquare.counting.store import Scratch, Store
from gsquare.counting.strata import NO_ROOM, count_strata
from gsquare.data.dataset import Dataset
from gsquare.inference import calibrate as fields
from gsquare.inference.calibrate import LOG_P, Workspace, calibrate, moments_for, new_workspace
from gsquare.inference.permutation import Permutation
from gsquare.inference.statistic import observe

FULL_RESULT = -math.inf  # As `log_decisive`: no shortcut, and every field.
_LOG_UNDERFLOW = -750.0
_FINISHED = -1
_SINGLE_WIDTH = 32
_PACKERS = [struct.Struct(f"{length}q").pack_into for length in range(_SINGLE_WIDTH + 1)]
NO_GROUPS, _NO_FLOATS = np.empty(0, np.int64), np.empty(0)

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


class Runner(Protocol):
    """What a test needs from its engine; `Engine` documents each part."""

    counter: Counter

    def plain(self) -> "Engine": ...
    def log_pvalue(self, row: list[int]) -> float: ...
    def outcome(self, row: list[int], log_decisive: float = ...) -> Floats: ...
    def run(
        self, queries: Ints, groups: Ints = ..., log_alpha: float = ..., log_decisive: float = ...
    ) -> Floats: ...


def one_at_a_time(
    answer: Callable[[list[int]], Any], queries: Ints, groups: Ints, log_alpha: float
) -> Floats:
    """`Engine.run` for a Python function that gives one query's outcome."""
    outcomes, stopped = np.full((len(queries), fields.N_FIELDS), np.nan), set()
    for i, row in enumerate(queries.tolist()):
        group = groups[i] if len(groups) else i
        if group not in stopped:
            outcomes[i] = answer(row)
            if outcomes[i, LOG_P] > log_alpha:
                stopped.add(group)
    return outcomes


class Engine:
    """A dataset's counter, with the choice of statistic and calibration."""

    def __init__(
        self,
        counter: Counter,
        pearson: bool,
        calibration: str | Permutation,
        declared_dof: DeclaredDof | None,
        threads: int,
    ) -> None:
        self.counter, self.threads = counter, threads
        self._pearson, self._declared_dof = pearson, declared_dof
        self._permutation = calibration if isinstance(calibration, Permutation) else None
        self._method = fields.METHODS.index("permutation" if self._permutation else calibration)
        self._direct = self._permutation is None and declared_dof is None
        self._local = threading.local()

    @property
    def data(self) -> Dataset:
        return self.counter.data

    def plain(self) -> "Engine":
        """An engine on the same tables that gives G² and its observed ν as quickly as it can."""
        return Engine(self.counter, False, "chi2", None, self.threads)

    def log_pvalue(self, row: list[int]) -> float:
        """One query's ln p, exact unless p underflows."""
        log_p: float = self.outcome(row, _LOG_UNDERFLOW).item(LOG_P)
        return log_p

    def outcome(self, row: list[int], log_decisive: float = FULL_RESULT) -> Floats:
        """One query's outcome. This thread's next call may overwrite it."""
        if self._direct and len(row) <= _SINGLE_WIDTH:
            try:
                query, outcome, run = self._local.single
            except AttributeError:
                query, outcome, run = self._local.single = self._bind_single()
            _PACKERS[len(row)](query, 0, *row)
            if run(log_decisive) == _FINISHED:
                return outcome  # type: ignore[no-any-return]
            del self._local.single  # The scratch is about to be replaced.
        return self.run(np.array([row], np.int64), log_decisive=log_decisive)[0]  # type: ignore[no-any-return]

    def _bind_single(self) -> tuple[memoryview, Floats, Callable[[float], int]]:
        queries, outcomes = np.zeros((1, _SINGLE_WIDTH), np.int64), np.empty((1, fields.N_FIELDS))
        batch = Batch(queries, outcomes, _NO_FLOATS, NO_GROUPS, NO_GROUPS)
        return queries.data, outcomes[0], self._bind(batch, 0, 1, 0.0)

    def _bind(
        self, batch: Batch, start: int, stop: int, log_alpha: float
    ) -> Callable[[float], int]:
        if not hasattr(self._local, "workspace"):
            self._local.workspace = new_workspace(self.counter.size_limit)
        counter = self.counter
        memory = counter.store, counter.cache, counter.scratch, self._local.workspace
        arguments = *memory, batch, start, stop, self._pearson, self._method, log_alpha
        return functools.partial(_compiled(*arguments, 0.0), *arguments)

    def run(
        self,
        queries: Ints,
        groups: Ints = NO_GROUPS,
        log_alpha: float = 0.0,
        log_decisive: float = FULL_RESULT,
    ) -> Floats:
        """The outcomes of a batch.

        With `groups`, numbered from 0, the queries after a group's first ln p above `log_alpha`
        may be skipped; their ln p is then NaN.
        """
        outcomes = np.empty((len(queries), fields.N_FIELDS))
        dofs = _NO_FLOATS
        if self._declared_dof:
            dofs = np.array([self._declared_dof(*split(row)) for row in queries.tolist()])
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
            columns, n_x, n_y = _unpack(batch.queries[start])
            self.counter.make_room(columns, n_x + n_y, int(batch.outcomes[start, fields.N]))

    def _permute(
        self, batch: Batch, start: int, stop: int, log_alpha: float, log_decisive: float
    ) -> None:
        self._run_chunk(batch, start, stop, 0.0, log_decisive)
        outcome = batch.outcomes[start]
        if self._permutation and not math.isnan(outcome[LOG_P]) and outcome[fields.VARIANCE]:
            strata = self.counter.strata(*_unpack(batch.queries[start]))
            pvalue = self._permutation.pvalue(strata, outcome[fields.STATISTIC], self._pearson)
            outcome[LOG_P] = math.log(pvalue)
        if len(batch.groups) and outcome[LOG_P] > log_alpha:
            batch.stopped_at[batch.groups[start]] = start


def _unpack(query: Ints) -> tuple[Ints, int, int]:
    n_x, n_y, n_z = query[:HEADER].tolist()
    return query[HEADER : HEADER + n_x + n_y + n_z], n_x, n_y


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
            outcome[fields.N] = length
            return i
        strata = scratch.strata[:length]
        dof = batch.dofs[i] if len(batch.dofs) else -1.0
        calibrate(strata, pearson, method, dof, log_decisive, work, outcome)
        outcome[fields.N] = n
        outcome[fields.G2], outcome[fields.G2_MEAN] = (
            outcome[fields.STATISTIC],
            outcome[fields.MEAN],
        )
        if pearson and log_decisive == FULL_RESULT:
            outcome[fields.G2] = observe(strata, False)[0]
            if outcome[fields.METHOD] != fields.CHI2:
                moments = moments_for(strata, False, method, outcome[fields.DOF], work)
                outcome[fields.G2_MEAN] = moments[0]
        if len(batch.groups) and outcome[LOG_P] > log_alpha:
            batch.stopped_at[batch.groups[i]] = i
    return _FINISHED

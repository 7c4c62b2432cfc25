"""What all engines share: their interface, and the step from a query's strata to its outcome."""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.citest.queries import split
from gsquare.citest.support import DeclaredDof
from gsquare.counting.cache import CacheInfo
from gsquare.counting.tables import Tables
from gsquare.data.codebook import Codebook
from gsquare.inference.calibrate import (
    FULL_RESULT,
    LOG_P,
    METHODS,
    N_FIELDS,
    STATISTIC,
    VARIANCE,
    Workspace,
    thread_workspace,
)
from gsquare.inference.permutation import Permutation

LOG_UNDERFLOW = -750.0
NO_GROUPS = np.empty(0, np.int64)


class Runner(ABC):
    """Answers queries. `log_decisive` is as for `calibrate`."""

    @abstractmethod
    def run(
        self,
        queries: Ints,
        groups: Ints = NO_GROUPS,
        log_alpha: float = 0.0,
        log_decisive: float = FULL_RESULT,
    ) -> Floats:
        """The outcomes of a batch.

        With `groups`, rising from 0, the queries after a group's first ln p above `log_alpha` may
        be skipped; their ln p is then NaN.
        """

    @abstractmethod
    def engine_for(self, row: list[int]) -> tuple["Engine", list[int]]:
        """The engine whose tables answer a query, and the query as it reads there."""

    @abstractmethod
    def whole(self) -> "Engine":
        """An engine on all the columns, with fixed bins for the continuous ones."""

    @property
    def n_rows(self) -> int:
        return self.whole().data.n_rows

    def cache_info(self) -> CacheInfo:
        return self.whole().counter.cache_info()

    def outcome(self, row: list[int], log_decisive: float = FULL_RESULT) -> Floats:
        """One query's outcome. This thread's next call may overwrite it."""
        engine, row = self.engine_for(row)
        return engine.outcome(row, log_decisive)

    def log_pvalue(self, row: list[int]) -> float:
        """One query's ln p, exact unless p underflows."""
        log_p: float = self.outcome(row, LOG_UNDERFLOW).item(LOG_P)
        return log_p


def one_at_a_time(
    answer: Callable[[list[int]], Any], queries: Ints, groups: Ints, log_alpha: float
) -> Floats:
    """`Runner.run` for a Python function that gives one query's outcome."""
    outcomes, stopped = np.full((len(queries), N_FIELDS), np.nan), set()
    for i, row in enumerate(queries.tolist()):
        group = groups[i] if len(groups) else i
        if group not in stopped:
            outcomes[i] = answer(row)
            if outcomes[i, LOG_P] > log_alpha:
                stopped.add(group)
    return outcomes


class Engine(Runner):
    """A source of tables, with the choice of statistic and calibration."""

    def __init__(
        self,
        counter: Tables,
        pearson: bool,
        calibration: str | Permutation,
        declared_dof: DeclaredDof | None,
        threads: int,
    ) -> None:
        self.counter, self.threads = counter, threads
        self._pearson, self._declared_dof = pearson, declared_dof
        self._permutation = calibration if isinstance(calibration, Permutation) else None
        self._method = METHODS.index("permutation" if self._permutation else calibration)
        self._direct = self._permutation is None and declared_dof is None
        self._local = threading.local()

    @property
    def data(self) -> Codebook:
        return self.counter.data

    def g2(self, calibration: str, counter: Tables | None = None) -> Self:
        """An engine for G² and its observed ν, on the same tables or on some derived from them."""
        return type(self)(counter or self.counter, False, calibration, None, self.threads)

    def engine_for(self, row: list[int]) -> tuple["Engine", list[int]]:
        return self, row

    def whole(self) -> "Engine":
        return self

    def outcome(self, row: list[int], log_decisive: float = FULL_RESULT) -> Floats:
        outcome: Floats = self.run(np.array([row], np.int64), log_decisive=log_decisive)[0]
        return outcome

    def _workspace(self) -> Workspace:
        return thread_workspace(self.counter.size_limit)

    def _dofs(self, queries: Ints) -> Floats:
        """Each query's declared ν; empty if none is declared."""
        if self._declared_dof is None:
            return np.empty(0)
        return np.array([self._declared_dof(*split(row)) for row in queries.tolist()])

    def _resample(self, strata: Callable[[], Ints], outcome: Floats) -> None:
        """Replace ln p by a permutation test's, if one was asked for and the null varies."""
        if self._permutation and not math.isnan(outcome[LOG_P]) and outcome[VARIANCE]:
            pvalue = self._permutation.pvalue(strata(), outcome[STATISTIC], self._pearson)
            outcome[LOG_P] = math.log(pvalue)

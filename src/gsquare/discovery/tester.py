"""What a search needs from a test, and how it asks."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.citest.engines.base import NO_GROUPS, one_at_a_time
from gsquare.citest.queries import HEADER, pair_queries, split, stack
from gsquare.inference.calibrate import DOF, FULL_RESULT, G2, G2_MEAN, LOG_P, N_FIELDS, STATISTIC, N

Question = tuple[int, int, Sequence[int]]
_LOG_BEYOND_DOUBT = math.log(1e-5)  # Times α: where p-values that are compared need no precision.


class Tester(Protocol):
    def run(
        self, queries: Ints, groups: Ints = ..., log_alpha: float = ..., log_decisive: float = ...
    ) -> Floats:
        """The outcomes of a batch, as `Runner.run` gives them."""


class Judge(ABC):
    """A `Tester` made from a function that gives one p-value at a time."""

    @abstractmethod
    def log_pvalue(self, x: int, y: int, z: Sequence[int]) -> float: ...

    def run(
        self,
        queries: Ints,
        groups: Ints = NO_GROUPS,
        log_alpha: float = 0.0,
        log_decisive: float = FULL_RESULT,
    ) -> Floats:
        def answer(row: list[int]) -> Floats:
            (x,), (y,), z = split(row)
            return np.where(np.arange(N_FIELDS) == LOG_P, self.log_pvalue(x, y, z), np.nan)

        return one_at_a_time(answer, queries, groups, log_alpha)


class Inquiry:
    """A test at one significance level, asked about nodes; node i is column `columns[i]`."""

    def __init__(self, tester: Tester, columns: Ints, alpha: float, max_depth: int) -> None:
        self.tester, self.columns = tester, columns
        self.alpha, self.log_alpha, self.max_depth = alpha, math.log(alpha), max_depth

    def asking(self, tester: Tester) -> "Inquiry":
        """The same inquiry of another test on the same columns."""
        return Inquiry(tester, self.columns, self.alpha, self.max_depth)

    def decide(self, queries: Ints, groups: Ints = NO_GROUPS) -> Floats:
        """Outcomes that are good for comparing p with α, for queries written in nodes."""
        return self.tester.run(self.in_columns(queries), groups, self.log_alpha, self.log_alpha)

    def screen(self, xs: Ints | int, ys: Ints) -> tuple[Floats, Floats]:
        """For pairs with nothing given: ln p, and a strength to rank them by."""
        outcomes = self.decide(pair_queries(xs, ys, ()))
        # Rounded, so that strengths which are equal in theory tie whatever the order of the sums.
        strength = (outcomes[:, STATISTIC] - outcomes[:, DOF]).astype(np.float32)
        strength[np.isnan(strength)] = 0  # An oracle has no statistic.
        return outcomes[:, LOG_P], strength.astype(np.float64)

    def log_pvalues(self, questions: Iterable[Question]) -> list[float]:
        queries = self.in_columns(_as_queries(questions))
        outcomes = self.tester.run(queries, log_decisive=self.log_alpha + _LOG_BEYOND_DOUBT)
        log_pvalues: list[float] = outcomes[:, LOG_P].tolist()
        return log_pvalues

    def measure(self, questions: Iterable[Question]) -> list[tuple[float, float]]:
        """Each question's p-value, and its information in bits less the bias."""
        outcomes = self.tester.run(self.in_columns(_as_queries(questions)))
        excess = np.maximum(outcomes[:, G2] - outcomes[:, G2_MEAN], 0)
        bits = excess / (2 * math.log(2) * np.maximum(outcomes[:, N], 1))
        return list(zip(np.exp(outcomes[:, LOG_P]).tolist(), bits.tolist(), strict=True))

    def in_columns(self, queries: Ints) -> Ints:
        translated = queries.copy()
        translated[:, HEADER:] = self.columns[queries[:, HEADER:]]
        return translated


def _as_queries(questions: Iterable[Question]) -> Ints:
    return stack([[1, 1, len(z), x, y, *z] for x, y, z in questions])

"""gsquare as `ci_test` in pgmpy's PC and its model checks."""

import functools
import math
import threading
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from gsquare.citest.mixed import suitable_test
from gsquare.citest.outcomes import Outcomes
from gsquare.citest.power import Power
from gsquare.citest.queries import Query, resolve
from gsquare.citest.result import Result, result_from
from gsquare.inference.calibrate import OUTCOME

__all__ = ["GSquare"]


class GSquare:
    """A test for pgmpy, bound to its data: `PC(ci_test=GSquare(df)).fit(df)`.

    pgmpy reads `p_value_`, `statistic_`, `dof_` and `effect_size_` after a call. Its threads share
    one instance, so each thread sees those of its own last call.

    With the default test, a query that lacks the power to detect the pair's dependence returns the
    pair's unconditional result, so that pgmpy keeps the edge.

    Args:
        data: The table. Continuous columns are binned. An array's columns can also be named x0,
            x1 and so on.
        **options: Those of `CITest` and `DiscCITest`.
    """

    def __init__(self, data: Any, **options: Any) -> None:
        self.data, self.test = data, suitable_test(data, **options)
        self._last, self._power = threading.local(), Power(self.test)

    def __getstate__(self) -> dict[str, Any]:
        return {"data": self.data, "test": self.test}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _last=threading.local(), _power=Power(state["test"]))

    def is_independent(
        self,
        X: Hashable,
        Y: Hashable,
        Z: Iterable[Hashable] = (),
        significance_level: float = 0.05,
        **_host_options: Any,
    ) -> bool:
        """Whether p is at least `significance_level`."""
        return self.run_test(X, Y, Z)[1] >= significance_level

    __call__ = is_independent

    @functools.cached_property
    def _aliases(self) -> dict[Any, Any]:
        """The names that pgmpy gives to an array's columns."""
        names = self.test.names
        return {f"x{j}": j for j in names} if names == tuple(range(len(names))) else {}

    def _unaliased(self, columns: Any) -> Any:
        if isinstance(columns, str):
            return self._aliases.get(columns, columns)
        return list(map(self._unaliased, columns)) if isinstance(columns, Iterable) else columns

    def run_test(self, X: Hashable, Y: Hashable, Z: Iterable[Hashable] = ()) -> tuple[float, float]:
        """The statistic and the p-value."""
        if self._aliases:
            X, Y, Z = map(self._unaliased, (X, Y, Z))
        xs, ys, z = query = resolve(self.test.columns, X, Y, Z)
        statistic, log_p, n_informative = self._run(query)
        if (
            self.test.options.combined
            and len(xs) == len(ys) == 1
            and self._power.for_host(xs[0], ys[0], z, log_p, n_informative) < log_p
        ):
            statistic, log_p, _ = self._run((xs, ys, []))
        return statistic, math.exp(log_p)

    def _run(self, query: Query) -> tuple[float, float, int]:
        outcome = self.test.outcome_of(query)
        # A search never asks for the whole result, and bytes are the quickest copy of a record.
        self._last.record = outcome.records.tobytes()
        return outcome.statistic.item(), outcome.log_p.item(), outcome.n_informative.item()

    @property
    def result_(self) -> Result:
        return result_from(Outcomes(np.frombuffer(self._last.record, OUTCOME)))

    @property
    def p_value_(self) -> float:
        return self.result_.pvalue

    @property
    def statistic_(self) -> float:
        return self.result_.statistic

    @property
    def dof_(self) -> int:
        return self.result_.dof

    @property
    def effect_size_(self) -> float:
        """Linfoot's correlation, from 0 to 1: that of two normal variables with as many bits."""
        return math.sqrt(1 - 4 ** -max(self.result_.bits_corrected, 0))

"""gsquare as `ci_test` in pgmpy's PC and its model checks."""

import math
import threading
from collections.abc import Hashable, Iterable
from typing import Any

from gsquare.citest.mixed import suitable_test
from gsquare.citest.result import Result

__all__ = ["GSquare"]


class GSquare:
    """A test for pgmpy, bound to its data: `PC(ci_test=GSquare(df)).fit(df)`.

    pgmpy reads `p_value_`, `statistic_`, `dof_` and `effect_size_` after a call. Its threads share
    one instance, so each thread sees those of its own last call.

    Args:
        data: The table. Continuous columns are binned.
        **options: Those of `CITest` and `DiscCITest`.
    """

    def __init__(self, data: Any, **options: Any) -> None:
        self.data, self.test = data, suitable_test(data, **options)
        self._last = threading.local()

    def __getstate__(self) -> dict[str, Any]:
        return {"data": self.data, "test": self.test}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _last=threading.local())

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

    def run_test(self, X: Hashable, Y: Hashable, Z: Iterable[Hashable] = ()) -> tuple[float, float]:
        """The statistic and the p-value."""
        result = self._last.result = self.test.test(X, Y, Z)
        return result.statistic, result.pvalue

    @property
    def result_(self) -> Result:
        result: Result = self._last.result
        return result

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

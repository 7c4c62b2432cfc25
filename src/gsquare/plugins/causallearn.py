"""gsquare as `indep_test` in causal-learn's `pc`, `fci`, `cdnod` and `fas`."""

import math
import os
from collections.abc import Iterable
from typing import Any, ClassVar, Self

from causallearn.utils.cit import CIT_Base, register_ci_test

from gsquare.citest.discrete import CITest
from gsquare.citest.mixed import DiscCITest
from gsquare.citest.power import Power
from gsquare.data.table import is_label
from gsquare.plugins.pvalue_file import PValueFile

__all__ = ["DiscGSquare", "GSquare"]

_MOST_REMEMBERED = 1 << 17  # P-values kept in memory. More save repeated tests in a large search.


class GSquare(CIT_Base):  # type: ignore[misc]
    """`CITest` for causal-learn: `pc(data, 0.05, indep_test=GSquare)`, or `"gsquare"`.

    With the default test, a query that lacks the power to detect the pair's dependence returns the
    pair's unconditional p-value, so that causal-learn keeps the edge.

    Args:
        data: The table. Columns are always addressed by position.
        cache_path: A file that keeps p-values between runs on the same data and options.
        **options: `CITest`'s options.

    Attributes:
        test: The underlying test, for full results.
    """

    method = "gsquare"
    _test_type: ClassVar[type[CITest]] = CITest

    def __init__(
        self, data: Any, cache_path: str | os.PathLike[str] | None = None, **options: Any
    ) -> None:
        # The base __init__ is skipped: it only sets up a cache that cannot tell data sets apart.
        for option in "weights", "sampling_weights", "clusters":
            if is_label(options.get(option)):
                raise ValueError(
                    f"causal-learn makes every column a node: pass {option} as an array."
                )
        options.pop("node_names", None)  # cdnod passes it on instead of using it.
        self.test = self._test_type(data, **options)
        self._power = Power(self.test) if self.test.options.combined else None
        self._file, self.names = None, self.test.names
        self._answers: dict[tuple[int, ...], float] = {}
        if cache_path is not None:
            self._file = PValueFile(cache_path, self.test.fingerprint())
            plain: dict[str, Any] = options | {"statistic": "g2"}
            self._answers = self._file.read(lambda: self._test_type(data, **plain).fingerprint())

    def __call__(self, X: int, Y: int, condition_set: Iterable[int] | None = None) -> float:
        """The p-value. The host asks most questions from both ends, so answers are remembered."""
        given = () if condition_set is None else sorted(map(int, condition_set))
        query = (int(X), int(Y), *given) if X < Y else (int(Y), int(X), *given)
        pvalue = self._answers.get(query)
        if pvalue is None:
            outcome = self.test.outcome_at(query[0], query[1], given)
            log_p = outcome.log_p.item()
            if self._power:
                informative = outcome.n_informative.item()
                log_p = self._power.for_host(query[0], query[1], given, log_p, informative)
            pvalue = math.exp(log_p)
            if self._file:
                self._file.append(query, pvalue)
            elif len(self._answers) >= _MOST_REMEMBERED:
                self._answers.clear()
            self._answers[query] = pvalue
        return pvalue

    def __deepcopy__(self, _memo: Any) -> Self:
        return self  # The host copies its test at every phase, and answers never change.


class DiscGSquare(GSquare):
    """`DiscCITest` for causal-learn, for continuous and mixed data; its name is "disc_gsquare"."""

    method = "disc_gsquare"
    _test_type = DiscCITest


for _plugin in GSquare, DiscGSquare:
    register_ci_test(_plugin.method, _plugin)
    register_ci_test(_plugin, _plugin)  # Any key will do, so the class can stand for itself.

"""What a search is asked: on which variables, with which test and within which limits."""

import functools
import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gsquare._checks import check_alpha, check_integer
from gsquare._jit import Ints
from gsquare._names import Names
from gsquare.citest.discrete import CITest
from gsquare.citest.engines.factory import make_tester
from gsquare.citest.mixed import suitable_test
from gsquare.citest.options import Options
from gsquare.citest.queries import Queries
from gsquare.citest.tester import FunctionTester, Renumbered, Tester
from gsquare.discovery.progress import Report, silent
from gsquare.graph.knowledge import NO_KNOWLEDGE, AnyKnowledge, Constraints, Knowledge, as_knowledge

MAX_COLUMNS = 10_000  # A search holds several matrices with an entry for each pair.
Question = tuple[int, int, Sequence[int]]  # Two nodes and a conditioning set.
_LOG_NEGLIGIBLE = math.log(1e-5)  # Times α: below this, p-values are not worth comparing exactly.


@dataclass(frozen=True)
class Problem:
    """Searches work on nodes: node i is column `columns[i]`, and `tester` takes nodes."""

    names: Names
    columns: Ints
    column_tester: Tester
    test: CITest | None  # None if there is only a function to ask, and no data.
    alpha: float
    max_depth: int
    knowledge: Knowledge = NO_KNOWLEDGE
    report: Report = silent

    @functools.cached_property
    def log_alpha(self) -> float:
        return math.log(self.alpha)

    @functools.cached_property
    def labels(self) -> list[Hashable]:
        """Each node's name."""
        return [self.names.labels[j] for j in self.columns.tolist()]

    @functools.cached_property
    def tester(self) -> Tester:
        return Renumbered(self.column_tester, self.columns)

    @functools.cached_property
    def constraints(self) -> Constraints:
        return self.knowledge.constraints(self.names, self.columns)

    def up_to_depth(self, depth: int) -> Self:
        """The same problem, with conditioning sets no larger than this."""
        return replace(self, max_depth=min(self.max_depth, depth))

    def among(self, nodes: Ints) -> Self:
        """The same problem, with `nodes[i]` as node i."""
        return replace(self, columns=self.columns[nodes])

    def plain_g2(self, test: CITest) -> Tester:
        """G² and its observed degrees of freedom on the test's tables, whatever its options."""
        options = Options("g2", "chi2", n_jobs=test.options.n_jobs)
        return Renumbered(make_tester(test.counter, options), self.columns)

    def log_pvalues(self, questions: Iterable[Question]) -> list[float]:
        outcomes = self.tester.test(as_queries(questions), self.log_alpha + _LOG_NEGLIGIBLE)
        log_pvalues: list[float] = outcomes.log_p.tolist()
        return log_pvalues


def as_queries(questions: Iterable[Question]) -> Queries:
    return Queries.of(((x,), (y,), z) for x, y, z in questions)


def as_test(data_or_test: Any, options: dict[str, Any]) -> CITest:
    if not isinstance(data_or_test, CITest):
        return suitable_test(data_or_test, **options)
    _refuse_options(options)
    return data_or_test


def _refuse_options(options: dict[str, Any]) -> None:
    if options:
        raise TypeError(
            f"The test is already built, so {', '.join(options)} cannot apply. Pass the data "
            "instead, or give test options when you build the test."
        )


def pose(
    data_or_test: Any,
    names: Iterable[Hashable] | None,
    options: dict[str, Any],
    alpha: float,
    max_depth: int | None,
    knowledge: AnyKnowledge | None = None,
    report: Report = silent,
    local: bool = False,
) -> Problem:
    """Check a search's arguments. A `local` search may read a wide table by blocks."""
    if callable(data_or_test) and not isinstance(data_or_test, CITest):
        _refuse_options(options)
        test, columns = None, _names_of(data_or_test, names)
    elif names is None:
        columns = (test := as_test(data_or_test, options)).columns
    else:
        raise TypeError("names is for a function that gives p-values. A table has its own names.")
    if not local and len(columns) > MAX_COLUMNS:
        raise ValueError(
            f"{len(columns):,} columns are above a search's limit of {MAX_COLUMNS:,}. Choose "
            "fewer, or use markov_blanket or CITest.scan around one target."
        )
    if test:
        tester = test.streaming_tester if local else test.tester
    else:
        tester = FunctionTester.of_pvalues(getattr(data_or_test, "pvalue_at", data_or_test))
    depth = len(columns) if max_depth is None else check_integer("max_depth", max_depth, 0)
    order = np.array(columns.sorted_positions(), np.int64)
    known = as_knowledge(knowledge, columns)
    return Problem(columns, order, tester, test, check_alpha(alpha), depth, known, report)


def _names_of(function: Any, names: Iterable[Hashable] | None) -> Names:
    names = getattr(function, "names", None) if names is None else names
    width = getattr(function, "num_features", None)  # As causal-learn's tests have.
    if names is None and width is None:
        raise TypeError("To search with a function test(x, y, z), pass its columns as names=[...].")
    columns = Names(range(width or 0) if names is None else names)
    if width not in (None, len(columns)):
        raise ValueError(f"There are {len(columns)} names for the test's {width} columns.")
    return columns

"""Testers that take another's statistic and find its p-value in a different way."""

import math

from gsquare._threads import for_each
from gsquare.citest.engines.memory import MemoryTester
from gsquare.citest.engines.partitioned import PartitionedTester
from gsquare.citest.outcomes import Outcomes
from gsquare.citest.queries import Queries
from gsquare.citest.support import DeclaredDof
from gsquare.citest.tester import Tester
from gsquare.inference.calibrate import FULL_RESULT
from gsquare.inference.permutation import Permutation


class DeclaredDofTester(Tester):
    wave_growth = 3  # Faster growth makes fewer batches, but runs more tests that are not needed.

    def __init__(self, chi2: Tester, declared_dof: DeclaredDof) -> None:
        self._chi2, self._declared_dof = chi2, declared_dof

    def test(self, queries: Queries, log_floor: float = FULL_RESULT) -> Outcomes:
        dofs = [self._declared_dof(*query) for query in queries]
        return self._chi2.test(queries, log_floor).with_dof(dofs)


class PermutationTester(Tester):
    def __init__(
        self,
        moments: MemoryTester | PartitionedTester,
        permutation: Permutation,
        pearson: bool,
        threads: int,
    ) -> None:
        self._moments, self._permutation = moments, permutation
        self._pearson, self._threads = pearson, threads

    def test(self, queries: Queries, log_floor: float = FULL_RESULT) -> Outcomes:
        outcomes, listed = self._moments.test(queries, log_floor), list(queries)

        def resample(i: int) -> None:
            strata, observed = self._moments.strata(listed[i]), outcomes.statistic[i]
            outcomes.log_p[i] = math.log(self._permutation.pvalue(strata, observed, self._pearson))

        for_each(resample, outcomes.null_var.nonzero()[0].tolist(), self._threads)
        return outcomes

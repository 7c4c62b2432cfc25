"""Keeps a test that could not have seen a pair's dependence from removing its edge."""

from gsquare.citest.power import Power, Powered
from gsquare.citest.tester import Tester
from gsquare.discovery.problem import Problem


def with_enough_rows(problem: Problem, dense: bool = False) -> Tester:
    """The problem's tester, with an ln p of -∞ where an independence shows only a lack of power.

    With `dense`, so does any from a sparse table, which is weaker evidence than a score's.
    """
    if not problem.test:
        return problem.tester
    return Powered(
        problem.tester, Power(problem.test), problem.columns, problem.log_alpha, dense=dense
    )

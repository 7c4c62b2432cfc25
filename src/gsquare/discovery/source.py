"""Turns what users pass to a search, data or a test, into a test."""

from typing import Any, NamedTuple

from gsquare._checks import check_integer
from gsquare.citest.base import BaseTest
from gsquare.citest.engines.base import Engine
from gsquare.citest.mixed import suitable_test
from gsquare.data.names import Names
from gsquare.discovery.oracle import Oracle
from gsquare.discovery.tester import Tester

MAX_COLUMNS = 10_000


class Source(NamedTuple):
    names: Names
    tester: Tester
    tables: Engine | None  # Plain G² on the same data, where there is data.
    binned: tuple[Any, ...] = ()


def as_test(data_or_test: Any, options: dict[str, Any]) -> BaseTest:
    if not isinstance(data_or_test, BaseTest):
        return suitable_test(data_or_test, **options)
    if options:
        raise TypeError(
            f"The test is already built, so {', '.join(options)} cannot apply. Pass the data "
            "instead, or give test options when you build the test."
        )
    return data_or_test


def open_source(data_or_test: Any, options: dict[str, Any], whole: bool = True) -> Source:
    """A search that is not on the `whole` table has no `tables`, and may read it by blocks."""
    oracle = isinstance(data_or_test, Oracle) and not options
    test = data_or_test if oracle else as_test(data_or_test, options)
    if isinstance(test, Oracle):
        return Source(test.columns, test, None)
    if whole and len(test.columns) > MAX_COLUMNS:
        raise ValueError(
            f"{len(test.columns):,} columns are above a search's limit of {MAX_COLUMNS:,}. Choose "
            "fewer, or use markov_blanket or CITest.scan around one target."
        )
    tables = test.engine.whole().g2("chi2") if whole else None
    return Source(test.columns, test.engine, tables, test.binned)


def depth_limit(max_depth: int | None, source: Source) -> int:
    return len(source.names) if max_depth is None else check_integer("max_depth", max_depth, 0)

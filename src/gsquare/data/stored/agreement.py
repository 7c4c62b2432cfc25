"""Merges the codebooks of a table's parts, which may differ in their levels and their order."""

from collections import Counter
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gsquare._names import Names
from gsquare.data.codebook import Codebook, Coding
from gsquare.data.columns import MISSING, ByteColumns, Labels, same_order
from gsquare.data.dataset import Dataset
from gsquare.data.kinds import is_real_valued
from gsquare.data.numbers import check_total_weight
from gsquare.data.stored.base import MAX_LEVELS_IN_PARTS
from gsquare.data.table import Table


class NotCategoricalError(ValueError):
    """A column that cannot be treated as categories, though it may work as a continuous one."""


class Summary(NamedTuple):
    """A part's codebook, as plain lists with an entry for each column."""

    labels: tuple[Hashable, ...]
    n_rows: int
    totals: list[dict[Any, int]]  # By level; None is missing.
    declared: list[list[Any]]
    ordered: list[bool]


def summarise(data: Dataset) -> Summary:
    columns = range(len(data.names))
    totals = [dict(zip(data.levels(j), data.totals_of(j).tolist(), strict=True)) for j in columns]
    declared = list(map(data.declared_levels, columns))
    ordered = list(map(data.declares_order, columns))
    return Summary(data.names.labels, data.n_rows, totals, declared, ordered)


def agree(summaries: Sequence[Summary], missing: str) -> Codebook:
    if not summaries:
        raise ValueError("The data has no rows, or none with a weight above 0.")
    check_total_weight(sum(sum(summary.totals[0].values()) for summary in summaries))
    names, labels = Names(summaries[0].labels), []
    sizes, totals, label_of_code = list[int](), list[int](), list[int]()
    for j, name in enumerate(names.labels):
        seen, declared = Counter[Any](), dict[Any, None]()
        for summary in summaries:
            seen.update(summary.totals[j])
            declared |= dict.fromkeys(summary.declared[j])
            check_levels(name, len(seen))
        values = [level for level in declared | seen if level is not None]
        ordered = all(summary.ordered[j] for summary in summaries)
        listings = [summary.declared[j] for summary in summaries]
        if ordered and all(map(_ascends, listings)):  # Each part may list only its own numbers.
            values.sort()
        else:
            ordered = ordered and same_order(listings)
        used = [i for i, level in enumerate(values) if level in seen] + [MISSING] * (None in seen)
        labels.append(Labels(values, bool(declared), ordered))
        sizes.append(len(used))
        totals += (seen[None if i == MISSING else values[i]] for i in used)
        label_of_code += used
    coding = Coding(*(np.array(each, np.int64) for each in (sizes, totals, label_of_code)))
    data = Codebook(names, labels, coding, sum(summary.n_rows for summary in summaries), missing)
    for j, name in enumerate(names.labels):
        if data.profile(j).real_valued:
            raise _continuous(name)
    return data


def _ascends(levels: Sequence[Any]) -> bool:
    return all(isinstance(level, Real) for level in levels) and list(levels) == sorted(levels)


def check_part(table: Table) -> None:
    """Check one chunk's columns, so that an unusable table fails before it is all read."""
    if isinstance(table.columns, ByteColumns):
        return
    for name, column in zip(table.names.labels, table.columns, strict=True):
        if is_real_valued(column, any_length=True):
            raise _continuous(name)
        check_levels(name, len(column.labels))


def check_levels(name: Hashable, count: int) -> None:
    if count > MAX_LEVELS_IN_PARTS:
        raise NotCategoricalError(
            f"Column {name!r} has over {MAX_LEVELS_IN_PARTS:,} levels, the limit for data that is "
            "read in parts. Leave it out if it is an identifier (gsquare.Parquet takes columns), "
            "or use DiscCITest if it is a measurement."
        )


def _continuous(name: Hashable) -> NotCategoricalError:
    return NotCategoricalError(
        f"Column {name!r} is continuous, and this test is for categories. Use DiscCITest, or give "
        "the column a categorical type."
    )

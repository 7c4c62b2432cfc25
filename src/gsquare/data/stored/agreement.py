"""One codebook for the parts of a table, each of which met its own levels in its own order."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gsquare.data.codebook import Codebook, Coding
from gsquare.data.columns import MISSING, ByteColumns, Column, Labels
from gsquare.data.dataset import Dataset
from gsquare.data.names import Names
from gsquare.data.numbers import FEW_ROWS, check_total_weight, is_real_valued
from gsquare.data.table import Table

MAX_LEVELS_IN_PARTS = 100_000


class Summary(NamedTuple):
    """A part's codebook, as plain lists with an entry for each column."""

    labels: tuple[Hashable, ...]
    n_rows: int
    totals: list[dict[Any, int]]  # By level; None is missing.
    declared: list[list[Any]]


def summarise(data: Dataset) -> Summary:
    columns = range(len(data.names))
    totals = [dict(zip(data.levels(j), data.totals_of(j).tolist(), strict=True)) for j in columns]
    return Summary(data.names.labels, data.n_rows, totals, list(map(data.declared_levels, columns)))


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
        used = [i for i, level in enumerate(values) if level in seen] + [MISSING] * (None in seen)
        labels.append(Labels(values, bool(declared)))
        sizes.append(len(used))
        totals += (seen[None if i == MISSING else values[i]] for i in used)
        label_of_code += used
    coding = Coding(*(np.array(each, np.int64) for each in (sizes, totals, label_of_code)))
    return Codebook(names, labels, coding, sum(summary.n_rows for summary in summaries), missing)


def check_part(table: Table) -> None:
    """Refuse at the first chunk what the whole table would be refused for."""
    if isinstance(table.columns, ByteColumns):
        return
    for name, column in zip(table.names.labels, table.columns, strict=True):
        if is_real_valued(column, FEW_ROWS):
            raise needs_fixed_bins(name)
        check_levels(name, len(column.labels))


def check_levels(name: Hashable, count: int) -> None:
    if count > MAX_LEVELS_IN_PARTS:
        raise ValueError(
            f"Column {name!r} has over {MAX_LEVELS_IN_PARTS:,} levels, the limit for data that is "
            "read in parts. Leave it out if it is an identifier (gsquare.Parquet takes columns), "
            'or bin it with binning="quantile" if it is a measurement.'
        )


def needs_fixed_bins(name: Hashable) -> ValueError:
    return ValueError(
        f"Column {name!r} is continuous, so data that is read in parts needs fixed bins. Pass "
        'binning="quantile" to DiscCITest or to the search (--binning quantile), load a sample '
        "that fits in memory, or name the column as categorical."
    )


def outline(names: Names, columns: Sequence[tuple[Labels, int]], total_weight: int) -> Table:
    """A stand-in on which to judge kinds of column, from their labels and observed rows."""
    stubs = [Column(np.zeros(min(n, FEW_ROWS), np.int8), *labels) for labels, n in columns]
    return Table(names, stubs, np.array([total_weight]), None)


def outline_of(data: Codebook) -> Table:
    columns = []
    for j in range(len(data.names)):
        present = data.sizes[j] - data.has_missing[j]
        labels = Labels(data.levels(j)[:present], bool(data.declared_levels(j)))
        columns.append((labels, int(data.totals_of(j)[:present].sum())))
    return outline(data.names, columns, data.total_weight)

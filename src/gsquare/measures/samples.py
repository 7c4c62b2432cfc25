"""From a table to the counts that a measure needs, and from counts to its test."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gsquare._checks import refuse_unknown_options
from gsquare._jit import Ints
from gsquare._names import Columns, Names
from gsquare.citest.engines.factory import encode, make_tester, open_counter
from gsquare.citest.options import Options
from gsquare.citest.outcomes import Outcomes
from gsquare.counting.counter import Counter
from gsquare.data.columns import narrowed
from gsquare.data.dataset import Dataset
from gsquare.data.sources import is_a, read_column
from gsquare.data.stored.lazy import open_table
from gsquare.data.table import Table, make_table

_OPTIONS = "statistic", "calibration", "missing", "weights"


def plain(options: dict[str, Any]) -> dict[str, Any]:
    """The options with statistic "auto" read as "g2", since every measure is a function of G²."""
    statistic = options.get("statistic", "auto")
    return options | {"statistic": "g2" if statistic == "auto" else statistic}


def select(data: Any, weights: Any = None, **roles: Columns) -> tuple[Table, list[list[int]]]:
    """A table of only the columns in `roles`, and each role's positions in it."""
    # Reading a wide table's other columns would take most of the time.
    labelled = weights is None and (isinstance(data, Mapping) or is_a(data, "pandas", "DataFrame"))
    table = None if labelled else open_table(data, weights, min_columns=1)
    names = Names(data) if table is None else table.names
    groups = names.find_disjoint(**roles)
    for role, group in zip(roles, groups, strict=True):
        if not group and role != "given":
            raise ValueError(f"{role} is empty: name at least one column.")
    used = [j for group in groups for j in group]
    places = [list(map(used.index, group)) for group in groups]
    if table is None:
        labels = [names.labels[j] for j in used]
        columns = [read_column(data[name], name) for name in labels]
        return make_table(labels, columns, None, 1)[0], places
    return table.take(used), places


class Sample:
    """The columns that a measure names, ready to count. `groups` has each role's positions."""

    def __init__(self, data: Any, options: dict[str, Any], **roles: Columns) -> None:
        refuse_unknown_options(options.keys() - _OPTIONS, _OPTIONS)
        table, self.groups = select(data, options.pop("weights", None), **roles)
        self.options = Options(**plain(options), cache_bytes=0, n_jobs=1)
        self.data = encode(table, self.options)

    def cells(self) -> tuple[list[Ints], Ints]:
        """For each role its codes in the combinations that occur, and their counts."""
        data = self.data
        if len(data.names) == 1:  # Encoding has counted it.
            counts = data.totals[: data.kept[0]]
            codes = np.arange(len(counts))[:, None]
        else:
            codes, counts = Counter(data, 0, with_bitmaps=False).occurring(range(len(data.names)))
        if not len(counts):
            raise ValueError(f"No row has all of {list(data.names.labels)}: nothing to measure.")
        return [codes[:, group] for group in self.groups], counts


def infer(x: Ints, y: Ints, strata: Ints, counts: Ints, n: int, options: Options) -> Outcomes:
    """Test x against y within strata, for cells with these counts, that came from `n` rows."""
    used = counts > 0
    columns = [narrowed(codes[used], range(codes.max() + 1)) for codes in (x, y, strata)]
    table = Table(Names(["x", "y", "stratum"]), columns, counts[used], None)
    outcomes = make_tester(open_counter(Dataset(table), options), options).test_one(([0], [1], [2]))
    outcomes.n[:] = n
    return outcomes


def grid(shape: tuple[int, ...]) -> Ints:
    """For each axis, every cell's index along it."""
    return np.indices(shape, np.int64).reshape(len(shape), -1)

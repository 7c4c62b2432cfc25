"""The counting layer's interface: subsets of columns in, tables out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from gsquare._jit import Ints
from gsquare.counting.cache import CacheInfo
from gsquare.data.codebook import Codebook
from gsquare.data.dataset import Match
from gsquare.data.table import Table

# A query whose strata need more cells than both of these is refused. Higher limits would only let
# an identifier use up the memory.
MAX_TABLE_SIZE = 2**23
MAX_TABLE_SIZE_PER_ROW = 8


class Tables(ABC):
    data: Codebook
    size_limit: int

    @abstractmethod
    def occurring(self, subset: Sequence[int]) -> tuple[Ints, Ints]:
        """The combinations of kept codes that occur, one in each row, and their counts."""

    @abstractmethod
    def find_rows(self, match: Match) -> tuple[int, int]:
        """The first row that matches in every column, and how many do."""

    @abstractmethod
    def derived(self, step: Callable[[Table], Table], cache_bytes: int) -> "Tables":
        """The tables of other columns, which `step` makes row by row from these."""

    @abstractmethod
    def cache_info(self) -> CacheInfo: ...

    def refuse_size(self, columns: Sequence[int] | Ints, size: int) -> None:
        data = self.data
        named = " and ".join(f"{data.names.labels[j]!r} ({data.kept[j]:,} levels)" for j in columns)
        raise ValueError(
            f"The table of {named} needs {size:,} cells, above the limit of "
            f"{self.size_limit:,}. Drop columns that are identifiers, or merge rare levels."
        )


def cells_of(table: Ints, subset: Sequence[int] | Ints, kept: Ints) -> tuple[Ints, Ints]:
    """`Tables.occurring`, from a dense table whose axes are the subset's columns, rising."""
    table = table.transpose([sorted(subset).index(j) for j in subset])
    table = table[tuple(slice(kept[j]) for j in subset)]
    codes = table.nonzero()
    return np.array(codes).T, table[codes]

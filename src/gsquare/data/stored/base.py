"""What every stored table offers: recipes for reading some of it, here or on a worker."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

MAX_LEVELS_IN_PARTS = 100_000  # Bounds the codebooks that the parts send back and are merged.

# The values read at once: in a block of columns, and in a chunk of rows. Larger pieces have less
# overhead, but each thread holds one in memory.
BLOCK_VALUES = 1 << 24
_CHUNK_VALUES = 1 << 25
# The least and most rows in a chunk and columns in a block, for tables of extreme shape.
_CHUNK_ROWS = 1 << 10, 1 << 20
_BLOCK_COLUMNS = 16, 4096


class Recipe(NamedTuple):
    """`read(*arguments)` yields in-memory tables. Any Dask arguments are computed first."""

    read: Callable[..., Iterable[Any]]
    arguments: tuple[Any, ...]


class Stored(ABC):
    labels: list[Hashable]
    n_rows: int | None = None  # If it is known without reading.
    needs_dask = False

    @abstractmethod
    def block(self, columns: Sequence[int]) -> Recipe:
        """All the rows of these columns, as one table."""

    @abstractmethod
    def pieces(self, columns: Sequence[int]) -> list[Recipe]:
        """All the rows of these columns, in order, as tables of about `chunk_rows`."""

    @property
    def block_width(self) -> int:
        """How many columns are best read together."""
        return _clip(BLOCK_VALUES // (self.n_rows or 1), _BLOCK_COLUMNS)


def chunk_rows(width: int) -> int:
    return _clip(_CHUNK_VALUES // width, _CHUNK_ROWS)


def _clip(value: int, bounds: tuple[int, int]) -> int:
    return min(max(value, bounds[0]), bounds[1])


def changed(path: object) -> OSError:
    return OSError(f"{path} has changed since the test was built on it. Build the test again.")

"""Questions of the form "is X independent of Y given Z?", by the positions of the columns."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, Self, overload

import numpy as np

from gsquare._jit import Ints, kernel
from gsquare._names import Columns, Names

Query = tuple[Sequence[int], Sequence[int], Sequence[int]]
NamedQuery = tuple[Columns, Columns] | tuple[Columns, Columns, Columns]
Labels = tuple[Hashable, Hashable, tuple[Hashable, ...]]
_SIZES = 3


class Queries:
    """A batch of queries in one array, so that a compiled loop can answer them.

    A row is the sizes of X, Y and Z, then their columns, then padding. Kernels read it through
    `query_at`.
    """

    __slots__ = ("rows",)

    def __init__(self, rows: Ints) -> None:
        self.rows = rows

    @classmethod
    def of(cls, queries: Iterable[Query]) -> Self:
        rows = [[len(x), len(y), len(z), *x, *y, *z] for x, y, z in queries]
        width = max(map(len, rows), default=_SIZES + 2)
        padded = [row + [0] * (width - len(row)) for row in rows]
        return cls(np.array(padded, np.int64).reshape(-1, width))

    @classmethod
    def pairs(cls, xs: Ints | int, ys: Ints, given: Sequence[int] | Ints = ()) -> Self:
        """Pairs of single columns, given one set or (as a 2-D array) one set each."""
        size = np.shape(given)[-1]
        rows = np.empty((len(ys), _SIZES + 2 + size), np.int64)
        rows[:, :_SIZES] = 1, 1, size
        rows[:, _SIZES], rows[:, _SIZES + 1], rows[:, _SIZES + 2 :] = xs, ys, given
        return cls(rows)

    @classmethod
    def joint(cls, xs: Ints, ys: Ints, sizes: Ints) -> Self:
        """Each of `xs` against the first `sizes[i]` columns of its row of `ys`, taken jointly."""
        rows = np.empty((len(xs), _SIZES + 1 + ys.shape[1]), np.int64)
        rows[:, :_SIZES] = 1, 0, 0
        rows[:, 1], rows[:, _SIZES], rows[:, _SIZES + 1 :] = sizes, xs, ys
        return cls(rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Any) -> "Queries":
        return Queries(self.rows[chosen])

    def __iter__(self) -> Iterator[Query]:
        for n_x, n_y, n_z, *columns in self.rows.tolist():
            yield columns[:n_x], columns[n_x : n_x + n_y], columns[n_x + n_y :][:n_z]

    @property
    def width(self) -> int:
        """The most columns that a query has room for."""
        return int(self.rows.shape[1] - _SIZES)

    @property
    def columns(self) -> Ints:
        """A row of each query's columns: X's, Y's, Z's, and then its first again as padding."""
        columns = self.rows[:, _SIZES:]
        used = np.arange(columns.shape[1]) < self.rows[:, :_SIZES].sum(axis=1, keepdims=True)
        return np.where(used, columns, columns[:, :1])

    def renumbered(self, numbers: Ints) -> "Queries":
        """The same queries with `numbers[j]` in place of column j."""
        rows = self.rows.copy()
        rows[:, _SIZES:] = numbers[rows[:, _SIZES:]]
        return Queries(rows)


@kernel
def query_at(rows: Ints, index: int) -> tuple[Ints, int, int]:
    """All of a query's columns, and how many of them are X's and Y's."""
    row = rows[index]
    return row[_SIZES : _SIZES + row[0] + row[1] + row[2]], row[0], row[1]


def resolve(names: Names, x: Columns, y: Columns, z: Columns = None) -> Query:
    """One query, from labels."""
    positions: dict[Any, int] = names.positions
    try:  # The usual query, resolved with as little Python as possible.
        if z is None or type(z) is list or (type(z) is tuple and z not in positions):
            first, second, given = positions[x], positions[y], [positions[j] for j in z or ()]
            if len({first, second, *given}) == len(given) + 2:
                return (first,), (second,), given
    except (KeyError, TypeError):
        pass
    xs, ys, zs = names.find_disjoint(x=x, y=y, z=z)
    if not xs or not ys:
        raise ValueError(f"{'y' if xs else 'x'} is empty: name at least one column.")
    return xs, ys, zs


def resolve_all(names: Names, queries: Iterable[NamedQuery]) -> Queries:
    resolved = []
    for query in queries:
        if isinstance(query, str) or not hasattr(query, "__len__") or len(query) not in (2, 3):
            raise ValueError(f"Expected each query as (x, y) or (x, y, z), not {query!r}.")
        resolved.append(resolve(names, *query))
    return Queries.of(resolved)


class Labelled(Sequence[Labels]):
    """Queries read back as (x, y, z) labels, only when someone looks."""

    def __init__(self, names: Names, queries: Queries) -> None:
        self._labels, self._queries = names.labels, queries

    def __len__(self) -> int:
        return len(self._queries)

    @overload
    def __getitem__(self, index: int) -> Labels: ...
    @overload
    def __getitem__(self, index: slice) -> list[Labels]: ...
    def __getitem__(self, index: int | slice) -> Labels | list[Labels]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        (query,) = self._queries[index, np.newaxis]
        x, y, z = (tuple(self._labels[j] for j in group) for group in query)
        return x[0] if len(x) == 1 else x, y[0] if len(y) == 1 else y, z

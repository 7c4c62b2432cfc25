"""Queries as the engine takes them: rows of [n_x, n_y, n_z, X's columns, Y's, Z's, padding]."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, overload

import numpy as np

from gsquare._jit import Ints
from gsquare.data.names import Columns, Names

HEADER = 3
Query = tuple[Columns, Columns] | tuple[Columns, Columns, Columns]
Labels = tuple[Hashable, Hashable, tuple[Hashable, ...]]


def resolve(names: Names, x: Columns, y: Columns, z: Columns = None) -> list[int]:
    """One query's row, from labels."""
    positions: dict[Any, int] = names.positions
    try:  # The usual query, resolved with as little Python as possible.
        if z is None or type(z) is list or (type(z) is tuple and z not in positions):
            columns = [positions[x], positions[y], *map(positions.__getitem__, z or ())]
            if len(set(columns)) == len(columns):
                return [1, 1, len(columns) - 2, *columns]
    except (KeyError, TypeError):
        pass
    xs, ys, zs = names.find_disjoint(x=x, y=y, z=z)
    if not xs or not ys:
        raise ValueError(f"{'y' if xs else 'x'} is empty: name at least one column.")
    return [len(xs), len(ys), len(zs), *xs, *ys, *zs]


def resolve_all(names: Names, queries: Iterable[Query]) -> Ints:
    rows = []
    for query in queries:
        if isinstance(query, str) or not hasattr(query, "__len__") or len(query) not in (2, 3):
            raise ValueError(f"Expected each query as (x, y) or (x, y, z), not {query!r}.")
        rows.append(resolve(names, *query))
    return stack(rows)


def stack(rows: list[list[int]]) -> Ints:
    width = max(map(len, rows), default=HEADER)
    return np.array([row + [0] * (width - len(row)) for row in rows], np.int64).reshape(-1, width)


def pair_queries(xs: Ints | int, ys: Ints, given: Sequence[int] | Ints) -> Ints:
    """Rows for pairs of single columns, given one set or (as a 2-D array) one set each."""
    size = np.shape(given)[-1]
    rows = np.empty((len(ys), HEADER + 2 + size), np.int64)
    rows[:, :HEADER] = 1, 1, size
    rows[:, HEADER], rows[:, HEADER + 1], rows[:, HEADER + 2 :] = xs, ys, given
    return rows


def split(row: Sequence[int]) -> tuple[Sequence[int], Sequence[int], Sequence[int]]:
    """The columns of X, of Y and of Z."""
    y = HEADER + row[0]
    z = y + row[1]
    return row[HEADER:y], row[y:z], row[z : z + row[2]]


def unpack(query: Ints) -> tuple[Ints, int, int]:
    """All the columns, and how many are X's and Y's."""
    n_x, n_y, n_z = query[:HEADER].tolist()
    return query[HEADER : HEADER + n_x + n_y + n_z], n_x, n_y


class Labelled(Sequence[Labels]):
    """Rows of queries read back as (x, y, z) labels, only when someone looks."""

    def __init__(self, names: Names, rows: Ints) -> None:
        self._labels, self._rows = names.labels, rows

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> Labels: ...
    @overload
    def __getitem__(self, index: slice) -> list[Labels]: ...
    def __getitem__(self, index: int | slice) -> Labels | list[Labels]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        row = self._rows[index].tolist()
        x, y, z = (tuple(self._labels[j] for j in group) for group in split(row))
        return x[0] if len(x) == 1 else x, y[0] if len(y) == 1 else y, z

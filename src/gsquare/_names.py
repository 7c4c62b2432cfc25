"""Finds columns from the labels or positions that users give."""

from collections import Counter
from collections.abc import Hashable, Iterable
from numbers import Integral
from typing import TypeAlias

from gsquare._checks import suggest

Columns: TypeAlias = Hashable | Iterable[Hashable]


class Names:
    """A table's column labels. Where no label is an integer, an integer is a position."""

    def __init__(self, labels: Iterable[Hashable]) -> None:
        self.labels = tuple(labels)
        self.positions: dict[Hashable, int] = {name: i for i, name in enumerate(self.labels)}
        if len(self.positions) < len(self.labels):
            repeated = Counter(self.labels).most_common(1)[0][0]
            raise ValueError(f"Duplicate column name {repeated!r}: give each column its own name.")
        integers = [
            label for label in self.labels if type(label) is not str and isinstance(label, Integral)
        ]
        self.integers_are_positions = not integers or integers == list(range(len(self.labels)))
        if not integers:
            self.positions = {i: i for i in range(len(self.labels))} | self.positions

    def __len__(self) -> int:
        return len(self.labels)

    def sorted_positions(self) -> list[int]:
        """The positions in the order of their labels, which no shuffle of the columns changes."""
        keys = [(0, label) if isinstance(label, int) else (1, str(label)) for label in self.labels]
        return sorted(range(len(keys)), key=keys.__getitem__)

    def find(self, column: Hashable) -> int:
        """The position of one column."""
        try:
            return self.positions[column]
        except (KeyError, TypeError):
            hint = suggest(column, self.labels)
            if isinstance(column, Integral) and self.integers_are_positions:
                hint = f"Positions run from 0 to {len(self) - 1}."
            raise ValueError(f"There is no column {column!r}. {hint}") from None

    def find_all(self, columns: Columns) -> list[int]:
        """The positions of no column (None), one column or an iterable of them."""
        if columns is None:
            return []
        try:
            return [self.positions[columns]]  # type: ignore[index]
        except (KeyError, TypeError):
            if isinstance(columns, Iterable) and not isinstance(columns, str | bytes):
                return [self.find(column) for column in columns]
            return [self.find(columns)]

    def find_disjoint(self, **roles: Columns) -> list[list[int]]:
        """The positions for each role of a query, in which no column may appear twice."""
        groups = [self.find_all(columns) for columns in roles.values()]
        role_of: dict[int, str] = {}
        for role, group in zip(roles, groups, strict=True):
            for position in group:
                if position in role_of:
                    first = role_of[position]
                    where = f"twice in {role}" if first == role else f"in both {first} and {role}"
                    raise ValueError(f"Column {self.labels[position]!r} is {where}: name it once.")
                role_of[position] = role
        return groups

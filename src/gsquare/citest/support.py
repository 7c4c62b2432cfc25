"""Degrees of freedom from the combinations of levels that are possible, observed or not."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gsquare._checks import suggest
from gsquare.counting.tables import Tables
from gsquare.data.dataset import Match

MAX_DECLARED_CELLS = 2**24  # Bounds time and memory: a query needs a byte for each combination.
Rule = Mapping[Hashable, Any]


@dataclass(frozen=True, init=False)
class Support:
    """Structural zeros: combinations of levels that cannot occur.

    Each rule maps columns to a level, or to a list of levels, and rules out the rows that match
    it in all of them: `Support(impossible=[{"sex": "m", "pregnant": "yes"}])`.
    """

    impossible: tuple[Rule, ...]

    def __init__(self, impossible: Iterable[Mapping[Any, Any]] | Mapping[Any, Any] = ()) -> None:
        rules = [impossible] if isinstance(impossible, Mapping) else list(impossible)
        for rule in rules:
            if not isinstance(rule, Mapping) or not rule:
                raise ValueError(f"Expected each rule as {{column: level, ...}}, not {rule!r}.")
        listed = tuple({name: _listed(given) for name, given in rule.items()} for rule in rules)
        object.__setattr__(self, "impossible", listed)


def _listed(given: Any) -> Any:
    """Several levels as a list in a fixed order; one level as it is."""
    return sorted(given, key=str) if isinstance(given, list | set | tuple | frozenset) else given


def matches(rule: Rule, name: Hashable, levels: list[Any]) -> NDArray[np.bool_]:
    """Which of a column's levels a rule covers: all of them, if it does not name the column."""
    named = _named_levels(rule.get(name, levels))
    return np.array([level in named for level in levels])


def _named_levels(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]


def check_rule(rule: Rule, counter: Tables) -> Match:
    """For each of the rule's columns, which codes match. No row of the data may match it."""
    data, matching = counter.data, {}
    for name, given in rule.items():
        column = data.names.find(name)
        levels = data.levels(column)
        known = levels + data.declared_levels(column)
        for level in _named_levels(given):
            if level not in known:
                raise ValueError(f"Column {name!r} has no level {level!r}. {suggest(level, known)}")
        matching[column] = matches(rule, name, levels)
    first, count = counter.find_rows(matching)
    if count:
        raise ValueError(
            f"Row {first} has {rule}, which the support declares impossible ({count:,} such "
            "rows in all). Correct the data or the rule."
        )
    return {column: codes[: data.kept[column]] for column, codes in matching.items()}


class DeclaredDof:
    """ν for any query on one dataset. With no rules, this is the full support's."""

    def __init__(self, support: Support, counter: Tables) -> None:
        self._data = counter.data
        self._kept: list[int] = self._data.kept.tolist()
        self._rules = [check_rule(rule, counter) for rule in support.impossible]

    def __call__(self, x: Sequence[int], y: Sequence[int], z: Sequence[int]) -> float:
        possible, axes = self._possible([*z, *x, *y])
        # Levels that no rule involves just multiply.
        free = [math.prod(self._kept[j] for j in group if j not in axes) for group in (z, x, y)]
        possible = possible.reshape(
            [math.prod(self._kept[j] for j in group if j in axes) for group in (z, x, y)]
        )
        heights, widths = possible.any(axis=2).sum(axis=1), possible.any(axis=1).sum(axis=1)
        if (possible.sum(axis=(1, 2)) != heights * widths).any():
            x_names, y_names = ([self._data.names.labels[j] for j in side] for side in (x, y))
            raise ValueError(
                f"The declared support makes {x_names} and {y_names} dependent by definition: "
                "one restricts the levels of the other. Test them on rows where neither does."
            )
        inner = np.maximum(heights * float(free[1]) - 1, 0) @ np.maximum(
            widths * float(free[2]) - 1, 0
        )
        return float(inner) * min(free[0], 10**250)

    def _possible(self, columns: list[int]) -> tuple[NDArray[np.bool_], list[int]]:
        """Which combinations of the ruled `columns` can occur; and those columns, in order."""
        linked, rules = set(columns), list[Match]()
        while len(found := [rule for rule in self._rules if linked & rule.keys()]) > len(rules):
            rules = found  # Rules can act through columns outside the query.
            linked.update(*rules)
        ruled = set[int]().union(*rules)
        axes = [j for j in columns if j in ruled]
        every = axes + sorted(ruled.difference(axes))
        shape = [self._kept[j] for j in every]
        if math.prod(shape) > MAX_DECLARED_CELLS:
            raise ValueError(
                f"The support's rules link {len(every)} columns with {math.prod(shape):,} "
                f"combinations, above the limit of {MAX_DECLARED_CELLS:,}. Declare fewer rules."
            )
        possible = np.ones(shape, np.bool_)
        for rule in rules:
            covered = (rule.get(j, np.ones(self._kept[j], np.bool_)) for j in every)
            possible[np.ix_(*covered)] = False
        return np.asarray(possible.any(axis=tuple(range(len(axes), len(every))))), axes

"""What is known about the graph before looking at the data."""

import itertools
import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gsquare._jit import Ints
from gsquare._names import Names

Arc = tuple[Hashable, Hashable]
Flags = NDArray[np.bool_]
NO_TIER = -1


class Constraints(NamedTuple):
    """`Knowledge` by position. In both matrices, [a, b] is about the arc a → b."""

    forbidden: Flags
    required: Flags
    tiers: Ints

    def directions(self, neighbours: list[set[int]]) -> Iterator[tuple[int, int, str]]:
        """The edges a — b on which b → a is ruled out, with the reason; required ones first."""
        for ruled, reason in (
            (self.required, "it is required"),
            (self.forbidden.T, "the reverse is forbidden"),
        ):
            for a in np.flatnonzero(ruled.any(axis=1)).tolist():
                yield from ((a, b, reason) for b in sorted(neighbours[a]) if ruled[a, b])


@dataclass(frozen=True, init=False)
class Knowledge:
    """Background knowledge, by column name. A search always obeys it.

    Args:
        forbidden: Pairs (a, b) where a is not a direct cause of b. List a pair both ways round to
            rule out any edge between them.
        required: Pairs (a, b) where a is a direct cause of b.
        tiers: Groups of columns in time order. No edge points to an earlier tier.
    """

    forbidden: tuple[Arc, ...]
    required: tuple[Arc, ...]
    tiers: tuple[tuple[Hashable, ...], ...]

    def __init__(
        self,
        forbidden: Iterable[Iterable[Hashable]] = (),
        required: Iterable[Iterable[Hashable]] = (),
        tiers: Iterable[Iterable[Hashable]] = (),
    ) -> None:
        object.__setattr__(self, "forbidden", _arcs("forbidden", forbidden))
        object.__setattr__(self, "required", _arcs("required", required))
        object.__setattr__(self, "tiers", tuple(map(_group, tiers)))
        mentioned = (
            name for group in self.forbidden + self.required + self.tiers for name in group
        )
        names = Names(dict.fromkeys(mentioned))
        self.constraints(names, np.arange(len(names)))  # Refuses contradictions now.

    def constraints(self, names: Names, columns: Ints) -> Constraints:
        """The knowledge about these columns, in this order."""
        size = len(names) if self.forbidden or self.required or self.tiers else len(columns)
        forbidden, required = np.zeros((2, size, size), np.bool_)
        tiers = np.full(size, NO_TIER)
        if not (self.forbidden or self.required or self.tiers):
            return Constraints(forbidden, required, tiers)
        for matrix, arcs in (forbidden, self.forbidden), (required, self.required):
            for cause, effect in arcs:
                matrix[names.find(cause), names.find(effect)] = True
        groups = names.find_disjoint(**{f"tier {i}": list(t) for i, t in enumerate(self.tiers)})
        for tier, group in enumerate(groups):
            tiers[group] = tier
        _check_consistent(forbidden, required, tiers, names)
        forbidden |= (tiers[:, None] > tiers) & (tiers != NO_TIER)
        grid = np.ix_(columns, columns)
        return Constraints(forbidden[grid], required[grid], tiers[columns])


class BackgroundKnowledge(Protocol):
    """causal-learn's class, which is slow to import."""

    def is_forbidden(self, node1: Any, node2: Any) -> bool: ...


AnyKnowledge = Knowledge | BackgroundKnowledge


def as_knowledge(knowledge: AnyKnowledge | None, names: Names) -> Knowledge:
    if isinstance(knowledge, Knowledge | None):
        return knowledge or NO_KNOWLEDGE
    if not hasattr(knowledge, "forbidden_rules_specs"):
        raise TypeError(
            "knowledge must be a gsquare.Knowledge or causal-learn's BackgroundKnowledge, not "
            f"{type(knowledge).__name__}."
        )
    return _from_causallearn(knowledge, names)


def _from_causallearn(theirs: Any, names: Names) -> Knowledge:
    columns = {str(label): label for label in names.labels}
    # causal-learn calls unnamed columns X1, X2, ...
    numbered = {f"X{i + 1}": label for i, label in enumerate(names.labels)}
    if not columns.keys() & numbered.keys():
        columns |= numbered
    unnamed = not any(isinstance(label, str) for label in names.labels)
    texts = columns if unnamed else {str(label): label for label in names.labels}

    def column(node: Any) -> Hashable:
        text = node.get_name()
        return columns[text] if text in columns else names.labels[names.find(text)]

    def matching(pattern: str) -> list[Hashable]:
        return [label for text, label in texts.items() if re.match(pattern, text)]

    def arcs(pairs: Any, patterns: Any) -> list[Arc]:
        found = [(column(a), column(b)) for a, b in pairs]
        for causes, effects in patterns:
            found += itertools.product(matching(causes), matching(effects))
        return sorted(
            {(a, b) for a, b in found if a != b}, key=lambda arc: names.find_all(list(arc))
        )

    tiers: dict[int, list[Hashable]] = {}
    for node, tier in theirs.tier_value_map.items():
        tiers.setdefault(tier, []).append(column(node))
    forbidden = arcs(theirs.forbidden_rules_specs, theirs.forbidden_pattern_rules_specs)
    for tier in getattr(theirs, "forbidden_within_tiers", ()):
        forbidden += itertools.permutations(tiers.get(tier, ()), 2)
    required = arcs(theirs.required_rules_specs, theirs.required_pattern_rules_specs)
    return Knowledge(forbidden, required, [tiers[tier] for tier in sorted(tiers)])


def _group(names: Iterable[Hashable]) -> tuple[Hashable, ...]:
    return tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else (names,)


def _arcs(kind: str, pairs: Iterable[Iterable[Hashable]]) -> tuple[Arc, ...]:
    arcs = []
    for pair in map(_group, pairs):
        if len(pair) != 2 or pair[0] == pair[1]:
            raise ValueError(f"Expected {kind} as a list of (cause, effect) pairs; found {pair!r}.")
        arcs.append((pair[0], pair[1]))
    return tuple(arcs)


def _check_consistent(forbidden: Flags, required: Flags, tiers: Ints, names: Names) -> None:
    labels = names.labels
    for a, b in np.argwhere(forbidden & required):
        raise ValueError(f"{labels[a]!r} → {labels[b]!r} is both required and forbidden.")
    # A dummy node lies between consecutive tiers, so one cycle check covers arcs and tiers.
    order: TopologicalSorter[int] = TopologicalSorter()
    for a, b in np.argwhere(required).tolist():
        order.add(b, a)
    for tier in range(tiers.max() + 1):
        members = np.flatnonzero(tiers == tier).tolist()
        order.add(~(tier + 1), ~tier, *members)
        for member in members:
            order.add(member, ~tier)
    try:
        order.prepare()
    except CycleError as error:
        cycle = " → ".join(repr(labels[node]) for node in error.args[1] if node >= 0)
        raise ValueError(f"The required edges and tiers form a cycle: {cycle}.") from None


NO_KNOWLEDGE = Knowledge()

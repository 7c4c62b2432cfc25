"""Applies the caller's tiers, focus, labels and colours to a drawing."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Protocol, TypeAlias

from gsquare._names import Columns, Names
from gsquare.plotting.drawing import Drawing


class HasTiers(Protocol):
    @property
    def tiers(self) -> Iterable[Columns]: ...


Tiers: TypeAlias = HasTiers | Mapping[str, Columns] | Iterable[Columns]


def select(
    drawing: Drawing,
    names: Names,
    tiers: Tiers | None,
    focus: Columns,
    labels: Mapping[Hashable, object] | None,
    colors: Mapping[Hashable, object] | None,
) -> tuple[Drawing, list[int]]:
    """The drawing as asked for, and the column of each of its nodes."""
    centres = set(names.find_all(focus))
    kept = _surroundings(drawing, centres) if centres else list(range(len(names)))
    place = {node: i for i, node in enumerate(kept)}
    texts, fills = _by_position("labels", labels, names), _by_position("colors", colors, names)
    links = [
        link._replace(source=place[link.source], target=place[link.target])
        for link in drawing.links
        if link.source in place and link.target in place
    ]
    groups = [(title, [place[n] for n in g if n in place]) for title, g in _tiers(tiers, names)]
    return Drawing(
        [str(texts.get(node, drawing.labels[node])) for node in kept],
        links,
        [(title, group) for title, group in groups if group],
        {place[node]: fill for node, fill in fills.items() if node in place},
        [place[node] for node in centres],
    ), kept


def _surroundings(drawing: Drawing, centres: set[int]) -> list[int]:
    """The centres, their neighbours, and the other nodes that point at their effects."""
    ends = [(link.source, link.target, link.target_mark) for link in drawing.links]
    ends += [(link.target, link.source, link.source_mark) for link in drawing.links]
    effects = {b for a, b, mark in ends if a in centres and mark == "arrow"}
    others = {a for a, b, mark in ends if b in centres or (b in effects and mark == "arrow")}
    return sorted(centres | others)


def _by_position(
    option: str, values: Mapping[Hashable, object] | None, names: Names
) -> dict[int, object]:
    if values is not None and not hasattr(values, "items"):
        raise TypeError(f"{option} must be a dict with columns as its keys.")
    return {} if values is None else {names.find(key): value for key, value in values.items()}


def _tiers(tiers: Tiers | None, names: Names) -> list[tuple[str, list[int]]]:
    if tiers is None:
        return []
    given = getattr(tiers, "tiers", tiers)
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError("tiers must be a list of groups of columns, a dict of them or a Knowledge.")
    if not isinstance(given, Mapping):
        given = {f"Tier {i}": group for i, group in enumerate(given, 1)}
    groups = names.find_disjoint(**{repr(title): group for title, group in given.items()})
    return list(zip(map(str, given), groups, strict=True))

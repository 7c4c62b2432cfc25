"""Finds the order of the nodes under which their best parents score highest, by annealing."""

import math
from typing import NamedTuple

import numpy as np

from gsquare._jit import Floats, Ints, Words, entry_point, kernel
from gsquare._random import uniform
from gsquare.discovery.score.families import Families

_PROGRESS = np.linspace(0, 1, 60).reshape(-1, 10)  # At each sweep, in runs.
_HOTTEST = 0.1  # Of a typical node's best score.
_COLDEST = 0.3
_OTHER, _OWN_BIT, _OTHERS_BIT = range(3)


class _Choices(NamedTuple):
    masks: Ints
    scores: Floats
    first_family: Ints  # Node v's families run from here to that of v + 1; likewise its links.
    links: Ints  # For each pair in which either may be the other's parent, from both ends.
    first_link: Ints


def best_order(
    candidates: Ints, families: Families, start: list[int]
) -> tuple[list[int], list[set[int]]]:
    """An order no worse than `start`, and each node's best parents under it."""
    size = len(start)
    nodes, slots = np.nonzero(candidates >= 0)
    others = candidates[nodes, slots]
    pairs, place = np.unique([nodes * size + others, others * size + nodes], return_inverse=True)
    links = np.zeros((len(pairs), 3), np.int64)
    links[:, _OTHER] = pairs % size
    links[place[0], _OWN_BIT] = links[place[1], _OTHERS_BIT] = 1 << slots
    bounds = np.arange(size + 1)
    first_family = np.searchsorted(families.nodes, bounds)
    first_link = np.searchsorted(pairs // size, bounds)
    choices = _Choices(families.masks, families.scores, first_family, links, first_link)
    hottest = max(_HOTTEST * families.scores[first_family[:-1]].mean(), _COLDEST)
    cooling = hottest * (_COLDEST / hottest) ** _PROGRESS
    frozen = np.full((1, 2), _COLDEST / 100)
    results = [_follow(choices, start, runs) for runs in ([*frozen], [*cooling, *frozen])]
    order, chosen = max(results, key=lambda result: families.scores[result[1]].sum())
    rows = zip(candidates.tolist(), families.masks[chosen].tolist(), strict=True)
    return order.tolist(), [{a for i, a in enumerate(row) if mask >> i & 1} for row, mask in rows]


def _follow(choices: _Choices, start: list[int], runs: list[Floats]) -> tuple[Ints, Ints]:
    order, size = np.array(start), len(start)
    chosen, earlier = np.zeros((2, size), np.int64)
    gains, state = np.empty(size + 1), np.zeros(1, np.uint64)
    for temperatures in runs:
        times = (np.argsort(order) + 0.5) / size  # Spread out again, before any two can meet.
        _anneal(choices, temperatures, times, chosen, earlier, gains, state)
        order = np.argsort(times, kind="stable")
    return order, chosen


@entry_point
def _anneal(
    choices: _Choices,
    temperatures: Floats,
    times: Floats,
    chosen: Ints,
    earlier: Ints,
    gains: Floats,
    state: Words,
) -> None:
    """Move each node's time in turn. `earlier` holds the candidates before each node, as a mask."""
    for sweep in range(-1, len(temperatures)):
        for node in range(len(times)):
            links = choices.links[choices.first_link[node] : choices.first_link[node + 1]]
            if sweep >= 0:
                _sort_by_time(links, times)
                _score_gaps(choices, node, links, earlier, gains)
                gap = _draw_gap(gains[: len(links) + 1], temperatures[sweep], state)
                low = times[links[gap - 1, _OTHER]] if gap else 0.0
                high = times[links[gap, _OTHER]] if gap < len(links) else 1.0
                times[node] = low + (high - low) * (0.25 + uniform(state) / 2)
            earlier[node] = 0
            for i in range(len(links)):
                other = links[i, _OTHER]
                earlier[other] |= links[i, _OTHERS_BIT]
                if times[other] < times[node]:
                    earlier[node] |= links[i, _OWN_BIT]
                    earlier[other] ^= links[i, _OTHERS_BIT]
    for node in range(len(times)):
        chosen[node] = _best_family(choices, node, earlier[node])


@kernel
def _best_family(choices: _Choices, node: int, allowed: int) -> int:
    """The node's best family within `allowed`, or -1 if a required parent is not."""
    for family in range(choices.first_family[node], choices.first_family[node + 1]):
        if choices.masks[np.uint64(family)] & ~allowed == 0:
            return family
    return -1


@kernel
def _sort_by_time(links: Ints, times: Floats) -> None:
    for i in range(1, len(links)):
        while i and times[links[i - 1, _OTHER]] > times[links[i, _OTHER]]:
            for field in range(3):
                links[i - 1, field], links[i, field] = links[i, field], links[i - 1, field]
            i -= 1


@kernel
def _score_gaps(choices: _Choices, node: int, links: Ints, earlier: Ints, gains: Floats) -> None:
    """The total score, up to a constant, with `node` in each gap between its links."""
    passed, allowed = 0.0, 0
    for gap in range(len(links) + 1):
        own = _best_family(choices, node, allowed)
        gains[gap] = passed + choices.scores[own] if own >= 0 else -math.inf
        if gap < len(links):
            other, bit = links[gap, _OTHER], links[gap, _OTHERS_BIT]
            allowed |= links[gap, _OWN_BIT]
            having = _best_family(choices, other, earlier[other] | bit)
            if choices.masks[having] & bit:
                lacking = _best_family(choices, other, earlier[other] & ~bit)
                passed += (
                    choices.scores[lacking] - choices.scores[having] if lacking >= 0 else -math.inf
                )


@kernel
def _draw_gap(gains: Floats, temperature: float, state: Words) -> int:
    """A gap, with odds in proportion to exp(gain / temperature)."""
    best, total = -math.inf, 0.0
    for gap in range(len(gains)):
        best = max(best, gains[gap])
    for gap in range(len(gains)):
        shortfall = (best - gains[gap]) / temperature
        gains[gap] = total = total + (math.exp(-shortfall) if shortfall < 20 else 0.0)
    gap, drawn = 0, uniform(state) * total
    while gains[gap] < drawn:
        gap += 1
    return gap

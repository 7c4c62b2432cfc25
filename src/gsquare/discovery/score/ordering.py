"""Finds the order of the nodes under which their best parents score highest.

As in BOSS (Andrews et al. 2023), a move takes one node out of the order and puts it back. Here its
place is drawn at a falling temperature, which lets the search leave a local optimum.
"""

import math
from typing import NamedTuple

import numpy as np

from gsquare._jit import Floats, Ints, Words, entry_point, kernel, popcount, specialise
from gsquare._random import uniform
from gsquare._threads import stop_if_cancelled
from gsquare.discovery.progress import Report, silent
from gsquare.discovery.score import families as memo
from gsquare.discovery.score.families import (
    EFFORT,
    LACKING,
    REQUESTED,
    STORED,
    Families,
    answer_requests,
    improve,
    list_requests,
    new_table,
    recall,
    toggled_score,
)
from gsquare.discovery.score.local import LocalScore
from gsquare.graph.knowledge import Flags

_MELTED, _COLDEST, _FROZEN = 1e9, 0.5, 1e-3  # In nats.
_UNKNOWN_LOSS = 1e6  # Keeps a node from a move whose score is yet to come.
_HOTTEST = 0.1  # Of a node's strongest tie: enough to reverse its weaker edges.
_FIRST_ROUNDS, _MOST_ROUNDS = 2, 40  # Of settling, before and after the annealing.
_PATIENCE = 2  # Rounds without a gain, while scores are still arriving.
_SWEEPS_A_BATCH = 8  # With fewer, requested scores arrive sooner, in more batches.
# At this sweep, and after the last, the unlikely candidates get another chance: those
# that would cost their node's family at most so many nats. More finds more edges, more slowly.
_SECOND_CHANCE_AT, _SLACK = 40, 3.0
_EFFORT_A_CALL = 1 << 19  # About 0.1 s, between which Ctrl-C is noticed.
_EFFORT_FOR_ANNEALING = 1 << 15  # For each node. Dense graphs reach it, and then cool at once.
_EFFORT_IN_ALL = 1 << 16  # For each node. Beyond it, a round of moves is not repeated.
_FEW = 5  # With so few candidates before it, a regression also starts from all of them.
_MOST_FAMILIES = 1 << 21
_OTHER, _OWN_BIT, _OTHERS_BIT = range(3)


class _Order(NamedTuple):
    links: Ints  # For each pair in which either may be the other's parent, from both ends.
    first_link: Ints
    times: Floats  # Each node's place in the order.
    earlier: Ints  # The mask of each node's candidates that come before it, ...
    chosen: Ints  # ... and of its parents.
    totals: Floats  # The score of each node's parents.
    # Scratch, with an entry for each gap between one node's links, or for each link.
    gains: Floats
    own_masks: Ints
    flipped_masks: Ints
    flipped_totals: Floats
    random: Words


def best_order(
    score: LocalScore,
    candidates: Ints,
    likely: Flags,
    required: Ints,
    most_parents: int,
    start: Ints,
    scales: Floats,
    report: Report = silent,
) -> tuple[Ints, list[set[int]]]:
    """A good order, and each node's parents under it.

    Args:
        candidates: Each node's possible parents, padded with -1. `required` has a mask of them.
        likely: Which of the candidates take part from the start. Others may join later.
        start: An order that puts required parents first.
        scales: For each node, the gain from its strongest tie, which sets its temperature.
    """
    search, effort = _Search(score, candidates, required, start), score.effort
    hottest, small = np.maximum(_HOTTEST * scales, _COLDEST), min(most_parents, effort.most_parents)
    cooling = hottest * (_COLDEST / hottest) ** np.linspace(0, 1, effort.n_sweeps)[:, None]
    results = []
    for attempt in range(max(effort.restart_nodes // len(start), 1)):
        search.limit(small, likely)
        if attempt:
            search.sweep(np.full((1, len(start)), _MELTED))
        search.settle(_FIRST_ROUNDS)
        for at in range(0, effort.n_sweeps, _SWEEPS_A_BATCH):
            report("Orders", at, effort.n_sweeps)
            if at == _SECOND_CHANCE_AT:
                search.limit(small, likely := likely | search.promising())
            search.sweep(cooling[at : at + _SWEEPS_A_BATCH])
        search.limit(most_parents, likely | search.promising())
        search.settle(_MOST_ROUNDS)
        found = search.order
        results.append((found.totals.sum().round(2), found.times.argsort(), found.chosen.tolist()))
    _, order, chosen = max(results, key=lambda result: result[0])
    rows = zip(candidates.tolist(), chosen, strict=False)
    return order, [{a for i, a in enumerate(row) if mask >> i & 1} for row, mask in rows]


class _Search:
    def __init__(self, score: LocalScore, candidates: Ints, required: Ints, start: Ints) -> None:
        size, self._score, self._n_sweeps = len(start), score, 0
        links, first_link = np.empty((0, 3), np.int64), np.zeros(size + 1, np.int64)
        earlier, own_masks, flipped_masks = np.zeros((3, size + 1), np.int64)
        totals, gains, flipped_totals = np.zeros((3, size + 1))
        scratch = gains, own_masks, flipped_masks, flipped_totals, np.zeros(1, np.uint64)
        times = np.argsort(start).astype(np.float64) + 1
        self.order = _Order(links, first_link, times, earlier, required.copy(), totals, *scratch)
        table, counts = new_table(min(400 * size, _MOST_FAMILIES)), np.zeros(4, np.int64)
        parents = np.empty(memo.MAX_CANDIDATES, np.int64)
        self.families = Families(
            candidates, required, 0, score.effort.hopeless, *table, counts, parents, score.model
        )
        self._places = np.arange(1.0, size + 1)
        self._sweep = specialise(_sweep, self.families, self.order, self._places, 0, 0)

    def limit(self, most_parents: int, open_candidates: Flags) -> None:
        """Set the size of a family, and which candidates may join one."""
        self.families = self.families._replace(most_parents=most_parents)
        size, (nodes, slots) = (
            len(open_candidates),
            np.nonzero(open_candidates & (self.families.candidates >= 0)),
        )
        others = self.families.candidates[nodes, slots]
        pairs, place = np.unique(
            [nodes * size + others, others * size + nodes], return_inverse=True
        )
        links = np.zeros((len(pairs), 3), np.int64)
        links[:, _OTHER] = pairs % size
        links[place[0], _OWN_BIT] = links[place[1], _OTHERS_BIT] = 1 << slots
        first_link = np.searchsorted(pairs // size, np.arange(size + 1))
        self.order = self.order._replace(links=links, first_link=first_link)

    def promising(self) -> Flags:
        """The candidates that would suit a node's present family, wherever they are placed."""
        found = np.zeros(self.families.candidates.shape, np.bool_)
        for _ in range(2):  # The first pass requests the scores.
            _mark_promising(self.families, self.order.chosen, found)
            self._answer()
        return found

    def sweep(self, temperatures: Floats) -> bool:
        """Move each node once a row. Returns whether every score that this needed was known."""
        families, order = self.families, self.order
        families.counts[LACKING] = 0
        for own in temperatures:
            if own[0] > _FROZEN and families.counts[EFFORT] > _EFFORT_FOR_ANNEALING * len(own):
                break
            node, self._n_sweeps = 0, self._n_sweeps + 1
            order.times[order.times.argsort()] = self._places
            while node < len(own):
                stop_if_cancelled()
                node = self._sweep(families, order, own, self._n_sweeps, node)
        self._answer()
        return not families.counts[LACKING]

    def _answer(self) -> None:
        families = self.families
        if count := families.counts[REQUESTED]:
            places, families.counts[REQUESTED] = families.requests[:count], 0
            nodes, masks = families.keys[places].T
            parents, sizes = (
                np.zeros((count, np.bitwise_count(masks).max()), np.int64),
                np.empty_like(places),
            )
            list_requests(families.candidates, families.keys, places, parents, sizes)
            answer_requests(
                families.keys, families.scores, places, *self._score.gains(nodes, parents, sizes)
            )
            families.counts[EFFORT] += 16 * count
        if 2 * families.counts[STORED] > len(families.keys):  # Start afresh, with more room.
            keys, scores, requests = new_table(min(2 * len(families.keys), _MOST_FAMILIES))
            self.families, families.counts[STORED] = (
                families._replace(keys=keys, scores=scores, requests=requests),
                0,
            )

    def settle(self, most_rounds: int) -> None:
        """Make only the best moves, until none gains."""
        order, total, idle = self.order, -math.inf, 0
        frozen = np.full((1, len(order.times)), _FROZEN)
        for _ in range(most_rounds):
            complete, last, total = self.sweep(frozen), total, float(order.totals.sum())
            idle = idle + 1 if total < last + _COLDEST else 0
            spent = self.families.counts[EFFORT] > _EFFORT_IN_ALL * len(order.times)
            if idle > (0 if complete else _PATIENCE) or spent:
                break


@entry_point
def _sweep(families: Families, order: _Order, temperatures: Floats, seed: int, start: int) -> int:
    """Move the nodes from `start` on, and return the next if there is much more to do."""
    times, enough = order.times, families.counts[EFFORT] + _EFFORT_A_CALL
    for node in range(len(times) if start == 0 else 0):
        order.earlier[node] = 0
        for i in range(order.first_link[node], order.first_link[node + 1]):
            order.earlier[node] |= order.links[i, _OWN_BIT] * (
                times[order.links[i, _OTHER]] < times[node]
            )
        order.chosen[node], order.totals[node] = improve(
            families, node, order.earlier[node], order.chosen[node] & order.earlier[node]
        )
    for node in range(start, len(times)):
        if families.counts[EFFORT] > enough and node > start:
            return node
        links = order.links[order.first_link[node] : order.first_link[node + 1]]
        _sort_by_time(links, times)
        _score_gaps(families, order, node, links)
        if len(links) and not math.isnan(order.totals[node]):
            # Each node has its own random numbers, so that other columns cannot disturb them.
            order.random[0] = np.uint64(seed) << np.uint64(32) | np.uint64(node)
            _move(families, order, node, links, temperatures[node])
    return len(times)


@entry_point
def _mark_promising(families: Families, chosen: Ints, found: Flags) -> None:
    for node in range(len(found)):
        score = memo.score_of(families, node, chosen[node])
        for slot in range(found.shape[1]):
            if families.candidates[node, slot] >= 0:
                more = memo.score_of(families, node, chosen[node] | 1 << slot)
                found[node, slot] = more >= score - _SLACK


@kernel
def _sort_by_time(links: Ints, times: Floats) -> None:
    for i in range(1, len(links)):
        while i and times[links[i - 1, _OTHER]] > times[links[i, _OTHER]]:
            for field in range(3):
                links[i - 1, field], links[i, field] = links[i, field], links[i - 1, field]
            i -= 1


@kernel
def _with_or_without(
    families: Families, node: int, allowed: int, mask: int, score: float, bit: int
) -> tuple[int, float]:
    """The best parents, starting from `mask`, once a candidate has joined or left `allowed`."""
    if not mask & bit and (not allowed & bit or popcount(np.uint64(mask)) >= families.most_parents):
        return mask, score
    other = recall(families.keys, families.scores, node, mask ^ bit)
    if math.isnan(other):
        other = toggled_score(families, node, mask, bit, score)
    if allowed & bit and not other > score:
        return mask, score
    return improve(families, node, allowed, mask ^ bit)


@kernel
def _score_gaps(families: Families, order: _Order, node: int, links: Ints) -> None:
    """The total score, up to a constant, with `node` in each gap between its links."""
    required, passed, allowed = families.required, 0.0, families.required[node]
    waiting = required[node]
    mask, score = improve(families, node, allowed, allowed)
    for gap in range(len(links) + 1):
        if allowed == order.earlier[node] and order.totals[node] > score:
            mask, score = order.chosen[node], order.totals[node]
        order.own_masks[gap], order.gains[gap] = mask, -math.inf if waiting else passed + score
        if gap == len(links):
            break
        other, own_bit, bit = links[gap, _OTHER], links[gap, _OWN_BIT], links[gap, _OTHERS_BIT]
        waiting &= ~own_bit
        if own_bit & ~allowed:
            allowed |= own_bit
            mask, score = _with_or_without(families, node, allowed, mask, score, own_bit)
            if len(families.model.correlations) and popcount(np.uint64(allowed)) <= min(
                _FEW, families.most_parents
            ):  # Parents that help only together are found from above.
                shrunk, shrunk_score = improve(families, node, allowed, allowed)
                if shrunk_score > score:
                    mask, score = shrunk, shrunk_score
        flipped = current = order.chosen[other], order.totals[other]
        if bit & required[other]:
            passed = -math.inf
        elif bit:
            flipped = _with_or_without(
                families, other, order.earlier[other] ^ bit, current[0], current[1], bit
            )
            change = flipped[1] - current[1] if flipped[0] != current[0] else 0.0
            change = -_UNKNOWN_LOSS if math.isnan(change) else change
            passed += change if order.earlier[other] & bit else -change
        order.flipped_masks[gap], order.flipped_totals[gap] = flipped


@kernel
def _move(families: Families, order: _Order, node: int, links: Ints, temperature: float) -> None:
    times, gains = order.times, order.gains[: len(links) + 1]
    first = last = _draw_gap(gains, temperature, order.random)
    while last < len(links) and gains[last + 1] == gains[first]:
        last += 1
    low = times[links[first - 1, _OTHER]] if first else 0.0
    high = times[links[last, _OTHER]] if last < len(links) else len(times) + 1.0
    times[node], order.earlier[node], gap = low + (high - low) * uniform(order.random), 0, 0
    for i in range(len(links)):
        other, bit = links[i, _OTHER], links[i, _OTHERS_BIT]
        before = times[other] < times[node]
        gap += before
        order.earlier[node] |= links[i, _OWN_BIT] * before
        if before == (order.earlier[other] & bit != 0) and bit:
            order.earlier[other] ^= bit
            order.chosen[other], order.totals[other] = (
                order.flipped_masks[i],
                order.flipped_totals[i],
            )
    order.chosen[node] = order.own_masks[gap]
    order.totals[node] = memo.score_of(families, node, order.chosen[node])


@kernel
def _draw_gap(gains: Floats, temperature: float, state: Words) -> int:
    """The first of a run of equal gains, with odds in proportion to exp(gain / temperature)."""
    best = -math.inf
    for gap in range(len(gains)):
        best = gains[gap] if gains[gap] > best else best
    chosen, total = 0, 0.0
    for gap in range(len(gains)):
        if (gap == 0 or gains[gap] != gains[gap - 1]) and gains[gap] > best - 12 * temperature:
            odds = math.exp((gains[gap] - best) / temperature)
            total += odds
            chosen = gap if uniform(state) * total < odds else chosen
    return chosen

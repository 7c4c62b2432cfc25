"""One move of the search over orders: score each place for a node, and draw one of them."""

import math
from typing import NamedTuple

import numpy as np

from gsquare._jit import Floats, Ints, Words, entry_point, kernel, popcount, specialise_once
from gsquare._random import uniform
from gsquare.discovery.score.candidates import Candidates
from gsquare.discovery.score.families import EFFORT, Families, improve, with_or_without

FROZEN = 1e-3  # A temperature at which only the best moves are made.
_UNKNOWN_LOSS = 1e6  # Keeps a node from a move whose score is yet to come.
_EFFORT_PER_CALL = 1 << 19  # About 0.1 s. Python notices Ctrl-C only between calls.
# Scores for each node, after which the annealing cools at once. Only dense graphs reach it.
_EFFORT_FOR_ANNEALING = 1 << 15
# With so few candidates before it, a regression also starts from all of them and drops some. That
# finds parents that help only together, at a cost that grows quickly with their number.
_FEW = 5
_NEGLIGIBLE = 12  # A place this many temperatures below the best has odds under 1 in 100,000.
_OTHER, _OWN_BIT, _OTHERS_BIT = range(3)


class Order(NamedTuple):
    """A node's *links* are the nodes that may be its parent or its child.

    Only its place among them matters, so a move chooses one of the *gaps* between its links.
    """

    links: Ints  # The other node, its bit among this node's candidates, and the reverse.
    first_link: Ints
    times: Floats  # Each node's place in the order.
    earlier: Ints  # The mask of each node's candidates that come before it.
    chosen: Ints  # The mask of its parents.
    totals: Floats  # The score of its parents.
    # Scratch for one move. For each gap: the whole graph's gain, and the node's own family.
    gains: Floats
    own_masks: Ints
    own_totals: Floats
    # For each link: the other node's family, were the node to pass it.
    flipped_masks: Ints
    flipped_totals: Floats
    random: Words


def new_order(start: Ints, candidates: Candidates) -> Order:
    masks, scores = np.zeros((3, len(start) + 1), np.int64), np.zeros((4, len(start) + 1))
    return Order(
        *link_candidates(candidates),
        times=start.argsort().astype(np.float64) + 1,
        earlier=masks[0],
        chosen=candidates.required.copy(),
        totals=scores[0],
        gains=scores[1],
        own_masks=masks[1],
        own_totals=scores[2],
        flipped_masks=masks[2],
        flipped_totals=scores[3],
        random=np.zeros(1, np.uint64),
    )


def link_candidates(candidates: Candidates) -> tuple[Ints, Ints]:
    """The links of the likely candidates, and where each node's start."""
    size, (nodes, slots) = len(candidates.nodes), candidates.likely.nonzero()
    others, bits = candidates.nodes[nodes, slots], 1 << slots
    own, reverse = nodes * size + others, others * size + nodes
    pairs = np.concatenate([own, reverse, [size * size]])
    pairs.sort()
    pairs = pairs[:-1][pairs[:-1] != pairs[1:]]
    links = np.zeros((len(pairs), 3), np.int64)
    links[:, _OTHER] = pairs % size
    links[pairs.searchsorted(own), _OWN_BIT] = bits
    links[pairs.searchsorted(reverse), _OTHERS_BIT] = bits
    return links, pairs.searchsorted(np.arange(0, size * size + 1, size))


@specialise_once
@entry_point
def make_moves(families: Families, order: Order, temperatures: Floats, seed: int, done: int) -> int:
    """Move each node once for each row of temperatures, except for the moves already `done`.

    Returns how many moves are now done, which is fewer than all if they take long.
    """
    times, enough = order.times, families.counts[EFFORT] + _EFFORT_PER_CALL
    for node in range(len(times) if done == 0 else 0):  # New scores or links may have come.
        earlier = 0
        for i in range(order.first_link[node], order.first_link[node + 1]):
            earlier |= order.links[i, _OWN_BIT] * (times[order.links[i, _OTHER]] < times[node])
        best = improve(families, node, earlier, order.chosen[node] & earlier)
        order.earlier[node], order.chosen[node], order.totals[node] = earlier, best[0], best[1]
    for sweep in range(done // len(times), len(temperatures)):
        spent = families.counts[EFFORT] > _EFFORT_FOR_ANNEALING * len(times)
        first = done - sweep * len(times)
        if spent and first == 0 and temperatures[sweep, 0] > FROZEN:
            break
        for node in range(first, len(times)):
            links = order.links[order.first_link[node] : order.first_link[node + 1]]
            _sort_by_time(links, times)
            _score_gaps(families, order, node, links)
            if len(links) and not math.isnan(order.totals[node]):
                # Each node has its own random numbers, so that other columns cannot disturb them.
                order.random[0] = np.uint64(seed + sweep + 1) << np.uint64(32) | np.uint64(node)
                _move(order, node, links, temperatures[sweep, node])
            done += 1
            if families.counts[EFFORT] > enough:
                return done
    return len(temperatures) * len(times)


@kernel
def _sort_by_time(links: Ints, times: Floats) -> None:
    for i in range(1, len(links)):
        while i and times[links[i - 1, _OTHER]] > times[links[i, _OTHER]]:
            for field in range(3):
                links[i - 1, field], links[i, field] = links[i, field], links[i - 1, field]
            i -= 1


@kernel
def _score_gaps(families: Families, order: Order, node: int, links: Ints) -> None:
    """The total score, up to a constant, with `node` in each gap between its links."""
    required, passed, allowed = families.required, 0.0, families.required[node]
    waiting = required[node]
    mask, score = improve(families, node, allowed, allowed) if allowed else (0, 0.0)
    by_regression = len(families.model.correlations) > 0
    for gap in range(len(links) + 1):
        if allowed == order.earlier[node] and order.totals[node] > score:
            mask, score = order.chosen[node], order.totals[node]
        order.own_masks[gap], order.own_totals[gap] = mask, score
        order.gains[gap] = -math.inf if waiting else passed + score
        if gap == len(links):
            break
        other, own_bit, bit = links[gap, _OTHER], links[gap, _OWN_BIT], links[gap, _OTHERS_BIT]
        waiting &= ~own_bit
        if own_bit & ~allowed:
            allowed |= own_bit
            mask, score = with_or_without(families, node, allowed, mask, score, own_bit)
            if by_regression and popcount(np.uint64(allowed)) <= min(_FEW, families.most_parents):
                shrunk, shrunk_score = improve(families, node, allowed, allowed)
                if shrunk_score > score:
                    mask, score = shrunk, shrunk_score
        flipped = current = order.chosen[other], order.totals[other]
        if bit & required[other]:
            passed = -math.inf
        elif bit:
            flipped = with_or_without(
                families, other, order.earlier[other] ^ bit, current[0], current[1], bit
            )
            change = flipped[1] - current[1] if flipped[0] != current[0] else 0.0
            change = -_UNKNOWN_LOSS if math.isnan(change) else change
            passed += change if order.earlier[other] & bit else -change
        order.flipped_masks[gap], order.flipped_totals[gap] = flipped


@kernel
def _move(order: Order, node: int, links: Ints, temperature: float) -> None:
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
            order.chosen[other] = order.flipped_masks[i]
            order.totals[other] = order.flipped_totals[i]
    order.chosen[node], order.totals[node] = order.own_masks[gap], order.own_totals[gap]


@kernel
def _draw_gap(gains: Floats, temperature: float, state: Words) -> int:
    """The first of a run of equal gains, with odds in proportion to exp(gain / temperature)."""
    best = -math.inf
    for gap in range(len(gains)):
        best = gains[gap] if gains[gap] > best else best
    chosen, total = 0, 0.0
    for gap in range(len(gains)):
        first_of_run = gap == 0 or gains[gap] != gains[gap - 1]
        if first_of_run and gains[gap] > best - _NEGLIGIBLE * temperature:
            odds = math.exp((gains[gap] - best) / temperature)
            total += odds
            chosen = gap if uniform(state) * total < odds else chosen
    return chosen

"""The PC-stable search for separating sets, asked of the test a level at a time."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gsquare._jit import Floats, Ints, entry_point, kernel
from gsquare.citest.queries import HEADER
from gsquare.counting.cache import copy
from gsquare.discovery.knowledge import NO_TIER, Flags
from gsquare.discovery.progress import Report, silent
from gsquare.discovery.tester import Inquiry, Question
from gsquare.inference.calibrate import LOG_P

_QUERIES_A_ROUND = 1 << 18
_CHEAP_QUERIES = 1 << 13  # Listing this many costs less than another round would.
_FIRST_REACH, _GROWTH = 2, 4
_WORTH_ANOTHER_PASS = 0.15
_BOUNDED_POOL = 12


class Skeleton:
    """Which nodes are adjacent, and for each pair the test that came closest to separating it.

    Attributes:
        log_p: That test's ln p; NaN for a pair never tested.
        likely: For each node, all nodes from the most dependent on it to the least.
        prune_from: The size of set from which neighbours known to be useless are left out.
        hasty: Whether edges may go in the middle of a level; see `thin`.
        bounded: Whether only the likeliest sets are tried, where a hub has too many.
    """

    def __init__(self, adjacent: Flags, log_p: Floats, strength: Floats, tiers: Ints) -> None:
        self.adjacent, self.log_p, self.tiers = adjacent, log_p, tiers
        self.likely = np.argsort(-strength, axis=1, kind="stable")
        # Each pair's set is in `members` from `set_at`, after its length. Set 0 is the empty one.
        self.set_at, self.members = np.zeros(adjacent.shape, np.int32), np.zeros(64, np.int32)
        self._used, self.prune_from, self.hasty, self.bounded = 1, len(adjacent), False, False

    def given(self, a: int, b: int) -> list[int]:
        """The conditioning set of the pair's closest test."""
        at = self.set_at.item(a, b)
        given: list[int] = (
            self.members[at + 1 : at + 1 + self.members.item(at)].tolist() if at else []
        )
        return given

    def neighbours(self) -> list[set[int]]:
        neighbours: list[set[int]] = [set() for _ in self.adjacent]
        for a, b in np.argwhere(self.adjacent).tolist():
            neighbours[a].add(b)
        return neighbours

    def edges(self) -> Ints:
        return np.argwhere(np.triu(self.adjacent))

    def record(self, pairs: Ints, given: Ints, log_p: Floats | float) -> None:
        """Make these the pairs' closest tests. `given` has a row for each pair."""
        (a, b), (count, size) = pairs.T, given.shape
        start, self._used = self._used, self._used + count * (size + 1)
        if self._used > len(self.members):
            self.members = np.resize(self.members, 2 * self._used)
        rows = self.members[start : self._used].reshape(count, size + 1)
        rows[:, 0], rows[:, 1:] = size, given
        self.set_at[a, b] = self.set_at[b, a] = np.arange(start, self._used, size + 1)
        self.log_p[a, b] = self.log_p[b, a] = log_p

    def note(self, question: Question, log_p: float) -> None:
        a, b, given = question
        self.record(np.array([(a, b)]), np.array([given], np.int64), log_p)

    def link(self, a: Ints | int, b: Ints | int, adjacent: bool) -> None:
        self.adjacent[a, b] = self.adjacent[b, a] = adjacent


class _Pools(NamedTuple):
    """What decides which nodes are worth conditioning on; see `Skeleton`."""

    adjacent: Flags
    likely: Ints
    tiers: Ints
    set_at: NDArray[np.int32]
    members: NDArray[np.int32]
    prune: bool


def thin(
    inquiry: Inquiry, skeleton: Skeleton, pairs: Ints, report: Report = silent, start: int = 1
) -> None:
    """Remove those of `pairs` that some neighbours of either end separate, smallest sets first.

    Neighbours change only between passes over all the pairs, so their order cannot matter. The
    textbook makes one pass a level. A `hasty` search first makes short ones, with the likeliest
    sets, for as long as they remove many edges and so shrink the pools.
    """
    for depth in range(start, inquiry.max_depth + 1):
        reach = _FIRST_REACH if skeleton.hasty else 0
        while True:
            degrees = np.count_nonzero(skeleton.adjacent, axis=1)
            spare = degrees[pairs].max(axis=1) - skeleton.adjacent[pairs[:, 0], pairs[:, 1]]
            pairs = pairs[spare >= depth]
            if not len(pairs):
                return
            n_sets = math.comb(int(spare.max()), depth)
            if skeleton.bounded:  # Sets come in such an order that these are of the likeliest.
                n_sets = min(n_sets, math.comb(_BOUNDED_POOL, max(depth, _BOUNDED_POOL // 2)))
            short = 0 < _GROWTH * reach < n_sets and n_sets * len(pairs) > _CHEAP_QUERIES // 4
            tried = reach if short else n_sets
            separated, asked = _separate(inquiry, skeleton, pairs, depth, tried, report)
            skeleton.link(pairs[separated, 0], pairs[separated, 1], False)
            pairs = pairs[asked & ~separated]
            if not short:
                break
            reach *= _GROWTH * (separated.mean() > _WORTH_ANOTHER_PASS)


def _separate(
    inquiry: Inquiry, skeleton: Skeleton, pairs: Ints, depth: int, n_sets: int, report: Report
) -> tuple[Flags, Flags]:
    """Try each end's first sets of one size; return the pairs separated, and those with a set.

    The rounds start small and grow, since most pairs fall to their likeliest sets.
    """
    (separated, asked), waiting = np.zeros((2, len(pairs)), np.bool_), np.arange(len(pairs))
    picks, quota = np.tile(np.arange(depth), (3, 1)), 1
    pool = np.empty(len(skeleton.adjacent), np.int64)
    while len(waiting) and n_sets:
        sets = skeleton.set_at, skeleton.members, depth >= skeleton.prune_from
        pools = _Pools(skeleton.adjacent, skeleton.likely, skeleton.tiers, *sets)
        room = max(1, _QUERIES_A_ROUND // (2 * len(waiting)))
        quota = min(max(_GROWTH * quota, _CHEAP_QUERIES // len(waiting)), room, n_sets)
        queries = np.empty((2 * len(waiting) * quota, HEADER + 2 + depth), np.int64)
        groups, more = np.empty(len(queries), np.int64), np.zeros(len(waiting), np.bool_)
        length = _list_queries(pools, pairs[waiting], picks, quota, pool, queries, groups, more)
        if length:
            found = _ask(inquiry, skeleton, queries[:length], groups[:length])
            asked[waiting[groups[:length]]] = True
            separated[waiting[found]], more[found] = True, False
        waiting, n_sets, picks[0] = waiting[more], n_sets - quota, picks[1]
        report(f"Sets of {depth}", len(pairs) - len(waiting), len(pairs))
    return separated, asked


def _ask(inquiry: Inquiry, skeleton: Skeleton, queries: Ints, groups: Ints) -> Ints:
    """Record each group's first independence or else its largest p; return the groups separated."""
    log_p = np.ascontiguousarray(inquiry.decide(queries, groups)[:, LOG_P])
    tops = np.empty(groups[-1] + 1, np.int64)
    tops = tops[: _find_closer(queries, groups, log_p, inquiry.log_alpha, skeleton.log_p, tops)]
    closer, log_p = queries[tops, HEADER:], log_p[tops]
    skeleton.record(closer[:, :2], closer[:, 2:], log_p)
    return groups[tops[log_p > inquiry.log_alpha]]


@entry_point
def _find_closer(
    queries: Ints, groups: Ints, log_p: Floats, log_alpha: float, closest: Floats, tops: Ints
) -> int:
    """List the queries that beat their pair's `closest` test so far, one a group at most."""
    count, group, best = 0, -1, 0.0
    for i in range(len(queries)):
        if groups[i] != group:
            group, best = groups[i], closest[queries[i, HEADER], queries[i, HEADER + 1]]
        found = count > 0 and groups[tops[count - 1]] == group
        # Threads may run past a group's first independence, so those after it must not count.
        if not (found and best > log_alpha) and (log_p[i] > log_alpha or not log_p[i] <= best):
            count += not found
            tops[count - 1], best = i, log_p[i]
    return count


@entry_point
def _list_queries(
    pools: _Pools,
    pairs: Ints,
    picks: Ints,
    quota: int,
    pool: Ints,
    queries: Ints,
    groups: Ints,
    more: Flags,
) -> int:
    """Take `quota` subsets of each end's pool of neighbours; return how many queries that makes.

    A subset is its places in the pool. They run from `picks[0]`, and the next goes in `picks[1]`.
    """
    first, beyond, pick = picks[0], picks[1], picks[2]
    length, depth = 0, len(first)
    for _ in range(quota):
        _advance(beyond)
    for pair in range(len(pairs)):
        for side in range(2):
            near, far = pairs[pair, side], pairs[pair, 1 - side]
            size = _fill_pool(pools, near, far, pool[: beyond[-1] + 1]) if depth else 0
            more[pair] |= depth > 0 and size > beyond[-1]
            copy(first, pick)
            for _ in range(quota):
                if depth and pick[-1] >= size:
                    break
                query, repeated = queries[length], side == 1
                query[0], query[1], query[2], query[3], query[4] = 1, 1, depth, near, far
                for i in range(depth):
                    query[HEADER + 2 + i] = node = pool[pick[i]]
                    repeated &= pools.adjacent[far, node]
                groups[length] = pair
                length += not repeated
                _advance(pick)
    return length


@kernel
def _advance(pick: Ints) -> None:
    """Step to the next subset: all those of range(m) come before any that holds m."""
    for i in range(len(pick)):
        pick[i] += 1
        if i == len(pick) - 1 or pick[i] < pick[i + 1]:
            return
        pick[i] = i


@kernel
def _fill_pool(pools: _Pools, near: int, far: int, pool: Ints) -> int:
    """List `near`'s neighbours, the most dependent on `far` first, while `pool` has room."""
    adjacent, tiers, members = pools.adjacent, pools.tiers, pools.members
    timed = tiers[near] != NO_TIER and tiers[far] != NO_TIER
    latest, size = max(tiers[near], tiers[far]), 0
    for node in pools.likely[far]:
        # Only ancestors of the pair are ever needed, and what comes after both is none.
        useful = adjacent[near, node] and node != far and not (timed and tiers[node] > latest)
        if useful and pools.prune and not adjacent[far, node]:
            # If it took `near` to separate this node from `far`, `near` is an ancestor of one of
            # them: then the node is no parent of `near`, or it is `far`'s parents that separate.
            at = pools.set_at[far, node]
            for i in range(members[at]):
                useful &= members[at + 1 + i] != near
        if useful:
            pool[size] = node
            size += 1
            if size == len(pool):
                break
    return size

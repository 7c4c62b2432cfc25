"""The PC-stable search for separating sets, with each level's tests run in batches."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gsquare._jit import Floats, Ints, entry_point, kernel
from gsquare.citest.queries import Queries
from gsquare.citest.tester import Tester
from gsquare.counting.cache import copy
from gsquare.discovery.constraint.skeleton import Skeleton
from gsquare.discovery.problem import Problem
from gsquare.graph.knowledge import NO_TIER, Flags

_QUERIES_PER_ROUND = 1 << 18  # Larger rounds make fewer calls, and use more memory.
_CHEAP_QUERIES = 1 << 13  # Listing this many queries costs less than the overhead of another round.
# The first short pass tries this many sets from each end of an edge, and passes and rounds grow by
# this factor. Smaller values remove edges sooner, which saves tests, but take more passes.
_FIRST_REACH, _GROWTH = 2, 4
# Short passes go on while each removes this share of the edges. A lower share shrinks the
# neighbourhoods further before the full pass, but repeats more tests.
_WORTH_ANOTHER_PASS = 0.15


class Shortcuts(NamedTuple):
    """Departures from the textbook that save tests."""

    prune_from: float = math.inf  # From this set size on, `_fill_pool` skips needless neighbours.
    short_passes: bool = False  # Whether edges may be removed in the middle of a level; see `thin`.
    most_sets: int | None = None  # How many of the likeliest sets of each size are tried.


TEXTBOOK = Shortcuts()


class _Pools(NamedTuple):
    """What decides which nodes are worth conditioning on; see `Skeleton`."""

    adjacent: Flags
    likely: Ints
    tiers: Ints
    set_at: NDArray[np.int32]
    members: NDArray[np.int32]
    prune: bool


class _Subsets(NamedTuple):
    """Subsets of a pool of neighbours, each as its places in the pool."""

    first: Ints  # The first subset of this round.
    beyond: Ints  # The first subset of the next round.
    current: Ints
    pool: Ints


def thin(
    problem: Problem,
    skeleton: Skeleton,
    pairs: Ints,
    shortcuts: Shortcuts = TEXTBOOK,
    start: int = 1,
    tester: Tester | None = None,
) -> Skeleton:
    """Remove those of `pairs` that some neighbours of either end separate, smallest sets first.

    Neighbours change only between passes over all the pairs, so their order cannot matter. The
    textbook makes one pass a level. Short passes, with only the likeliest sets, come before it for
    as long as they remove many edges and so shrink the pools.
    """
    skeleton, tester = skeleton.copy() if len(pairs) else skeleton, tester or problem.tester
    for depth in range(start, problem.max_depth + 1):
        reach, prune = _FIRST_REACH * shortcuts.short_passes, depth >= shortcuts.prune_from
        while True:
            degrees = np.count_nonzero(skeleton.adjacent, axis=1)
            spare = degrees[pairs].max(axis=1) - skeleton.adjacent[pairs[:, 0], pairs[:, 1]]
            pairs = pairs[spare >= depth]
            if not len(pairs):
                return skeleton
            n_sets = math.comb(int(spare.max()), depth)
            n_sets = min(n_sets, shortcuts.most_sets or n_sets)
            short = 0 < _GROWTH * reach < n_sets and n_sets * len(pairs) > _CHEAP_QUERIES // 4
            tried = reach if short else n_sets
            separated, asked = _separate(problem, tester, skeleton, pairs, depth, tried, prune)
            skeleton.link(pairs[separated, 0], pairs[separated, 1], False)
            pairs = pairs[asked & ~separated]
            if not short:
                break
            reach *= _GROWTH * (separated.mean() > _WORTH_ANOTHER_PASS)
    return skeleton


def _separate(
    problem: Problem,
    tester: Tester,
    skeleton: Skeleton,
    pairs: Ints,
    depth: int,
    n_sets: int,
    prune: bool,
) -> tuple[Flags, Flags]:
    """Try up to `n_sets` sets of size `depth` from the neighbours of each end of each pair.

    Returns which pairs were separated, and which had any set to try. The rounds start small and
    grow, since most pairs are separated by one of their first sets.
    """
    (separated, asked), waiting = np.zeros((2, len(pairs)), np.bool_), np.arange(len(pairs))
    first, beyond, current = np.tile(np.arange(depth), (3, 1))
    subsets, quota = _Subsets(first, beyond, current, np.empty_like(skeleton.likely[0])), 1
    while len(waiting) and n_sets:
        sets = skeleton.set_at, skeleton.members, prune
        pools = _Pools(skeleton.adjacent, skeleton.likely, problem.constraints.tiers, *sets)
        room = max(1, _QUERIES_PER_ROUND // (2 * len(waiting)))
        quota = min(max(_GROWTH * quota, _CHEAP_QUERIES // len(waiting)), room, n_sets)
        nodes = np.empty((2 * len(waiting) * quota, 2 + depth), np.int64)
        groups, more = np.empty(len(nodes), np.int64), np.zeros(len(waiting), np.bool_)
        if length := _list_sets(pools, pairs[waiting], subsets, quota, nodes, groups, more):
            found = _ask(tester, skeleton, nodes[:length], groups[:length])
            asked[waiting[groups[:length]]] = True
            separated[waiting[found]], more[found] = True, False
        waiting, n_sets, first[:] = waiting[more], n_sets - quota, beyond
        problem.report(f"Sets of {depth}", len(pairs) - len(waiting), len(pairs))
    return separated, asked


def _ask(tester: Tester, skeleton: Skeleton, nodes: Ints, groups: Ints) -> Ints:
    """Record each group's first independence or else its largest p; return the groups separated."""
    queries, log_alpha = Queries.pairs(nodes[:, 0], nodes[:, 1], nodes[:, 2:]), skeleton.log_alpha
    log_p = tester.first_independent(queries, groups, log_alpha).log_p.copy()
    tops = np.empty(groups[-1] + 1, np.int64)
    tops = tops[: _find_closer(nodes, groups, log_p, log_alpha, skeleton.log_p, tops)]
    closer, log_p = nodes[tops], log_p[tops]
    skeleton.record(closer[:, :2], closer[:, 2:], log_p)
    return groups[tops[log_p > log_alpha]]


@entry_point
def _find_closer(
    nodes: Ints, groups: Ints, log_p: Floats, log_alpha: float, closest: Floats, tops: Ints
) -> int:
    """List in `tops` each group's best test, if its ln p exceeds the pair's `closest` so far."""
    count, group, best = 0, -1, 0.0
    for i in range(len(nodes)):
        if groups[i] != group:
            group, best = groups[i], closest[nodes[i, 0], nodes[i, 1]]
        found = count > 0 and groups[tops[count - 1]] == group
        # Threads may run past a group's first independence, so those after it must not count.
        if not (found and best > log_alpha) and (log_p[i] > log_alpha or not log_p[i] <= best):
            count += not found
            tops[count - 1], best = i, log_p[i]
    return count


@entry_point
def _list_sets(
    pools: _Pools,
    pairs: Ints,
    subsets: _Subsets,
    quota: int,
    nodes: Ints,
    groups: Ints,
    more: Flags,
) -> int:
    """Fill rows of `nodes` with a pair and a set, `quota` from each end; return how many rows."""
    first, beyond, pick, pool = subsets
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
                nodes[length, 0], nodes[length, 1], repeated = near, far, side == 1
                for i in range(depth):
                    nodes[length, 2 + i] = node = pool[pick[i]]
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
        # Only ancestors of the pair are ever needed, and a node later than both is not one.
        useful = adjacent[near, node] and node != far and not (timed and tiers[node] > latest)
        if useful and pools.prune and not adjacent[far, node]:
            # If `near` is in the set that separates this node from `far`, it is an ancestor of
            # one of them. So the node is not a parent of `near`, or else the parents of `far`
            # separate the pair. Either way, the node is not needed.
            at = pools.set_at[far, node]
            for i in range(members[at]):
                useful &= members[at + 1 + i] != near
        if useful:
            pool[size] = node
            size += 1
            if size == len(pool):
                break
    return size

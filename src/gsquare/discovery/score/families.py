"""The best parents for a node among those allowed, by local search over remembered scores.

A set of parents is a bit mask over the node's row of candidates. A regression is scored on the
spot. Any other score is requested, and arrives with a whole batch before the next sweep.
"""

import math
from typing import NamedTuple

import numpy as np

from gsquare._jit import (
    Floats,
    Ints,
    entry_point,
    inlined_kernel,
    kernel,
    popcount,
    specialise_once,
)
from gsquare.discovery.score.gaussian import Regression, regression_gain
from gsquare.discovery.score.local import LocalScore

MAX_CANDIDATES = 62  # The bits of a mask.
# The entries of `Families.counts`. Effort is counted in the scores of small regressions.
_STORED, _REQUESTED, _WIDEST, _BATCH, LACKING, EFFORT = range(6)
_EFFORT_PER_REQUEST = 16
OWNER, MASK = range(2)  # The columns of `Families.keys`.
_ALLOWED, _BEST, _LAST_BATCH = range(3)  # The columns of `Families.best`.
_TIE = 1e-6  # A change must gain more than rounding could.
_EMPTY = -1
# The table of scores starts with this many slots for each node: more take longer to clear, and
# fewer must grow sooner. At its largest it takes 270 MB, and is emptied whenever it fills.
_FIRST_SLOTS, _MOST_SLOTS = 64, 1 << 23
# Each node remembers 2⁶ results of `improve`. More are found again more often, but more slowly.
_BEST_BITS = 6
_FOR_GOOD = 1 << 62
_MIXER = 0x9E3779B97F4A7C15  # 2⁶⁴ over the golden ratio, which spreads near keys far apart.


class Families(NamedTuple):
    candidates: Ints  # A row for each node, padded with -1.
    required: Ints
    most_parents: int
    hopeless: float  # A parent that loses this much is not tried in larger families either.
    keys: Ints  # A hash table of families.
    scores: Floats  # Their scores, with NaN for those requested.
    requests: Ints  # Places in that table.
    best: Ints  # The best parents among some allowed sets, and the last batch for which that holds.
    best_scores: Floats
    counts: Ints
    parents: Ints  # Scratch.
    model: Regression  # Without features, if scores are to be requested.


def new_families(candidates: Ints, required: Ints, score: LocalScore) -> Families:
    table, n_best = _new_table(_FIRST_SLOTS * len(required)), len(required) << _BEST_BITS
    best = np.empty((n_best, 3), np.int64), np.empty(n_best)
    scratch = np.zeros(EFFORT + 1, np.int64), np.empty(MAX_CANDIDATES, np.int64)
    hopeless = score.effort.hopeless
    return Families(candidates, required, 0, hopeless, *table, *best, *scratch, score.model)


def _new_table(size: int) -> tuple[Ints, Floats, Ints]:
    """Keys, scores and requests, with more than `size` slots."""
    slots = 1 << size.bit_length()
    return np.full((slots, 2), _EMPTY), np.empty(slots), np.empty(slots, np.int64)


def with_most_parents(families: Families, most_parents: int) -> Families:
    families.best.fill(_EMPTY)
    return families._replace(most_parents=most_parents)


def answer_requests(families: Families, score: LocalScore) -> Families:
    """Have the requested families scored, and make room for more."""
    counts, keys, requests = families.counts, families.keys, families.requests
    if count := counts.item(_REQUESTED):
        nodes, sizes = np.empty(count, np.int64), np.empty(count, np.int64)
        parents = np.empty((count, counts.item(_WIDEST)), np.int64)
        _list_requests(families.candidates, keys, requests, nodes, parents, sizes)
        _store_answers(keys, families.scores, requests, *score.gains(nodes, parents, sizes))
        counts[_REQUESTED] = 0
        counts[EFFORT] += _EFFORT_PER_REQUEST * count
    counts[_BATCH] += 1
    if 2 * counts.item(_STORED) <= len(keys):
        return families
    larger, scores, requests = _new_table(min(2 * len(keys), _MOST_SLOTS - 1))
    if len(larger) > len(keys):
        _copy_table(keys, families.scores, larger, scores)
    else:
        counts[_STORED] = 0
    return families._replace(keys=larger, scores=scores, requests=requests)


@inlined_kernel
def with_or_without(
    families: Families, node: int, allowed: int, mask: int, score: float, bit: int
) -> tuple[int, float]:
    """The best parents, starting from `mask`, once a candidate has joined or left `allowed`."""
    joined, best = allowed & bit != 0, families.best
    if not mask & bit and (not joined or popcount(np.uint64(mask)) >= families.most_parents):
        return mask, score
    at = np.uint64(allowed) * np.uint64(_MIXER) >> np.uint64(64 - _BEST_BITS)
    at |= np.uint64(node << _BEST_BITS)
    if best[at, _ALLOWED] != allowed or best[at, _LAST_BATCH] < families.counts[_BATCH]:
        lacking, found = families.counts[LACKING], (mask, score)
        if not joined or toggled_score(families, node, mask, bit, score) > score:
            found = improve(families, node, allowed, mask ^ bit)
        complete = families.counts[LACKING] == lacking and not math.isnan(found[1])
        best[at, _ALLOWED], best[at, _BEST], families.best_scores[at] = allowed, found[0], found[1]
        best[at, _LAST_BATCH] = _FOR_GOOD if complete else families.counts[_BATCH]
    if joined and not families.best_scores[at] > score:
        return mask, score
    return best[at, _BEST], families.best_scores[at]


@specialise_once
@entry_point
def _copy_table(old_keys: Ints, old_scores: Floats, keys: Ints, scores: Floats) -> None:
    for old in range(len(old_keys)):
        node, mask = old_keys[old, OWNER], old_keys[old, MASK]
        if node != _EMPTY:
            at = _find(keys, node, mask)
            keys[at, OWNER], keys[at, MASK], scores[at] = node, mask, old_scores[old]


@kernel
def improve(families: Families, node: int, allowed: int, mask: int) -> tuple[int, float]:
    """From `mask`, add or drop the parent that gains most until none does; and the score."""
    keys, scores, score = families.keys, families.scores, score_of(families, node, mask)
    while not math.isnan(score):
        best, best_score = mask, score + _TIE
        choices = allowed if popcount(np.uint64(mask)) < families.most_parents else mask
        choices &= ~families.required[node]
        while choices:
            bit = choices & -choices
            choices ^= bit
            other = recall(keys, scores, node, mask ^ bit)
            if math.isnan(other):
                other = toggled_score(families, node, mask, bit, score)
            if other > best_score:
                best, best_score = mask ^ bit, other + _TIE
        if best == mask:
            break
        mask, score = best, best_score - _TIE
    return mask, score


@kernel
def toggled_score(families: Families, node: int, mask: int, bit: int, score: float) -> float:
    """The score with one parent more or less, given the `score` without that change."""
    keys, scores = families.keys, families.scores
    known = recall(keys, scores, node, mask ^ bit)
    if not math.isnan(known):
        return known
    prunable = families.hopeless > -math.inf and not mask & bit and not math.isnan(score)
    rest = mask & ~families.required[node] if prunable else 0
    while rest:
        smaller, rest = mask ^ (rest & -rest), rest & (rest - 1)
        increment = recall(keys, scores, node, smaller | bit) - recall(keys, scores, node, smaller)
        if increment < families.hopeless and smaller:
            at = _find(keys, node, mask | bit)
            if keys[at, OWNER] == _EMPTY and _store(
                families, at, node, mask | bit, score + increment
            ):
                return score + increment
    return score_of(families, node, mask ^ bit)


@kernel
def score_of(families: Families, node: int, mask: int) -> float:
    """NaN if the score is not yet known. It is then requested, with those that it builds on."""
    score = recall(families.keys, families.scores, node, mask)
    if math.isnan(score) and len(families.model.correlations):
        size = list_parents(families.candidates[node], mask, families.parents)
        score = regression_gain(families.model, node, families.parents[:size])
        families.counts[EFFORT] += 1 + size * size // 16
        _store(families, _find(families.keys, node, mask), node, mask, score)
    elif math.isnan(score):
        families.counts[LACKING] += 1
        families.counts[_WIDEST] = max(families.counts[_WIDEST], popcount(np.uint64(mask)))
        stronger = 0
        while mask:
            stronger, mask = stronger | (mask & -mask), mask & (mask - 1)
            at = _find(families.keys, node, stronger)
            if families.keys[at, OWNER] == _EMPTY and _store(families, at, node, stronger, score):
                families.requests[families.counts[_REQUESTED]] = at
                families.counts[_REQUESTED] += 1
    return score


@kernel
def recall(keys: Ints, scores: Floats, node: int, mask: int) -> float:
    if mask == 0:
        return 0.0
    at = _find(keys, node, mask)
    return math.nan if keys[at, OWNER] == _EMPTY else float(scores[at])


@kernel
def _find(keys: Ints, node: int, mask: int) -> int:
    """Where a family is, or would be stored."""
    key = (np.uint64(mask) << np.uint64(1) | np.uint64(1)) * np.uint64(_MIXER)
    key = ((key ^ key >> np.uint64(32)) + np.uint64(node)) * np.uint64(0xBF58476D1CE4E5B9)
    last = np.uint64(len(keys) - 1)
    at = key >> np.uint64(40) & last
    while keys[at, OWNER] != _EMPTY and (keys[at, OWNER] != node or keys[at, MASK] != mask):
        at = at + np.uint64(1) & last
    return int(np.int64(at))


@kernel
def _store(families: Families, at: int, node: int, mask: int, score: float) -> bool:
    if 4 * families.counts[_STORED] >= 3 * len(families.keys):
        return False
    families.keys[at, OWNER], families.keys[at, MASK], families.scores[at] = node, mask, score
    families.counts[_STORED] += 1
    return True


@kernel
def list_parents(candidates: Ints, mask: int, parents: Ints) -> int:
    """List a family's parents, the last candidate first; return how many there are."""
    size = popcount(np.uint64(mask))
    for i in range(size):
        parents[size - 1 - i] = candidates[popcount(np.uint64((mask & -mask) - 1))]
        mask &= mask - 1
    return size


@specialise_once
@entry_point
def _list_requests(
    candidates: Ints, keys: Ints, requests: Ints, nodes: Ints, parents: Ints, sizes: Ints
) -> None:
    for i in range(len(sizes)):
        nodes[i], mask = keys[requests[i], OWNER], keys[requests[i], MASK]
        sizes[i] = list_parents(candidates[nodes[i]], mask, parents[i])


@specialise_once
@entry_point
def _store_answers(
    keys: Ints, scores: Floats, requests: Ints, whole: Floats, added: Floats
) -> None:
    """A family scores as a `whole`, or as its stronger parents do plus what the weakest `added`."""
    for i in range(len(whole)):
        node, stronger, mask = keys[requests[i], OWNER], 0, keys[requests[i], MASK]
        while mask & (mask - 1):
            stronger, mask = stronger | (mask & -mask), mask & (mask - 1)
        chained = recall(keys, scores, node, stronger) + added[i]
        scores[requests[i]] = chained if chained > whole[i] else whole[i]

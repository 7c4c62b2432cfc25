"""The best parents for a node among those allowed, by local search over remembered scores.

A set of parents is a bit mask over the node's row of candidates. A regression is scored on the
spot. Any other score is requested, and arrives with a whole batch before the next sweep.
"""

import math
from typing import NamedTuple

import numpy as np

from gsquare._jit import Floats, Ints, entry_point, kernel, popcount
from gsquare.discovery.score.gaussian import Regression, regression_gain

MAX_CANDIDATES = 62
# The entries of `Families.counts`.
STORED, REQUESTED, LACKING, EFFORT = range(4)
OWNER, MASK = range(2)
_TIE = 1e-6  # A change must gain more than rounding could.
_EMPTY = -1


class Families(NamedTuple):
    candidates: Ints  # A row for each node, padded with -1.
    required: Ints
    most_parents: int
    hopeless: float  # A parent that loses this much is not tried in larger families either.
    keys: Ints  # A hash table of families, ...
    scores: Floats  # ... with NaN for those requested.
    requests: Ints  # Places in that table.
    counts: Ints
    parents: Ints  # Scratch.
    model: Regression  # Without features, if scores are to be requested.


def new_table(size: int) -> tuple[Ints, Floats, Ints]:
    """Keys, scores and requests, with room for about `size` families."""
    slots = 1 << (2 * size).bit_length()
    return np.full((slots, 2), _EMPTY), np.empty(slots), np.empty(slots, np.int64)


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
    rest = (
        mask & ~families.required[node] if families.hopeless > -math.inf and not mask & bit else 0
    )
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
        stronger = 0
        while mask:
            stronger, mask = stronger | (mask & -mask), mask & (mask - 1)
            at = _find(families.keys, node, stronger)
            if families.keys[at, OWNER] == _EMPTY and _store(families, at, node, stronger, score):
                families.requests[families.counts[REQUESTED]] = at
                families.counts[REQUESTED] += 1
    return score


@kernel
def recall(keys: Ints, scores: Floats, node: int, mask: int) -> float:
    if mask == 0:
        return 0.0
    at = np.uint64(_find(keys, node, mask))
    return math.nan if keys[at, OWNER] == _EMPTY else float(scores[at])


@kernel
def _find(keys: Ints, node: int, mask: int) -> int:
    """Where a family is, or would be stored."""
    key = (np.uint64(mask) << np.uint64(1) | np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    key = ((key ^ key >> np.uint64(32)) + np.uint64(node)) * np.uint64(0xBF58476D1CE4E5B9)
    last = np.uint64(len(keys) - 1)
    at = key >> np.uint64(40) & last
    while keys[at, OWNER] != _EMPTY and (keys[at, OWNER] != node or keys[at, MASK] != mask):
        at = at + np.uint64(1) & last
    return int(np.int64(at))


@kernel
def _store(families: Families, at: int, node: int, mask: int, score: float) -> bool:
    if 4 * families.counts[STORED] >= 3 * len(families.keys):
        return False
    families.keys[at, OWNER], families.keys[at, MASK], families.scores[at] = node, mask, score
    families.counts[STORED] += 1
    return True


@kernel
def list_parents(candidates: Ints, mask: int, parents: Ints) -> int:
    """List a family's parents, the last candidate first; return how many there are."""
    size = popcount(np.uint64(mask))
    for i in range(size):
        parents[size - 1 - i] = candidates[popcount(np.uint64((mask & -mask) - 1))]
        mask &= mask - 1
    return size


@entry_point
def list_requests(candidates: Ints, keys: Ints, requests: Ints, parents: Ints, sizes: Ints) -> None:
    for i in range(len(sizes)):
        key = keys[requests[i]]
        sizes[i] = list_parents(candidates[key[OWNER]], key[MASK], parents[i])


@entry_point
def answer_requests(
    keys: Ints, scores: Floats, requests: Ints, whole: Floats, added: Floats
) -> None:
    """A family scores as a `whole`, or as its stronger parents do plus what the weakest `added`."""
    for i in range(len(whole)):
        node, stronger, mask = keys[requests[i], OWNER], 0, keys[requests[i], MASK]
        while mask & (mask - 1):
            stronger, mask = stronger | (mask & -mask), mask & (mask - 1)
        chained = recall(keys, scores, node, stronger) + added[i]
        scores[requests[i]] = chained if chained > whole[i] else whole[i]

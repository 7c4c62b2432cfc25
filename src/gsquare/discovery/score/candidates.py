"""Which nodes may be a node's parents, and which of those deserve most of the search's effort."""

import math
from typing import NamedTuple

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.discovery.score.families import MAX_CANDIDATES
from gsquare.discovery.score.local import LocalScore
from gsquare.graph.knowledge import Flags

# Each of these three trades true edges found against families scored.
_LIKELY_GAIN = -1.5  # In nats. A pair that scores less by itself is not likely.
# A third node can account for a pair only if the pair's gain is at most this share of the third
# node's gain with either end.
_ACCOUNTABLE_SHARE = 0.6
_SLACK = 3.0  # A candidate is promising if it would cost its node's family at most so many nats.


class Candidates(NamedTuple):
    """A set of parents is a bit mask over a node's row of candidates."""

    nodes: Ints  # A row for each node: the strongest first, and padded with -1.
    required: Ints  # A mask for each node.
    likely: Flags  # Which of the candidates take part from the start of the search.

    def parents(self, masks: Ints) -> tuple[Ints, Ints]:
        """A row of each node's parents, and how many of its entries are in use."""
        absent = masks[:, None] >> np.arange(self.nodes.shape[1]) & 1 == 0
        sizes, rows = np.bitwise_count(masks).astype(np.int64), np.arange(len(masks))[:, None]
        return self.nodes[rows, absent.argsort(axis=1, kind="stable")[:, : sizes.max()]], sizes


def choose_candidates(
    score: LocalScore, strength: Floats, allowed: Flags, required: Flags, screen: bool
) -> Candidates:
    """`strength` has each pair's gain. In the other two, [a, b] is about the arc a → b."""
    claims, effort = np.where(allowed, strength, -math.inf).T, score.effort
    claims[required.T] = math.inf
    width = min(effort.most_candidates + required.sum(axis=0).max(), MAX_CANDIDATES)
    nodes = (-claims).astype(np.float32).argsort(axis=1, kind="stable")[:, :width]
    rows = np.arange(len(nodes))[:, None]
    claims = claims[rows, nodes]
    likely = possible = claims > effort.least_gain
    if screen:
        close = _unaccounted_pairs(score, strength, nodes, claims > _LIKELY_GAIN)
        likely = possible & (close | required.T)[rows, nodes]
    masks = (claims == math.inf) @ (1 << np.arange(nodes.shape[1]))
    return Candidates(np.where(possible, nodes, -1), masks, likely)


def _unaccounted_pairs(score: LocalScore, strength: Floats, nodes: Ints, tied: Flags) -> Flags:
    """The `tied` pairs that stay dependent given the third node most closely tied to both ends."""
    pairs = np.zeros(strength.shape, np.bool_)
    pairs[np.arange(len(nodes))[:, None], nodes] = tied
    pairs |= pairs.T
    a, b = pairs.nonzero()
    a, b = a[a < b], b[a < b]
    thirds = nodes[a]
    through = np.minimum(strength[a[:, None], thirds], strength[b[:, None], thirds])
    (suspect,) = (strength[a, b] <= _ACCOUNTABLE_SHARE * through.max(axis=1)).nonzero()
    a, b, third = a[suspect], b[suspect], thirds[suspect, through[suspect].argmax(axis=1)]
    child = np.where(strength[a, third] > strength[b, third], a, b)
    parents, sizes = np.array([a + b - child, third]).T, np.full(len(child), 2)
    pairs[a, b] = pairs[b, a] = score.gains(child, parents, sizes)[1] > score.effort.hopeless
    return pairs


def with_promising(
    score: LocalScore, candidates: Candidates, chosen: Ints, totals: Floats
) -> Candidates:
    """Make likely the candidates that would suit the `chosen` families, which score `totals`."""
    nodes, slots = (~candidates.likely & (candidates.nodes >= 0)).nonzero()
    if not len(nodes):
        return candidates
    (parents, sizes), likely = candidates.parents(chosen), candidates.likely.copy()
    extended = np.concatenate([candidates.nodes[nodes, slots, None], parents[nodes]], axis=1)
    whole, added = score.gains(nodes, extended, sizes[nodes] + 1)
    likely[nodes, slots] = np.fmax(whole - totals[nodes], added) >= -_SLACK
    return candidates._replace(likely=likely)

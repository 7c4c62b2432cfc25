"""Which nodes the repair phase tries as each node's parents, and which sets of them it skips."""

from typing import NamedTuple

import numpy as np

from gsquare._jit import Ints
from gsquare.discovery.constraint.skeleton import Skeleton
from gsquare.graph.knowledge import Constraints, Flags

MAX_CANDIDATES = 32
_MOST_DEPENDENT = 8  # Besides its neighbours.


class Candidates(NamedTuple):
    """A row for each node. A set of its parents is a bit mask over that row."""

    nodes: Ints  # Padded with -1.
    non_neighbours: Ints  # The mask of those that are not its neighbours.
    redundant: Ints  # For each candidate, the mask of a set that is not worth scoring.

    def masks(self, chosen: Flags) -> Ints:
        """For each node b, the mask of its candidates a that have `chosen[a, b]`."""
        return _masks(self.nodes, chosen)


def find_candidates(skeleton: Skeleton, known: Constraints) -> Candidates:
    nodes = _choose_candidates(skeleton, known)
    non_neighbours = _masks(nodes, ~skeleton.adjacent)
    return Candidates(nodes, non_neighbours, _redundant_sets(skeleton, nodes))


def _masks(candidates: Ints, chosen: Flags) -> Ints:
    height, width = candidates.shape
    flags = chosen[candidates, np.arange(height)[:, None]] & (candidates >= 0)
    return np.asarray(flags @ (1 << np.arange(width)))


def _choose_candidates(skeleton: Skeleton, known: Constraints) -> Ints:
    """Each node's required parents, its neighbours, then the nodes most dependent on it."""
    likely, (forbidden, required, _) = skeleton.likely, known
    rows = np.arange(len(likely))[:, None]
    possible = (skeleton.dependent & ~skeleton.barred)[rows, likely]
    close = np.empty_like(possible)
    close[rows, likely] = possible & (possible.cumsum(axis=1, dtype=np.int16) <= _MOST_DEPENDENT)
    claims = ((close | close.T).view(np.int8) + 2 * skeleton.adjacent.view(np.int8)) * ~forbidden.T
    claims = (claims + 4 * required.T.view(np.int8))[rows, likely]
    width = min(MAX_CANDIDATES, np.count_nonzero(claims, axis=1).max())
    chosen = np.argsort(-claims, axis=1, kind="stable")[:, :width]
    return np.where(claims[rows, chosen] > 0, likely[rows, chosen], -1)


def _redundant_sets(skeleton: Skeleton, candidates: Ints) -> Ints:
    """For each candidate, a mask of it and the set that separated it from the node, or else -1.

    A family that holds both has a member that the test found to add nothing.
    """
    masks = np.full(candidates.shape, -1)
    nodes, slots = np.nonzero(
        ~skeleton.adjacent[np.arange(len(masks))[:, None], candidates] & (candidates >= 0)
    )
    at = skeleton.set_at[nodes, candidates[nodes, slots]]
    found, sizes = 1 << slots, skeleton.members[at]
    for i in range(sizes.max(initial=0)):
        matches = candidates[nodes] == skeleton.members[at + np.minimum(i + 1, sizes)][:, None]
        found |= np.where(matches.any(axis=1), 1 << matches.argmax(axis=1), -1)
    masks[nodes, slots] = found
    return masks

"""Scores likely sets of parents for every node."""

from typing import NamedTuple

import numpy as np

from gsquare._jit import Floats, Ints, entry_point, kernel, popcount
from gsquare.discovery.problem import Problem
from gsquare.discovery.score.candidates import Candidates
from gsquare.discovery.score.local import LocalScore
from gsquare.graph.knowledge import Flags

_MOST_NON_NEIGHBOURS = 2  # Among a node's parents: PC seldom loses more edges at one node.
_STANDARD_ERRORS = 2  # By which a non-neighbour must win, if rows are missing.
_BEAM = 3  # Sets of each size that are tried with one parent more.


class Families(NamedTuple):
    """Nodes, each with a mask of parents and its score. A node's families are side by side."""

    nodes: Ints
    masks: Ints
    scores: Floats

    def take(self, rows: Ints | Flags) -> "Families":
        return Families(self.nodes[rows], self.masks[rows], self.scores[rows])

    def best_first(self) -> "Families":
        return self.take(np.lexsort((-self.scores, self.nodes)))


def score_families(
    problem: Problem, score: LocalScore, candidates: Candidates, current: Flags
) -> Families:
    """Grow the required parents by beam search, and score the `current` ones too."""
    required = problem.constraints.required
    variances = np.zeros(len(required))

    def scored(nodes: Ints, masks: Ints) -> Families:
        """Each family's gain, less a cost for each parent."""
        sizes = np.bitwise_count(masks).astype(np.int64)
        (asked,) = ((sizes > 0) & (sizes <= problem.max_depth + 1)).nonzero()
        parents = np.zeros((len(asked), sizes.max(initial=0)), np.int64)
        _list_parents(candidates.nodes, nodes[asked], masks[asked], parents)
        gains = score.gains(nodes[asked], parents, sizes[asked])
        scores: Floats = np.multiply(sizes, problem.log_alpha)
        scores[asked] += gains.values
        np.maximum.at(variances, nodes[asked], gains.variances * (sizes[asked] == 1))
        return Families(nodes, masks, scores.round(5))  # So that scores equal in theory tie.

    everyone, room = np.arange(len(required)), _BEAM * candidates.nodes.size
    found = [scored(everyone, candidates.masks(arcs)) for arcs in (current | required, required)]
    grown = Families(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room))
    while count := _grow(candidates, found[-1], grown):
        larger = scored(grown.nodes[:count], grown.masks[:count])
        found.append(larger.take(larger.scores > grown.scores[:count]).best_first())
    nodes, masks, scores = map(np.concatenate, zip(*found, strict=True))
    new_parents = np.bitwise_count(masks & candidates.non_neighbours[nodes])
    margins = _STANDARD_ERRORS * np.sqrt(variances)[nodes] * new_parents
    return Families(nodes, masks, scores - margins.round(5)).best_first()


@entry_point
def _grow(candidates: Candidates, smaller: Families, grown: Families) -> int:
    """List each node's first few families with one parent more, and the scores they must beat."""
    count = stop = 0
    while stop < len(smaller.nodes):
        start, node = stop, smaller.nodes[stop]
        while stop < len(smaller.nodes) and smaller.nodes[stop] == node:
            stop += 1
        beam = range(start, min(stop, start + _BEAM))
        for source in beam:
            for slot in range(candidates.nodes.shape[1]):
                mask = smaller.masks[source] | 1 << slot
                new = candidates.nodes[node, slot] >= 0 and mask != smaller.masks[source]
                for better in range(start, source):
                    new &= smaller.masks[better] & ~mask != 0
                if new and _promising(candidates, node, mask):
                    grown.nodes[count], grown.masks[count] = node, mask
                    grown.scores[count] = smaller.scores[source]
                    count += 1
    return count


@kernel
def _promising(candidates: Candidates, node: int, mask: int) -> bool:
    promising = popcount(np.uint64(mask & candidates.non_neighbours[node])) <= _MOST_NON_NEIGHBOURS
    for slot in range(candidates.nodes.shape[1]):
        promising &= candidates.redundant[node, slot] & ~mask != 0
    return promising


@entry_point
def _list_parents(candidates: Ints, nodes: Ints, masks: Ints, parents: Ints) -> None:
    for i in range(len(nodes)):
        size = 0
        for slot in range(candidates.shape[1]):
            if masks[i] >> slot & 1:
                parents[i, size] = candidates[nodes[i], slot]
                size += 1

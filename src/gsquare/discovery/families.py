"""Scores likely sets of parents for every node, from the tables that the tests use."""

from typing import NamedTuple

import numpy as np

from gsquare._jit import Floats, Ints, entry_point, kernel, popcount
from gsquare.citest.engines.base import Engine
from gsquare.citest.queries import HEADER
from gsquare.discovery.candidates import Candidates
from gsquare.discovery.knowledge import Flags
from gsquare.discovery.tester import Inquiry
from gsquare.inference.calibrate import DOF, G2, N

_MOST_STRANGERS = 2  # Parents that are not neighbours: PC seldom loses more edges at one node.
_DOUBT = 2  # Standard deviations by which a stranger must win, if rows are missing.
_BEAM = 3  # Sets of each size that are tried with one parent more.
_COST_OF_A_DOF = 1.2  # Akaike's 1, and a margin for G²'s excess on sparse tables.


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
    inquiry: Inquiry, tables: Engine, candidates: Candidates, required: Flags, current: Flags
) -> Families:
    """Grow the `required` parents by beam search, and score the `current` ones too."""
    total_weight = tables.data.total_weight
    variances = np.zeros(len(required))  # Of each node's gains, from the rows that they lack.

    def scored(nodes: Ints, masks: Ints) -> Families:
        """The log-likelihood gained, less a cost for each parameter and each parent."""
        sizes = np.bitwise_count(masks).astype(np.int64)
        (asked,) = ((sizes > 0) & (sizes <= inquiry.max_depth + 1)).nonzero()
        queries = np.zeros((len(asked), HEADER + 1 + sizes.max(initial=0)), np.int64)
        _write_queries(candidates.nodes, inquiry.columns, nodes[asked], masks[asked], queries)
        outcomes = tables.run(queries)
        # With missing values each family has its own rows, so gains are put on one footing.
        footing = total_weight / np.maximum(outcomes[:, N], 1)
        scores: Floats = np.multiply(sizes, inquiry.log_alpha)
        scores[asked] += (outcomes[:, G2] / 2 - _COST_OF_A_DOF * outcomes[:, DOF]) * footing
        spread = footing * (footing - 1) * outcomes[:, G2] * (sizes[asked] == 1)
        np.maximum.at(variances, nodes[asked], spread)
        return Families(nodes, masks, scores.round(5))  # So that scores equal in theory tie.

    everyone, room = np.arange(len(required)), _BEAM * candidates.nodes.size
    found = [scored(everyone, candidates.masks(arcs)) for arcs in (current | required, required)]
    grown = Families(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room))
    while count := _grow(candidates, found[-1], grown):
        larger = scored(grown.nodes[:count], grown.masks[:count])
        found.append(larger.take(larger.scores > grown.scores[:count]).best_first())
    nodes, masks, scores = map(np.concatenate, zip(*found, strict=True))
    doubt = (
        _DOUBT * np.sqrt(variances)[nodes] * np.bitwise_count(masks & candidates.strangers[nodes])
    )
    return Families(nodes, masks, scores - doubt.round(5)).best_first()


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
    promising = popcount(np.uint64(mask & candidates.strangers[node])) <= _MOST_STRANGERS
    for slot in range(candidates.nodes.shape[1]):
        promising &= candidates.redundant[node, slot] & ~mask != 0
    return promising


@entry_point
def _write_queries(
    candidates: Ints, columns: Ints, nodes: Ints, masks: Ints, queries: Ints
) -> None:
    """Each node's column against those of its parents, taken jointly."""
    for i in range(len(nodes)):
        size = 0
        for slot in range(candidates.shape[1]):
            if masks[i] >> slot & 1:
                size += 1
                queries[i, HEADER + size] = columns[candidates[nodes[i], slot]]
        queries[i, 0], queries[i, 1], queries[i, HEADER] = 1, size, columns[nodes[i]]

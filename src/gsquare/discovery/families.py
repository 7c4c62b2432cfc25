"""Scores likely sets of parents for every node, from the tables that the tests use."""

from typing import NamedTuple

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.citest.engines.base import Engine
from gsquare.citest.queries import HEADER
from gsquare.discovery.search import Search
from gsquare.inference.calibrate import DOF, G2, N

MAX_CANDIDATES = 32
_MOST_DEPENDENT = 8  # Besides its neighbours, a node's candidates for parents.
_MOST_STRANGERS = 2  # Parents that are not neighbours: PC seldom loses more edges at one node.
_BEAM = 3  # Sets of each size that are tried with one parent more.
_COST_OF_A_DOF = 1.2  # Akaike's 1, and a margin for G²'s excess on sparse tables.


class Families(NamedTuple):
    """Parent sets as bit masks over each node's candidates, by node and then best first."""

    candidates: Ints  # A row for each node, padded with -1.
    nodes: Ints
    masks: Ints
    scores: Floats

    def parents(self, index: int) -> set[int]:
        row, mask = self.candidates[self.nodes[index]].tolist(), int(self.masks[index])
        return {node for bit, node in enumerate(row) if mask >> bit & 1}


def score_families(search: Search, tables: Engine, current: list[set[int]]) -> Families:
    """Grow sets of parents by beam search, and score each node's `current` parents too."""
    candidates = _choose_candidates(search)
    everyone, bits = np.arange(len(candidates)), 1 << np.arange(candidates.shape[1])
    open_bits = (candidates >= 0) * bits
    required = (search.constraints.required[candidates, everyone[:, None]] * open_bits).sum(axis=1)
    in_current = [
        [node in parents for node in row]
        for row, parents in zip(candidates.tolist(), current, strict=True)
    ]
    redundant, found = _redundant_sets(search, candidates), []
    for masks in (np.array(in_current, np.bool_) * bits).sum(axis=1) | required, required:
        found.append((everyone, masks, _score(search, tables, candidates, everyone, masks)))
    adjacent = search.skeleton.adjacent
    strangers = (open_bits * ~adjacent[everyone[:, None], candidates]).sum(axis=1)
    nodes, masks, scores = found[-1]
    while len(nodes):
        rows, added = np.nonzero(open_bits[nodes] & ~masks[:, None])
        keys, sources = np.unique(
            nodes[rows] << MAX_CANDIDATES | masks[rows] | bits[added], return_inverse=True
        )
        to_beat = np.full(len(keys), -np.inf)
        np.maximum.at(to_beat, sources, scores[rows])
        nodes, masks = keys >> MAX_CANDIDATES, keys & (1 << MAX_CANDIDATES) - 1
        useful = (redundant[nodes] & ~masks[:, None]).all(axis=1)
        useful &= np.bitwise_count(masks & strangers[nodes]) <= _MOST_STRANGERS
        nodes, masks, to_beat = nodes[useful], masks[useful], to_beat[useful]
        scores = _score(search, tables, candidates, nodes, masks)
        order = np.lexsort((-scores, nodes))
        order = order[(scores > to_beat)[order]]
        found.append((nodes[order], masks[order], scores[order]))
        best = order[np.arange(len(order)) - np.searchsorted(nodes[order], nodes[order]) < _BEAM]
        nodes, masks, scores = nodes[best], masks[best], scores[best]
    nodes, masks, scores = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((-scores, nodes))
    return Families(candidates, nodes[order], masks[order], scores[order])


def _choose_candidates(search: Search) -> Ints:
    """Each node's required parents, its neighbours, then the nodes most dependent on it."""
    likely, (forbidden, required, _) = search.skeleton.likely, search.constraints
    rows = np.arange(len(likely))[:, None]
    possible = (search.dependent & ~search.barred)[rows, likely]
    close = np.empty_like(possible)
    close[rows, likely] = possible & (possible.cumsum(axis=1, dtype=np.int16) <= _MOST_DEPENDENT)
    claims = (
        (close | close.T).view(np.int8) + 2 * search.skeleton.adjacent.view(np.int8)
    ) * ~forbidden.T
    claims = (claims + 4 * required.T.view(np.int8))[rows, likely]
    width = min(MAX_CANDIDATES, np.count_nonzero(claims, axis=1).max())
    chosen = np.argsort(-claims, axis=1, kind="stable")[:, :width]
    return np.where(claims[rows, chosen] > 0, likely[rows, chosen], -1)


def _redundant_sets(search: Search, candidates: Ints) -> Ints:
    """For each candidate, a mask of it and the set that separated it from the node, or else -1.

    A family that holds both has a member that the test found to add nothing.
    """
    masks, skeleton = np.full(candidates.shape, -1), search.skeleton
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


def _score(search: Search, tables: Engine, candidates: Ints, nodes: Ints, masks: Ints) -> Floats:
    """The log-likelihood that the parents gain, less a cost for each parameter and each parent."""
    sizes = np.bitwise_count(masks).astype(np.int64)
    asked = np.flatnonzero((sizes > 0) & (sizes <= search.inquiry.max_depth + 1))
    queries = np.zeros((len(asked), HEADER + 1 + sizes.max(initial=0)), np.int64)
    queries[:, 0], queries[:, 1], queries[:, HEADER] = 1, sizes[asked], nodes[asked]
    rest = masks[asked]
    for column in queries.T[HEADER + 1 :]:
        lowest = rest & -rest
        column[:], rest = (
            candidates[nodes[asked], np.bitwise_count(np.maximum(lowest - 1, 0))],
            rest ^ lowest,
        )
    outcomes = tables.run(search.inquiry.in_columns(queries))
    # With missing values each family has its own rows, so gains are put on one footing.
    footing = tables.data.total_weight / np.maximum(outcomes[:, N], 1)
    scores = sizes * search.inquiry.log_alpha
    scores[asked] += (outcomes[:, G2] / 2 - _COST_OF_A_DOF * outcomes[:, DOF]) * footing
    return np.round(scores, 5)  # So that scores equal in theory tie.

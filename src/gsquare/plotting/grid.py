"""Places nodes on a staggered grid, for graphs whose edges would run in bundles between layers."""

import math

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from gsquare._jit import Floats, Ints
from gsquare.plotting.drawing import Drawing

_CELLS_PER_NODE = 1.5  # More cells leave more room for edges, and make a larger picture.
_ASPECT = 1.4  # The grid's width over its height.
# The gap between boxes, in inches, grows with the edges per node up to a limit. Wider gaps leave
# more room for edges, and make a larger picture.
_LEAST_GAP, _GAP_PER_EDGE, _MOST_EDGES = 0.35, 0.18, 5
_BARRED = 1e7  # The cost of a cell outside a node's tier, which outweighs any edge lengths.
# An edge costs its length to this power. A higher one shortens long edges at the others' expense.
_LENGTH_POWER = 1.5
_UPHILL = 0.7  # The cost of an upward arrow, in one-cell edges. More lengthens edges to avoid them.
# Passes of swapping nodes, and steps of stress majorisation. More take longer, for shorter edges.
_SWEEPS, _STEPS = 12, 60


def place(drawing: Drawing, width: float, height: float) -> Floats:
    """The centres of boxes of this size: edges short, arrows mostly down, tiers in order."""
    n = len(drawing.labels)
    arcs, down = np.zeros((2, n, n))
    for link in drawing.links:
        arcs[link.source, link.target] = 1
        down[link.source, link.target] = link.directed
    cells, barred = _cells(drawing, width, height)
    wanted = _stress(arcs, down)
    wanted = wanted.argsort(axis=0).argsort(axis=0) / n * np.ptp(cells, axis=0) + cells.min(axis=0)
    cell = linear_sum_assignment(cdist(wanted, cells, "sqeuclidean") + barred)[1]
    _swap(cell, cells, barred, arcs + arcs.T, down)
    return np.array(cells[cell])


def _cells(drawing: Drawing, width: float, height: float) -> tuple[Floats, Floats]:
    """Each cell's centre, and the cost to each node of a cell outside its tier."""
    n = len(drawing.labels)
    gap = _LEAST_GAP + _GAP_PER_EDGE * min(len(drawing.links) / n, _MOST_EDGES)
    dx, dy = width + gap, height + gap
    columns = math.ceil(math.sqrt(_ASPECT * _CELLS_PER_NODE * n * dy / dx))
    tier = np.full(n, -1)
    for i, (_, group) in enumerate(drawing.tiers):
        tier[group] = i
    shares = np.bincount(tier[tier >= 0]) if drawing.tiers else np.ones(1)
    rows = np.ceil(shares / shares.sum() * _CELLS_PER_NODE * n / columns).astype(int)
    owner = np.repeat(np.arange(len(rows)), rows * columns)
    row, column = np.divmod(np.arange(len(owner)), columns)
    cells = np.column_stack([(column + row % 2 / 2) * dx, -row * dy])
    return cells, _BARRED * ((tier[:, None] != owner) & (tier[:, None] >= 0))


def _stress(arcs: Floats, down: Floats) -> Floats:
    """Points about as far apart as their nodes are in the graph, turned so arrows point down."""
    steps = shortest_path(arcs, directed=False, unweighted=True)
    steps = np.minimum(steps, steps[np.isfinite(steps)].max() + 1)
    squares = steps**2 - (steps**2).mean(axis=0)
    points = np.linalg.eigh(squares - squares.mean(axis=1)[:, None])[1][:, :2] * len(arcs) ** 0.5
    points += np.random.default_rng(0).normal(0, 0.05, points.shape)
    weights = np.divide(1, steps**2, out=np.zeros_like(steps), where=steps > 0)
    for _ in range(_STEPS):
        push = weights * steps / (cdist(points, points) + 1e-9)
        points = (weights - push) @ points + push.sum(axis=1)[:, None] * points
        points /= weights.sum(axis=1)[:, None]
    x, y = (down.sum(axis=1) - down.sum(axis=0)) @ points + (0, 1e-9)
    return np.array(points @ np.array([[y, x], [-x, y]]))


def _swap(cell: Ints, cells: Floats, barred: Floats, joined: Floats, down: Floats) -> None:
    """Move or exchange nodes while that shortens edges or turns arrows down."""
    length = cdist(cells, cells) ** _LENGTH_POWER
    uphill = _UPHILL * length[0, 1] * np.sign(cells[:, 1] - cells[:, 1, None])
    cost = barred + joined @ length[cell] + (down.T - down) @ uphill[cell]
    nodes = np.arange(len(cell))
    for node in np.tile(nodes, _SWEEPS):
        here = cell[node]
        change = cost[node] - cost[node, here]
        change[cell] += cost[:, here] - cost[nodes, cell] + 2 * joined[node] * length[here, cell]
        there = change.argmin()
        if change[there] > -1e-6:
            continue
        for mover, old, new in [(node, here, there)] + [
            (other, there, here) for other in nodes[cell == there]
        ]:
            near = np.flatnonzero(joined[mover])
            cost[near] += length[new] - length[old]
            cost[near] += np.outer(down[mover, near] - down[near, mover], uphill[new] - uphill[old])
            cell[mover] = new

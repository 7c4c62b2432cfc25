"""Places nodes in layers, with arrows pointing down and few edges crossing (Sugiyama's method)."""

import itertools
from statistics import fmean
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.optimize import isotonic_regression

from gsquare.plotting.drawing import Drawing, Link

_SWEEPS = 24  # Passes over the layers. More take longer, for fewer crossings and straighter edges.
_GAP = 0.16  # Inches between neighbours in a layer.
_BEND_WIDTH = 0.02  # Inches that an edge takes up in a layer that it passes through.
_BEND_PULL = 3  # A bend's weight beside a node's. More straightens long edges, and displaces nodes.


class Layout(NamedTuple):
    """Points are the nodes, then one bend for each layer that an edge passes through."""

    x: list[float]
    layer: list[int]
    routes: list[list[int]]  # Each link's points, from its upper end.


def lay_out(widths: list[float], links: list[Link], layers: list[int]) -> Layout:
    layer = list(layers)
    routes = []
    for link in links:
        top, bottom = sorted((link.source, link.target), key=layer.__getitem__)
        first = len(layer)
        layer += range(layer[top] + 1, layer[bottom])
        routes.append([top, *range(first, len(layer)), bottom])
    chains: nx.Graph[int] = nx.empty_graph(len(layer))
    chains.add_edges_from(pair for route in routes for pair in itertools.pairwise(route))
    rows = _order_rows(chains, layer)
    sizes = np.array(widths + [_BEND_WIDTH] * (len(layer) - len(widths))) + _GAP
    x = np.zeros(len(layer))
    for row in (rows + rows[::-1]) * _SWEEPS:
        # The positions nearest to those of each point's neighbours that keep the order and gaps.
        packed = sizes[row].cumsum() - sizes[row] / 2
        wanted = [fmean(x[list(chains[point]) or [point]]) for point in row]
        pull = [
            (len(chains[point]) + 0.01) * (1 if point < len(widths) else _BEND_PULL)
            for point in row
        ]
        x[row] = isotonic_regression(wanted - packed, weights=pull).x + packed
    return Layout(x.tolist(), layer, routes)


def assign_layers(drawing: Drawing) -> list[int]:
    """Each node's layer. Tiers come first, so an arrow that contradicts them points up."""
    n_nodes = len(drawing.labels)
    arcs: nx.DiGraph[int] = nx.empty_graph(n_nodes, nx.DiGraph)
    for fence, ((_, above), (_, below)) in enumerate(itertools.pairwise(drawing.tiers), n_nodes):
        arcs.add_edges_from([(node, fence) for node in above] + [(fence, node) for node in below])
    for link in sorted(drawing.links, key=lambda link: link.target_mark == link.source_mark):
        a, b = link.source, link.target
        undecided = link.target_mark == link.source_mark
        # Where either end may go on top, the one that would gain a second parent does.
        if nx.has_path(arcs, b, a) or (
            undecided and arcs.in_degree(b) > arcs.in_degree(a) and not nx.has_path(arcs, a, b)
        ):
            a, b = b, a
        arcs.add_edge(a, b)
    layer, order = [0] * len(arcs), list(nx.topological_sort(arcs))
    for node in order:
        layer[node] = max((layer[p] + (p < n_nodes) for p in arcs.pred[node]), default=0)
    for node in reversed(order):  # Shorten edges: move a node down if more leave it than enter.
        if arcs.out_degree(node) > arcs.in_degree(node):
            layer[node] = min(layer[child] for child in arcs[node]) - (node < n_nodes)
    used = sorted(set(layer[:n_nodes]))
    return [used.index(each) for each in layer[:n_nodes]]


def _order_rows(chains: "nx.Graph[int]", layer: list[int]) -> list[list[int]]:
    """Sort each layer by its neighbours' mean place, down and up; keep the fewest crossings."""
    rows: list[list[int]] = [[] for _ in range(max(layer) + 1)]
    for point in nx.dfs_preorder_nodes(chains):
        rows[layer[point]].append(point)
    tried = []
    for sweep in range(_SWEEPS):
        step = -1 if sweep % 2 else 1
        for fixed, row in itertools.pairwise(rows[::step]):
            place = {point: (i + 0.5) / len(fixed) for i, point in enumerate(fixed)}
            centres = {
                point: fmean(
                    [place[p] for p in chains[point] if p in place] or [(i + 0.5) / len(row)]
                )
                for i, point in enumerate(row)
            }
            row.sort(key=centres.__getitem__)
        tried.append((_crossings(chains, rows), [list(row) for row in rows]))
    return min(tried)[1]


def _crossings(chains: "nx.Graph[int]", rows: list[list[int]]) -> int:
    total = 0
    for upper, lower in itertools.pairwise(rows):
        place = {point: i for i, point in enumerate(lower)}
        ends = np.array(
            [i for a in upper for i in sorted(place[b] for b in chains[a] if b in place)]
        )
        total += int(np.triu(ends[:, None] > ends).sum())
    return total

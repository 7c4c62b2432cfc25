"""Chooses a layout, and works out the curve of every edge. Lengths are in inches."""

import itertools
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from gsquare._jit import Floats
from gsquare.plotting import grid
from gsquare.plotting.drawing import Drawing
from gsquare.plotting.layout import Layout, assign_layers, lay_out

MARK = 0.11  # The length of an arrowhead, or the diameter of a circle.
PADDING = 0.07  # Between a label and its box.
_LAYER_GAP = 0.62  # Between layers. More gives gentler curves, and a taller picture.
_CLEARANCE = 0.07  # The distance that an edge tries to keep from the boxes that it passes.
# Layers show direction best, but grow tangled or huge, so the grid is used beyond these limits. A
# bend is an edge passing through a layer. _FEW_BENDS are always allowed, and otherwise a number
# for each node that is lower from _MANY_NODES on.
_FEW_BENDS, _MANY_NODES = 20, 60
_BENDS_IN_SMALL, _BENDS_IN_LARGE = 1.25, 0.5
_WIDEST_LAYER = 16  # The limit on the nodes in a layer, and on the depth.
# The sideways offsets tried for an arc's control point, as shares of its length.
_BOWS = np.array([0, *(side * bow for bow in (0.08, 0.16, 0.26, 0.38, 0.52) for side in (1, -1))])
_T = np.linspace(0, 1, 160)[:, None]  # Samples along a curve. Fewer are faster, but can miss a box.


class Curve(NamedTuple):
    """From a link's source to its target. The line leaves room for the marks."""

    vertices: Floats  # Of cubic Bézier segments.
    tips: Floats  # Where it meets the two boxes.

    def extent(self) -> Floats:
        """Points that span about as much as the line does."""
        if len(self.vertices) > 4:
            return self.vertices
        return (
            np.hstack([(1 - _T) ** 3, 3 * _T * (1 - _T) ** 2, 3 * _T**2 * (1 - _T), _T**3])
            @ self.vertices
        )


class Scene(NamedTuple):
    centres: Floats
    curves: list[Curve]


def arrange(drawing: Drawing, widths: list[float], height: float) -> Scene:
    layer = assign_layers(drawing)
    bends = sum(abs(layer[link.source] - layer[link.target]) - 1 for link in drawing.links)
    per_node = _BENDS_IN_SMALL if len(layer) < _MANY_NODES else _BENDS_IN_LARGE
    tangled = bends > max(_FEW_BENDS, len(layer) * per_node)
    if tangled or np.bincount(layer).max() > _WIDEST_LAYER or max(layer) > _WIDEST_LAYER:
        return _on_grid(drawing, widths, height)
    return _in_layers(drawing, lay_out(widths, drawing.links, layer), widths, height)


def _in_layers(drawing: Drawing, layout: Layout, widths: list[float], height: float) -> Scene:
    x, y = np.array(layout.x), -np.array(layout.layer) * (height + _LAYER_GAP)
    ports, curves = _ports(layout, widths), []
    for link, route in zip(drawing.links, layout.routes, strict=True):
        top = ports[route[0], route[1]], y[route[0]] - height / 2
        bottom = ports[route[-1], route[-2]], y[route[-1]] + height / 2
        step = 1 if route[0] == link.source else -1
        above, below = (MARK * (mark != "tail") for mark in link.marks[::step])
        points = [(top[0], top[1] - above)]
        points += [(x[b], y[b] + side * height / 2) for b in route[1:-1] for side in (1, -1)]
        points += [(bottom[0], bottom[1] + below)]
        vertices = points[:1]
        for (x0, y0), (x1, y1) in itertools.pairwise(points):
            vertices += [(x0, y0 + 0.35 * (y1 - y0)), (x1, y1 - 0.35 * (y1 - y0)), (x1, y1)]
        curves.append(Curve(np.array(vertices[::step]), np.array([top, bottom][::step])))
    return Scene(np.column_stack([x, y])[: len(widths)], curves)


def _ports(layout: Layout, widths: list[float]) -> dict[tuple[int, int], float]:
    """Where the edge towards each point meets each node, spread so that marks do not overlap."""
    sides = defaultdict(list)
    for route in layout.routes:
        sides[route[0], "below"].append(route[1])
        sides[route[-1], "above"].append(route[-2])
    ports = {}
    for (node, _), points in sides.items():
        spacing = min((widths[node] - PADDING) / len(points), 2 * MARK)
        for i, point in enumerate(sorted(points, key=layout.x.__getitem__)):
            ports[node, point] = layout.x[node] + spacing * (i - (len(points) - 1) / 2)
    return ports


def _on_grid(drawing: Drawing, widths: list[float], height: float) -> Scene:
    """Each edge, shortest first, takes the flattest arc that misses boxes and others' ends."""
    centres = grid.place(drawing, max(widths), height)
    halves = np.column_stack([widths, np.full(len(widths), height)]) / 2
    spans = [centres[link.target] - centres[link.source] for link in drawing.links]
    taken: dict[int, list[Floats]] = defaultdict(list)
    curves = {}
    for i in sorted(range(len(spans)), key=lambda i: np.hypot(*spans[i])):
        link, (dx, dy) = drawing.links[i], spans[i]
        a, b = link.source, link.target
        controls = (centres[a] + centres[b]) / 2 + np.outer(_BOWS, (-dy, dx))
        arcs = (1 - _T) ** 2 * centres[a] + 2 * _T * (1 - _T) * controls[:, None]
        arcs += _T**2 * centres[b]
        reach = halves + _CLEARANCE
        near = (centres + reach > arcs.min((0, 1))) & (centres - reach < arcs.max((0, 1)))
        near[[a, b]] = False
        offsets = abs(arcs[:, ::2, None] - centres[near.all(axis=1)]) - halves[near.all(axis=1)]
        gaps = offsets.max(axis=3).min(axis=1)
        cost = 3 * abs(_BOWS) + (4 * (gaps < 0) + (gaps < _CLEARANCE)).sum(axis=1)
        tips = []
        for node in a, b:
            rays = controls - centres[node]
            tips.append(centres[node] + rays / (abs(rays) / halves[node]).max(axis=1)[:, None])
            for other in taken[node]:
                cost += 2 * np.maximum(1 - np.hypot(*(tips[-1] - other).T) / MARK, 0)
        best = cost.argmin()
        control, ends = controls[best], np.array([tip[best] for tip in tips])
        taken[a].append(ends[0])
        taken[b].append(ends[1])
        if not best:
            control = ends.mean(axis=0)
        first, last = (
            end + (control - end) / np.hypot(*(control - end)) * MARK * (mark != "tail")
            for end, mark in zip(ends, link.marks, strict=True)
        )
        vertices = [first, (first + 2 * control) / 3, (last + 2 * control) / 3, last]
        curves[i] = Curve(np.array(vertices), ends)
    return Scene(centres, [curves[i] for i in range(len(spans))])

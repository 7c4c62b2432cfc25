"""Draws a laid-out graph with matplotlib. Lengths are in inches."""

import io
import itertools
import textwrap
from collections import defaultdict

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Circle, FancyBboxPatch, PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from gsquare.plotting.drawing import Drawing, Link
from gsquare.plotting.layout import Layout, lay_out

MAX_NODES = 1500
_FONT_SIZE, _LINE_HEIGHT, _LINE_LENGTH = 10, 0.17, 24
_PADDING, _LAYER_GAP, _MARK, _MARGIN = 0.07, 0.62, 0.11, 0.15
_MOST_PIXELS = 8000
_INK, _FILL = "#33475b", "#eaf1f8"


def draw(drawing: Drawing, ax: Axes | None = None) -> Figure:
    if len(drawing.labels) > MAX_NODES:
        raise ValueError(f"A picture has a limit of {MAX_NODES} nodes. Use to_dot() instead.")
    labels = [textwrap.wrap(printable(label), _LINE_LENGTH) or [""] for label in drawing.labels]
    widths = [max(map(_text_width, lines)) + 2 * _PADDING for lines in labels]
    height = max(map(len, labels)) * _LINE_HEIGHT + 2 * _PADDING
    layout = lay_out(widths, drawing.links)
    x, y = np.array(layout.x), -np.array(layout.layer) * (height + _LAYER_GAP)
    reach = np.pad(widths, (0, len(x) - len(widths))) / 2 + _MARGIN
    limits = (
        ((x - reach).min(), (x + reach).max()),
        (y.min() - height / 2 - _MARGIN, height / 2 + _MARGIN),
    )
    size = np.ptp(limits, axis=1)
    if ax is None:
        ax = Figure(figsize=tuple(size), facecolor="white").add_axes((0, 0, 1, 1))
    figure = figure_of(ax)
    scale = min(ax.get_position(original=True).size * figure.get_size_inches() / size)
    ax.set(xlim=limits[0], ylim=limits[1], aspect="equal")
    ax.set_axis_off()
    for node, lines in enumerate(labels):
        corner = x[node] - widths[node] / 2, y[node] - height / 2
        style = "round,pad=0,rounding_size=0.07"
        ax.add_artist(
            FancyBboxPatch(corner, widths[node], height, style, fc=_FILL, ec=_INK, lw=0.8 * scale)
        )
        ax.text(
            x[node],
            y[node],
            "\n".join(lines),
            size=_FONT_SIZE * scale,
            ha="center",
            va="center",
            parse_math=False,
        )
    ports = _ports(layout, widths)
    for link, route in zip(drawing.links, layout.routes, strict=True):
        points = [(ports[route[0], route[1]], y[route[0]] - height / 2)]
        points += [
            (x[bend], y[bend] + side * height / 2) for bend in route[1:-1] for side in (1, -1)
        ]
        points += [(ports[route[-1], route[-2]], y[route[-1]] + height / 2)]
        _draw_link(ax, link, points, route[0] == link.source, scale)
    return figure


def figure_of(ax: Axes) -> Figure:
    figure = ax.get_figure(root=True)
    if figure is None:
        raise ValueError("ax belongs to no figure.")
    return figure


def render(figure: Figure, file_format: str) -> bytes:
    """The figure as "svg" or "png", the same on every run. In SVG, labels stay text."""
    output = io.BytesIO()
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "gsquare"}):
        dpi = min(130, _MOST_PIXELS / max(figure.get_size_inches()))
        figure.savefig(output, format=file_format, dpi=dpi, metadata={"Date": None})
    return output.getvalue()


def printable(label: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in label)


def _text_width(line: str) -> float:
    font = FontProperties(size=_FONT_SIZE)
    return max(text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] / 72, 0.2)


def _ports(layout: Layout, widths: list[float]) -> dict[tuple[int, int], float]:
    """Where the edge towards each point meets each node, spread so that marks do not overlap."""
    sides = defaultdict(list)
    for route in layout.routes:
        sides[route[0], "below"].append(route[1])
        sides[route[-1], "above"].append(route[-2])
    ports = {}
    for (node, _), points in sides.items():
        spacing = min((widths[node] - _PADDING) / len(points), 2 * _MARK)
        for i, point in enumerate(sorted(points, key=layout.x.__getitem__)):
            ports[node, point] = layout.x[node] + spacing * (i - (len(points) - 1) / 2)
    return ports


def _draw_link(
    ax: Axes, link: Link, points: list[tuple[float, float]], downwards: bool, scale: float
) -> None:
    marks = (link.source_mark, link.target_mark)[:: 1 if downwards else -1]
    for end, outwards, mark in zip((0, -1), (-1, 1), marks, strict=True):
        x, y = points[end]
        base, half = y + outwards * _MARK, _MARK / 3 + link.width / 200
        if mark == "arrow":
            ax.add_artist(Polygon([(x, y), (x - half, base), (x + half, base)], fc=_INK, lw=0))
        elif mark == "circle":
            ax.add_artist(
                Circle((x, (y + base) / 2), _MARK / 2, fc="white", ec=_INK, lw=scale, zorder=2)
            )
        points[end] = x, y if mark == "tail" else y + outwards * _MARK * 0.95
    vertices = points[:1]
    for (x0, y0), (x1, y1) in itertools.pairwise(points):
        vertices += [(x0, y0 + 0.6 * (y1 - y0)), (x1, y1 - 0.6 * (y1 - y0)), (x1, y1)]
    curve = Path(vertices, [Path.MOVETO] + [Path.CURVE4] * (len(vertices) - 1))
    ax.add_artist(PathPatch(curve, fill=False, ec=_INK, lw=link.width * scale, capstyle="butt"))

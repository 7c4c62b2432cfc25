"""Draws a laid-out graph with matplotlib. Lengths are in inches."""

import contextlib
import io
import math
import textwrap
import warnings
from collections.abc import Iterator
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import is_color_like, to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch, Rectangle
from matplotlib.textpath import text_to_path

from gsquare.plotting.drawing import Drawing
from gsquare.plotting.edges import INK, draw_link, legend_entries
from gsquare.plotting.fonts import families
from gsquare.plotting.scene import PADDING, arrange

MAX_NODES = 1500  # The layout's memory grows as the square of this, and its time faster.
_FONT_SIZE, _LINE_HEIGHT, _LINE_LENGTH = 10, 0.17, 24  # In points, inches and characters.
_MARGIN, _LEGEND_COLUMN, _LEGEND_ROW = 0.15, 2.3, 0.2
_DPI, _MOST_PIXELS = 130, 8000  # More of either gives a sharper PNG, and a larger file.
_PAGE_WIDTH = 14  # A wider picture will be viewed scaled down, so its legend is enlarged to match.
_FILL, _FOCUS, _BAND = "#eaf1f8", "#ffe9a8", "#f3f3ef"
_ROUNDED = "round,pad=0,rounding_size=0.07"


def draw(drawing: Drawing, ax: Axes | None = None, legend: bool = True) -> Figure:
    _check(drawing)
    labels = [textwrap.wrap(printable(label), _LINE_LENGTH) or [""] for label in drawing.labels]
    titles = [printable(title) for title, _ in drawing.tiers]
    fonts = families([*titles, *map("".join, labels)])
    widths = [max(_text_width(line, fonts) for line in lines) + 2 * PADDING for lines in labels]
    height = max(map(len, labels)) * _LINE_HEIGHT + 2 * PADDING
    centres, curves = arrange(drawing, widths, height)
    halves = np.column_stack([widths, np.full(len(widths), height)]) / 2
    points = np.vstack([centres - halves, centres + halves, *(c.extent() for c in curves)])
    low, high = points.min(axis=0) - _MARGIN, points.max(axis=0) + _MARGIN
    low[0] -= max((_text_width(title, fonts) + _MARGIN for title in titles), default=0)
    entries = legend_entries(drawing.links) if legend else []
    zoom = max(1, (high - low)[0] / _PAGE_WIDTH)
    columns = max(1, int((high - low)[0] / zoom / _LEGEND_COLUMN))
    if entries:
        low[1] -= zoom * (math.ceil(len(entries) / columns) * _LEGEND_ROW + _MARGIN)
        spare = max(_LEGEND_COLUMN - (high - low)[0], 0) / 2
        low[0], high[0] = low[0] - spare, high[0] + spare
    size = high - low
    if ax is None:
        ax = Figure(figsize=tuple(size), facecolor="white").add_axes((0, 0, 1, 1))
    figure = figure_of(ax)
    scale = min(ax.get_position(original=True).size * figure.get_size_inches() / size)
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    ax.set_axis_off()
    style: dict[str, Any] = {
        "size": _FONT_SIZE * scale,
        "family": fonts,
        "va": "center",
        "parse_math": False,
    }
    for title, (_, group) in zip(titles, drawing.tiers, strict=True):
        y, depth = centres[group, 1].min(), np.ptp(centres[group, 1])
        reach = height / 2 + _MARGIN
        ax.add_artist(
            Rectangle((low[0], y - reach), size[0], depth + 2 * reach, fc=_BAND, zorder=0)
        )
        ax.text(low[0] + PADDING, y + depth, title, color=INK, **style)
    for node, lines in enumerate(labels):
        focused = node in drawing.focus
        fill = to_rgba(drawing.fills.get(node, _FOCUS if focused else _FILL))
        box = FancyBboxPatch(tuple(centres[node] - halves[node]), widths[node], height, _ROUNDED)
        box.set(fc=fill, ec=INK, lw=(2 if focused else 0.8) * scale, zorder=1.5, gid=f"node-{node}")
        ax.add_artist(box)
        dark = fill[3] * (1 - np.dot(fill[:3], (0.3, 0.59, 0.11))) > 0.55
        text = ax.text(centres[node, 0], centres[node, 1], "\n".join(lines), ha="center", **style)
        text.set(color="white" if dark else "black", gid=f"node-{node}-label")
    for i, (link, curve) in enumerate(zip(drawing.links, curves, strict=True)):
        draw_link(ax, link, curve, scale, f"edge-{i}")
    if entries:
        points_high = 8 * scale * zoom
        ax.legend(
            handles=entries, loc="lower center", ncols=columns, frameon=False, fontsize=points_high
        )
    return figure


def _check(drawing: Drawing) -> None:
    if not drawing.labels:
        raise ValueError("The graph has no nodes to draw.")
    if len(drawing.labels) > MAX_NODES:
        raise ValueError(f"A picture has a limit of {MAX_NODES} nodes. Use focus= or to_dot().")
    for node, fill in drawing.fills.items():
        if not is_color_like(fill):
            raise ValueError(f"{fill!r}, given for {drawing.labels[node]!r}, is not a colour.")


def figure_of(ax: Axes) -> Figure:
    figure = ax.get_figure(root=True)
    if figure is None:
        raise ValueError("ax belongs to no figure.")
    return figure


def render(figure: Figure, file_format: str) -> bytes:
    """The figure as "svg" or "png", the same on every run. In SVG, labels stay text."""
    output = io.BytesIO()
    glyphs = _without_glyph_warnings() if file_format == "svg" else contextlib.nullcontext()
    with glyphs, mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "gsquare"}):
        dpi = min(_DPI, _MOST_PIXELS / max(figure.get_size_inches()))
        figure.savefig(output, format=file_format, dpi=dpi, metadata={"Date": None})
    return output.getvalue()


@contextlib.contextmanager
def _without_glyph_warnings() -> Iterator[None]:
    """For text that is only measured, or that the reader's own fonts will draw."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def printable(label: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in label)


def _text_width(line: str, fonts: list[str]) -> float:
    font = FontProperties(family=fonts, size=_FONT_SIZE)
    with _without_glyph_warnings():
        points = text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]
    return max(points / 72, 0.2)

"""Draws edges, and builds the legend for their styles."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Patch, PathPatch, Polygon
from matplotlib.path import Path

from gsquare.plotting.drawing import FIRM, Link
from gsquare.plotting.scene import MARK, Curve

INK = "#33475b"
_SIGNS = {1: "#1769aa", -1: "#d55e00", 0: INK}
_DASHES, _FAINT = (0, (3, 2)), 0.6


def draw_link(ax: Axes, link: Link, curve: Curve, scale: float, gid: str) -> None:
    ink = _SIGNS[link.sign]
    path = Path(curve.vertices, [Path.MOVETO] + [Path.CURVE4] * (len(curve.vertices) - 1))
    line = PathPatch(path, fill=False, ec=ink, lw=link.width * scale, capstyle="butt", gid=gid)
    if link.unstable:
        line.set(linestyle=_DASHES, alpha=_FAINT)
    ax.add_artist(line)
    for end, mark in zip((0, -1), link.marks, strict=True):
        tip, base = curve.tips[end], curve.vertices[end]
        shape: Patch
        if mark == "arrow":
            across = (tip - base)[::-1] * (1, -1) * (1 / 3 + link.width / 200 / MARK)
            fill = "white" if link.unstable_arrow else ink
            shape = Polygon(np.array([tip, base - across, base + across]), fc=fill)
        elif mark == "circle":
            shape = Circle(tuple((tip + base) / 2), MARK / 2, fc="white")
        else:
            continue
        shape.set(edgecolor=ink, linewidth=0.8 * scale, zorder=2, gid=f"{gid}-end{-end}")
        ax.add_artist(shape)


def legend_entries(links: list[Link]) -> list[Line2D]:
    """A legend entry for each style that some link uses."""
    signs = {link.sign for link in links}
    unstable = any(link.unstable for link in links), any(link.unstable_arrow for link in links)
    hollow = {"mfc": "white", "ms": 7}
    entries: list[tuple[bool, str, dict[str, Any]]] = [
        (1 in signs, "rise together", {"color": _SIGNS[1]}),
        (-1 in signs, "one rises, one falls", {"color": _SIGNS[-1]}),
        (0 in signs and len(signs) > 1, "no sign", {}),
        (any(not math.isnan(link.bits) for link in links), "wider is stronger", {"lw": 3.2}),
        (unstable[0], f"edge in < {FIRM:.0%} of resamples", {"ls": _DASHES, "alpha": _FAINT}),
        (unstable[1], f"arrow in < {FIRM:.0%} of resamples", {"marker": ">", **hollow}),
        (any("circle" in link.marks for link in links), "end unknown", {"marker": "o", **hollow}),
    ]
    plain: dict[str, Any] = {"color": INK, "lw": 1.4}
    return [Line2D([], [], label=text, **plain | look) for used, text, look in entries if used]

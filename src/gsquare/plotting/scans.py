"""Pictures of many p-values: Manhattan and QQ plots. Both take -log10 p, which never underflows."""

import itertools
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from gsquare._jit import Floats
from gsquare.plotting.figure import figure_of, printable

_SHADES, _ALARM, _BAND = ("#33475b", "#7fa3c4"), "#c0392b", "#dde5ee"
_HEIGHT = r"$-\log_{10} p$"
_MOST_TICKS = 40  # With more groups, their names would overlap and are left out.
_LABEL_ROOM = 0.1, 0.05  # The least distance between labels, as shares of the width and height.
_MOST_VECTOR_DOTS = 5000  # More are rasterised, as an SVG of very many dots is slow to open.


def _axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    ax = ax or Figure(figsize=size, facecolor="white", layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _dots(ax: Axes, x: Floats, y: Floats, colour: str) -> None:
    ax.plot(x, y, ".", markersize=4, color=colour, rasterized=len(x) > _MOST_VECTOR_DOTS)


def manhattan(
    heights: Floats,
    hits: Mapping[int, Hashable],
    lines: Mapping[str, float],
    groups: Sequence[Hashable] | None,
    ax: Axes | None,
) -> Figure:
    """Each test in order, with names on `hits`, which come strongest first."""
    ax, places = _axes(ax, (9, 3.4)), np.arange(len(heights), dtype=np.float64)
    runs = [(name, len(list(run))) for name, run in itertools.groupby(groups or ())]
    lengths = np.array([length for _, length in runs] or [len(heights)])
    shades = np.repeat(np.arange(len(lengths)) % 2, lengths)
    for shade, colour in enumerate(_SHADES):
        _dots(ax, places[shades == shade], heights[shades == shade], colour)
    if 0 < len(runs) <= _MOST_TICKS:
        names = [printable(str(name)) for name, _ in runs]
        ax.set_xticks(lengths.cumsum() - (lengths + 1) / 2, names, parse_math=False)
    for (label, height), style in zip(lines.items(), ("--", ":"), strict=False):
        ax.axhline(height, color=_ALARM, linestyle=style, linewidth=1, label=label)
    top = 1.12 * max(heights.max(initial=1), *lines.values())
    ax.set(xlabel="" if runs else "Test", ylabel=_HEIGHT, ylim=(0, top))
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, fontsize=8)
    taken, room = list[Floats](), np.array([len(heights), top]) * _LABEL_ROOM
    for place, name in hits.items():
        point = np.array([place, heights[place]])
        if all((abs(point - other) > room).any() for other in taken):
            taken.append(point)
            text = ax.annotate(
                printable(str(name)), (place, heights[place]), (0, 4), "data", "offset points"
            )
            text.set(ha="center", size=8, parse_math=False)
    return figure_of(ax)


def qq(heights: Floats, ax: Axes | None) -> Figure:
    """Observed against uniform p-values, with each rank's 95% range under independence."""
    ax, n = _axes(ax, (3.8, 3.4)), len(heights)
    ax.set(xlabel=f"Expected {_HEIGHT}", ylabel=f"Observed {_HEIGHT}")
    if n:
        ranks = np.unique(np.geomspace(1, n, 200).round())
        low, high = -np.log10(special.betaincinv(ranks, n + 1 - ranks, [[0.975], [0.025]]))
        expected = np.log10((n + 1) / ranks)
        ax.fill_between(expected, low, high, color=_BAND, linewidth=0)
        ax.plot(expected, expected, color=_ALARM, linewidth=1)
        _dots(ax, np.log10((n + 1) / np.arange(n, 0, -1)), np.sort(heights), _SHADES[0])
        inflation = special.chdtri(1, 10 ** -np.median(heights)) / special.chdtri(1, 0.5)
        ax.text(0.05, 0.92, f"λ = {inflation:.2f}", transform=ax.transAxes)
    return figure_of(ax)

"""Prints and saves results."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pandas as pd

from gsquare.citest.result import Results
from gsquare.graph.graph import MARK_NAMES, Graph
from gsquare.graph.writing import FORMAT_VERSION, as_json, encode_graph

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Draw = Callable[[], "Figure"]


def as_text(table: pd.DataFrame) -> str:
    """Aligned columns, with text on the left and numbers to three figures."""
    columns = [[str(name), *map(_cell, values)] for name, values in table.items()]
    widths = [max(map(len, column)) for column in columns]
    return "\n".join(
        "  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*columns, strict=True)
    )


def _cell(value: Any) -> str:
    text = f"{value:.3g}" if isinstance(value, float) else _joined(value)
    return " ".join(str(text).splitlines())


def _joined(value: Any) -> Any:
    return ", ".join(map(str, value)) if isinstance(value, tuple) else value


def encode(suffix: str, table: pd.DataFrame, graph: Graph | None, draw: Draw | None) -> bytes:
    if suffix == ".csv":
        return table.map(_spreadsheet_safe).to_csv(index=False, lineterminator="\n").encode()
    if suffix in (".png", ".svg") and draw:
        from gsquare.plotting.figure import render

        return render(draw(), suffix[1:])
    if graph is None:
        rows = table.to_dict("records")
        return as_json({"format": "gsquare tests", "version": FORMAT_VERSION, "tests": rows})
    return encode_graph(graph, suffix)


def scan_figure(results: Results) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 3.6), facecolor="white", layout="constrained")
    wide, square = figure.subplots(1, 2, width_ratios=(5, 2))
    results.plot_manhattan(ax=wide)
    return results.plot_qq(square)


def _spreadsheet_safe(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    value = _joined(value)
    risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if risky else value


def with_named_marks(table: pd.DataFrame, graph: Graph) -> pd.DataFrame:
    """The edge table for programs: marks as words, in place of the arrow."""
    named = table.drop(columns="edge")
    named.insert(2, "source_mark", [MARK_NAMES[edge.source_mark] for edge in graph.edges])
    named.insert(3, "target_mark", [MARK_NAMES[edge.target_mark] for edge in graph.edges])
    return named

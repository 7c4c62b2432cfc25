"""Prints and saves results."""

import dataclasses
import io
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from gsquare._checks import writing
from gsquare.citest.result import Results
from gsquare.graph.graph import MARK_NAMES, Graph
from gsquare.plotting.drawing import visible

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Draw = Callable[[], "Figure"]
FORMAT_VERSION = 1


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
    if suffix == ".json" or graph is None:
        return json.dumps(_document(table, graph), indent=2, ensure_ascii=False).encode() + b"\n"
    if suffix == ".dot":
        return graph.to_dot().encode()
    import networkx as nx

    for name in map(str, graph.names):
        if visible(name) != name:
            raise ValueError(
                f"The name {name!r} has a control character, which GraphML cannot hold. "
                "Rename the column, or write .json."
            )
    output, exported = io.BytesIO(), graph.to_networkx()
    exported.graph["version"] = FORMAT_VERSION
    nx.write_graphml(exported, output)
    return output.getvalue()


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


def _document(table: pd.DataFrame, graph: Graph | None) -> dict[str, Any]:
    rows = table.to_dict("records")
    if graph is None:
        return {"format": "gsquare tests", "version": FORMAT_VERSION, "tests": rows}
    start = {"format": "gsquare graph", "version": FORMAT_VERSION, "kind": graph.kind}
    return start | {"nodes": graph.names, "edges": rows, **dataclasses.asdict(graph.findings)}


def replace_file(path: Path, content: bytes) -> None:
    """Write beside `path` and then rename, so that a failure leaves the old file whole."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with writing(path):
            draft.write_bytes(content)
            if path.exists():
                draft.chmod(path.stat().st_mode)
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

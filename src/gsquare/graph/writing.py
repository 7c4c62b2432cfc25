"""Writes graphs to files. The readers are in `files`."""

import io
import json
import math
import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from gsquare._checks import writing
from gsquare.graph.graph import MARK_NAMES, Edge, Graph
from gsquare.plotting.drawing import visible

FORMAT_VERSION = 1
SUFFIXES = ".json", ".graphml", ".dot", ".svg", ".png", ".html"


def encode_graph(graph: Graph, suffix: str) -> bytes:
    if suffix == ".json":
        return as_json(_document(graph))
    if suffix == ".graphml":
        return _graphml(graph)
    if suffix in (".dot", ".html"):
        return (graph.to_dot() if suffix == ".dot" else graph.to_html()).encode()
    if suffix in (".svg", ".png"):
        from gsquare.plotting.figure import render

        return render(graph.plot(), suffix[1:])
    raise ValueError(f"A graph's file must end in one of {', '.join(SUFFIXES)}, not {suffix!r}.")


def as_json(document: dict[str, Any]) -> bytes:
    return json.dumps(document, indent=2, ensure_ascii=False).encode() + b"\n"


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


def key_of(name: Hashable) -> str:
    """A name as text, for a JSON key or a GraphML id."""
    return name if isinstance(name, str) else json.dumps(_plain(name), ensure_ascii=False)


def _plain(name: Any) -> Any:
    """A name, or a sequence of them, in JSON's types."""
    if isinstance(name, tuple | list):
        return [_plain(part) for part in name]
    if isinstance(name, np.number | np.bool_):
        name = name.item()
    if name is None or isinstance(name, str | int | float):
        return name
    raise ValueError(f"Cannot save the name {name!r}: use text, numbers or tuples of them.")


def _check_keys(graph: Graph) -> None:
    seen: dict[str, Hashable] = {}
    for name in graph.names:
        if (first := seen.setdefault(key_of(name), name)) is not name:
            raise ValueError(f"{first!r} and {name!r} would be one name in a file. Rename one.")


def _row(edge: Edge) -> dict[str, Any]:
    shares = {"frequency": edge.frequency, "forward": edge.forward}
    return {
        "source": _plain(edge.source),
        "target": _plain(edge.target),
        "source_mark": MARK_NAMES[edge.source_mark],
        "target_mark": MARK_NAMES[edge.target_mark],
        "bits": None if math.isnan(edge.bits) else float(edge.bits),
        "pvalue": None if math.isnan(edge.pvalue) else float(edge.pvalue),
        **{key: float(share) for key, share in shares.items() if share is not None},
        "given": _plain(edge.given),
        "sign": int(edge.sign),
    }


def _findings(graph: Graph) -> dict[str, Any]:
    return {
        field: {key_of(name): _plain(own) for name, own in found.items()}
        if isinstance(found, dict)
        else _plain(found)
        for field, found in vars(graph.findings).items()
    }


def _document(graph: Graph) -> dict[str, Any]:
    _check_keys(graph)
    start = {"format": "gsquare graph", "version": FORMAT_VERSION, "kind": graph.kind}
    edges = [_row(edge) for edge in graph.edges]
    return start | {"nodes": _plain(graph.names), "edges": edges, **_findings(graph)}


def _graphml(graph: Graph) -> bytes:
    _check_keys(graph)
    stored: nx.DiGraph[str] = nx.DiGraph(
        kind=graph.kind, version=FORMAT_VERSION, findings=json.dumps(_findings(graph))
    )
    for name in graph.names:
        if visible(key := key_of(name)) != key:
            raise ValueError(
                f"The name {name!r} has a control character, which GraphML cannot hold. "
                "Rename the column, or write .json."
            )
        stored.add_node(key, **({} if isinstance(name, str) else {"id_is_json": True}))
    for position, edge in enumerate(graph.edges):
        a, b, row = key_of(edge.source), key_of(edge.target), _row(edge)
        at_a, at_b = int(edge.source_mark), int(edge.target_mark)
        shared = {"bits": float(edge.bits), "pvalue": float(edge.pvalue)}
        shared |= {key: row[key] for key in ("sign", "frequency") if key in row}
        own = {"position": position, "given": json.dumps(row["given"])}
        own |= {"forward": row["forward"]} if "forward" in row else {}
        stored.add_edge(a, b, source_mark=at_a, target_mark=at_b, **shared, **own)
        if edge.symbol != "-->":
            stored.add_edge(b, a, source_mark=at_b, target_mark=at_a, **shared)
    nx.write_graphml(stored, output := io.BytesIO())
    return output.getvalue()

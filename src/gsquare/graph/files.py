"""Reads what users write about a graph: arcs, background knowledge, or a DAG to check."""

import itertools
import json
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import networkx as nx

from gsquare._checks import check_choice
from gsquare.graph.graph import MARK_NAMES, Edge, Graph
from gsquare.graph.knowledge import Knowledge

_KEYS = "version", "forbidden", "required", "tiers"


def parse_arcs(texts: Iterable[str]) -> list[tuple[str, str]]:
    """Arcs from texts such as "a -> b" and "a -> b -> c"."""
    arcs: list[tuple[str, str]] = []
    for text in texts:
        nodes = [node.strip() for node in str(text).replace("-->", "->").split("->")]
        if len(nodes) < 2 or not all(nodes):
            raise ValueError(f"Expected an edge written as 'cause -> effect', not {text!r}.")
        arcs += itertools.pairwise(nodes)
    return arcs


def read_knowledge(
    path: Path | None, forbid: Sequence[str], require: Sequence[str], tiers: Sequence[str]
) -> Knowledge:
    """The knowledge in a TOML file and in the flags, together."""
    try:
        written = tomllib.loads(path.read_text("utf-8-sig")) if path else {}
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None
    for key, value in written.items():
        check_choice(f"In {path}, key", key, _KEYS)
        if value != 1 if key == "version" else not isinstance(value, list):
            raise ValueError(f"In {path}, {key} must be {1 if key == 'version' else 'a list'}.")
    if tiers and "tiers" in written:
        raise ValueError(f"Tiers are given both in {path} and by --tier: use one or the other.")
    return Knowledge(
        parse_arcs([*written.get("forbidden", ()), *forbid]),
        parse_arcs([*written.get("required", ()), *require]),
        written.get("tiers") or [[name.strip() for name in tier.split(",")] for tier in tiers],
    )


def read_dag(path: Path) -> "nx.DiGraph[Any]":
    """A DAG from GraphML, from gsquare's JSON, or from lines of `a -> b` and of single names."""
    dag: nx.DiGraph[Any] = nx.DiGraph()
    if path.suffix.lower() == ".graphml":
        return nx.DiGraph(nx.read_graphml(path))
    text = path.read_text("utf-8-sig")
    if path.suffix.lower() == ".json":
        return _from_document(json.loads(text), path)
    for line in filter(None, (line.partition("#")[0].strip() for line in text.splitlines())):
        dag.add_edges_from(parse_arcs([line])) if "->" in line else dag.add_node(line)
    return dag


def _from_document(document: Any, path: Path) -> "nx.DiGraph[Any]":
    header = [document.get(key) for key in ("format", "version") if isinstance(document, dict)]
    if header != ["gsquare graph", 1]:
        raise ValueError(f"{path} is not a graph that this version of gsquare wrote.")
    mark = {name: number for number, name in MARK_NAMES.items()}
    edges = [
        Edge(edge["source"], edge["target"], mark[edge["source_mark"]], mark[edge["target_mark"]])
        for edge in document["edges"]
    ]
    return Graph(document["nodes"], document["kind"], edges).to_dag()

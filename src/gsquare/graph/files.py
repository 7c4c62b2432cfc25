"""Reads what users write about a graph: arcs, background knowledge, or a DAG to check."""

import itertools
import json
import math
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import networkx as nx

from gsquare._checks import check_choice
from gsquare.graph import tetrad
from gsquare.graph.cpdag import ARROW, TAIL
from gsquare.graph.graph import MARK_NAMES, Edge, Findings, Graph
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


@contextmanager
def _reading(path: str | Path) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise ValueError(f"Cannot read {path}: {error} is missing or not known.") from None
    except (ValueError, TypeError, AttributeError, SyntaxError, nx.NetworkXError) as error:
        raise ValueError(f"Cannot read {path}: {error}") from None


def read_knowledge(path: str | Path) -> Knowledge:
    """Background knowledge from a TOML file, or from Tetrad's knowledge text."""
    with _reading(path):
        text = Path(path).read_text("utf-8-sig")
        if re.search(r"(?im)^\s*(/knowledge|addtemporal|forbiddirect|requiredirect)\s*$", text):
            return tetrad.parse_knowledge(text)
        try:
            written = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise ValueError(f"It is not valid TOML or Tetrad knowledge: {error}") from None
        for key, value in written.items():
            check_choice("key", key, _KEYS)
            if value != 1 if key == "version" else not isinstance(value, list):
                raise ValueError(f"{key} must be {1 if key == 'version' else 'a list'}.")
        forbidden, required = (parse_arcs(written.get(k, ())) for k in ("forbidden", "required"))
        return Knowledge(forbidden, required, written.get("tiers", ()))


def gather_knowledge(
    path: Path | None, forbid: Sequence[str], require: Sequence[str], tiers: Sequence[Sequence[str]]
) -> Knowledge:
    """The knowledge in a file and in the flags, together."""
    written = read_knowledge(path) if path else Knowledge()
    if tiers and written.tiers:
        raise ValueError(f"Tiers are given both in {path} and by --tier: use one or the other.")
    return Knowledge(
        [*written.forbidden, *parse_arcs(forbid)],
        [*written.required, *parse_arcs(require)],
        written.tiers or tiers,
    )


def read_graph(path: str | Path) -> Graph:
    """A graph from gsquare's JSON, GraphML, Tetrad's graph text, or lines of `a -> b`."""
    path = Path(path)
    with _reading(path):
        if path.suffix.lower() == ".graphml":
            return _from_graphml(nx.read_graphml(path))
        text = path.read_text("utf-8-sig")
        if path.suffix.lower() == ".json":
            return _from_document(json.loads(text))
        if re.search(r"(?m)^\s*Graph Nodes:", text):
            return _assemble(*tetrad.parse_graph(text))
        nodes: list[str] = []
        edges = []
        for line in filter(None, (line.partition("#")[0].strip() for line in text.splitlines())):
            arcs = parse_arcs([line]) if "->" in line else []
            nodes += itertools.chain(*arcs) if arcs else [line]
            edges += [Edge(a, b, TAIL, ARROW) for a, b in arcs]
        return _assemble(list(dict.fromkeys(nodes)), edges)


def as_dag(graph: Graph) -> "nx.DiGraph[Any]":
    """The graph itself if it is fully directed, cycles included; otherwise a DAG of its class."""
    directed = graph.kind != "pag" and all(edge.symbol == "-->" for edge in graph.edges)
    return graph.to_networkx() if directed else graph.to_dag()


def _assemble(
    nodes: list[Any], edges: Iterable[Edge], kind: Any = None, findings: Findings | None = None
) -> Graph:
    by_ends: dict[frozenset[Any], Edge] = {}
    for edge in edges:
        a, b, at_a, at_b = edge.source, edge.target, edge.source_mark, edge.target_mark
        if (at_a == ARROW or at_b == TAIL) and at_a != at_b:
            edge = replace(edge, source=b, target=a, source_mark=at_b, target_mark=at_a)
        first = by_ends.setdefault(frozenset((a, b)), edge)
        if a == b or first.symbol != edge.symbol or (at_a != at_b and first.source != edge.source):
            raise ValueError(f"The edges between {a!r} and {b!r} conflict or form a cycle.")
    if kind not in ("cpdag", "pag"):
        plain = all(edge.symbol in ("-->", "---") for edge in by_ends.values())
        kind = "cpdag" if plain else "pag"
    return Graph(nodes, kind, by_ends.values(), findings)


def _from_graphml(stored: "nx.Graph[Any]") -> Graph:
    names = {node: own.get("name", node) for node, own in stored.nodes(data=True)}  # For igraph.
    head = ARROW if stored.is_directed() else TAIL
    edges = [
        Edge(
            names[a],
            names[b],
            own.get("source_mark", TAIL),
            own.get("target_mark", head),
            own.get("bits", math.nan),
            own.get("pvalue", math.nan),
        )
        for a, b, own in stored.edges(data=True)
    ]
    return _assemble(list(names.values()), edges, stored.graph.get("kind"))


def _from_document(document: Any) -> Graph:
    header = [document.get(key) for key in ("format", "version") if isinstance(document, dict)]
    if header != ["gsquare graph", 1]:
        raise ValueError("It is not a graph that this version of gsquare wrote.")
    mark = {name: number for number, name in MARK_NAMES.items()}
    edges = [
        Edge(
            edge["source"],
            edge["target"],
            mark[edge["source_mark"]],
            mark[edge["target_mark"]],
            math.nan if edge.get("bits") is None else edge["bits"],
            math.nan if edge.get("pvalue") is None else edge["pvalue"],
            tuple(edge.get("given", ())),
        )
        for edge in document["edges"]
    ]
    findings = Findings(
        document.get("copies", {}),
        [(a, b) for a, b in document.get("functions", ())],
        {name: tuple(own) for name, own in document.get("missingness", {}).items()},
        *(tuple(document.get(key, ())) for key in ("binned", "unordered", "identifiers")),
    )
    return _assemble(document["nodes"], edges, document["kind"], findings)

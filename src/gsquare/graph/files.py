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
from gsquare.graph.writing import FORMAT_VERSION, key_of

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


def from_networkx(graph: "nx.Graph[Any]") -> Graph:
    """Arcs have the marks that they state. Otherwise two opposite arcs are an undirected edge."""
    edges = [
        Edge(
            a,
            b,
            own.get("source_mark", TAIL),
            own.get("target_mark", TAIL if graph.has_edge(b, a) else ARROW),
        )
        for a, b, own in graph.edges(data=True)
    ]
    return _assemble(list(graph), edges, graph.graph.get("kind"))


def _from_graphml(stored: "nx.Graph[Any]") -> Graph:
    if "kind" in stored.graph and stored.graph.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        raise ValueError("It is not a graph that this version of gsquare wrote.")
    names = {
        node: _name(json.loads(node)) if own.get("id_is_json") else own.get("name", node)  # igraph.
        for node, own in stored.nodes(data=True)
    }
    head = ARROW if stored.is_directed() else TAIL
    # Of an edge's two arcs, the one with a position is the edge as it was saved.
    arcs = sorted(stored.edges(data=True), key=lambda arc: arc[2].get("position", math.inf))
    ours = "findings" in stored.graph
    edges = [
        _edge(
            (names[a], names[b], own.get("source_mark", TAIL), own.get("target_mark", head)),
            own | {"given": json.loads(own.get("given", "[]"))}
            if ours
            else {key: own.get(key) for key in ("bits", "pvalue")},
        )
        for a, b, own in arcs
    ]
    nodes = list(names.values())
    findings = _findings(json.loads(stored.graph["findings"]), nodes) if ours else None
    return _assemble(nodes, edges, stored.graph.get("kind"), findings)


def _from_document(document: Any) -> Graph:
    header = [document.get(key) for key in ("format", "version") if isinstance(document, dict)]
    if header != ["gsquare graph", FORMAT_VERSION]:
        raise ValueError("It is not a graph that this version of gsquare wrote.")
    mark = {name: number for number, name in MARK_NAMES.items()}
    edges = [
        _edge(
            (
                _name(e["source"]),
                _name(e["target"]),
                mark[e["source_mark"]],
                mark[e["target_mark"]],
            ),
            e,
        )
        for e in document["edges"]
    ]
    nodes = list(map(_name, document["nodes"]))
    return _assemble(nodes, edges, document["kind"], _findings(document, nodes))


def _name(stored: Any) -> Any:
    return tuple(map(_name, stored)) if isinstance(stored, list) else stored


def _edge(ends: tuple[Any, Any, int, int], stored: dict[str, Any]) -> Edge:
    keys = "bits", "pvalue", "frequency", "forward"
    numbers: dict[str, Any] = {
        key: float(stored[key]) for key in keys if stored.get(key) is not None
    }
    given, sign = _name(stored.get("given", ())), int(stored.get("sign", 0))
    return Edge(*ends, given=given, sign=sign, **numbers)


def _findings(stored: dict[str, Any], nodes: list[Any]) -> Findings:
    named = {key_of(node): node for node in nodes}
    copies, missingness = (
        {named.get(key, key): _name(own) for key, own in stored.get(field, {}).items()}
        for field in ("copies", "missingness")
    )
    return Findings(
        copies,
        [(_name(a), _name(b)) for a, b in stored.get("functions", ())],
        missingness,
        *(_name(stored.get(key, ())) for key in ("binned", "unordered", "identifiers")),
    )

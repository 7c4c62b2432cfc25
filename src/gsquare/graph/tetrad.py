"""Parses Tetrad's text formats for knowledge and for graphs."""

import itertools
import re

from gsquare.graph.cpdag import ARROW, CIRCLE, TAIL
from gsquare.graph.graph import Edge
from gsquare.graph.knowledge import Knowledge

_MARKS = {"-": TAIL, "<": ARROW, ">": ARROW, "o": CIRCLE}


def parse_knowledge(text: str) -> Knowledge:
    arcs: dict[str, list[tuple[str, ...]]] = {"forbiddirect": [], "requiredirect": []}
    tiers: dict[int, list[str]] = {}
    starred, section = set(), ""
    for line in map(str.strip, text.splitlines()):
        if not line or line.startswith(("/", "#")):
            continue
        words = line.split()
        if line.lower() in ("addtemporal", *arcs):
            section = line.lower()
        elif any("*" in word for word in words[section == "addtemporal" :]):
            raise ValueError(f"Wildcards are not supported: write out the names in {line!r}.")
        elif section == "addtemporal" and re.fullmatch(r"\d+\*?", words[0]):
            tiers.setdefault(tier := int(words[0].rstrip("*")), []).extend(words[1:])
            if words[0].endswith("*"):
                starred.add(tier)
        elif section in arcs and len(words) == 2:
            arcs[section].append(tuple(words))
        else:
            raise ValueError(f"Expected a section, a numbered tier or two names, not {line!r}.")
    within = [arc for tier in sorted(starred) for arc in itertools.permutations(tiers[tier], 2)]
    ordered = [names for _, names in sorted(tiers.items()) if names]
    return Knowledge([*arcs["forbiddirect"], *within], arcs["requiredirect"], ordered)


def parse_graph(text: str) -> tuple[list[str], list[Edge]]:
    nodes: list[str] = []
    edges, section = [], ""
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.endswith(":"):
            section = line
        elif section == "Graph Nodes:":
            names = filter(None, map(str.strip, line.split(";" if ";" in line else ",")))
            nodes += [re.sub(r"^\((.*)\)$", r"\1", name) for name in names]  # (L) is latent.
        elif section == "Graph Edges:":
            match = re.fullmatch(r"(?:\d+\.\s+)?(.+?)\s+([-<o])-([->o])\s+(.+)", line)
            if not match:
                raise ValueError(f"Expected an edge such as '1. a --> b', not {line!r}.")
            target = match[4] if match[4] in nodes else match[4].split()[0]  # Properties follow.
            edges.append(Edge(match[1], target, _MARKS[match[2]], _MARKS[match[3]]))
    return nodes, edges

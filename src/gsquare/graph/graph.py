"""A graph over named variables, and its conversions to other forms."""

import math
import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np

from gsquare._jit import Ints
from gsquare._names import Columns, Names
from gsquare.graph.cpdag import (
    ARROW,
    CIRCLE,
    TAIL,
    Pattern,
    causal_order,
    node_sets,
    parents_under,
    unshielded,
)
from gsquare.plotting.drawing import Drawing, Link, dot
from gsquare.plotting.selection import Tiers, select

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Kind = Literal["cpdag", "pag"]
MARK_NAMES = {TAIL: "tail", ARROW: "arrow", CIRCLE: "circle"}
_MOST_LISTED = 12
_MOST_SHOWN = 150  # Nodes, for a notebook to draw the graph unasked.


@dataclass(frozen=True)
class Edge:
    """One edge, with any single arrowhead at `target`. Marks are -1 tail, 1 arrow, 2 circle.

    Attributes:
        bits: The ends' conditional mutual information in the test that came closest to
            separating them, less its null mean: the plug-in value overrates sparse tables.
        pvalue: That test's p-value.
        given: That test's conditioning set.
        sign: 1 if the ends rise together in that test, -1 if one falls, and 0 if neither applies.
        frequency: The share of resamples that have the edge, if it comes from a consensus.
        forward: The share of resamples that have it as source → target.
    """

    source: Hashable
    target: Hashable
    source_mark: int
    target_mark: int
    bits: float = math.nan
    pvalue: float = math.nan
    given: tuple[Hashable, ...] = ()
    sign: int = 0
    frequency: float | None = None
    forward: float | None = None

    @property
    def symbol(self) -> str:
        """One of -->, ---, <->, o->, o-o and --o."""
        left = {TAIL: "-", ARROW: "<", CIRCLE: "o"}[self.source_mark]
        return f"{left}-{ {TAIL: '-', ARROW: '>', CIRCLE: 'o'}[self.target_mark] }"

    def __str__(self) -> str:
        return f"{self.source} {self.symbol} {self.target}"


@dataclass(frozen=True)
class Findings:
    """What a search noticed about the columns.

    Attributes:
        copies: Each column that only relabels another, and that other.
        functions: Pairs (a, b) in which b's value determines a's.
        missingness: Each column whose missingness depends on others, and those others.
        binned: The continuous columns.
        unordered: The other columns that have no order, and more than two labels.
        identifiers: The columns that name the rows or are free text, which were set aside.
    """

    copies: dict[Hashable, Hashable] = field(default_factory=dict)
    functions: list[tuple[Hashable, Hashable]] = field(default_factory=list)
    missingness: dict[Hashable, tuple[Hashable, ...]] = field(default_factory=dict)
    binned: tuple[Hashable, ...] = ()
    unordered: tuple[Hashable, ...] = ()
    identifiers: tuple[Hashable, ...] = ()

    def kinds(self, names: Sequence[Hashable]) -> list[str]:
        """A sentence for each kind of column."""
        special = {*self.binned, *self.unordered, *self.identifiers}
        groups = {
            "Continuous": [name for name in self.binned if name not in self.identifiers],
            "Ordered or binary": [name for name in names if name not in special],
            "Unordered": self.unordered,
            "Set aside as identifiers or free text": self.identifiers,
        }
        return [f"{kind}: {listed(group)}." for kind, group in groups.items() if group]

    def sentences(self) -> list[str]:
        remarks = (
            (self.copies.items(), "{} is a copy of {}.", "{} are copies of {}."),
            (self.functions, "{} is a function of {}.", "{} are functions of {}."),
            (
                [(name, listed(drivers)) for name, drivers in self.missingness.items()],
                "Whether {} is missing depends on {}.",
                "Whether {} are missing depends on {}.",
            ),
        )
        sentences = []
        for pairs, one, several in remarks:
            groups: dict[Hashable, list[Hashable]] = {}
            for name, source in pairs:
                groups.setdefault(source, []).append(name)
            own = [
                (several if g[1:] else one).format(listed(g), source)
                for source, g in groups.items()
            ]
            more = f"{len(own) - _MOST_LISTED} more such remarks are in graph.findings."
            sentences += own[:_MOST_LISTED] + [more] * (len(own) > _MOST_LISTED)
        return sentences


def listed(names: Sequence[Hashable]) -> str:
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(map(str, names[:_MOST_LISTED])) + more


class Record(Protocol):
    """What the search that found a graph knows about it."""

    def explain(self, first: Hashable, second: Hashable, edge: Edge | None) -> str: ...

    def notes(self) -> list[str]: ...


class Graph:
    """A CPDAG from `pc`, or a PAG from `fci`.

    Attributes:
        names: The columns, in the data's order.
        kind: "cpdag" or "pag".
        edges: The edges, in the order of their columns.
        marks: causal-learn's matrix. `marks[i, j]` is the mark at i on the edge between i and j:
            -1 tail, 1 arrow, 2 circle, 0 no edge.
        findings: Copies, functions, causes of missingness and binned columns.
    """

    def __init__(
        self,
        names: Iterable[Hashable] | Names,
        kind: Kind,
        edges: Iterable[Edge],
        findings: Findings | None = None,
        record: Record | None = None,
    ) -> None:
        self._columns = names = names if isinstance(names, Names) else Names(names)
        self.names, self.kind, self.edges = list(names.labels), kind, list(edges)
        self.findings, self._record = findings or Findings(), record
        self.marks: Ints = np.zeros((len(names), len(names)), np.int64)
        for edge in self.edges:
            i, j = names.find(edge.source), names.find(edge.target)
            self.marks[i, j], self.marks[j, i] = edge.source_mark, edge.target_mark

    @property
    def notes(self) -> list[str]:
        """The kinds of the columns, the findings, and a warning if the graph fits badly."""
        return self._record.notes() if self._record else self.findings.sentences()

    def __repr__(self) -> str:
        title = f"{self.kind.upper()} with {len(self.names)} nodes and {len(self.edges)} edges"
        return "\n".join([title, *(f"  {edge}" for edge in self.edges), *self.notes])

    def __eq__(self, other: object) -> bool:
        """The same kind, names, findings and edges, with their numbers. NaN equals NaN."""
        return self._content() == other._content() if isinstance(other, Graph) else NotImplemented

    def __hash__(self) -> int:
        return hash((self.kind, *self.names))

    def _content(self) -> tuple[Any, ...]:
        edges = {
            (
                frozenset([(e.source, e.source_mark), (e.target, e.target_mark)]),
                (e.given, e.sign, None if e.forward is None else e.source),
                *(None if x != x else x for x in (e.bits, e.pvalue, e.frequency, e.forward)),
            )
            for e in self.edges
        }
        return self.kind, self.names, edges, self.findings

    def save(self, path: str | Path) -> None:
        """Write .json or .graphml, for `read_graph`, or a picture: .dot, .svg, .png or .html."""
        from gsquare.graph.writing import encode_graph, replace_file

        replace_file(Path(path), encode_graph(self, Path(path).suffix.lower()))

    def explain(self, a: Hashable, b: Hashable) -> str:
        """Which test removed the edge between a and b, or why it stayed and how it was directed."""
        (i,), (j,) = self._columns.find_disjoint(a=[a], b=[b])
        ends = {self.names[i], self.names[j]}
        edge = next((edge for edge in self.edges if {edge.source, edge.target} == ends), None)
        if self._record is None:
            return f"{edge or 'No edge'}. This graph has no record of the search that found it."
        return self._record.explain(self.names[i], self.names[j], edge)

    def to_frame(self) -> "pd.DataFrame":
        """The edges as a pandas table, with `frequency` and `forward` if they have them."""
        import pandas as pd

        rows = [(e.source, e.symbol, e.target, e.bits, e.pvalue, e.given) for e in self.edges]
        table = pd.DataFrame(rows, columns=["source", "edge", "target", "bits", "pvalue", "given"])
        if any(edge.frequency is not None for edge in self.edges):
            table.insert(5, "frequency", np.array([e.frequency for e in self.edges], float))
            table.insert(6, "forward", np.array([e.forward for e in self.edges], float))
        return table

    def to_networkx(self) -> "nx.DiGraph[Any]":
        """a → b as one arc, and any other edge as two opposite arcs.

        Each arc has `source_mark`, `target_mark`, `bits` and `pvalue`.
        """
        import networkx as nx

        graph: nx.DiGraph[Any] = nx.DiGraph(kind=self.kind)
        graph.add_nodes_from(self.names)
        for edge in self.edges:
            ends = (edge.source, edge.source_mark), (edge.target, edge.target_mark)
            for (a, at_a), (b, at_b) in [ends] if edge.symbol == "-->" else [ends, ends[::-1]]:
                graph.add_edge(
                    a, b, source_mark=at_a, target_mark=at_b, bits=edge.bits, pvalue=edge.pvalue
                )
        return graph

    def to_dag(self) -> "nx.DiGraph[Any]":
        """One DAG of the class, always the same, to fit a Bayesian network on.

        A stored or edited graph may have an empty class. The DAG then has extra colliders, which a
        warning names and `dag.graph["added_colliders"]` lists.
        """
        import networkx as nx

        if self.kind == "pag":
            raise ValueError("A PAG allows hidden causes, so no DAG of its columns fits. Use pc.")
        columns = self._columns.sorted_positions()
        names, marks = [self.names[j] for j in columns], self.marks[np.ix_(columns, columns)]
        pattern = Pattern(node_sets(marks))
        for b, a in np.argwhere(marks == ARROW).tolist():
            pattern.direct(a, b, ("", ()))
        parents = parents_under(causal_order(pattern), pattern.neighbours)
        added = [
            (names[a], names[b], names[c])
            for a, b, c in unshielded(parents, pattern.neighbours)
            if not {a, c} <= pattern.parents[b]
        ]
        if added:
            listed = "; ".join("{} → {} ← {}".format(*triple) for triple in added)
            warnings.warn(
                f"No DAG fits this graph exactly. Added colliders: {listed}", stacklevel=2
            )
        dag: nx.DiGraph[Any] = nx.DiGraph(added_colliders=added)
        dag.add_nodes_from(self.names)
        dag.add_edges_from(
            (names[a], names[b]) for b, each in enumerate(parents) for a in sorted(each)
        )
        return dag

    def to_dot(self) -> str:
        """The graph in Graphviz's DOT language."""
        return dot(self._drawing())

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        tiers: Tiers | None = None,
        focus: Columns = None,
        labels: Mapping[Any, object] | None = None,
        colors: Mapping[Any, object] | None = None,
        legend: bool = True,
    ) -> "Figure":
        """Draw the graph, with signs as colours, stronger edges wider and unstable ones dashed.

        Returns the matplotlib figure: a new one, sized to fit, unless `ax` is given.

        Args:
            ax: The axes to draw on.
            tiers: Groups of columns from the top down: a list, a dict by title, or a `Knowledge`.
            focus: Draw only these columns, their neighbours and their effects' other causes.
            labels: The text for some columns.
            colors: The matplotlib colour for some columns.
            legend: Whether to explain the looks of the edges.
        """
        from gsquare.plotting.figure import draw

        drawing, _ = select(self._drawing(), self._columns, tiers, focus, labels, colors)
        return draw(drawing, ax, legend)

    def to_html(
        self,
        *,
        tiers: Tiers | None = None,
        focus: Columns = None,
        labels: Mapping[Any, object] | None = None,
        colors: Mapping[Any, object] | None = None,
        legend: bool = True,
    ) -> str:
        """`plot`'s picture as an offline page: pick out a node, or have an edge explained."""
        from gsquare.plotting.page import page

        drawing, kept = select(self._drawing(), self._columns, tiers, focus, labels, colors)
        names = [self.names[j] for j in kept]
        texts = [self.explain(names[link.source], names[link.target]) for link in drawing.links]
        return page(drawing, texts, self.notes, legend)

    def _repr_svg_(self) -> str | None:
        from gsquare.plotting.figure import render

        return render(self.plot(), "svg").decode() if len(self.names) <= _MOST_SHOWN else None

    def _drawing(self) -> Drawing:
        find = self._columns.find
        links = [
            Link(
                find(e.source),
                find(e.target),
                MARK_NAMES[e.source_mark],
                MARK_NAMES[e.target_mark],
                e.bits,
                e.sign,
                e.frequency,
                e.forward,
            )
            for e in self.edges
        ]
        return Drawing([str(name) for name in self.names], links)

    def to_causallearn(self) -> Any:
        """A causal-learn `GeneralGraph`."""
        from causallearn.graph.Edge import Edge as TheirEdge
        from causallearn.graph.Endpoint import Endpoint
        from causallearn.graph.GeneralGraph import GeneralGraph
        from causallearn.graph.GraphNode import GraphNode

        nodes = {name: GraphNode(str(name)) for name in self.names}
        graph = GeneralGraph(list(nodes.values()))
        for edge in self.edges:
            marks = Endpoint(edge.source_mark), Endpoint(edge.target_mark)
            graph.add_edge(TheirEdge(nodes[edge.source], nodes[edge.target], *marks))
        graph.set_pag(self.kind == "pag")
        return graph

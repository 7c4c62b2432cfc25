"""Scores a graph against the true one."""

import math
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np

from gsquare._jit import Ints
from gsquare._names import Names
from gsquare.discovery.fci import fci
from gsquare.discovery.oracle import Oracle, check_dag
from gsquare.graph.cpdag import ARROW, TAIL, class_of, node_sets
from gsquare.graph.files import from_networkx
from gsquare.graph.graph import Graph, listed
from gsquare.graph.knowledge import AnyKnowledge, Flags, as_knowledge


@dataclass(frozen=True)
class Comparison:
    """How a graph differs from the truth. A share whose denominator is 0 is NaN.

    Attributes:
        shd: The structural Hamming distance, `missing + extra + misdirected`.
        missing: True edges that the graph lacks.
        extra: Edges that the truth lacks.
        misdirected: Edges in both whose marks differ.
        edge_precision: The share of the graph's edges that are true, whatever their marks.
        edge_recall: The share of the true edges that the graph has.
        arrowhead_precision: The share of the graph's arrowheads that are true.
        arrowhead_recall: The share of the true arrowheads that the graph has.
    """

    shd: int
    missing: int
    extra: int
    misdirected: int
    edge_precision: float
    edge_recall: float
    arrowhead_precision: float
    arrowhead_recall: float


def compare(
    graph: Graph, truth: "Graph | nx.DiGraph[Any]", knowledge: AnyKnowledge | None = None
) -> Comparison:
    """Count the differences between a graph and the truth, matching nodes by name.

    Args:
        graph: A CPDAG or a PAG.
        truth: A `Graph` or a networkx graph. A DAG is taken as its class, of `graph`'s kind. For
            a PAG, its nodes that `graph` lacks are hidden.
        knowledge: What the search was told, which narrows a true DAG's class in the same way.
    """
    if not isinstance(graph, Graph):
        raise TypeError(f"graph must be a gsquare.Graph, not {type(graph).__name__}.")
    if not isinstance(truth, Graph | nx.Graph):
        raise TypeError(f"truth must be a Graph or a networkx graph, not {type(truth).__name__}.")
    truth = truth if isinstance(truth, Graph) else from_networkx(truth)
    found, true = graph.marks, _true_marks(graph, truth, knowledge)
    has, should = np.triu(found != 0), np.triu(true != 0)
    differ = (found != true) | (found != true).T
    counts = [int(own.sum()) for own in (should & ~has, has & ~should, has & should & differ)]
    missing, extra, misdirected = counts
    shares = *_shares(has, should), *_shares(found == ARROW, true == ARROW)
    return Comparison(sum(counts), missing, extra, misdirected, *shares)


def _shares(found: Flags, true: Flags) -> tuple[float, float]:
    right, n_found, n_true = (int(own.sum()) for own in (found & true, found, true))
    return right / n_found if n_found else math.nan, right / n_true if n_true else math.nan


def _true_marks(graph: Graph, truth: Graph, knowledge: AnyKnowledge | None) -> Ints:
    """The truth's marks, in the order of the graph's nodes."""
    ours, theirs = set(graph.names), set(truth.names)
    hidden = [name for name in truth.names if name not in ours]
    if unknown := [name for name in graph.names if name not in theirs]:
        raise ValueError(f"The truth lacks these nodes of the graph: {listed(unknown)}.")
    is_dag = truth.kind != "pag" and all(edge.symbol == "-->" for edge in truth.edges)
    if is_dag:
        check_dag(dag := truth.to_networkx())
    if is_dag and graph.kind == "pag":
        truth = fci(Oracle(dag, hidden), knowledge=knowledge, progress=False)
    elif hidden:
        raise ValueError(f"The graph lacks these nodes of the truth: {listed(hidden)}.")
    elif truth.kind != graph.kind:
        raise ValueError(
            f"A {graph.kind.upper()}'s marks cannot be compared with a {truth.kind.upper()}'s. "
            "Pass the true DAG."
        )
    order = Names(truth.names).find_all(graph.names)
    marks = truth.marks[np.ix_(order, order)]
    if is_dag and graph.kind == "cpdag":
        names = Names(graph.names)
        known = as_knowledge(knowledge, names).constraints(names, np.arange(len(names)))
        arcs = marks == ARROW
        for b, a in np.argwhere(arcs & (known.forbidden.T | known.required)).tolist():
            known.forbidden[a, b] = known.required[b, a] = False  # The truth overrules it.
        pattern = class_of(node_sets(arcs), known)
        marks[arcs] = TAIL
        for b, parents in enumerate(pattern.parents):
            marks[b, list(parents)] = ARROW
    return marks

"""True graphs and distances from them."""

import numpy as np
from causallearn.graph.Dag import Dag
from causallearn.graph.GraphNode import GraphNode
from causallearn.utils.DAG2CPDAG import dag2cpdag


def true_cpdag(dag):
    """The matrix of marks of a DAG's class, by causal-learn's version of Chickering's algorithm."""
    nodes = {name: GraphNode(str(name)) for name in dag}
    theirs = Dag(list(nodes.values()))
    for a, b in dag.edges:
        theirs.add_directed_edge(nodes[a], nodes[b])
    return dag2cpdag(theirs).graph


def false_arrowheads(marks, truth):
    """How many arrowheads the true graph lacks, on any edge, and how many there are in all."""
    return int(((marks == 1) & (truth != 1)).sum()), int((marks == 1).sum())


def errors(marks, truth):
    """Pairs whose edge differs in any way (SHD) for each true edge, and the skeleton's F1."""
    wrong = np.triu((marks != truth) | (marks.T != truth.T)).sum()
    found, real = np.triu(marks != 0), np.triu(truth != 0)
    return wrong / real.sum(), 2 * (found & real).sum() / (found.sum() + real.sum())

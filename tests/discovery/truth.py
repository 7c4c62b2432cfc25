"""True graphs by brute force, from the definitions."""

import itertools

import networkx as nx
import numpy as np


def true_mag(dag, hidden):
    """The marks of the maximal ancestral graph on the observed nodes."""
    seen = [node for node in dag if node not in hidden]
    ancestors = {node: nx.ancestors(dag, node) for node in seen}
    marks = np.zeros((len(seen), len(seen)), int)
    for (i, a), (j, b) in itertools.permutations(enumerate(seen), 2):
        # If any set separates two nodes, their observed ancestors do.
        if not nx.is_d_separator(dag, a, b, (ancestors[a] | ancestors[b]) - {a, b, *hidden}):
            marks[i, j] = -1 if a in ancestors[b] else 1
    return marks


def as_dag(mag):
    """A DAG with one hidden parent for each ↔, and those parents; or None if not ancestral."""
    dag = nx.from_numpy_array((mag == -1) & (mag.T == 1), create_using=nx.DiGraph)
    pairs = [tuple(pair) for pair in np.argwhere(np.triu((mag == 1) & (mag.T == 1))).tolist()]
    if not nx.is_directed_acyclic_graph(dag):
        return None
    if any(nx.has_path(dag, a, b) or nx.has_path(dag, b, a) for a, b in pairs):
        return None
    dag.add_edges_from((pair, end) for pair in pairs for end in pair)
    return dag


def separations(dag, n_seen):
    for a, b in itertools.combinations(range(n_seen), 2):
        others = set(range(n_seen)) - {a, b}
        for size in range(n_seen - 1):
            for z in itertools.combinations(others, size):
                yield nx.is_d_separator(dag, a, b, set(z))


def colliders(mag):
    return {
        (a, b, c)
        for b in range(len(mag))
        for a, c in itertools.combinations(np.flatnonzero(mag[b] == 1), 2)
        if not mag[a, c]
    }


def true_pag(mag):
    """The marks shared by every MAG with the same separations, and circles elsewhere."""
    edges, pag = np.argwhere(np.triu(mag)), mag.copy()
    target, target_colliders = list(separations(as_dag(mag), len(mag))), colliders(mag)
    for choice in itertools.product([(-1, 1), (1, -1), (1, 1)], repeat=len(edges)):
        other = np.zeros_like(mag)
        for (a, b), ends in zip(edges, choice, strict=True):
            other[a, b], other[b, a] = ends
        if ((other != mag) & (pag != 2)).any() and colliders(other) == target_colliders:
            dag = as_dag(other)
            if dag and all(map(bool.__eq__, separations(dag, len(mag)), target)):
                pag[other != mag] = 2
    return pag

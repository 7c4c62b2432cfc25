"""However the tests contradict each other, a CPDAG is a DAG's class and a PAG is ancestral."""

import itertools

import networkx as nx
import numpy as np
import pytest

import gsquare
from benchmarks.graphs import true_cpdag
from benchmarks.networks import random_dag, random_network
from gsquare._names import Names
from gsquare.graph.cpdag import ARROW, TAIL, class_of


def knowledge_about(dag, rng):
    """Random knowledge that this DAG obeys."""
    order, arcs = list(nx.topological_sort(dag)), list(dag.edges)
    absent = [pair for pair in itertools.permutations(dag, 2) if pair not in arcs]
    return gsquare.Knowledge(
        required=[arc for arc in arcs if rng.random() < 0.15],
        forbidden=[pair for pair in absent if rng.random() < 0.08],
        tiers=[order[:2], order[-2:]] if rng.random() < 0.5 else (),
    )


def constraints(knowledge, names):
    return knowledge.constraints(Names(names), np.arange(len(names)))


def colliders(arcs):
    return {
        (a, b, c)
        for b in range(len(arcs))
        for a, c in itertools.combinations(np.flatnonzero(arcs[:, b]), 2)
        if not (arcs[a, c] or arcs[c, a])
    }


def shared_marks(arcs, known):
    """By brute force, the marks shared by the equivalent DAGs that obey the knowledge."""
    marks, target = -(arcs | arcs.T).astype(int), colliders(arcs)
    always = arcs.copy()
    for place in map(np.array, itertools.permutations(range(len(arcs)))):
        other = (marks != 0) & (place[:, None] < place)
        obeys = not ((other & known.forbidden) | (~other & known.required)).any()
        if obeys and (always & ~other).any() and colliders(other) == target:
            always &= other
    marks[always.T] = ARROW
    return marks


def noisy_graphs(search, size, count):
    """From small samples and from random p-values, with knowledge that is often wrong."""
    for seed in range(count):
        rng, network = np.random.default_rng(seed), random_network(size, seed, 4)
        names = list(network.dag)
        knowledge = knowledge_about(random_dag(size, 3, rng), rng) if seed % 3 else None

        def arbitrary(x, y, z, seed=seed):
            return np.random.default_rng([seed, *sorted((x, y)), *sorted(z)]).random() ** 12

        if seed % 2:
            graph = search(arbitrary, knowledge=knowledge, repair=False, names=names)
        else:
            graph = search(network.frame(150, seed), 0.2, knowledge=knowledge, repair=seed % 4 == 0)
        yield graph, constraints(knowledge or gsquare.Knowledge(), names)


def matrix_of(pattern):
    marks = np.zeros((len(pattern.neighbours),) * 2, int)
    for a, around in enumerate(pattern.marks()):
        marks[a, list(around)] = list(around.values())
    return marks


@pytest.mark.parametrize("with_knowledge", [False, True])
def test_the_class_of_a_dag(with_knowledge):
    for rng in map(np.random.default_rng, range(80)):
        dag = random_dag(6 if with_knowledge else 14, rng.uniform(1, 4), rng)
        knowledge = knowledge_about(dag, rng) if with_knowledge else gsquare.Knowledge()
        arcs, known = nx.to_numpy_array(dag) > 0, constraints(knowledge, list(dag))
        pattern = class_of([set(np.flatnonzero(column).tolist()) for column in arcs.T], known)
        marks = matrix_of(pattern)
        assert (marks == (shared_marks(arcs, known) if with_knowledge else true_cpdag(dag))).all()
        assert set(pattern.reasons) == set(map(tuple, np.argwhere(marks.T == ARROW).tolist()))


def test_pc_gives_the_class_of_a_dag_that_obeys_the_knowledge():
    for graph, known in noisy_graphs(gsquare.pc, 6, 120):
        dag = graph.to_dag()
        arcs = nx.to_numpy_array(dag, graph.names, weight=None) > 0
        assert not dag.graph.get("added_colliders")
        assert not (arcs & known.forbidden).any()
        assert arcs[known.required].all()
        assert (graph.marks == shared_marks(arcs, known)).all()


def test_fci_gives_an_ancestral_graph_that_obeys_the_knowledge():
    for graph, known in noisy_graphs(gsquare.fci, 9, 200):
        heads, tails = graph.marks == ARROW, graph.marks == TAIL
        causes = nx.from_numpy_array(tails & heads.T, create_using=nx.DiGraph)
        assert nx.is_directed_acyclic_graph(causes)
        ancestor = nx.to_numpy_array(nx.transitive_closure(causes), weight=None) > 0
        assert not (ancestor & heads).any()
        assert not (heads.any(axis=1) & (tails & tails.T).any(axis=1)).any()
        assert (tails & heads.T)[known.required].all()
        assert heads[known.forbidden & (graph.marks != 0)].all()
        by_requirement = nx.transitive_closure(nx.DiGraph(known.required))
        if not (known.forbidden & (nx.to_numpy_array(by_requirement, weight=None) > 0)).any():
            assert not (ancestor & known.forbidden).any()

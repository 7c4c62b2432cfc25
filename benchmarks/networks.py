"""Bayesian networks to sample from: those of the bnlearn repository that pgmpy ships, or random."""

import functools
import gzip
import re
from dataclasses import dataclass
from importlib.metadata import distribution

import networkx as nx
import numpy as np
import pandas as pd

TUNING = ("alarm", "insurance", "hepar2", "win95pts", "hailfinder")


@dataclass
class Network:
    dag: nx.DiGraph
    parents: dict
    tables: dict  # For each node, P(node | parents) with an axis for each parent, then its own.

    def sample(self, n_rows, seed=0, columns=slice(None)):
        """Integer codes, a column for each node in the DAG's order, or for those positions."""
        rng = np.random.default_rng(seed)
        codes = {}
        for node in nx.topological_sort(self.dag):
            bounds = self.tables[node].cumsum(axis=-1)
            given = tuple(codes[parent] for parent in self.parents[node])
            draws = rng.random(n_rows) * bounds[..., -1][given]
            codes[node] = np.zeros(n_rows, np.int8)
            for level in range(bounds.shape[-1] - 1):
                codes[node] += draws >= bounds[..., level][given]
        chosen = np.array([codes[node] for node in self.dag])[columns]
        return np.ascontiguousarray(chosen.T, np.int64)

    def frame(self, n_rows, seed=0):
        """The sample as categorical columns of strings, which every peer accepts."""
        codes = self.sample(n_rows, seed)
        columns = {}
        for node, column in zip(self.dag, codes.T, strict=True):
            levels, inverse = np.unique(column, return_inverse=True)
            labels = pd.Index([f"s{level}" for level in levels], dtype=object)
            columns[node] = pd.Categorical.from_codes(inverse, labels)
        return pd.DataFrame(columns)

    def separations(self, count, rng, sizes=(0, 1, 2, 3, 4)):
        """Random true independences (x, y, z), by position."""
        nodes, found = list(self.dag), []
        while len(found) < count:
            size = sizes[len(found) % len(sizes)]
            for _ in range(200):
                x, y, *z = rng.choice(len(nodes), 2 + size, replace=False).tolist()
                if nx.is_d_separator(self.dag, nodes[x], nodes[y], {nodes[j] for j in z}):
                    found.append((x, y, z))
                    break
            else:
                sizes = [other for other in sizes if other != size]
        return found


@functools.cache
def load(name):
    """A named network. pgmpy's own reader takes minutes on the large ones."""
    path = distribution("pgmpy").locate_file(f"pgmpy/utils/example_models/{name}.bif.gz")
    text = gzip.decompress(path.read_bytes()).decode()
    declared = re.findall(r"variable (\S+) \{\s*type discrete \[ \d+ \] \{ (.*?) \};", text)
    states = {node: listed.split(", ") for node, listed in declared}
    network = Network(nx.empty_graph(states, nx.DiGraph), {}, {})
    for head, body in re.findall(r"probability \( (.*?) \) \{(.*?)\}", text, re.DOTALL):
        node, *parents = re.split(r" \| |, ", head)
        table = np.empty([len(states[each]) for each in (*parents, node)])
        for given, numbers in re.findall(r"(?:table|\((.*?)\)) (.*?);", body):
            index = tuple(map(list.index, map(states.get, parents), given.split(", ")))
            table[index] = list(map(float, numbers.split(",")))
        network.dag.add_edges_from((parent, node) for parent in parents)
        network.parents[node], network.tables[node] = parents, table
    return network


def random_dag(n_nodes, mean_degree, rng):
    order = rng.permutation(n_nodes).tolist()
    dag = nx.empty_graph([f"v{i}" for i in range(n_nodes)], nx.DiGraph)
    linked = np.argwhere(np.triu(rng.random((n_nodes, n_nodes)) < mean_degree / (n_nodes - 1), 1))
    dag.add_edges_from((f"v{order[i]}", f"v{order[j]}") for i, j in linked)
    return dag


def random_network(n_nodes, seed, mean_degree=3.0, levels=(2, 4), concentration=0.5):
    """A random DAG whose tables have Dirichlet rows."""
    rng = np.random.default_rng(seed)
    return with_tables(random_dag(n_nodes, mean_degree, rng), rng, levels, concentration)


def with_tables(dag, seed, levels=(2, 4), concentration=0.5):
    rng = np.random.default_rng(seed)
    size = {node: int(rng.integers(levels[0], levels[1] + 1)) for node in dag}
    parents = {node: list(dag.predecessors(node)) for node in dag}
    tables = {
        node: rng.dirichlet([concentration] * size[node], [size[each] for each in parents[node]])
        for node in dag
    }
    return Network(dag, parents, tables)


def as_categories(frame):
    """Categorical columns with labels of the type that every peer accepts."""
    columns = frame.astype("category").items()
    return pd.DataFrame(
        {name: c.cat.rename_categories(c.cat.categories.astype(object)) for name, c in columns}
    )

"""Networks with ordered, continuous and mixed columns. Each gives a DAG and a frame from it."""

import json
from importlib.metadata import distribution

import networkx as nx
import numpy as np
import pandas as pd

from benchmarks.networks import random_dag

GAUSSIAN = "ecoli70", "magic-niab", "magic-irri"
# The numbers of levels that a node may get; 0 leaves it continuous.
ADDITIVE = {"scales": (5,), "binary": (2,), "linear": (0,), "mixed": (0, 0, 2, 3, 5)}
_CURVES = np.tanh, np.abs, lambda u: np.sin(2 * u), lambda u: np.minimum(u**2, 4)


def additive(kind, n_rows, seed, n_nodes=25, mean_degree=3.5):
    """Each node is noise plus effects of 0.25 to 0.8 standard deviations from its parents.

    "curved" is "mixed" with half of the effects bent.
    """
    rng = np.random.default_rng(seed)
    dag, values = random_dag(n_nodes, mean_degree, rng), {}
    for node in nx.topological_sort(dag):
        total = rng.normal(size=n_rows)
        for parent in dag.predecessors(node):
            effect = (values[parent] - values[parent].mean()) / values[parent].std()
            if kind == "curved" and rng.random() < 0.5 and len(np.unique(effect)) > 2:
                effect = _CURVES[rng.integers(len(_CURVES))](effect)
            total += rng.choice([-1, 1]) * rng.uniform(0.25, 0.8) * effect / effect.std()
        if levels := rng.choice(ADDITIVE.get(kind, ADDITIVE["mixed"])):
            shares = (np.arange(1, levels) + rng.uniform(-0.3, 0.3, levels - 1)) / levels
            total = np.searchsorted(np.quantile(total, shares), total)
        values[node] = total
    return dag, pd.DataFrame(values)[list(dag)]


def gaussian(name, n_rows, seed):
    """A linear Gaussian network of the bnlearn repository, as pgmpy ships it."""
    path = distribution("pgmpy").locate_file(f"pgmpy/utils/example_models/{name}.json")
    model, rng, values = json.loads(path.read_text()), np.random.default_rng(seed), {}
    dag = nx.empty_graph(model["nodes"], nx.DiGraph)
    dag.add_edges_from(model["arcs"])
    for node in nx.topological_sort(dag):
        law = model["cpds"][node]
        values[node] = rng.normal(0, law["variance"][0] ** 0.5, n_rows)
        values[node] += sum(law["coefficients"][a][0] * values[a] for a in law["parents"])
    return dag, pd.DataFrame(values)[list(dag)]


def questionnaire(n_rows, n_items, seed):
    """Five-point items that all measure one hidden trait."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(n_rows, 1)) * rng.uniform(0.6, 1.2, n_items)
    scores += rng.normal(size=(n_rows, n_items))
    return pd.DataFrame(np.digitize(scores, [-1.5, -0.5, 0.5, 1.5])).add_prefix("q")

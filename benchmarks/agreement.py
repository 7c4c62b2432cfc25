"""How close plain G²'s p-values and power are to those of a large permutation test."""

import itertools

import networkx as nx
import numpy as np

import gsquare
from benchmarks import networks
from benchmarks.timing import show

RESAMPLES = 200_000
STOP_AFTER = 200  # The reference p-value then has a relative error of 7%.


def random_queries(n_columns, count, rng):
    picks = (rng.choice(n_columns, 2 + i % 5, replace=False).tolist() for i in range(count))
    return [(x, y, z) for x, y, *z in picks]


def compare(name, n_rows, rng):
    network = networks.load(name)
    data, nodes = network.sample(n_rows, rng), list(network.dag)
    queries = random_queries(len(nodes), 400, rng)
    default = gsquare.CITest(data, "g2").test_many(queries).pvalue
    moments = gsquare.CITest(data, calibration="moments").test_many(queries).pvalue
    # A short run finds the queries that deserve a long one, without asking the default.
    reference = shuffled(data, queries, 2000, 20)
    close = (reference < 0.2) & ((reference > 1 / 2001) | (default > 2e-4))
    reference[close] = shuffled(data, itertools.compress(queries, close), RESAMPLES, STOP_AFTER)
    middle = close & (reference > 0.001) & (reference < 0.1)
    dependent = [
        not nx.is_d_separator(network.dag, nodes[x], nodes[y], {nodes[j] for j in z})
        for x, y, z in queries
    ]
    return {
        "network": name,
        "n": n_rows,
        "queries": middle.sum(),
        "default within 1.5": np.mean(
            abs(np.log(default[middle] / reference[middle])) < np.log(1.5)
        ),
        "moments within 1.5": np.mean(
            abs(np.log(moments[middle] / reference[middle])) < np.log(1.5)
        ),
        "default power": np.mean(default[dependent] <= 0.05),
        "permutation power": np.mean(reference[dependent] <= 0.05),
    }


def shuffled(data, queries, n_resamples, stop_after):
    calibration = gsquare.Permutation(n_resamples, stop_after=stop_after)
    return gsquare.CITest(data, calibration=calibration).test_many(queries).pvalue


if __name__ == "__main__":
    rng = np.random.default_rng(2027)
    cells = itertools.product(networks.TUNING, (300, 5000))
    table = show("Agreement", [compare(name, n, rng) for name, n in cells])
    for column in "default within 1.5", "moments within 1.5":
        print(f"{column}: {np.average(table[column], weights=table['queries']):.4f}")

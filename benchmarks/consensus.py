"""How often a frequent arrow is right, and the consensus graph's SHD beside a single run's.

An arrow is firm if `forward` is at least 0.8, and right if the true DAG has it.
"""

import argparse

import numpy as np

import gsquare
from benchmarks import networks
from benchmarks.graphs import errors, true_cpdag
from benchmarks.timing import show

FIRST_SEED = 101  # Lower seeds are for tuning.
FIRM = 0.8


def measure(name, n_rows, seeds, n_resamples):
    network = networks.load(name)
    truth, distances = true_cpdag(network.dag), []
    arrows = {"single": [], "firm": [], "other": []}
    for seed in seeds:
        test = gsquare.CITest(network.frame(n_rows, seed), n_jobs=1)
        single = gsquare.pc(test)
        agreed = gsquare.bootstrap(test, n_resamples, seed).consensus()
        distances.append([errors(graph.marks, truth)[0] for graph in (single, agreed)])
        for edge in single.edges + agreed.edges:
            if edge.symbol == "-->":
                group = "firm" if (edge.forward or 0) >= FIRM else "other"
                right = network.dag.has_edge(edge.source, edge.target)
                arrows["single" if edge.forward is None else group].append(right)
    row = {"network": name, "rows": n_rows}
    row["SHD single"], row["SHD consensus"] = np.mean(distances, axis=0)
    for group, right in arrows.items():
        row[group], row[f"{group} right"] = len(right), sum(right)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="+", default=["alarm", "child", "insurance", "water"])
    parser.add_argument("--rows", nargs="+", type=int, default=[500, 5000])
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--resamples", type=int, default=30)
    flags = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + flags.seeds)
    rows = [measure(name, n, seeds, flags.resamples) for name in flags.networks for n in flags.rows]
    table = show("SHD for each true edge, and counts of arrows", rows)
    for group in "single", "firm", "other":
        right, count = table[f"{group} right"].sum(), table[group].sum()
        print(f"{group}: {right} of {count} arrows are right ({right / max(count, 1):.1%})")
    print(table[["SHD single", "SHD consensus"]].mean().round(3).to_string())


if __name__ == "__main__":
    main()

"""How close each method's CPDAG is to the truth: SHD for each true edge, and skeleton F1.

Name methods to run only those.
"""

import sys
from concurrent.futures import ProcessPoolExecutor

import pandas as pd
import pyagrum

import gsquare
from benchmarks import networks, peers
from benchmarks.graphs import errors, true_cpdag
from benchmarks.timing import show

NETWORKS = "child", "insurance", "alarm", "hailfinder", "win95pts", "water", "hepar2"
SEEDS = range(101, 106)  # Tuning used 0 to 2.
METHODS = {
    "gsquare": lambda frame: gsquare.pc(frame, n_jobs=1).marks,
    "no repair": lambda frame: gsquare.pc(frame, repair=False, n_jobs=1).marks,
    "causal-learn": lambda frame: peers.causallearn_pc(frame)[1],
    # With its default of 5 conditioners, one run on hailfinder takes several minutes.
    "pgmpy": lambda frame: peers.pgmpy_pc(frame, 2 if "Scenario" in frame else 5)[1],
    "MIIC": lambda frame: peers.pyagrum_miic(frame)[1],
}


def measure(name):
    pyagrum.setNumberOfThreads(1)  # The networks already run side by side.
    rows = []
    for seed in SEEDS:
        random = name == "random"
        network = (
            networks.random_network(30 + seed % 5 * 2, seed) if random else networks.load(name)
        )
        truth = true_cpdag(network.dag)
        print(name, seed, flush=True)
        for n_rows in 500, 5000:
            frame = network.frame(n_rows, seed)
            for method in sys.argv[1:] or METHODS:
                shd, f1 = errors(METHODS[method](frame), truth)
                rows.append({"network": name, "n": n_rows, "method": method, "SHD": shd, "F1": f1})
    return pd.DataFrame(rows)


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        results = pd.concat(pool.map(measure, [*NETWORKS[::-1], "random"]))
    for score in "SHD", "F1":
        table = results.pivot_table(score, ["network", "n"], "method", sort=False).round(3)
        show(score, table.reset_index())
        print("Mean over the named networks:", table.drop("random").mean().round(3).to_dict())
        print("Mean over the random DAGs:", table.loc["random"].mean().round(3).to_dict())

"""Hosts' own searches with their G² and with our test, construction included.

A run of the built-in test is stopped after LIMIT times ours, which understates that ratio. Nothing
was tuned on these networks.
"""

from statistics import geometric_mean

from causallearn.search.ConstraintBased.PC import pc
from pgmpy.causal_discovery import PC

from benchmarks import networks, peers
from benchmarks.timing import seconds, show
from gsquare.plugins import causallearn, pgmpy

LIMIT = 20
NETWORKS = {
    "sachs": networks.load("sachs"),
    "random, 25 nodes": networks.random_network(25, 2027),
    "random, 50 nodes": networks.random_network(50, 2027),
}


def in_causallearn(name, n_rows):
    network = NETWORKS[name]
    data = network.sample(n_rows, seed=1)

    def time(**options):
        return seconds(lambda: pc(data, 0.05, causallearn.GSquare, show_progress=False, **options))

    ours = time()
    theirs, marks = peers.within(LIMIT * ours, peers.causallearn_pc, network.frame(n_rows, seed=1))
    row = {"network": name, "ours s": ours, "ratio": theirs / ours, "stopped": marks is None}
    return row | {"no cache s": time(cache_bytes=0)}


def in_pgmpy(name):
    frame = NETWORKS[name].frame(20_000, seed=1)
    ours = seconds(lambda: PC("stable", pgmpy.GSquare(frame), show_progress=False).fit(frame))
    theirs = seconds(lambda: PC("stable", "g_sq", show_progress=False).fit(frame))
    return {"network": name, "ours s": ours, "ratio": theirs / ours}


if __name__ == "__main__":
    pc(networks.load("asia").sample(100), 0.05, causallearn.GSquare, show_progress=False)
    in_pgmpy("sachs")  # Loads what the first call needs.
    table = show("pgmpy, 20,000 rows", [in_pgmpy(name) for name in NETWORKS])
    print(f"geometric mean ratio: {geometric_mean(table['ratio']):.1f}")
    for n_rows in 10_000, 100_000:
        rows = [in_causallearn(name, n_rows) for name in NETWORKS]
        table = show(f"causal-learn, {n_rows:,} rows", rows)
        print(f"geometric mean ratio: {geometric_mean(table['ratio']):.1f}")

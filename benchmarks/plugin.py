"""Hosts' own searches with their G² and with our test, construction included.

A run of the built-in test is stopped after LIMIT times ours, which understates that ratio.
"""

from statistics import geometric_mean

from causallearn.search.ConstraintBased.PC import pc
from pgmpy.causal_discovery import PC

from benchmarks import networks, peers
from benchmarks.timing import seconds, show
from gsquare.plugins import causallearn, pgmpy

LIMIT = 20


def in_causallearn(name, n_rows):
    network = networks.load(name)
    data = network.sample(n_rows, seed=1)

    def time(**options):
        return seconds(lambda: pc(data, 0.05, causallearn.GSquare, show_progress=False, **options))

    ours = time()
    theirs, marks = peers.within(LIMIT * ours, peers.causallearn_pc, network.frame(n_rows, seed=1))
    row = {"network": name, "ours s": ours, "ratio": theirs / ours, "stopped": marks is None}
    return row | {"no cache s": time(cache_bytes=0)}


def in_pgmpy(name):
    frame = networks.load(name).frame(20_000, seed=1)
    ours = seconds(lambda: PC("stable", pgmpy.GSquare(frame), show_progress=False).fit(frame))
    theirs = seconds(lambda: PC("stable", "g_sq", show_progress=False).fit(frame))
    return {"network": name, "ours s": ours, "ratio": theirs / ours}


if __name__ == "__main__":
    pc(networks.load("asia").sample(100), 0.05, causallearn.GSquare, show_progress=False)
    in_pgmpy("asia")  # Loads what the first call needs.
    show("pgmpy, 20,000 rows", [in_pgmpy(name) for name in ("child", "alarm", "insurance")])
    # At 100,000 rows, the built-in test would run for a long time on hepar2 and win95pts.
    for n_rows, names in (10_000, networks.TUNING), (100_000, ("alarm", "insurance", "hailfinder")):
        table = show(f"causal-learn, {n_rows:,} rows", [in_causallearn(n, n_rows) for n in names])
        print(f"geometric mean ratio: {geometric_mean(table['ratio']):.1f}")

"""gsquare.pc and fci, with defaults and from a DataFrame, as multiples of every peer's speed.

A peer is stopped once it has taken its cap times our time, MOST_SECONDS, or longer than the fastest
peer so far, and then counts as the time it had used. That can only understate our ratios. A run of
causal-learn that fails has no ratio.
"""

import argparse
import math
from statistics import geometric_mean

import gsquare
from benchmarks import networks, peers
from benchmarks.timing import seconds, show

RIVALS = peers.pybnesian_pc, peers.pyagrum_miic, peers.bnlearn_pc, peers.pgmpy_pc
CAP, CAUSAL_LEARN_CAPS, MOST_SECONDS = 50, {"pc": 300, "fci": 150}, 40
UNTUNED = "andes", "barley", "child", "mildew", "water", "20", "40", "80"


def compare(name, n_rows):
    network = networks.random_network(int(name), 99) if name.isdigit() else networks.load(name)
    frame = network.frame(n_rows, seed=7)
    pc, fci = (seconds(lambda s=search: s(frame), 3) for search in (gsquare.pc, gsquare.fci))
    best, fastest = min(CAP * pc, MOST_SECONDS), "all stopped"
    for rival in RIVALS:
        if (elapsed := peers.within(best, rival, frame)[0]) < best:
            best, fastest = elapsed, rival.__name__
    row = {"network": name, "rows": n_rows, "pc ms": 1e3 * pc, "fci ms": 1e3 * fci}
    row |= {"fastest": fastest, "× fastest": best / pc}
    for kind, peer, ours in ("pc", peers.causallearn_pc, pc), ("fci", peers.causallearn_fci, fci):
        limit = min(CAUSAL_LEARN_CAPS[kind] * ours, MOST_SECONDS)
        elapsed = peers.within(limit, peer, frame)[0]
        row[f"× causal-learn {kind}"] = elapsed / ours if elapsed < math.inf else math.nan
        row[f"{kind} stopped"] = elapsed == limit
    print(row, flush=True)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "networks",
        nargs="*",
        default=[*networks.TUNING, *UNTUNED],
        help="names, or sizes of random DAGs",
    )
    parser.add_argument("--rows", nargs="+", type=int, default=[10_000, 100_000])
    arguments = parser.parse_args()
    import causallearn.search.ConstraintBased.FCI  # (Imported once, before the forks.)
    import causallearn.search.ConstraintBased.PC  # noqa: F401
    import pgmpy.causal_discovery  # noqa: F401

    for n_rows in arguments.rows:
        table = show("Whole searches", [compare(name, n_rows) for name in arguments.networks])
        for column in table.filter(like="×"):
            print(f"geometric mean {column}: {geometric_mean(table[column].dropna()):.1f}")

"""gsquare.pc and fci, with defaults and from a DataFrame, against every peer.

A peer is stopped, and counts as the time it had used, once it is slower than the fastest peer so
far; causal-learn once it passes --limit seconds. Stopping can only understate our ratios.
"""

import argparse
from statistics import geometric_mean

import gsquare
from benchmarks import networks, peers
from benchmarks.timing import seconds, show

RIVALS = peers.pybnesian_pc, peers.pyagrum_miic, peers.bnlearn_pc, peers.pgmpy_pc


def compare(name, n_rows, limit):
    network = networks.random_network(int(name), 99) if name.isdigit() else networks.load(name)
    frame = network.frame(n_rows, seed=7)
    pc, fci = (seconds(lambda s=search: s(frame), 3) for search in (gsquare.pc, gsquare.fci))
    best, fastest = limit, "all stopped"
    for rival in RIVALS:
        if (elapsed := peers.within(best, rival, frame)[0]) < best:
            best, fastest = elapsed, rival.__name__
    row = {"network": name, "rows": n_rows, "pc s": pc, "fci s": fci, "fastest": fastest}
    row["× fastest"], stopped = best / pc, []
    for kind, peer, ours in ("pc", peers.causallearn_pc, pc), ("fci", peers.causallearn_fci, fci):
        elapsed, marks = peers.within(limit, peer, frame)
        row[f"× causal-learn {kind}"] = elapsed / ours
        stopped += [kind] if marks is None else []
    print(row, flush=True)
    return row | {"stopped": " ".join(stopped)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "networks",
        nargs="*",
        default=[*networks.TUNING, "andes"],
        help="names, or sizes of random DAGs",
    )
    parser.add_argument("--rows", nargs="+", type=int, default=[10_000, 100_000])
    parser.add_argument("--limit", type=float, default=300)
    arguments = parser.parse_args()
    import pgmpy.causal_discovery  # noqa: F401  (Imported once, before the forks.)

    rows = [
        compare(name, n, arguments.limit) for n in arguments.rows for name in arguments.networks
    ]
    table = show("Whole searches", rows)
    for column in table.filter(like="×"):
        print(f"geometric mean {column}: {geometric_mean(table[column]):.1f}")

"""gsquare.pc and fci, with defaults and from a DataFrame, as multiples of every peer's speed.

Both sides are timed alike: the best of three runs in a warm process, or one run if it takes over a
second. A peer is stopped once it has taken its cap times our time, MOST_SECONDS, or longer than
the fastest peer so far, and then counts as the time it had used. That can only understate our
ratios. A peer that fails is listed as failed, and has no ratio.
"""

import argparse
import math
from statistics import geometric_mean

import gsquare
from benchmarks import networks, peers
from benchmarks.timing import seconds, show

RIVALS = peers.pybnesian_pc, peers.andrey_pc, peers.pyagrum_miic, peers.bnlearn_pc, peers.pgmpy_pc
CAP, CAUSAL_LEARN_CAPS, MOST_SECONDS = 50, {"pc": 300, "fci": 150}, 40
SETS = {
    "untuned": ("sachs", "munin1", "pigs", "link", "diabetes", "25", "50", "100"),
    "tuned": (*networks.TUNING, "andes", "barley", "child", "mildew", "water", "pathfinder"),
}
RANDOM_SEED = 2027  # The search was tuned on random networks from other seeds.


def best_of_three(run):
    """`run` returns its own time."""
    first = run()
    return min([first, *(run() for _ in range(2 * (first < 1)))])


def peer_seconds(limit, peer, frame):
    """`limit` if the peer was stopped, and infinity if it failed."""

    def repeated(frame):
        return best_of_three(lambda: peer(frame)[0]), None

    elapsed = peers.within(limit, peer, frame)[0]
    return peers.within(10, repeated, frame)[0] if elapsed < min(limit, 1) else elapsed


def compare(name, n_rows, causal_learn):
    network = (
        networks.random_network(int(name), RANDOM_SEED) if name.isdigit() else networks.load(name)
    )
    frame = network.frame(n_rows, seed=RANDOM_SEED)
    pc = best_of_three(lambda: seconds(lambda: gsquare.pc(frame)))
    fci = best_of_three(lambda: seconds(lambda: gsquare.fci(frame)))
    best, fastest, failed = min(CAP * pc, MOST_SECONDS), "all stopped", []
    for rival in RIVALS:
        if (elapsed := peer_seconds(best, rival, frame)) < best:
            best, fastest = elapsed, rival.__name__
        failed += [rival.__name__] * (elapsed == math.inf)
    row = {"network": name, "rows": n_rows, "pc ms": 1e3 * pc, "fci ms": 1e3 * fci}
    row |= {
        "fastest": fastest,
        "× fastest": best / pc if fastest != "all stopped" or not failed else math.nan,
        "failed": " ".join(failed),
    }
    for kind, peer, ours in ("pc", peers.causallearn_pc, pc), ("fci", peers.causallearn_fci, fci):
        if kind in causal_learn:
            limit = min(CAUSAL_LEARN_CAPS[kind] * ours, MOST_SECONDS)
            elapsed = peer_seconds(limit, peer, frame)
            row[f"× causal-learn {kind}"] = elapsed / ours if elapsed < math.inf else math.nan
            row[f"{kind} stopped"] = elapsed == limit
    print(row, flush=True)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "networks",
        nargs="*",
        default=["untuned"],
        help="tuned, untuned, names of networks, or sizes of random DAGs",
    )
    parser.add_argument("--rows", nargs="+", type=int, default=[1000, 10_000])
    parser.add_argument("--causal-learn", nargs="*", choices=("pc", "fci"), default=["pc", "fci"])
    arguments = parser.parse_args()
    import causallearn.search.ConstraintBased.FCI  # (Imported once, before the forks.)
    import causallearn.search.ConstraintBased.PC  # noqa: F401
    import pgmpy.causal_discovery  # noqa: F401

    names = [name for each in arguments.networks for name in SETS.get(each, [each])]
    gsquare.fci(networks.load("munin1").frame(300))  # Loads all the compiled code.
    gsquare.pc(networks.load("munin1").frame(1000))
    for n_rows in arguments.rows:
        table = show(
            "Whole searches",
            [compare(name, n_rows, arguments.causal_learn) for name in names],
        )
        for column in table.filter(like="×"):
            print(f"geometric mean {column}: {geometric_mean(table[column].dropna()):.1f}")

"""Each public call on inputs that nothing was tuned to, as a multiple of its best peer's speed.

gsquare's time includes reading the input as it is. Peers are handed clean categories for nothing,
except that they pay to convert strings. A peer is stopped at CAP times our time, and shown as CAP.
--quick leaves out the ten million rows.
"""

import sys

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pybnesian
from causallearn.utils.cit import CIT
from scipy.stats import contingency

import gsquare
from benchmarks import networks, peers
from benchmarks.single_calls import distinct_queries
from benchmarks.timing import seconds, show

CAP = 20
ROWS = 20_000


def cases():
    """(name, the categories for peers, our input, our options)."""
    usual = networks.random_network(20, 3)
    for n_rows in (100, 1000) if "--quick" in sys.argv else (100, 1000, 10_000_000):
        yield f"{n_rows:,} rows", (frame := usual.frame(n_rows)), frame, {}
    frame = usual.frame(ROWS)
    yield "categories", frame, frame, {}
    yield "one thread", frame, frame, {"n_jobs": 1}
    yield "strings", frame.astype(str), frame.astype(str), {}
    yield "polars", frame.astype(str), pl.from_pandas(frame.astype(str)), {}
    yield "row-major", frame, peers.codes(frame), {}
    gaps = np.random.default_rng(0).random(frame.shape) < 0.1
    yield "missing", frame, frame.mask(gaps), {}
    yield "weights", frame, frame, {"weights": np.arange(ROWS) % 50 // 49 * 20 + 1}
    shapes = {
        "binary": networks.random_network(20, 4, levels=(2, 2)),
        "100 levels": networks.random_network(10, 5, 1.5, levels=(100, 100), concentration=0.05),
        "hub": networks.with_tables(nx.star_graph([f"v{i}" for i in range(20)], nx.DiGraph), 6),
        "dense": networks.random_network(14, 7, mean_degree=7, levels=(2, 3)),
    }
    for name, network in shapes.items():
        yield name, (frame := network.frame(ROWS)), frame, {}


def asking(queries):
    """Peers that build a test and answer `queries`."""

    def causallearn(frame):
        data = peers.codes(frame)
        return peers.timed(lambda: [test(*q) for test in [CIT(data, "gsq")] for q in queries])

    def bnesian(frame):
        names = list(frame)
        named = [(names[x], names[y], [names[j] for j in z]) for x, y, z in queries]
        build = pybnesian.ChiSquare
        return peers.timed(lambda: [test.pvalue(*q) for test in [build(frame)] for q in named])

    return causallearn, bnesian


def scipy_pair(frame):
    x, y = peers.codes(frame.iloc[:, :2]).T
    return peers.timed(lambda: contingency.chi2_contingency(contingency.crosstab(x, y).count)[1])


def contests(data, width, options):
    """For each call: ours, and its peers."""
    queries = distinct_queries(width, 100, np.random.default_rng(0))
    x, y = data.T[:2] if isinstance(data, np.ndarray) else (data[name] for name in data.columns[:2])
    pairs = [(a, b, []) for a in range(width) for b in range(a)]

    def test():
        return gsquare.CITest(data, **options)

    searches = peers.pybnesian_pc, peers.pyagrum_miic, peers.causallearn_pc
    return {
        "pvalue": (lambda: gsquare.pvalue(x, y, **options), [scipy_pair]),
        "100 tests": (lambda: [t(*query) for t in [test()] for query in queries], asking(queries)),
        "scan": (lambda: test().scan(0, 1), asking([(0, j, [1]) for j in range(2, width)])),
        "pairwise": (lambda: test().pairwise(), asking(pairs)),
        "pc": (lambda: gsquare.pc(data, **options), searches),
        "fci": (lambda: gsquare.fci(data, **options), [peers.causallearn_fci]),
    }


def warmed(peer, repeats):
    def best(frame):
        return min(peer(frame)[0] for _ in range(repeats)), None

    best.__name__ = peer.__name__
    return best


def compare(name, frame, data, options):
    row, repeats = {"input": name}, 1 if len(frame) > ROWS else 5
    for call, (ours, rivals) in contests(data, frame.shape[1], options).items():
        elapsed = seconds(ours, repeats + 1)
        used = frame.iloc[:, :2] if call == "pvalue" else frame
        strings = not isinstance(frame.dtypes.iloc[0], pd.CategoricalDtype)
        converting = seconds(lambda f=used: f.astype("category"), repeats) * strings
        best, categories = CAP * elapsed, networks.as_categories(used)
        for rival in rivals:
            limit = best * repeats + 0.05
            best = min(
                best, converting + peers.within(limit, warmed(rival, repeats), categories)[0]
            )
        row[call] = best / elapsed
    print(row, flush=True)
    return row


if __name__ == "__main__":
    import causallearn.search.ConstraintBased.FCI  # (Imported once, before the forks.)
    import causallearn.search.ConstraintBased.PC  # noqa: F401
    import pyagrum  # noqa: F401

    show("Multiples of the best peer's speed", [compare(*case) for case in cases()])

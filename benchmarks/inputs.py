"""Each public call on inputs that nothing was tuned to, as a multiple of its best peer's speed.

gsquare's time includes reading the input as it is. Peers are handed clean categories for nothing,
except that they pay to convert strings. A peer is stopped at CAP times our time, and shown as CAP.
Name inputs to run only those.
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
    """For each name, a function that gives: the categories for peers, our input, our options."""
    usual = networks.random_network(20, 3)
    hub = nx.star_graph([f"v{i}" for i in range(20)], nx.DiGraph)

    def case(network=usual, n_rows=ROWS, convert=lambda frame: frame, text=False, **options):
        def make():
            frame = network.frame(n_rows).astype(str) if text else network.frame(n_rows)
            return frame, convert(frame), options

        return make

    def weighted():
        frame = networks.random_network(12, 8, levels=(2, 3)).frame(2 * ROWS)
        counts = frame.groupby(list(frame), observed=True).size()
        return frame, counts.index.to_frame(index=False), {"weights": counts.to_numpy()}

    gaps = np.random.default_rng(0).random((ROWS, 20)) < 0.1
    return {
        "100 rows": case(n_rows=100),
        "1,000 rows": case(n_rows=1000),
        "categories": case(),
        "one thread": case(n_jobs=1),
        "strings": case(text=True),
        "polars": case(convert=pl.from_pandas, text=True),
        "row-major": case(convert=peers.codes),
        "missing": case(convert=lambda frame: frame.mask(gaps)),
        "weights": weighted,
        "binary": case(networks.random_network(20, 4, levels=(2, 2))),
        "100 levels": case(networks.random_network(10, 5, 1.5, (100, 100), 0.05)),
        "hub": case(networks.with_tables(hub, 6)),
        "dense": case(networks.random_network(14, 7, mean_degree=7, levels=(2, 3))),
        "10 million rows": case(n_rows=10_000_000),
    }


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
    row, repeats = {"input": name}, 1 if len(frame) > 2 * ROWS else 3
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
        print(f"{name}, {call}: {1e3 * elapsed:.3g} ms, {row[call]:.3g}×", flush=True)
    return row


if __name__ == "__main__":
    import causallearn.search.ConstraintBased.FCI  # (Imported once, before the forks.)
    import causallearn.search.ConstraintBased.PC  # noqa: F401
    import pyagrum  # noqa: F401

    makers = cases()
    rows = [compare(name, *makers[name]()) for name in sys.argv[1:] or makers]
    show("Multiples of the best peer's speed", rows)

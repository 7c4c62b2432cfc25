"""Distinct single calls from Python, with 0 to 3 conditioners, against causal-learn's gsq.

`tuned` runs it on five of the networks that the test was tuned on, in place of five others.
"""

import math
import sys
from statistics import geometric_mean

import numpy as np
from causallearn.utils.cit import CIT

import gsquare
from benchmarks import networks
from benchmarks.timing import seconds, show

TUNED = "andes", "barley", "child", "mildew", "water"
UNTUNED = "diabetes", "link", "munin1", "pigs", "sachs"
MOST_VALUES = 60_000_000  # A wider table keeps random columns, or causal-learn would take minutes.


def distinct_queries(n_columns, count, rng):
    """No two queries share a set of columns, so no answer comes whole from a cache."""
    count, queries = min(count, 4 * math.comb(n_columns, 2)), {}  # A quarter are pairs.
    while len(queries) < count:
        x, y, *z = rng.choice(n_columns, 2 + len(queries) % 4, replace=False).tolist()
        queries.setdefault(frozenset([x, y, *z]), (x, y, z))
    return list(queries.values())


def microseconds_a_call(test, queries):
    test(*queries[0])
    return 1e6 * seconds(lambda: [test(*query) for query in queries[1:]]) / len(queries[1:])


def compare(name, n_rows, count):
    network = networks.load(name)
    width = min(len(network.dag), MOST_VALUES // n_rows)
    columns = np.random.default_rng(1).permutation(len(network.dag))[:width]
    data = network.sample(n_rows, seed=1, columns=np.sort(columns))
    queries = distinct_queries(data.shape[1], count + 1, np.random.default_rng(1))
    theirs = microseconds_a_call(CIT(data, "gsq"), queries)
    row = {"network": name, "causal-learn µs": theirs}
    for calibration in "auto", "chi2":
        tests = (gsquare.CITest(data, calibration=calibration, n_jobs=1) for _ in range(3))
        ours = min(microseconds_a_call(test, queries) for test in tests)
        row |= {f"{calibration} µs": ours, f"{calibration} ratio": theirs / ours}
    return row


if __name__ == "__main__":
    names = TUNED if "tuned" in sys.argv else UNTUNED
    for n_rows, count in (10_000, 1000), (1_000_000, 200):
        table = show(f"{n_rows:,} rows", [compare(name, n_rows, count) for name in names])
        for column in "auto ratio", "chi2 ratio":
            print(f"geometric mean {column}: {geometric_mean(table[column]):.1f}")

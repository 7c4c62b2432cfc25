"""From samples to a value: each measure against the faster of dit and infomeasure that has it."""

import collections

import dit
import infomeasure as im
import numpy as np

from benchmarks.timing import seconds, show
from gsquare import measures

DISCRETE = {"approach": "discrete"}


def in_dit(measure, data):
    counts = collections.Counter(map(tuple, data.tolist()))
    return measure(dit.Distribution(list(counts), np.array(list(counts.values())) / len(data)))


def contests(n_rows):
    rng = np.random.default_rng(0)
    data, other = rng.integers(0, 4, (2, n_rows, 4))
    x, y, z, _ = data.T
    numbers = rng.normal(size=(min(n_rows, 100_000), 2))
    family = dit.multivariate
    return {
        "entropy": (lambda: measures.entropy({0: x}, 0), lambda: im.entropy(x, **DISCRETE)),
        "MI": (
            lambda: measures.mutual_information({0: x, 1: y}, 0, 1),
            lambda: im.mutual_information(x, y, **DISCRETE),
        ),
        "CMI": (
            lambda: measures.mutual_information(data, 0, 1, 2),
            lambda: im.mutual_information(x, y, cond=z, **DISCRETE),
        ),
        "transfer entropy": (
            lambda: measures.transfer_entropy(x, y),
            lambda: im.transfer_entropy(x, y, **DISCRETE),
        ),
        "total correlation": (
            lambda: measures.total_correlation(data, range(4)),
            lambda: in_dit(family.total_correlation, data),
        ),
        "Kirkwood": (
            lambda: measures.kirkwood(data),
            lambda: in_dit(family.kirkwood_mutual_information, data),
        ),
        "ouroboros": (
            lambda: measures.ouroboros(other),
            lambda: in_dit(family.ouroboros_mutual_information, other),
        ),
        "KSG (up to 100,000 rows)": (
            lambda: measures.cross_mutual_information(numbers, numbers, 0, 1, estimator="ksg"),
            lambda: im.mutual_information(*numbers.T, approach="ksg"),
        ),
    }


if __name__ == "__main__":
    for n_rows, repeats in (1000, 20), (1_000_000, 1):
        rows = []
        for name, (ours, theirs) in contests(n_rows).items():
            elapsed = seconds(ours, repeats + 1)
            rows.append(
                {
                    "measure": name,
                    "ours ms": 1e3 * elapsed,
                    "ratio": seconds(theirs, repeats) / elapsed,
                }
            )
        show(f"{n_rows:,} rows", rows)

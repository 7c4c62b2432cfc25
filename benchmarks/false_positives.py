"""The default's false-positive rate on true independences, cell by cell.

A permutation test rejects at most α of the time, so it is run only in the cells where the
default's rate is low enough that the default could be more than 0.01 below it.
"""

import functools
import itertools
import sys

import numpy as np

import gsquare
from benchmarks import networks
from benchmarks.timing import show

TESTS_A_CELL = 20_000
SIDE = 25  # Each data set has this many X columns and Y columns, all independent given Z.


def stratified_nulls(height, width, n_strata, n_rows, skewed, rng):
    """Data sets and queries. If `skewed`, strata differ in size and in their margins."""

    def law(size, *shape):
        return rng.dirichlet([0.5] * size, shape) if skewed else np.full((*shape, size), 1 / size)

    def column(size):
        bounds = law(size, n_strata).cumsum(axis=1)[:, :-1].T.astype(np.float32)
        draws = rng.random(n_rows, np.float32)
        return sum((draws >= bound[z]).astype(np.int8) for bound in bounds)

    queries = [(x, SIDE + y, [2 * SIDE]) for x in range(SIDE) for y in range(SIDE)]
    for _ in range(TESTS_A_CELL // len(queries)):
        z = rng.choice(n_strata, n_rows, p=law(n_strata))
        yield dict(enumerate([*map(column, [height] * SIDE + [width] * SIDE), z])), queries


def network_nulls(name, n_rows, missing, rng):
    network = networks.load(name)
    queries = network.separations(1000, rng)
    for _ in range(TESTS_A_CELL // 250):
        data = network.sample(n_rows, rng).astype(float)
        data[rng.random(data.shape) < missing] = np.nan
        yield data, [queries[i] for i in rng.choice(len(queries), 250, replace=False)]


def rates(nulls):
    nulls = list(nulls)

    def pvalues(**options):
        return [gsquare.CITest(data, **options).test_many(each).pvalue for data, each in nulls]

    default = pvalues()
    row = {
        "χ² at .05": np.mean(np.array(pvalues(calibration="chi2")) <= 0.05),
        "at .05": np.mean(np.array(default) <= 0.05),
        "at .01": np.mean(np.array(default) <= 0.01),
        "below permutation": np.nan,
    }
    if row["at .05"] < 0.043:
        shuffle, rejected = gsquare.Permutation(1999, stop_after=101), 0
        for (data, queries), p in zip(nulls, default, strict=True):
            close = itertools.compress(queries, p < 0.3)
            rejected += sum(
                gsquare.CITest(data, calibration=shuffle).test_many(close).pvalue <= 0.05
            )
        row["below permutation"] = rejected / np.size(default) - row["at .05"]
    return row


def sparse_grid(rng):
    for strata, n in itertools.product(
        (6, 10, 30, 50, 70, 100), (100, 500, 1000, 5000, 20_000, 100_000)
    ):
        yield {"strata": strata, "n": n} | rates(stratified_nulls(3, 2, strata, n, False, rng))


def shapes(rng):
    sizes = (2, 2), (3, 3), (2, 6), (4, 4), (6, 6)
    for size, strata, n, skewed in itertools.product(
        sizes, (1, 8, 64, 300), (100, 1000, 5000), (False, True)
    ):
        cell = {"table": size, "strata": strata, "n": n, "skewed": skewed}
        yield cell | rates(stratified_nulls(*size, strata, n, skewed, rng))


def lattices(rng):
    """Tables so sparse that G² counts rare events: many levels, or one level and many strays."""

    def nulls(x, y):
        queries = [(i, SIDE + j) for i in range(SIDE) for j in range(SIDE)]
        for _ in range(TESTS_A_CELL // len(queries)):
            yield dict(enumerate(draw() for draw in [x] * SIDE + [y] * SIDE)), queries

    for levels, n in (20, 20), (50, 30), (50, 100), (150, 100), (200, 60), (200, 300):
        column = functools.partial(rng.integers, 0, levels, n)
        yield {"levels": levels, "n": n, "cases": np.nan} | rates(nulls(column, column))
    strays = functools.partial(rng.permutation, np.maximum(np.arange(2000) - 1899, 0))
    for cases in 10, 20, 60, 300:
        outcome = functools.partial(rng.permutation, np.arange(2000) < cases)
        yield {"levels": 101, "n": 2000, "cases": cases} | rates(nulls(strays, outcome))


def ordered_rare(rng):
    """Scales whose extreme levels are rare."""
    laws = {
        "one tail": [0.9, 0.06, 0.025, 0.01, 0.005],
        "both tails": [0.01, 0.04, 0.9, 0.04, 0.01],
        "far level": [0.6, 0.37, *[0.003] * 10],
        "rare binary": [0.97, 0.03],
    }
    queries = [(x, SIDE + y, [2 * SIDE]) for x in range(SIDE) for y in range(SIDE)]

    def nulls(law, n_strata, n):
        for _ in range(TESTS_A_CELL // len(queries)):
            yield (
                np.c_[rng.choice(len(law), (n, 2 * SIDE), p=law), rng.integers(n_strata, size=n)],
                queries,
            )

    for name, strata, n in itertools.product(laws, (1, 8, 64), (100, 1000)):
        yield {"law": name, "strata": strata, "n": n} | rates(nulls(laws[name], strata, n))


def separations(rng):
    for name, n, missing in itertools.product(networks.TUNING, (300, 5000), (0, 0.2)):
        yield {"network": name, "n": n, "missing": missing} | rates(
            network_nulls(name, n, missing, rng)
        )


if __name__ == "__main__":
    for family in sparse_grid, shapes, lattices, ordered_rare, separations:
        if family.__name__ in sys.argv or len(sys.argv) == 1:
            table = show(family.__name__, list(family(np.random.default_rng(2027))))
            print("Worst:", table.iloc[:, -4:].max().round(4).to_dict())

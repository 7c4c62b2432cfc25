"""False positives, power and graphs on weighted and clustered rows."""

import itertools
import sys

import numpy as np

import gsquare
from benchmarks.timing import seconds, show

KINDS = {
    "nominal": lambda v: np.array(list("bdac"))[np.digitize(v, [-0.7, 0, 0.7])],
    "rare": lambda v: v > 1.2,
    "ordered": lambda v: np.digitize(v, [-1.2, -0.4, 0.4, 1.2]),
    "continuous": np.positive,
}


def clustered_noise(n_columns, clusters, correlation, rng):
    shared = rng.normal(size=(n_columns, clusters.max() + 1))[:, clusters]
    return correlation**0.5 * shared + (1 - correlation) ** 0.5 * rng.normal(size=shared.shape)


def null_pvalues(kind, correlation, unequal, weighted, rng, n_clusters=50, side=4):
    """Columns independent given z in a population, from which the sample favours x₀ · y₀."""
    sizes = np.ceil(20 * rng.lognormal(-0.5, 1, n_clusters)).astype(int) if unequal else 20
    clusters = np.repeat(np.arange(n_clusters), sizes)
    z, *noise = clustered_noise(1 + 2 * side, clusters, correlation, rng)
    z = KINDS[kind](z)
    effect = z if kind == "continuous" else np.unique(z, return_inverse=True)[1] % 3 - 1
    latent = 0.5 * effect + np.array(noise)
    chance = np.ones(len(z))
    if weighted:
        chance = 0.15 + 0.85 / (1 + np.exp(-latent[0] * latent[side] - latent[1]))
    rows = rng.random(len(z)) < chance
    data = {j: KINDS[kind](values)[rows] for j, values in enumerate(latent)} | {"z": z[rows]}
    test = gsquare.DiscCITest(data, sampling_weights=1 / chance[rows], clusters=clusters[rows])
    return test.test_many((x, side + y, "z") for x in range(side) for y in range(side)).pvalue


def false_positives(n_datasets=60):
    rng, rows = np.random.default_rng(2027), []
    for kind, correlation in itertools.product(KINDS, (0, 0.3, 0.9)):
        row = {"kind": kind, "correlation": correlation}
        for unequal, weighted in (False, False), (True, False), (True, True):
            pvalues = [
                null_pvalues(kind, correlation, unequal, weighted, rng) for _ in range(n_datasets)
            ]
            row["unequal" * unequal + ", weighted" * weighted or "equal"] = np.mean(
                np.array(pvalues) <= 0.05
            ).round(3)
        rows.append(row)
    show("False positives at α = 0.05, 50 clusters", rows)


def power(n_runs=300):
    rng, rows = np.random.default_rng(2027), []
    for kind in "ordered", "continuous":
        hits = []
        for _ in range(n_runs):
            z, e, f = rng.normal(size=(3, 500))
            z = KINDS[kind](z)
            shift = 0.4 * (z - z.mean())
            data = {"x": KINDS[kind](shift + e), "y": KINDS[kind](shift + f + 0.14 * e), "z": z}
            tests = gsquare.DiscCITest(data), gsquare.DiscCITest(data, clusters=np.arange(500))
            hits.append([test("x", "y", "z") <= 0.05 for test in tests])
        default, design = np.mean(hits, axis=0).round(3)
        rows.append({"kind": kind, "default": default, "one row a cluster": design})
    show("Power at 500 rows", rows)


def graphs(n_runs=10, n_nodes=12):
    """A chain, on 200 clusters of 10 and on independent rows of the same effective number."""
    rng, found = np.random.default_rng(2027), []
    clusters, true = np.repeat(np.arange(200), 10), np.eye(n_nodes, k=1, dtype=bool)
    for _ in range(n_runs):
        weights = rng.lognormal(0, 0.5, len(clusters))
        n_effective = int(len(clusters) / (np.exp(0.25) + 9 * 0.5**2))
        grouped = clustered_noise(n_nodes, clusters, 0.5, rng)
        plain = rng.normal(size=(n_nodes, n_effective))
        for values, j in itertools.product((grouped, plain), range(1, n_nodes)):
            values[j] += 0.5 * values[j - 1]
        design = {"clusters": clusters, "sampling_weights": weights}
        for values, options in (grouped, design), (grouped, {}), (plain, {}):
            edges = np.triu(gsquare.pc(values.T, **options).marks != 0)
            time = seconds(lambda v=values, o=options: gsquare.pc(v.T, **o))
            found.append([np.sum(edges & ~true), np.sum(true & ~edges), 1000 * time])
    means = np.reshape(found, (n_runs, 3, 3)).mean(axis=0).round(2)
    labels = "with the design", "ignoring it", "independent rows"
    fields = "pc", "false edges", "missed", "ms"
    rows = [dict(zip(fields, (a, *b), strict=True)) for a, b in zip(labels, means, strict=True)]
    show("Graphs", rows)


if __name__ == "__main__":
    for part in power, graphs, false_positives:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()

"""DiscCITest: false positives, power, graphs and speed. Name parts to run only those."""

import itertools
import sys
from concurrent.futures import ProcessPoolExecutor

import networkx as nx
import numpy as np

import gsquare
from benchmarks.graphs import errors, true_cpdag
from benchmarks.networks import random_dag
from benchmarks.timing import seconds, show

# Each gives the mean, and the scale of the noise, from conditioners z.
SHAPES = {
    "linear": lambda z: (0.8 * z.sum(axis=0), 0.5),
    "noise scale": lambda z: (z.sum(axis=0), 0.3 + abs(z).mean(axis=0)),
    "sine + square": lambda z: (np.sin(2 * z).sum(axis=0) + z[0] ** 2, 0.5),
    "product": lambda z: (z[0] * z[-1], 0.5),
}
HARDER = {
    "ridge": lambda z: (2 * np.tanh(z.sum(axis=0)), 0.5),
    "bump": lambda z: (3 * np.exp(-(z**2).sum(axis=0) / 2), 0.5),
    "wave": lambda z: (z[0] * np.cos(1.5 * z[-1]) + np.log1p(z[len(z) // 2] ** 2), 0.5),
}
UNTUNED = {
    "cubic": lambda z: (z[0] ** 3 / 4 - z[-1], 0.7),
    "radius": lambda z: (2 * np.sqrt(1 + (z**2).sum(axis=0)), 0.6),
}
ALL_SHAPES = SHAPES | HARDER | UNTUNED
FORMS = (
    "plain",
    "binary X",
    "binary X and Y",
    "discrete Z added",
    "zero-inflated",
    "censored",
    "rounded",
)


def null_sample(shape, n_given, form, n_rows, n_columns, rng):
    """Columns that are independent of each other given the last ones; even ones play X."""
    z = rng.normal(size=(n_given, n_rows))
    mean, scale = ALL_SHAPES[shape](z)
    if form == "discrete Z added":
        level = rng.integers(0, 3, n_rows)
        mean, z = mean * (1 - level / 3) + level, np.vstack([z, level])
    columns = mean + scale * rng.normal(size=(n_columns, n_rows))
    if form.startswith("binary"):
        which = slice(None, None, 2 if form == "binary X" else 1)
        columns[which] = columns[which] > np.median(columns)
    elif form == "zero-inflated":
        columns *= rng.random(columns.shape) < 0.4 / (1 + np.exp(-z[0]))
    elif form == "censored":
        columns = np.maximum(columns, np.quantile(columns, 0.4))
    elif form == "rounded":
        columns = np.round(columns / 0.7) * 0.7
    return np.vstack([columns, z]).T


def false_positive_rate(cell, n_datasets, side=6):
    rng, pvalues = np.random.default_rng(2027), []
    for _ in range(n_datasets):
        data = null_sample(*cell, 2 * side, rng)
        given = range(2 * side, data.shape[1])
        queries = [(2 * x, 2 * y + 1, given) for x in range(side) for y in range(side)]
        pvalues += gsquare.DiscCITest(data, n_jobs=1).test_many(queries).pvalue.tolist()
    return np.mean(np.array(pvalues) <= 0.05)


def false_positives():
    every = 1, 2, 3, 4, 5
    plan = (500, 50, ALL_SHAPES, every), (5000, 12, ALL_SHAPES, every), (50_000, 3, ALL_SHAPES, [3])
    for n_rows, n_datasets, shapes, conditioners in plan:
        cells = list(itertools.product(shapes, conditioners, FORMS, [n_rows]))
        with ProcessPoolExecutor() as pool:
            rates = list(pool.map(false_positive_rate, cells, [n_datasets] * len(cells)))
        by_form = np.reshape(rates, (-1, len(FORMS)))
        rows = [
            {"shape": shape, "Z": n_given} | dict(zip(FORMS, row, strict=True))
            for (shape, n_given, *_), row in zip(cells[:: len(FORMS)], by_form, strict=True)
        ]
        show(f"False positives at α = 0.05, {n_rows:,} rows", rows)
        print(f"mean {np.mean(rates):.3f}, worst {max(rates):.3f}, {np.sum(by_form > 0.08)} over")


def power():
    from causallearn.utils.cit import CIT

    def cut(values, levels):
        return np.searchsorted(np.quantile(values, np.arange(1, levels) / levels), values)

    rng, rows = np.random.default_rng(2027), []
    links = {  # From the noise of X and of Y, and what Z adds to both.
        "linear": lambda e, f, z: (z + e, z + f + 0.127 * e),
        "linear, binary X": lambda e, f, z: (cut(z + e, 2), z + f + 0.17 * e),
        "linear, five-point Y": lambda e, f, z: (z + e, cut(z + f + 0.137 * e, 5)),
        "U shape": lambda e, f, z: (z + e, z + f + 0.2 * e**2),
        "variance only": lambda e, f, z: (z + e, z + f * np.sqrt(0.6 + 0.4 * e**2)),
    }
    for (name, link), n_given in itertools.product(links.items(), range(4)):
        hits = []
        for run in range(1000):
            z, (e, f) = rng.normal(size=(n_given, 500)), rng.normal(size=(2, 500))
            data = np.vstack([*link(e, f, 0.4 * z.sum(axis=0)), z]).T
            tests = [gsquare.DiscCITest(data), CIT(data, "fisherz")]
            tests += [gsquare.DiscCITest(data, statistic="g2")] if run < 200 else []
            found = [test(0, 1, range(2, 2 + n_given)) <= 0.05 for test in tests]
            hits.append([*found, np.nan][:3])
        rates = zip(("default", "Fisher's z", "plain G²"), np.nanmean(hits, axis=0), strict=True)
        rows.append({"dependence": name, "Z": n_given, **dict(rates)})
    show("Power at 500 rows", rows)


def mixed_network(n_nodes, n_rows, rng):
    """A random DAG with nonlinear links, in which about a third of the nodes have three levels."""
    dag, values = random_dag(n_nodes, 2.5, rng), {}
    links = np.positive, np.square, lambda v: np.tanh(2 * v), lambda v: np.sin(2 * v)
    for node in nx.topological_sort(dag):
        total = rng.normal(size=n_rows)
        for parent in dag.predecessors(node):
            effect = links[rng.integers(4)](
                (values[parent] - values[parent].mean()) / values[parent].std()
            )
            total += rng.choice([-1, 1]) * rng.uniform(0.6, 1.2) * effect / effect.std()
        discrete = rng.random() < 1 / 3
        values[node] = np.digitize(total, np.quantile(total, [0.3, 0.7])) if discrete else total
    return dag, np.column_stack([values[node] for node in dag])


def graphs():
    from causallearn.search.ConstraintBased.PC import pc

    rows = []
    for seed in range(5):
        dag, data = mixed_network(20, 5000, np.random.default_rng(seed))
        found = {
            "adaptive": gsquare.pc(data).marks,
            "quantile": gsquare.pc(data, binning="quantile").marks,
            "Fisher's z": pc(data, 0.05, "fisherz", show_progress=False).G.graph,
        }
        rows.append({name: errors(marks, true_cpdag(dag))[0] for name, marks in found.items()})
    print("Mean:", show("SHD for each true edge", rows).mean().round(2).to_dict())


def speed():
    """The queries of textbook PC, as single calls and as a batch, against plain G² on bins."""
    rows = []
    for n_rows in 500, 5000:
        data, queries = mixed_network(12, n_rows, np.random.default_rng(7))[1], []
        test = gsquare.DiscCITest(data)

        def record(*query, test=test, queries=queries):
            queries.append(query)
            return test(*query)

        gsquare.pc(record, repair=False, names=range(12))
        plain = gsquare.DiscCITest(data, statistic="g2")
        theirs = seconds(lambda t=plain, q=queries: t.test_many(q))
        single = seconds(lambda t=test, q=queries: [t(*query) for query in q], 3)
        batch = seconds(lambda t=test, q=queries: t.test_many(q), 3)
        rows.append(
            {"rows": n_rows, "µs a call": 1e6 * single / len(queries)}
            | {"µs in a batch": 1e6 * batch / len(queries)}
            | {"single × plain G²": theirs / single, "batch × plain G²": theirs / batch}
        )
    show("The queries of a search", rows)


if __name__ == "__main__":
    for part in speed, power, graphs, false_positives:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()

"""How close each method's graph is to the truth: SHD for each true edge, and skeleton F1.

The "hidden" family compares `fci` with the true PAG, and also gives the share of arrowheads
that are false (they point at a cause) and unproven (the true PAG lacks them).
Only gsquare's public names are used, so PYTHONPATH can point at another version.
"""

import argparse
import functools
import itertools
from concurrent.futures import ProcessPoolExecutor

import networkx as nx
import numpy as np
import pandas as pd

import gsquare
from benchmarks import generators, networks, peers
from benchmarks.graphs import errors, false_arrowheads, true_cpdag
from benchmarks.timing import show

FIRST_SEED = 101  # Lower seeds are for tuning.
N_HIDDEN = 3
FAMILIES = {
    "discrete": (*networks.TUNING, "andes", "barley", "child", "mildew", "water"),
    **{kind: (kind,) for kind in ("scales", "binary", "mixed", "curved")},
    "gaussian": generators.GAUSSIAN,
    "hidden": ("alarm", "insurance", "child", "random"),
}


def ours(search, **options):
    return lambda frame: peers.timed(lambda: search(frame, n_jobs=1, **options).marks)


def miic(frame):
    import pyagrum

    pyagrum.setNumberOfThreads(1)  # The networks already run side by side.
    return peers.pyagrum_miic(frame)


ANY_DATA = {
    "gsquare": ours(gsquare.pc),
    "no-repair": ours(gsquare.pc, repair=False),
    "boss": peers.andrey_boss,
    "ges": peers.andrey_ges,
    "andrey-pc": peers.andrey_pc,
    "tabu": peers.bnlearn_tabu,
}
CATEGORIES = ANY_DATA | {
    "causal-learn": peers.causallearn_pc,
    # With its default of 5 conditioners, one run on hailfinder takes several minutes.
    "pgmpy": lambda frame: peers.pgmpy_pc(frame, 2 if "Scenario" in frame else 5),
    "miic": miic,
}
HIDDEN_CAUSES = {
    "gsquare": ours(gsquare.fci),
    "no-repair": ours(gsquare.fci, repair=False),
    "causal-learn": peers.causallearn_fci,
}
METHODS = {"discrete": CATEGORIES, "hidden": HIDDEN_CAUSES}


@functools.cache
def with_hidden_causes(name, seed):
    """A network, some of its nodes that have several children, and the PAG without them."""
    network = networks.random_network(30, seed) if name == "random" else networks.load(name)
    causes = [node for node, children in network.dag.out_degree if children > 1]
    hidden = np.random.default_rng(seed).choice(causes, N_HIDDEN, replace=False).tolist()
    return network, hidden, gsquare.fci(gsquare.Oracle(network.dag, hidden)).marks


def ancestry(name, seed, columns):
    """[a, b] is whether a is a cause of b, direct or not."""
    closure = nx.transitive_closure_dag(with_hidden_causes(name, seed)[0].dag)
    return nx.to_numpy_array(closure, list(columns), weight=None) > 0


def sample(family, name, n_rows, seed):
    """A frame, and the true marks."""
    if family == "hidden":
        network, hidden, pag = with_hidden_causes(name, seed)
        return network.frame(n_rows, seed).drop(columns=hidden), pag
    if family == "discrete":
        return networks.load(name).frame(n_rows, seed), named_cpdag(name)
    generate = generators.gaussian if family == "gaussian" else generators.additive
    dag, frame = generate(name, n_rows, seed)
    return frame, true_cpdag(dag)


@functools.cache
def named_cpdag(name):
    return true_cpdag(networks.load(name).dag)


def measure(settings, job):
    (family, name), rows = job, []
    methods = METHODS.get(family, ANY_DATA)
    sizes = settings.rows or ((1000, 10_000) if family == "hidden" else (500, 5000))
    for seed, n_rows in itertools.product(range(FIRST_SEED, FIRST_SEED + settings.seeds), sizes):
        frame, truth = sample(family, name, n_rows, seed)
        for method in filter(methods.__contains__, settings.methods):
            seconds, marks = methods[method](frame)
            (shd, f1), (false, heads) = errors(marks, truth), false_arrowheads(marks, truth)
            refuted = (
                ((marks == 1) & ancestry(name, seed, frame)).sum() if family == "hidden" else 0
            )
            case = {"family": family, "network": name, "n": n_rows, "seed": seed, "method": method}
            rows.append(
                case
                | {
                    "SHD": shd,
                    "F1": f1,
                    "s": seconds,
                    "false": refuted,
                    "unproven": false,
                    "heads": heads,
                }
            )
    print(family, name, "done", flush=True)
    return rows


def report(results):
    for score in "SHD", "F1":
        table = results.pivot_table(score, ["family", "network", "n"], "method", sort=False)
        show(score, table.round(3).reset_index())
    for score in "SHD", "F1", "s":
        table = results.pivot_table(score, "family", "method", sort=False)
        show(f"Mean {score}", table.round(3).reset_index())
    if len(hidden := results[results.family == "hidden"]):
        totals = hidden.groupby("method")[["false", "unproven", "heads"]].sum()
        totals["share"] = (totals["false"] / totals["heads"]).round(3)
        totals["share unproven"] = (totals["unproven"] / totals["heads"]).round(3)
        show("False arrowheads with hidden causes", totals.reset_index())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--methods", nargs="+", choices=CATEGORIES, default=list(CATEGORIES))
    parser.add_argument("--networks", nargs="+", help="only these, of the families' networks")
    parser.add_argument("--rows", nargs="+", type=int, help="in place of each family's sizes")
    parser.add_argument("--seeds", type=int, default=5, help=f"how many, from {FIRST_SEED} up")
    parser.add_argument("--jobs", type=int, help="processes; by default one for each core")
    parser.add_argument("--csv", help="a file for each run's results")
    settings = parser.parse_args()
    jobs = [
        (family, name)
        for family in settings.families
        for name in FAMILIES[family]
        if not settings.networks or name in settings.networks
    ]
    with ProcessPoolExecutor(settings.jobs) as pool:
        found = pool.map(functools.partial(measure, settings), jobs)
        results = pd.DataFrame(itertools.chain.from_iterable(found))
    if results.empty:
        parser.error("none of those methods and networks belongs to those families")
    if settings.csv:
        results.to_csv(settings.csv, index=False)
    report(results)

"""What each command does, once its arguments are parsed."""

import csv
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from gsquare._compiler import starting_numba
from gsquare._names import Names
from gsquare.citest.discrete import CITest
from gsquare.citest.mixed import suitable_test
from gsquare.cli.datasets import open_data
from gsquare.cli.output import Draw, as_text, encode, scan_figure, with_named_marks
from gsquare.data.codebook import Codebook
from gsquare.data.readers.files import Choose
from gsquare.data.readers.options import ReadOptions
from gsquare.data.stored.lazy import LazyTable
from gsquare.data.table import check_width
from gsquare.discovery.bootstrap import bootstrap, with_frequencies
from gsquare.discovery.check import check_graph
from gsquare.discovery.compare import compare as compare_graphs
from gsquare.discovery.fci import fci
from gsquare.discovery.pc import pc
from gsquare.graph.files import as_dag, gather_knowledge, read_graph, read_knowledge
from gsquare.graph.graph import Graph, listed
from gsquare.graph.writing import replace_file

Flags = dict[str, Any]
_ROW_FLAGS = "weights", "sampling_weights", "clusters"
_MOST_LISTED = 30  # Columns named in the remark on missing values, to keep it to a few lines.
_READING_FLAGS = "sep", "header", "na", "keep", "decimal", "case", "encoding", "sheet"
_TEST_FIELDS = [
    "x",
    "y",
    "z",
    "n",
    "statistic",
    "dof",
    "pvalue",
    "bits",
    "calibration",
    "component",
    "sign",
]


def remark(text: str) -> None:
    click.echo(text, err=True)


def _names(flags: Flags, flag: str, known: Sequence[Any]) -> list[str]:
    """A flag's columns, whether it was repeated or given a list with commas."""
    return [name for given in flags[flag] for name in _listed(given, known)]


def _listed(text: str, known: Sequence[Any]) -> list[str]:
    return [text.strip()] if text in known else _split(text)


def _split(text: str) -> list[str]:
    """Parse "A,B,C". An item that holds a comma goes in double quotes."""
    return [item.strip() for item in next(csv.reader([text], skipinitialspace=True))]


def _parse_order(text: str) -> tuple[str, list[str]]:
    """Parse "COLUMN=A,B,C". A label that holds a comma goes in double quotes."""
    name, _, labels = text.partition("=")
    if not labels:
        raise ValueError(f"Expected --ordered as COLUMN=lowest,...,highest, not {text!r}.")
    return name.strip(), _split(labels)


def load(flags: Flags, needed: Choose | None = None) -> CITest:
    """The test on the file's `needed` columns, or on all that the flags choose."""

    def wanted(names: list[str]) -> list[str]:
        find = Names(names).find_all
        find(list(orders))
        chosen = set(find((needed and needed(names)) or _names(flags, "columns", names) or names))
        chosen -= set(find(_names(flags, "drop", names)))
        for kind in "continuous", "categorical":
            kinds[kind] += [names[j] for j in find(_names(flags, kind, names)) if j in chosen]
        return [names[j] for j in sorted(chosen.union(*(find(flags[name]) for name in _ROW_FLAGS)))]

    orders = dict(map(_parse_order, flags["ordered"]))
    kinds: dict[str, list[str]] = {"continuous": [], "categorical": []}
    reading: Flags = {name: flags[name] for name in _READING_FLAGS} | kinds
    with starting_numba():
        table = open_data(flags, ReadOptions(**reading, from_command=True), wanted)
    check_width(len(table.names), 2)
    options = {name: flags[name] for name in ("statistic", "missing", "calibration", "n_jobs")}
    options |= {name: flags[name] for name in _ROW_FLAGS[1:]}
    options["ordered"] = {name: own for name, own in orders.items() if name in table.names.labels}
    binning = {**kinds, "binning": flags["binning"]}
    test = suitable_test(table, **options, **{name: each for name, each in binning.items() if each})
    remark(f"{test.n_rows:,} rows, {len(test.names):,} columns.")
    if not (isinstance(table, LazyTable) and table.wide):  # A wide table is not read yet.
        _describe(test.counter.data)
    if test.binned:
        remark(f"Continuous: {listed(test.binned)}.")
    return test


def _describe(data: Codebook) -> None:
    names, gaps = data.names.labels, np.flatnonzero(data.has_missing).tolist()
    if listed := [f"{names[j]} ({data.totals_of(j)[-1]:,})" for j in gaps[:_MOST_LISTED]]:
        remark(f"Missing values: {', '.join(listed)}{', ...' if gaps[_MOST_LISTED:] else '.'}")


def deliver(
    flags: Flags, table: pd.DataFrame, graph: Graph | None = None, draw: Draw | None = None
) -> None:
    saved = with_named_marks(table, graph) if graph else table
    paths: Sequence[Path] = flags["output"]
    contents = [encode(path.suffix.lower(), saved, graph, draw) for path in paths]
    for path, content in zip(paths, contents, strict=True):
        replace_file(path, content)
    click.echo(as_text(table))


def search(algorithm: Any, flags: Flags) -> None:
    gather = functools.partial(
        gather_knowledge, flags["knowledge"], flags["forbid"], flags["require"]
    )
    gather([[tier] for tier in dict.fromkeys(flags["tier"])])  # Fails before a long read.
    test = load(flags)
    knowledge = gather([_listed(tier, test.names) for tier in flags["tier"]])
    if flags["bootstrap"]:
        test.rows("--bootstrap")  # Fails before the search if the rows are not in memory.
    settings = {name: flags[name] for name in ("alpha", "max_depth", "repair")}
    settings |= {"knowledge": knowledge}
    graph = (pc if algorithm == "pc" else fci)(test, **settings)
    for sentence in graph.notes[bool(test.binned) :]:
        remark(sentence)
    if flags["bootstrap"]:
        shares = bootstrap(test, flags["bootstrap"], algorithm=algorithm, **settings)
        graph.edges = with_frequencies(graph.edges, shares)
    table = graph.to_frame()
    if flags["bootstrap"] and not graph.edges:  # An empty table keeps the same columns.
        table = table.reindex(columns=[*table.columns[:-1], "frequency", "forward", "given"])
    deliver(flags, table, graph, graph.plot)


def test(flags: Flags) -> None:
    x, y = flags["x"], flags["y"]
    loaded = load(flags, lambda names: [x, y, *_names(flags, "given", names)])
    results = loaded.test_many([(x, y, _names(flags, "given", loaded.names))])
    deliver(flags, results.to_frame()[_TEST_FIELDS])


def scan(flags: Flags) -> None:
    loaded = load(flags)
    results = loaded.scan(flags["target"], _names(flags, "given", loaded.names))
    table = results.top(flags["top"], flags["adjust"])[[*_TEST_FIELDS, "adjusted"]]
    deliver(flags, table, draw=functools.partial(scan_figure, results))


def check(flags: Flags) -> bool:
    dag = as_dag(read_graph(flags["graph"]))
    hidden = _names(flags, "hidden", list(dag))
    loaded = load(flags, lambda _: [node for node in dag if node not in hidden])
    verdict = check_graph(dag, loaded, flags["alpha"], hidden=hidden)
    remark(repr(verdict).splitlines()[0])
    deliver(flags, verdict.violations)
    return verdict.rejected


def compare(graph: Path, truth: Path, knowledge: Path | None) -> None:
    known = read_knowledge(knowledge) if knowledge else None
    scores = compare_graphs(read_graph(graph), read_graph(truth), known)
    click.echo(as_text(pd.DataFrame([vars(scores)])))

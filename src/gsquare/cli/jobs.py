"""What each command does, once its arguments are parsed."""

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from gsquare.citest.base import BaseTest
from gsquare.citest.mixed import suitable_test
from gsquare.cli.files import Dialect, read_file
from gsquare.cli.graph_files import read_dag, read_knowledge
from gsquare.cli.labels import Spelling
from gsquare.cli.output import as_text, encode, replace_file, with_named_marks
from gsquare.data.names import Names
from gsquare.data.sources import MISSING
from gsquare.discovery.algorithms import fci, pc
from gsquare.discovery.bootstrap import bootstrap
from gsquare.discovery.check import check_graph
from gsquare.discovery.graph import Findings, Graph

Flags = dict[str, Any]
_TEST_FIELDS = ["x", "y", "z", "n", "statistic", "dof", "pvalue", "bits", "calibration"]


def remark(text: str) -> None:
    click.echo(text, err=True)


def _names(flags: Flags, flag: str, known: Sequence[Any]) -> list[str]:
    """A flag's columns, whether it was repeated or given a list with commas."""
    parts = ([given] if given in known else given.split(",") for given in flags[flag])
    return [name.strip() for part in parts for name in part]


def load(flags: Flags, needed: Sequence[str] | None = None) -> BaseTest:
    """The test on the file's `needed` columns, or on all that the flags choose."""

    def wanted(names: list[str]) -> list[str]:
        find = Names(names).find_all
        chosen = set(find(needed or _names(flags, "columns", names) or names))
        chosen -= set(find(_names(flags, "drop", names)))
        for kind in "continuous", "categorical":
            kinds[kind] += [names[j] for j in find(_names(flags, kind, names)) if j in chosen]
        return [names[j] for j in sorted(chosen.union(find(flags["weights"])))]

    kinds: dict[str, list[str]] = {"continuous": [], "categorical": []}
    dialect = Dialect(**{field.name: flags[field.name] for field in dataclasses.fields(Dialect)})
    spelling = Spelling(flags["na"], flags["decimal"], flags["case"], kinds["categorical"])
    table = read_file(flags["file"], dialect, spelling, wanted)
    options = {name: flags[name] for name in ("weights", "missing", "calibration", "n_jobs")}
    test = suitable_test(table, **options, **{kind: each for kind, each in kinds.items() if each})
    n_rows = len(next(iter(table.values())).codes)
    remark(f"{n_rows:,} rows, {len(test.names):,} columns.")
    gaps = {name: np.count_nonzero(column.codes == MISSING) for name, column in table.items()}
    if listed := [f"{name} ({count:,})" for name, count in gaps.items() if count]:
        remark(f"Missing values: {', '.join(listed)}.")
    for name, column in table.items():
        if name in test.names and name not in test.binned and 2 * len(column.labels) > n_rows > 50:
            remark(f"{name} has {len(column.labels):,} labels. If it is an identifier, --drop it.")
    for sentence in Findings(binned=test.binned).sentences():
        remark(sentence)
    return test


def deliver(flags: Flags, table: pd.DataFrame, graph: Graph | None = None) -> None:
    saved = with_named_marks(table, graph) if graph else table
    paths: Sequence[Path] = flags["output"]
    contents = [encode(path.suffix.lower(), saved, graph) for path in paths]
    for path, content in zip(paths, contents, strict=True):
        replace_file(path, content)
    click.echo(as_text(table))


def search(algorithm: Any, flags: Flags) -> None:
    knowledge = read_knowledge(flags["knowledge"], flags["forbid"], flags["require"], flags["tier"])
    test = load(flags)
    settings = {name: flags[name] for name in ("alpha", "max_depth", "repair")}
    settings |= {"knowledge": knowledge, "progress": sys.stderr.isatty()}
    graph = (pc if algorithm == "pc" else fci)(test, **settings)
    for sentence in dataclasses.replace(graph.findings, binned=()).sentences():
        remark(sentence)
    table = graph.to_frame()
    if flags["bootstrap"]:
        shares = bootstrap(test, flags["bootstrap"], algorithm=algorithm, **settings)
        ends = [test.columns.find_all(table[end].tolist()) for end in ("source", "target")]
        table.insert(5, "frequency", shares.adjacent[tuple(ends)])
        table.insert(6, "forward", shares.directed[tuple(ends)])
    deliver(flags, table, graph)


def test(flags: Flags) -> None:
    given = _names(flags, "given", ())
    results = load(flags, [flags["x"], flags["y"], *given]).test_many(
        [(flags["x"], flags["y"], given)]
    )
    deliver(flags, results.to_frame()[_TEST_FIELDS])


def scan(flags: Flags) -> None:
    loaded = load(flags)
    results = loaded.scan(flags["target"], _names(flags, "given", loaded.names))
    table = results.to_frame().assign(adjusted=results.adjust(flags["adjust"]))
    table = table.sort_values("log_pvalue", kind="stable")[[*_TEST_FIELDS, "adjusted"]]
    deliver(flags, table.head(flags["top"] or len(table)))


def check(flags: Flags) -> bool:
    dag = read_dag(flags["graph"])
    hidden = _names(flags, "hidden", list(dag))
    loaded = load(flags, [node for node in dag if node not in hidden])
    verdict = check_graph(dag, loaded, flags["alpha"], hidden=hidden)
    remark(repr(verdict).splitlines()[0])
    deliver(flags, verdict.violations)
    return verdict.rejected

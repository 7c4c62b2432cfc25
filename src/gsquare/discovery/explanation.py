"""Turns a finished search into a `Graph`."""

import numpy as np

from gsquare.discovery.constraint.skeleton import Skeleton
from gsquare.discovery.guards.noticed import Noticed
from gsquare.discovery.problem import Problem, as_queries
from gsquare.discovery.record import Reasons, SearchRecord
from gsquare.graph.cpdag import POINTEDNESS, Marks
from gsquare.graph.dag import DAG
from gsquare.graph.graph import Edge, Findings, Graph, Kind


def assemble(
    problem: Problem,
    skeleton: Skeleton,
    noticed: Noticed,
    dag: DAG | None,
    kind: Kind,
    marks: Marks,
    reasons: Reasons,
) -> Graph:
    names, columns = problem.labels, problem.columns.tolist()
    pairs = [(a, b) for a, around in enumerate(marks) for b in around if columns[a] < columns[b]]
    pairs.sort(key=lambda pair: (columns[pair[0]], columns[pair[1]]))
    questions = [(a, b, skeleton.given(a, b)) for a, b in pairs]
    edges, outcomes = [], problem.tester.test(as_queries(questions))
    weights = np.exp(outcomes.log_p).tolist(), np.maximum(outcomes.bits_corrected, 0).tolist()
    for (a, b, given), pvalue, bits, sign in zip(
        questions, *weights, outcomes.sign.tolist(), strict=True
    ):
        if POINTEDNESS[marks[a][b]] > POINTEDNESS[marks[b][a]]:
            a, b = b, a
        context = tuple(map(names.__getitem__, given))
        edges.append(
            Edge(names[a], names[b], marks[a][b], marks[b][a], bits, pvalue, context, sign)
        )
    findings = _findings(problem, noticed)
    uninformative = np.flatnonzero(outcomes.n_informative == 0).tolist() if dag else []
    underpowered = {frozenset(pairs[i]) for i in uninformative}
    record = SearchRecord(problem, skeleton, noticed, dag, reasons, findings, underpowered)
    return Graph(problem.names, kind, edges, findings, record)


def _findings(problem: Problem, noticed: Noticed) -> Findings:
    if not problem.test:
        return Findings()
    names, (functions, copies), data = problem.labels, noticed.redundancy, problem.test.counter.data
    aside = {names[node] for node in noticed.identifiers}
    unordered = (problem.names.labels[j] for j in np.flatnonzero(data.unordered))
    return Findings(
        copies={names[copy]: names[first] for copy, first in (noticed.stand_ins or copies).items()},
        functions=[
            (names[a], names[b])
            for a, b in sorted(functions)
            if (b, a) not in functions and not {a, b} & copies.keys()
        ],
        missingness={
            names[a]: tuple(names[b] for b in drivers) for a, drivers in noticed.drivers.items()
        },
        binned=problem.test.binned,
        unordered=tuple(name for name in unordered if name not in aside),
        identifiers=tuple(name for name in problem.names.labels if name in aside),
    )

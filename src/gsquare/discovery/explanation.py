"""Turns a finished search into a `Graph` that can explain each pair."""

import math
from collections.abc import Hashable

import numpy as np

from gsquare.discovery.adjacencies import Noticed
from gsquare.discovery.constraint.skeleton import Skeleton
from gsquare.discovery.problem import Problem, as_queries
from gsquare.graph.cpdag import ARROW, CIRCLE, TAIL, Marks, Reason
from gsquare.graph.graph import MARK_NAMES, Edge, Findings, Graph, Kind

_POINTEDNESS = {TAIL: 0, CIRCLE: 1, ARROW: 2}
Reasons = dict[tuple[int, int], Reason]


def assemble(
    problem: Problem,
    skeleton: Skeleton,
    noticed: Noticed,
    kind: Kind,
    marks: Marks,
    reasons: Reasons,
) -> Graph:
    names, columns, forbidden = problem.labels, problem.columns, problem.constraints.forbidden
    unknown = CIRCLE if kind == "pag" else TAIL
    for copy, original in noticed.stand_ins.items():
        if original not in marks[copy] and not (
            forbidden[copy, original] and forbidden[original, copy]
        ):
            for a, b in (copy, original), (original, copy):
                marks[a][b] = ARROW if forbidden[a, b] else unknown
    pairs = [(a, b) for a, around in enumerate(marks) for b in around if columns[a] < columns[b]]
    pairs.sort(key=lambda pair: (columns[pair[0]], columns[pair[1]]))
    questions = [(a, b, skeleton.given(a, b)) for a, b in pairs]
    edges, outcomes = [], problem.tester.test(as_queries(questions))
    weights = np.exp(outcomes.log_p).tolist(), np.maximum(outcomes.bits_corrected, 0).tolist()
    for (a, b, given), pvalue, bits in zip(questions, *weights, strict=True):
        if _POINTEDNESS[marks[a][b]] > _POINTEDNESS[marks[b][a]]:
            a, b = b, a
        context = tuple(names[node] for node in given)
        edges.append(Edge(names[a], names[b], marks[a][b], marks[b][a], bits, pvalue, context))
    functions, copies = noticed.redundancy
    findings = Findings(
        copies={names[copy]: names[original] for copy, original in copies.items()},
        functions=[
            (names[a], names[b])
            for a, b in sorted(functions)
            if (b, a) not in functions and not {a, b} & copies.keys()
        ],
        missingness={
            names[a]: tuple(names[b] for b in drivers) for a, drivers in noticed.drivers.items()
        },
        binned=problem.test.binned if problem.test else (),
    )
    explain = Record(problem, skeleton, noticed.stand_ins, reasons).explain
    return Graph(problem.names, kind, edges, findings, explain)


class Record:
    """What a search learned about each pair, without its data."""

    def __init__(
        self, problem: Problem, skeleton: Skeleton, stand_ins: dict[int, int], reasons: Reasons
    ) -> None:
        self._names, self._alpha, self._constraints = (
            problem.labels,
            problem.alpha,
            problem.constraints,
        )
        self._skeleton, self._stand_ins, self._reasons = skeleton, stand_ins, reasons

    def explain(self, first: Hashable, second: Hashable, edge: Edge | None) -> str:
        a, b = self._names.index(first), self._names.index(second)
        sentences = self._why_present(a, b, edge) if edge else [self._why_absent(a, b)]
        for node in a, b:
            if node in self._stand_ins:
                original = self._names[self._stand_ins[node]]
                sentences.append(
                    f"{self._names[node]} is a copy of {original}, which stands for both."
                )
        return " ".join([*sentences, self._skeleton.remarks.get(frozenset((a, b)), "")]).strip()

    def _given(self, a: int, b: int) -> str:
        given = ", ".join(str(self._names[node]) for node in self._skeleton.given(a, b))
        return f"given {given or 'nothing'}"

    def _why_absent(self, a: int, b: int) -> str:
        start = f"No edge between {self._names[a]} and {self._names[b]}"
        forbidden, pvalue = self._constraints.forbidden, math.exp(self._skeleton.log_p[a, b])
        if forbidden[a, b] and forbidden[b, a]:
            return f"{start}: it is forbidden."
        if self._skeleton.untested[a, b]:
            return f"{start}: they could not be tested, as no rows show both of them varying."
        if pvalue > self._alpha:
            verdict = f"p = {pvalue:.3g} > {self._alpha:g}"
            return f"{start}: they are independent {self._given(a, b)} ({verdict})."
        if frozenset((a, b)) in self._skeleton.remarks:
            return f"{start}: {self._given(a, b)}, the evidence is weak (p = {pvalue:.3g})."
        if {a, b} & self._stand_ins.keys():
            return f"{start}."
        return f"{start}: one direction is forbidden, and the other would close a cycle."

    def _why_present(self, a: int, b: int, edge: Edge) -> list[str]:
        required = self._constraints.required
        cause = (
            "it is required" if required[a, b] or required[b, a] else "the test found dependence"
        )
        bits = "" if math.isnan(edge.bits) else f", {edge.bits:.3g} bits"
        sentences = [
            f"{edge}: {cause}. The largest p was {edge.pvalue:.3g}{bits}, {self._given(a, b)}."
        ]
        for start, end in (a, b), (b, a):
            if (start, end) in self._reasons:
                text, nodes = self._reasons[start, end]
                mark = edge.source_mark if self._names[end] == edge.source else edge.target_mark
                because = text.format(*(self._names[node] for node in nodes))
                sentences.append(f"The {MARK_NAMES[mark]} at {self._names[end]}: {because}.")
        return sentences if len(sentences) > 1 else [*sentences, "Nothing settles its direction."]

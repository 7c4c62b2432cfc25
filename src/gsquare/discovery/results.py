"""Turns a finished search into a `Graph`."""

import math
from collections.abc import Hashable

from gsquare.discovery.graph import MARK_NAMES, Edge, Findings, Graph, Kind
from gsquare.discovery.pag import ARROW, CIRCLE, TAIL
from gsquare.discovery.pattern import Reason
from gsquare.discovery.search import Search

_POINTEDNESS = {TAIL: 0, CIRCLE: 1, ARROW: 2}


def assemble(
    search: Search,
    kind: Kind,
    marks: list[dict[int, int]],
    reasons: dict[tuple[int, int], Reason],
    unknown: int,
) -> Graph:
    """`marks[a][b]` is the mark at a; `unknown` is the mark that says nothing."""
    names, columns, skeleton = search.names, search.inquiry.columns, search.skeleton
    forbidden = search.constraints.forbidden
    for copy, original in search.aside.items():
        if original not in marks[copy] and not (
            forbidden[copy, original] and forbidden[original, copy]
        ):
            for a, b in (copy, original), (original, copy):
                marks[a][b] = ARROW if forbidden[a, b] else unknown
    pairs = [(a, b) for a, around in enumerate(marks) for b in around if columns[a] < columns[b]]
    pairs.sort(key=lambda pair: (columns[pair[0]], columns[pair[1]]))
    questions = [(a, b, skeleton.given(a, b)) for a, b in pairs]
    edges = []
    for (a, b, given), (pvalue, bits) in zip(
        questions, search.inquiry.measure(questions), strict=True
    ):
        if _POINTEDNESS[marks[a][b]] > _POINTEDNESS[marks[b][a]]:
            a, b = b, a
        context = tuple(names[node] for node in given)
        edges.append(Edge(names[a], names[b], marks[a][b], marks[b][a], bits, pvalue, context))
    findings = Findings(
        copies={names[copy]: names[original] for copy, original in search.copies.items()},
        functions=[
            (names[a], names[b])
            for a, b in sorted(search.functions)
            if (b, a) not in search.functions and not {a, b} & search.copies.keys()
        ],
        missingness={
            names[a]: tuple(names[b] for b in drivers) for a, drivers in search.drivers.items()
        },
        binned=search.source.binned,
    )
    return Graph(search.source.names, kind, edges, findings, Record(search, reasons).explain)


class Record:
    """What a search learned about each pair, without its data."""

    def __init__(self, search: Search, reasons: dict[tuple[int, int], Reason]) -> None:
        self._names, self._alpha = search.names, search.inquiry.alpha
        self._skeleton, self._remarks, self._aside = search.skeleton, search.remarks, search.aside
        self._constraints, self._reasons = search.constraints, reasons

    def explain(self, first: Hashable, second: Hashable, edge: Edge | None) -> str:
        a, b = self._names.index(first), self._names.index(second)
        sentences = self._why_present(a, b, edge) if edge else [self._why_absent(a, b)]
        for node in a, b:
            if node in self._aside:
                original = self._names[self._aside[node]]
                sentences.append(
                    f"{self._names[node]} is a copy of {original}, which stands for both."
                )
        return " ".join([*sentences, self._remarks.get(frozenset((a, b)), "")]).strip()

    def _given(self, a: int, b: int) -> str:
        given = ", ".join(str(self._names[node]) for node in self._skeleton.given(a, b))
        return f"given {given or 'nothing'}"

    def _why_absent(self, a: int, b: int) -> str:
        start = f"No edge between {self._names[a]} and {self._names[b]}"
        forbidden, pvalue = self._constraints.forbidden, math.exp(self._skeleton.log_p[a, b])
        if forbidden[a, b] and forbidden[b, a]:
            return f"{start}: it is forbidden."
        if pvalue > self._alpha:
            verdict = f"p = {pvalue:.3g} > {self._alpha:g}"
            return f"{start}: they are independent {self._given(a, b)} ({verdict})."
        if frozenset((a, b)) in self._remarks:
            return f"{start}: {self._given(a, b)}, the evidence is weak (p = {pvalue:.3g})."
        if {a, b} & self._aside.keys():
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

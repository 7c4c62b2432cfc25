"""Explains each pair of a learned graph, and says how well the graph fits."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from gsquare._jit import Ints
from gsquare.citest.outcomes import Outcomes
from gsquare.citest.power import Power
from gsquare.data.dataset import Dataset
from gsquare.discovery.constraint.skeleton import Skeleton
from gsquare.discovery.guards.noticed import Noticed
from gsquare.discovery.problem import Problem, as_queries
from gsquare.graph.cpdag import Reason
from gsquare.graph.dag import DAG
from gsquare.graph.graph import MARK_NAMES, Edge, Findings, Record

Reasons = dict[tuple[int, int], Reason]
# The check of fit tests this many non-adjacent pairs. More find more misfit, and take longer. On a
# tall table it tests fewer, so as to read about _ROWS_FOR_FIT rows in all.
_FEWEST_FOR_FIT, _PAIRS_FOR_FIT = 10, 200
_ROWS_FOR_FIT = 10**7
_LOG_CONTRADICTED = math.log(1e-3)  # The check's Bonferroni level. A higher one warns more often.
_PAIRS_KEPT = 5000  # Tested before pickling. More can be explained later, but pickling is slower.
_SURVEY_LIKE_WEIGHT = 20  # A mean weight that counts seldom reach, and survey weights usually do.


def _remarks_on_weights(problem: Problem) -> list[str]:
    data = problem.test.counter.data if problem.test else None
    if data is None or data.total_weight < _SURVEY_LIKE_WEIGHT * data.n_rows:
        return []
    return [
        f"The weights make {data.n_rows:,} rows count as {data.total_weight:,} observations. If "
        "they are survey weights and not counts, pass them as sampling_weights."
    ]


class SearchRecord(Record):
    """The record of a search. A score leaves most pairs untested, so those are tested on demand.

    That needs the data. Before a record is pickled, or if the data is not in memory, it tests the
    most dependent pairs and drops its reference to the data.
    """

    def __init__(
        self,
        problem: Problem,
        skeleton: Skeleton,
        noticed: Noticed,
        dag: DAG | None,
        reasons: Reasons,
        findings: Findings,
        underpowered: set[frozenset[int]],  # The pairs whose reported test lacked power.
    ) -> None:
        self._names, self._alpha = problem.labels, problem.alpha
        self._constraints, self._skeleton, self._noticed = problem.constraints, skeleton, noticed
        self._dag, self._reasons, self._underpowered = dag, reasons, underpowered
        kinds = findings.kinds(problem.names.labels) if problem.test else []
        self._notes = kinds + findings.sentences() + _remarks_on_weights(problem)
        # A search without a DAG has tested every pair, so it needs no data and has no fit to check.
        self._problem = problem if dag else None
        # The tests of what the DAG implies, for pairs that the search separated by another set.
        self._implied: dict[frozenset[int], tuple[list[int], float]] = {}
        self._fit: list[str] | None = None if dag else []  # None until the fit is checked.
        if problem.test and not isinstance(problem.test.counter.data, Dataset):
            self.notes()
            self._problem = None

    def __getstate__(self) -> dict[str, Any]:
        self.notes()
        self._test(self._open_pairs()[:_PAIRS_KEPT])
        return vars(self) | {"_problem": None}

    def _open_pairs(self) -> Ints:
        """The pairs without an edge, each node's most dependent first."""
        skeleton = self._skeleton
        rank = np.argsort(skeleton.likely, axis=1)
        pairs = np.argwhere(np.triu(~skeleton.adjacent & ~skeleton.barred))
        return pairs[np.argsort(np.minimum(rank, rank.T)[tuple(pairs.T)], kind="stable")]

    def _test(self, pairs: Ints) -> None:
        """Test each pair given the set that separates it in the DAG."""
        problem, skeleton, dag = self._problem, self._skeleton, self._dag
        if not (problem and problem.test and dag):
            return
        implied, connected = dag.separator(), dag.connected()
        questions = [(a, b, implied(a, b) if connected[a, b] else []) for a, b in pairs.tolist()]
        outcomes = problem.tester.test(queries := as_queries(questions))
        (large,) = np.nonzero(outcomes.log_p > problem.log_alpha)
        asked = queries[large].renumbered(problem.columns)
        answers = Outcomes(outcomes.records[large])
        weak = large[Power(problem.test).underpowered(asked, answers)] if len(large) else large
        for i, (a, b, given) in enumerate(questions):
            if skeleton.log_p[a, b] > skeleton.log_alpha:
                if not skeleton.barred[a, b]:  # Or else missing values account for the dependence.
                    self._implied[frozenset((a, b))] = given, outcomes.log_p[i]
                continue
            skeleton.note((a, b, given), outcomes.log_p[i])
            skeleton.untested[a, b] = skeleton.untested[b, a] = not (
                given or outcomes.n_informative[i]
            )
            if outcomes.log_p[i] > problem.log_alpha and (
                i in weak or not outcomes.n_informative[i]
            ):
                self._underpowered.add(frozenset((a, b)))

    def notes(self) -> list[str]:
        if self._fit is None:
            n_rows = self._problem.test.n_rows if self._problem and self._problem.test else 1
            affordable = min(max(_ROWS_FOR_FIT // n_rows, _FEWEST_FOR_FIT), _PAIRS_FOR_FIT)
            self._test(pairs := self._open_pairs()[:affordable])
            tests = [self._implied_test(a, b) for a, b in pairs.tolist()]
            log_p = np.array([test[1] for test in tests])
            self._fit = []
            if count := np.sum(log_p + math.log(max(len(pairs), 1)) < _LOG_CONTRADICTED):
                (a, b), (given, _) = pairs[log_p.argmin()].tolist(), tests[log_p.argmin()]
                self._fit.append(
                    f"The graph fits the data badly: {count} of the {len(pairs)} independences "
                    f"tried do not hold. The worst is {self._names[a]} and {self._names[b]}, "
                    f"{self._listed(given)}. Look for hidden causes, or for rows that are not "
                    "independent."
                )
        return self._notes + self._fit

    def explain(self, first: Hashable, second: Hashable, edge: Edge | None) -> str:
        a, b = self._names.index(first), self._names.index(second)
        sentences = self._why_present(a, b, edge) if edge else [self._why_absent(a, b)]
        for node in a, b:
            if node in self._noticed.stand_ins:
                original = self._names[self._noticed.stand_ins[node]]
                sentences.append(
                    f"{self._names[node]} is a copy of {original}, which stands for both."
                )
            elif node in self._noticed.identifiers:
                sentences.append(
                    f"{self._names[node]} was set aside as an identifier or free text."
                )
        return " ".join([*sentences, self._skeleton.remarks.get(frozenset((a, b)), "")]).strip()

    def _implied_test(self, a: int, b: int) -> tuple[list[int], float]:
        """The set and ln p of the pair's test of the DAG's independence, once that has run."""
        recorded = self._skeleton.given(a, b), self._skeleton.log_p[a, b]
        return self._implied.get(frozenset((a, b)), recorded)

    def _given(self, a: int, b: int) -> str:
        return self._listed(self._skeleton.given(a, b))

    def _listed(self, given: list[int]) -> str:
        return f"given {', '.join(str(self._names[node]) for node in given) or 'nothing'}"

    def _why_absent(self, a: int, b: int) -> str:
        start, skeleton = f"No edge between {self._names[a]} and {self._names[b]}", self._skeleton
        if self._constraints.forbidden[a, b] and self._constraints.forbidden[b, a]:
            return f"{start}: it is forbidden."
        if {a, b} & {*self._noticed.stand_ins, *self._noticed.identifiers}:
            return f"{start}."
        self._test(np.array([(a, b)]))
        pvalue, given = math.exp(skeleton.log_p[a, b]), self._given(a, b)
        if skeleton.untested[a, b]:
            return f"{start}: they could not be tested, as no rows show both of them varying."
        if frozenset((a, b)) in self._underpowered:
            return (
                f"{start}: an edge would not improve the score. They could not be tested "
                f"{given}, which leaves too little information to detect a dependence."
            )
        if pvalue > self._alpha:
            found = f"{start}: they are independent {given} (p = {pvalue:.3g} > {self._alpha:g})."
            implied, log_p = self._implied_test(a, b)
            if log_p > skeleton.log_alpha:
                return found
            return (
                f"{found} But the graph implies that they are independent {self._listed(implied)}, "
                f"and that test finds dependence (p = {math.exp(log_p):.3g})."
            )
        if not self._dag:
            return f"{start}: one direction is forbidden, and the other would close a cycle."
        if math.isnan(pvalue):
            return f"{start}: an edge would not improve the score."
        return (
            f"{start}: the score overruled the test. That found dependence {given} (p = "
            f"{pvalue:.3g}), but an edge would not improve the score."
        )

    def _why_present(self, a: int, b: int, edge: Edge) -> list[str]:
        required, cause = self._constraints.required, "the test found dependence"
        if required[a, b] or required[b, a]:
            cause = "it is required"
        elif frozenset((a, b)) in self._underpowered:
            cause = "it improves the score. They could not be tested, as no rows were informative"
        elif edge.pvalue > self._alpha:
            cause = "the score overruled the test, which did not see the dependence"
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

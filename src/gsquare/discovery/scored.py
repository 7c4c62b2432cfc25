"""The default search on data: a score proposes a DAG, and tests check it."""

import math
from typing import NamedTuple

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.citest.discrete import CITest
from gsquare.citest.queries import Queries
from gsquare.discovery.constraint.skeleton import Skeleton, pairs_in
from gsquare.discovery.constraint.stable import Shortcuts, thin
from gsquare.discovery.guards.missingness import correct_for_missing
from gsquare.discovery.guards.noticed import Noticed
from gsquare.discovery.guards.power import with_enough_rows
from gsquare.discovery.guards.redundancy import choose_stand_ins, find_redundancy
from gsquare.discovery.problem import Problem, as_queries
from gsquare.discovery.score.choice import choose_score
from gsquare.discovery.score.families import MAX_CANDIDATES
from gsquare.discovery.score.local import LocalScore
from gsquare.discovery.score.search import best_dag
from gsquare.discovery.score.table import TableScore
from gsquare.graph.dag import DAG
from gsquare.graph.knowledge import Flags

SUBSETS = Shortcuts(short_passes=True, most_sets=16)
_LOG_PLAIN = math.log(1e-7)  # A pair this dependent must be explained by the graph.
_MOST_CHECKED = 8  # Parents. A test given more has little power, and takes long to build.
# The score allows only for the least design effect, so tests must ask as much as it would.
_STRICTER_FOR_SURVEYS = 2.5
# A regression, or a table with gaps, gains at least this share of a function's entropy. A lower
# share misses fewer functions, and tests more pairs.
_LEAST_SHARE_OF_A_FUNCTION = 0.1
_WORTH_A_TEST = 4.0  # In nats: a pair whose table scores less is not that dependent.


class Scored(NamedTuple):
    problem: Problem  # With the nodes numbered by the data, so the columns' order cannot matter.
    skeleton: Skeleton
    noticed: Noticed
    dag: DAG


def can_score(problem: Problem) -> bool:
    return bool(problem.test and problem.constraints.required.sum(axis=0).max() < MAX_CANDIDATES)


def learn_dag(problem: Problem, test: CITest) -> Scored:
    identifiers = set(test.identifiers)
    usable = np.array([name not in identifiers for name in problem.labels])
    score, gains = choose_score(problem, test, usable)
    order = np.argsort(-np.maximum(gains, 0).sum(axis=1).astype(np.float32), kind="stable")
    problem, score, usable = problem.among(order), score.among(order), usable[order]
    gains = gains[order][:, order]

    skeleton, noticed = _set_aside(problem, test, score, gains, usable)
    allowed = ~skeleton.barred & ~problem.constraints.forbidden
    dag = best_dag(problem, score, gains, allowed, score.effort.screened)
    skeleton.adjacent = proposed = dag.adjacency()
    skeleton, drivers = _remove_by_tests(problem, test, score, skeleton, dag)
    if (skeleton.adjacent != proposed).any():  # The false edges may have misled the order.
        dag = best_dag(problem, score, gains, skeleton.adjacent & allowed)
    gappy = test.counter.data.drops_rows[problem.columns]
    # Gaps elsewhere cannot account for the dependence of two complete columns.
    skeleton.barred &= ~(allowed | allowed.T) | gappy | gappy[:, None]
    dag = _join_unexplained(problem, test, score, gains, skeleton, dag)
    for copy, original in noticed.stand_ins.items():
        if not dag.adjacency()[copy, original]:
            dag = dag.joined(original, copy, problem.constraints.forbidden)
    skeleton = _with_edges_of(problem, skeleton, dag)
    return Scored(problem, skeleton, noticed._replace(drivers=drivers), dag)


def _set_aside(
    problem: Problem, test: CITest, score: LocalScore, gains: Floats, usable: Flags
) -> tuple[Skeleton, Noticed]:
    """Identifiers take no part, and one of each group of copies stands for the others."""
    skeleton = Skeleton(np.full(gains.shape, np.nan), gains, problem.log_alpha, problem.constraints)
    skeleton.dependent = gains > 0
    redundancy = find_redundancy(problem, _may_be_functions(problem, test, score, gains))
    stand_ins = choose_stand_ins(problem.constraints, redundancy.copies)
    identifiers = (~usable).nonzero()[0].tolist()
    if aside := [*stand_ins, *identifiers]:
        skeleton.barred[aside] = skeleton.barred[:, aside] = True
    return skeleton, Noticed(redundancy, stand_ins, {}, identifiers)


def _may_be_functions(problem: Problem, test: CITest, score: LocalScore, gains: Floats) -> Flags:
    """The pairs whose gain is near the entropy of one end, as it is if the other determines it."""
    data, columns = test.counter.data, problem.columns
    entropies = (data.entropies * data.observed_weights)[columns]
    most = np.minimum(entropies, entropies[:, None])
    if not isinstance(score, TableScore) or data.drops_rows.any():
        return gains > _LEAST_SHARE_OF_A_FUNCTION * most
    # A table pays at most ln n + 2 to learn the child's value at each of its parent's levels.
    costs = data.kept[columns] * (math.log(data.total_weight) + 2) - score.effort.least_gain
    least = np.maximum(_LEAST_SHARE_OF_A_FUNCTION * most, most - np.maximum(costs, costs[:, None]))
    return np.asarray(gains > least)


def _remove_by_tests(
    problem: Problem, test: CITest, score: LocalScore, skeleton: Skeleton, dag: DAG
) -> tuple[Skeleton, dict[int, list[int]]]:
    """Drop the edges that the score needed only because its model is not quite right."""
    skeleton, tester = skeleton.copy(), with_enough_rows(problem, dense=True)
    by_tables, required = isinstance(score, TableScore), problem.constraints.required
    if not test.survey and (test.counter.data.drops_rows.any() or (by_tables and test.binned)):
        # A conditioner with gaps, or in bins, leaves part of the dependence that it explains.
        gappy = test.counter.data.drops_rows[problem.columns] | [
            by_tables and name in test.binned for name in problem.labels
        ]
        edges, adjacent = skeleton.removable(problem.constraints), skeleton.adjacent
        suspect = ((adjacent[edges[:, 0]] | adjacent[edges[:, 1]]) & gappy).any(axis=1)
        skeleton = thin(problem, skeleton, edges[suspect], SUBSETS, tester=tester)
        _restore_cancelled(problem, skeleton, dag, gappy)
    elif not by_tables:
        questions = [
            (a, b, sorted(dag.parents[b] - {a}))
            for a, b in dag.arcs()
            if not required[a, b] and len(dag.parents[b]) <= _MOST_CHECKED
        ]
        outcomes = tester.test(as_queries(questions), problem.log_alpha)
        log_level = problem.log_alpha - _STRICTER_FOR_SURVEYS * bool(test.survey)
        for i in np.flatnonzero(outcomes.log_p > log_level).tolist():
            skeleton.link(*questions[i][:2], False)
            skeleton.note(questions[i], outcomes.log_p[i])
    return (skeleton, {}) if test.survey else correct_for_missing(problem, skeleton, SUBSETS)


def _restore_cancelled(problem: Problem, skeleton: Skeleton, dag: DAG, gappy: Flags) -> None:
    """Put back the edges that are plain once the child's other parents join the separating set.

    Two paths then cancel given the smaller set. That is not the likely reason if a `gappy` node is
    next to both ends, since the score would need an edge to make up for what that node lacks.
    """
    near = dag.adjacency() & gappy
    removed = [(a, b) for a, b in dag.arcs() if not skeleton.adjacent[a, b]]
    removed = [(a, b) for a, b in removed if not (near[a] & near[b]).any()]
    questions = [(a, b, sorted({*dag.parents[b], *skeleton.given(a, b)} - {a})) for a, b in removed]
    largest = min(problem.max_depth, _MOST_CHECKED)
    questions = [(a, b, given) for a, b, given in questions if len(given) <= largest]
    log_pvalues = problem.tester.test(as_queries(questions), _LOG_PLAIN).log_p
    for question, log_p in zip(questions, log_pvalues, strict=True):
        if log_p < _LOG_PLAIN:
            skeleton.link(*question[:2], True)
            skeleton.note(question, log_p)


def _join_unexplained(
    problem: Problem, test: CITest, score: LocalScore, gains: Floats, skeleton: Skeleton, dag: DAG
) -> DAG:
    """Join the plainly dependent pairs that the DAG calls independent, strongest first."""
    apart = ~dag.connected() & ~skeleton.barred
    if not isinstance(score, TableScore):  # Tables see what no regression does.
        tables = TableScore(problem, test, np.asarray(apart.any(axis=1)))
        gains = np.maximum(gains, tables.pair_gains(apart))
    pairs, log_pvalues = plainly_dependent(problem, apart & (gains > _WORTH_A_TEST))
    for pair, log_p in zip(pairs, log_pvalues, strict=True):
        a, b = sorted(pair.tolist(), key=dag.order.index)
        if apart[a, b]:
            dag = dag.joined(a, b, problem.constraints.forbidden)
            apart = ~dag.connected()
            skeleton.note((a, b, ()), log_p)
            skeleton.remarks[frozenset((a, b))] = (
                "Nothing else in the graph explains their dependence."
            )
    return dag


def plainly_dependent(problem: Problem, among: Flags) -> tuple[Ints, Floats]:
    """Those of the pairs that a graph must explain, strongest first, and ln p for each."""
    if not len(pairs := pairs_in(among)):
        return pairs, np.empty(0)
    log_p = problem.tester.test(Queries.pairs(*pairs.T)).log_p
    plain = np.argsort(log_p.astype(np.float32), kind="stable")[: np.sum(log_p < _LOG_PLAIN)]
    return pairs[plain], log_p[plain]


def _with_edges_of(problem: Problem, skeleton: Skeleton, dag: DAG) -> Skeleton:
    """An edge that no test has tried is reported with its test given the child's other parents."""
    skeleton = skeleton.copy()
    skeleton.adjacent = dag.adjacency()
    by_size: dict[int, list[list[int]]] = {}
    for a, b in dag.arcs():
        if math.isnan(skeleton.log_p[a, b]):
            given = sorted(dag.parents[b] - {a})[: min(problem.max_depth, _MOST_CHECKED)]
            by_size.setdefault(len(given), []).append([a, b, *given])
    for rows in map(np.array, by_size.values()):
        skeleton.record(rows[:, :2], rows[:, 2:], -math.inf)
    return skeleton

"""Finds the order of the nodes under which their best parents score highest.

As in BOSS (Andrews et al. 2023), a move takes one node out of the order and puts it back. Here its
place is drawn at a falling temperature, which lets the search leave a local optimum.
"""

import math

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare._threads import stop_if_cancelled
from gsquare.discovery.progress import Report, silent
from gsquare.discovery.score.candidates import Candidates, with_promising
from gsquare.discovery.score.families import (
    EFFORT,
    LACKING,
    answer_requests,
    new_families,
    with_most_parents,
)
from gsquare.discovery.score.local import LocalScore
from gsquare.discovery.score.moves import FROZEN, link_candidates, make_moves, new_order

# Temperatures are in nats. A node starts at this share of its strongest tie's gain: a hotter start
# can reverse stronger edges, but leaves fewer sweeps for the weak ones.
_HOTTEST = 0.2
_COLDEST = 0.5  # Differences smaller than this hardly favour one graph over another.
_MELTED = 1e9  # Shuffles the order, for a restart.
# Rounds of making only the best moves, before and after the annealing. The first fetch the scores
# that the annealing starts from; the last usually end much sooner.
_FIRST_ROUNDS, _MOST_ROUNDS = 2, 40
_PATIENCE = 2  # Rounds without a gain, while scores still arrive. More seldom find anything.
_SWEEPS_PER_BATCH = 8  # With fewer, requested scores arrive sooner, but each batch has an overhead.
# The unlikely candidates get a second chance at this sweep. Any sooner, the families that judge
# them are poor; any later, the order is too cold to make room for them.
_SECOND_CHANCE_AT = 48
_EFFORT_IN_ALL = 1 << 16  # Scores for each node. It stops dense graphs from settling for minutes.


def best_order(
    score: LocalScore,
    candidates: Candidates,
    most_parents: int,
    start: Ints,
    scales: Floats,
    report: Report = silent,
) -> tuple[Ints, Ints]:
    """A good order, and the mask of each node's parents under it.

    Args:
        start: An order that puts required parents first.
        scales: For each node, the gain from its strongest tie, which sets its temperature.
    """
    search, effort = _Search(score, candidates, start), score.effort
    hottest = np.maximum(_HOTTEST * scales, _COLDEST)
    progress = np.arange(effort.n_sweeps)[:, None] / (effort.n_sweeps - 1)
    cooling, results = hottest * np.exp(progress * np.log(_COLDEST / hottest)), []
    for attempt in range(max(effort.restart_nodes // len(start), 1)):
        search.limit_parents(min(most_parents, effort.most_parents))
        if attempt:
            search.sweep(np.full((1, len(start)), _MELTED))
        search.settle(_FIRST_ROUNDS)
        for at in range(0, effort.n_sweeps, _SWEEPS_PER_BATCH):
            report("Orders", at, effort.n_sweeps)
            if at == _SECOND_CHANCE_AT:
                search.admit_promising()
            search.sweep(cooling[at : at + _SWEEPS_PER_BATCH])
        search.limit_parents(most_parents)
        total, found = search.settle(_MOST_ROUNDS), search.order
        results.append((round(total, 2), found.times.argsort(), found.chosen.copy()))
    return max(results, key=lambda result: result[0])[1:]


class _Search:
    """The order so far, and the scores of the families that have been tried."""

    def __init__(self, score: LocalScore, candidates: Candidates, start: Ints) -> None:
        self._score, self._candidates, self._n_sweeps = score, candidates, 0
        self._families = new_families(candidates.nodes, candidates.required, score)
        self.order = new_order(start, candidates)
        self._places = np.arange(1.0, len(start) + 1)
        self._frozen = np.full((1, len(start)), FROZEN)

    def limit_parents(self, most_parents: int) -> None:
        self._families = with_most_parents(self._families, most_parents)

    def admit_promising(self) -> None:
        order = self.order
        self._candidates = with_promising(self._score, self._candidates, order.chosen, order.totals)
        links, first_link = link_candidates(self._candidates)
        self.order = order._replace(links=links, first_link=first_link)

    def sweep(self, temperatures: Floats) -> bool:
        """Move each node once for each row. Returns whether every score needed was known."""
        families, order, done = self._families, self.order, 0
        families.counts[LACKING] = 0
        order.times[order.times.argsort()] = self._places  # Moves crowd the times together.
        while done < temperatures.size:
            stop_if_cancelled()
            done = make_moves(families, order, temperatures, self._n_sweeps, done)
        self._n_sweeps += len(temperatures)
        self._families = answer_requests(families, self._score)
        return not families.counts[LACKING]

    def settle(self, most_rounds: int) -> float:
        """Make only the best moves, until none gains. Returns the total score."""
        total, idle = -math.inf, 0
        for _ in range(most_rounds):
            complete = self.sweep(self._frozen)
            last, total = total, sum(self.order.totals.tolist())
            idle = idle + 1 if total < last + _COLDEST else 0
            spent = self._families.counts[EFFORT] > _EFFORT_IN_ALL * len(self._places)
            if idle > (0 if complete else _PATIENCE) or spent:
                break
        return total

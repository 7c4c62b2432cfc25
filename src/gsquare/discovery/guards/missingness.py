"""Corrects for values that are missing because of other columns (MVPC; Tu et al. 2019).

Dropping incomplete rows selects on whatever drives the missingness. If that is a common effect of
X and Y, they look dependent. Weighting each complete row by the inverse of its chance of being
complete undoes the selection, provided that no column drives its own missingness. That chance is
not the product of each column's own, as whole sections of a form are skipped together.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare._names import Names
from gsquare.citest.discrete import CITest
from gsquare.citest.engines.factory import make_tester
from gsquare.citest.options import Options
from gsquare.citest.tester import FunctionTester, Renumbered
from gsquare.data.columns import MISSING, Column
from gsquare.data.groups import number, sums
from gsquare.data.table import Table
from gsquare.discovery.constraint.selection import Selection
from gsquare.discovery.constraint.skeleton import Skeleton
from gsquare.discovery.constraint.stable import Shortcuts, thin
from gsquare.discovery.problem import Problem
from gsquare.graph.knowledge import Knowledge
from gsquare.inference.tails import log_gamma_tail

_CACHE_BYTES = 32 << 20  # For tables with missingness indicators. More memory saves recounting.
# The weights account for a dependence only if they multiply its p-value by this. A smaller factor
# removes more of the weak false edges, and more true ones whose p merely drifted across α.
_LOG_EFFECT = math.log(2)


def correct_for_missing(
    problem: Problem, skeleton: Skeleton, shortcuts: Shortcuts
) -> tuple[Skeleton, dict[int, list[int]]]:
    """Retest, with weights, each edge whose ends both depend on a driver of missingness.

    Only the drivers of the ends and of their neighbours are considered.
    """
    if not (problem.test and problem.test.counter.data.drops_rows.any()):
        return skeleton, {}
    reweighted, neighbours = Reweighted(problem, problem.test), skeleton.neighbours()
    edges, tester = skeleton.removable(problem.constraints), FunctionTester(reweighted.log_pvalue)
    suspect = [
        any(
            skeleton.dependent[a, driver] and skeleton.dependent[b, driver]
            for driver in reweighted.drivers_of(list(neighbours[a] | neighbours[b]))
        )
        for a, b in edges.tolist()
    ]
    skeleton = thin(problem, skeleton, edges[suspect], shortcuts, start=0, tester=tester)
    for a, b in edges[~skeleton.adjacent[edges[:, 0], edges[:, 1]]].tolist():
        skeleton.barred[a, b] = skeleton.barred[b, a] = True
        skeleton.remarks[frozenset((a, b))] = (
            "The test was weighted for missing values, which had made them look dependent."
        )
    return skeleton, reweighted.drivers


class Reweighted:
    """Tests between nodes, on complete rows weighted to stand for all rows.

    Attributes:
        drivers: For each node whose missingness depends on other nodes, those nodes.
    """

    def __init__(self, problem: Problem, test: CITest) -> None:
        size, self._log_alpha = len(problem.columns), problem.log_alpha
        incomplete = np.flatnonzero(test.counter.data.drops_rows[problem.columns]).tolist()
        self._indicator = {node: size + i for i, node in enumerate(incomplete)}
        self._columns = np.append(problem.columns, list(self._indicator.values()))
        step = functools.partial(_with_indicators, problem.columns[incomplete].tolist())
        self._counter = test.counter.derived(step, _CACHE_BYTES)
        about = replace(
            problem,
            columns=self._columns,
            column_tester=make_tester(self._counter, Options("g2", n_jobs=test.options.n_jobs)),
            alpha=problem.alpha / (len(incomplete) * size),  # Bonferroni, against false drivers.
            knowledge=Knowledge(),
        )
        ranker = Renumbered(
            make_tester(self._counter, Options("g2", "chi2", n_jobs=1)), self._columns
        )
        found = {
            node: Selection(about, indicator, ranker, about.tester, about.tester).neighbours(
                np.delete(np.arange(size), node)
            )
            for node, indicator in self._indicator.items()
        }
        self.drivers = {node: drivers for node, drivers in found.items() if drivers}

    def drivers_of(self, nodes: Sequence[int]) -> list[int]:
        """All that drives the missingness of `nodes`, or of those drivers in turn."""
        found, waiting = set[int](), list(nodes)
        while waiting:
            new = set(self.drivers.get(waiting.pop(), ())) - found
            found |= new
            waiting += new
        return sorted(found)

    def log_pvalue(self, x: int, y: int, z: Sequence[int]) -> float:
        drivers = set(self.drivers_of([x, y, *z]))
        if drivers <= {x, *z} or drivers <= {y, *z}:
            return -math.inf  # Such selection is harmless, so the plain test's verdict stands.
        nodes = [x, y, *z, *sorted(drivers.difference([x, y, *z]))]
        codes, counts = self._occurring(nodes)
        plain = counts.astype(np.float64)
        if (unweighted := _rao_scott(codes[:, : 2 + len(z)], plain, plain)) > self._log_alpha:
            return -math.inf  # These rows and bins miss the dependence even without the weights.
        weights = 1 / self._chance_complete(nodes, codes)
        log_p = _rao_scott(codes[:, : 2 + len(z)], counts * weights, counts * weights**2)
        return log_p if log_p > unweighted + _LOG_EFFECT else min(log_p, unweighted)

    def _occurring(self, nodes: list[int]) -> tuple[Ints, Ints]:
        return self._counter.occurring(self._columns[nodes].tolist())

    def _chance_complete(self, nodes: list[int], codes: Ints) -> Floats:
        """The chance that a row with these codes is complete, by the chain rule over the nodes.

        An incomplete driver comes before what it drives, and is conditioned on once it is observed.
        """
        drivers, chance = self.drivers_of(nodes), np.ones(len(codes))
        incomplete = sorted(
            self.drivers.keys() & nodes, key=lambda v: (len(self.drivers_of([v])), v)
        )
        for i, node in enumerate(incomplete):
            given = [d for d in drivers if d in self.drivers[node] or d not in incomplete[i:]]
            chance *= self._chance_seen(
                node, incomplete[:i], given, codes[:, list(map(nodes.index, given))]
            )
        return chance

    def _chance_seen(
        self, node: int, earlier: list[int], given: list[int], driver_codes: Ints
    ) -> Floats:
        indicators = [self._indicator[each] for each in (node, *earlier)]
        codes, counts = self._occurring([*indicators, *given])
        present = codes[:, : len(indicators)] == [
            self._counter.data.levels(j).index(0) for j in indicators
        ]
        rows = present[:, 1:].all(axis=1)
        codes, counts, seen = codes[rows, len(indicators) :], counts[rows], present[rows, 0]
        groups = number(np.vstack([codes, driver_codes]))
        known, asked = groups[: len(codes)], groups[len(codes) :]
        return (sums(known, counts * seen) / sums(known, counts))[asked]


def _with_indicators(incomplete: list[int], table: Table) -> Table:
    """The table, and for each of the `incomplete` columns one that is 1 where it is missing."""
    marks = [Column((table.columns[j].codes == MISSING).view(np.int8), (0, 1)) for j in incomplete]
    columns = [*table.columns, *marks]
    return table._replace(names=Names(range(len(columns))), columns=columns)


def _rao_scott(codes: Ints, totals: Floats, squares: Floats) -> float:
    """ln p of Pearson's test on weighted counts, scaled by its mean under the weighting."""
    if not len(codes):
        return -math.inf
    strata = number(codes[:, 2:])

    def margin(*axes: int) -> tuple[Floats, Ints, Floats]:
        """Each cell's margin; and each stratum's number of margins and sum of mean weights."""
        groups = number(np.column_stack([strata, codes[:, list(axes)]]))
        total, home = sums(groups, totals), np.empty(groups.max() + 1, np.int64)
        home[groups] = strata
        return total[groups], np.bincount(home), sums(home, sums(groups, squares) / total)

    cells, n_cells, cell_effects = margin(0, 1)
    rows, heights, row_effects = margin(0)
    columns, widths, column_effects = margin(1)
    n, _, effects = margin()
    dofs = (heights - 1) * (widths - 1)
    if not dofs.any():
        return -math.inf  # A test that could not show dependence overturns nothing.
    statistic = np.sum(totals * (cells * n / (rows * columns) - 1))
    # Empty cells say nothing of their weights, and are given the stratum's mean.
    means = cell_effects + (heights * widths - n_cells) * effects - row_effects - column_effects
    mean = np.maximum(means + effects, dofs).sum()
    return log_gamma_tail(dofs.sum() / 2, statistic * dofs.sum() / mean / 2)

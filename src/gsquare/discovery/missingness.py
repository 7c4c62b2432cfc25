"""Corrects for values that are missing because of other columns (MVPC; Tu et al. 2019).

Dropping incomplete rows selects on whatever drives the missingness. If that is a common effect of
X and Y, they look dependent. Weighting each complete row by the inverse of its chance of being
complete undoes the selection, provided that no column drives its own missingness.
"""

import math
from collections.abc import Sequence

import numpy as np

from gsquare._jit import Floats, Ints
from gsquare.binning.groups import number, sums
from gsquare.citest.engine import Engine
from gsquare.counting.counter import Counter
from gsquare.data.dataset import Dataset
from gsquare.data.names import Names
from gsquare.data.sources import MISSING, Column
from gsquare.data.table import weighted_table
from gsquare.discovery.blanket import find_neighbours
from gsquare.discovery.tester import Inquiry, Judge
from gsquare.inference.tails import log_gamma_tail

_CACHE_BYTES = 32 << 20


class Reweighted(Judge):
    """Tests between nodes, on complete rows weighted to stand for all rows.

    Attributes:
        drivers: For each node whose missingness depends on other nodes, those nodes.
    """

    def __init__(self, tables: Engine, inquiry: Inquiry) -> None:
        data, size = tables.data, len(inquiry.columns)
        columns = [data.column(j) for j in inquiry.columns]
        gappy = np.flatnonzero((data.kept < data.sizes)[inquiry.columns]).tolist()
        self._indicator = {node: size + i for i, node in enumerate(gappy)}
        columns += [
            Column((columns[node].codes == MISSING).view(np.int8), (0, 1)) for node in gappy
        ]
        weights = data.weights if len(data.weights) else None
        table = weighted_table(Names(range(len(columns))), columns, weights)
        self._counter = Counter(Dataset(table), _CACHE_BYTES)
        engine = Engine(self._counter, False, "auto", None, tables.threads)
        # α is spread over all these tests, so that chance alone seldom names a driver.
        level = inquiry.alpha / (len(gappy) * size)
        about = Inquiry(engine, np.arange(len(columns)), level, inquiry.max_depth)
        found = {
            node: find_neighbours(about, indicator, np.delete(np.arange(size), node))[0]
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
        codes, counts = self._counter.occurring(nodes)
        weights = np.ones(len(counts))
        for node in self.drivers.keys() & nodes:
            weights /= self._chance_seen(node, codes[:, list(map(nodes.index, self.drivers[node]))])
        return _rao_scott(codes[:, : 2 + len(z)], counts * weights, counts * weights**2)

    def _chance_seen(self, node: int, driver_codes: Ints) -> Floats:
        indicator = self._indicator[node]
        codes, counts = self._counter.occurring([indicator, *self.drivers[node]])
        seen = codes[:, 0] == self._counter.data.levels(indicator).index(0)
        groups = number(np.vstack([codes[:, 1:], driver_codes]))
        known, asked = groups[: len(codes)], groups[len(codes) :]
        return (sums(known, counts * seen) / sums(known, counts))[asked]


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

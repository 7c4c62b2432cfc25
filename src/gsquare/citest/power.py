"""Detects underpowered tests, whose large p-value is no evidence of independence.

Conditioning can discard much of the information about a pair (x, y): by dropping incomplete rows,
by giving most rows a stratum of their own, or by nearly determining x or y. A test is underpowered
if it keeps so small a share that it could miss even the pair's full marginal dependence.
"""

import functools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gsquare._jit import Floats, Ints
from gsquare.citest.discrete import CITest
from gsquare.citest.engines.blocks import BlockTester
from gsquare.citest.engines.factory import make_tester
from gsquare.citest.mixed import DiscCITest
from gsquare.citest.options import Options
from gsquare.citest.outcomes import Outcomes
from gsquare.citest.queries import Queries
from gsquare.citest.tester import Tester
from gsquare.counting.measurements import InMemory
from gsquare.data.dataset import Dataset
from gsquare.data.groups import number, sums
from gsquare.inference.calibrate import FULL_RESULT

# A test is checked if it keeps less than these shares of the rows, or of x's or y's variation.
# Larger shares save more true edges, and keep more false ones beside strong mediators.
_FEW_ROWS, _LITTLE_VARIATION = 0.25, 0.05
# Binning overstates the variation left, so below this share it is recomputed from the values. A
# larger share finds more near-copies, and each check costs a sort.
_LITTLE_BETWEEN_BINS = 0.5
# A test is almost sure to detect an excess of G² over ν of this constant plus this many null
# standard deviations. Larger values count more tests as underpowered.
_SURE_EXCESS, _SURE_DEVIATIONS = 20, 4
# With fewer rows per degree of freedom a table is sparse. A larger value keeps more edges.
_ROWS_PER_DOF = 10
# A pair's marginal p must be below this for any check but the loss of rows. A larger value would
# protect weaker edges, and with them some that arose by chance.
_LOG_CLEAR = math.log(1e-10)
# The level of the tests in `_adds_to_both`: about the chance that two near-copies both lose a true
# edge. A smaller level misses more mediators, and so keeps more false edges.
_LOG_ADDS = math.log(0.01)
# Another library's α is unknown, and is assumed to be at least this. Smaller p-values are not
# checked, which saves time.
_LOG_LEAST_ALPHA = math.log(1e-4)


def reads_by_blocks(test: CITest) -> bool:
    """Whether the table is wide and stored, so that `test.counter` would read all of it."""
    return isinstance(test.streaming_tester, BlockTester)


class Power:
    """Checks the power of tests that found no dependence. Columns are given by position."""

    def __init__(self, test: CITest) -> None:
        self._test = test
        self._left: dict[tuple[int, int], float] = {}
        # For each column, the conditioners that are known not to determine it.
        self._not_determining: defaultdict[int, set[int]] = defaultdict(set)

    def __reduce__(self) -> tuple[Any, ...]:
        return Power, (self._test,)

    @functools.cached_property
    def _g2(self) -> Tester:
        return make_tester(
            self._test.counter, Options("g2", "chi2", n_jobs=self._test.options.n_jobs)
        )

    @functools.cached_property
    def _entropies(self) -> Floats:
        return np.maximum(self._test.counter.data.entropies, 1e-12)

    @functools.cached_property
    def _few_rows(self) -> float:
        return (
            0 if reads_by_blocks(self._test) else _FEW_ROWS * self._test.counter.data.total_weight
        )

    @functools.cached_property
    def _continuous(self) -> NDArray[np.bool_]:
        binned = set(self._test.binned)
        return np.array([name in binned for name in self._test.names], np.bool_)

    def for_host(self, x: int, y: int, z: Sequence[int], log_p: float, informative: int) -> float:
        """ln p for another library's search: the marginal ln p, if this test was underpowered."""
        if not z or log_p < _LOG_LEAST_ALPHA or not (few := self._few_rows):
            return log_p
        if (
            informative >= few
            and self._not_determining[x].issuperset(z)
            and self._not_determining[y].issuperset(z)
        ):
            return log_p
        if informative >= few and not any(self._determining(end, z) for end in (x, y)):
            return log_p
        outcome = self._test.tester.test_one(((x,), (y,), z), _LOG_LEAST_ALPHA).records[0].copy()
        if not self._is_underpowered(x, y, z, outcome, redundant=True):
            return log_p
        return min(log_p, self._test.tester.test_one(((x,), (y,), ())).log_p.item())

    def underpowered(self, queries: Queries, outcomes: Outcomes, redundant: bool = True) -> Ints:
        """The indices of the underpowered queries.

        A conditioner that nearly determines x or y counts only if `redundant` is true.
        """
        columns, sizes = queries.columns, queries.rows[:, :3]
        suspect = outcomes.n_informative < self._few_rows
        if redundant and self._few_rows and columns.shape[1] > 2:
            rows, places = np.nonzero(np.arange(columns.shape[1] - 2) < sizes[:, 2:])
            ends, given = columns[rows, :2].T.ravel(), np.tile(columns[rows, places + 2], 2)
            suspect[np.tile(rows, 2)[self._may_determine(ends, given)]] = True
        (chosen,) = np.nonzero(suspect & (sizes[:, 2] > 0) & (sizes[:, :2] == 1).all(axis=1))
        weak = [
            self._is_underpowered(x, y, z, outcome, redundant)
            for ((x,), (y,), z), outcome in zip(
                queries[chosen], outcomes.records[chosen], strict=True
            )
        ]
        return chosen[np.array(weak, np.bool_)]

    def _is_underpowered(
        self, x: int, y: int, z: Sequence[int], outcome: np.void, redundant: bool
    ) -> bool:
        pair = self._test.tester.test_one(((x,), (y,), ()), _LOG_CLEAR).records[0].copy()
        needed = _SURE_EXCESS + _SURE_DEVIATIONS * math.sqrt(2 * outcome["dof"])
        n, informative = max(pair["n"], 1), outcome["n_informative"]

        def too_little(share: float, limit: float) -> bool:
            return bool(share < limit and share * (pair["g2"] - pair["dof"]) < needed)

        if too_little(outcome["n"] / n, _FEW_ROWS):
            return True
        if pair["log_p"] > _LOG_CLEAR:
            return False
        if outcome["n"] < n and too_little(self._variation_kept(x, y, z), _LITTLE_VARIATION):
            return True
        few = too_little(informative / n, _FEW_ROWS)
        if few and self._loses_rows(z, outcome["n"], n, informative):
            return True
        if not redundant:
            return False
        determining = {
            c
            for end in (x, y)
            for c in self._determining(end, z)
            if few or too_little(self._left[end, c], _LITTLE_VARIATION)
        }
        if determining or (few and informative < _LITTLE_VARIATION * n):
            return not self._adds_to_both(x, y, sorted(determining or z), z)
        return False

    def _variation_kept(self, x: int, y: int, z: Sequence[int]) -> float:
        """The share of x's or y's total entropy, whichever is less, in rows where `z` is known."""
        data, shares = self._test.counter.data, [1.0]
        if not isinstance(data, Dataset):
            return 1.0
        for end in x, y:
            weights = data.row_weights() * np.all(
                [data.codes(j) < data.kept[j] for j in (end, *z)], axis=0
            )
            totals = np.bincount(data.codes(end), weights)
            kept = -totals @ np.log(totals.clip(1) / max(totals.sum(), 1))
            shares.append(kept / (self._entropies.item(end) * max(data.observed(end), 1)))
        return min(shares)

    def _loses_rows(self, z: Sequence[int], used: int, n: int, informative: int) -> bool:
        """Whether missing values or an identifier explain why so few rows are informative."""
        if used < n and not informative:  # As when only one group was asked a question.
            return True
        # Several conditioners also make tiny strata, but guarding those keeps false edges.
        n_strata = int(self._test.counter.data.kept[list(z)].max())
        return used - n_strata < _FEW_ROWS * n or used < n / 2

    def _adds_to_both(self, x: int, y: int, determining: list[int], z: Sequence[int]) -> bool:
        """Whether `determining` depends on each of x and y given the other, as a mediator does.

        If not, the data support removing its edge as much as the x-y edge, and both would be lost.
        """
        rest = [c for c in z if c not in determining]
        return all(
            self._test.tester.test_one(((a,), determining, [b, *rest]), _LOG_ADDS).log_p[0]
            < _LOG_ADDS
            for a, b in ((x, y), (y, x))
        )

    def _left_in_tables(self, ends: Ints, outcomes: Outcomes) -> Floats:
        """The share of each column's entropy that is left given its conditioner."""
        information = outcomes.g2 / (2 * np.maximum(outcomes.n, 1))
        return np.asarray(1 - information / self._entropies[ends])

    def _may_determine(self, ends: Ints, given: Ints) -> NDArray[np.bool_]:
        left = self._left_in_tables(ends, self._g2.test(Queries.pairs(ends, given)))
        binned = self._continuous[ends] | self._continuous[given]
        return left < np.where(binned, _LITTLE_BETWEEN_BINS, _LITTLE_VARIATION)

    def _determining(self, end: int, z: Sequence[int]) -> list[int]:
        """The conditioners that each nearly determine the column `end`."""
        for c in z:
            if (end, c) not in self._left:
                outcomes = self._g2.test_one(((end,), (c,), ()))
                information = outcomes.g2.item() / (2 * max(outcomes.n.item(), 1))
                left = max(1 - information / self._entropies.item(end), 0)
                if left < _LITTLE_BETWEEN_BINS and self._continuous[[end, c]].any():
                    left = self._left_in_values(end, c, left)
                self._left[end, c] = left
                if left >= _LITTLE_VARIATION:
                    self._not_determining[end].add(c)
        return [c for c in z if self._left[end, c] < _LITTLE_VARIATION]

    def _left_in_values(self, end: int, given: int, between_bins: float) -> float:
        """The share of `end`'s variation that `given` leaves, where either is continuous."""
        test = self._test
        source = test.measurements if isinstance(test, DiscCITest) else None
        if not (isinstance(source, InMemory) and source.scales and test.options.combined):
            return between_bins
        data = source.data
        rows = data.row_weights() > 0
        for j in end, given:
            rows &= data.codes(j) < data.sizes[j] - data.has_missing[j]
        weights = data.row_weights()[rows]
        a, b = (
            _quantiles(source.column(j)[rows], weights)
            if self._continuous[j]
            else data.codes(j)[rows]
            for j in (end, given)
        )
        if self._continuous[[end, given]].all():
            (aa, ab), (_, bb) = np.cov(a, b, aweights=weights, bias=True)
            return float(1 - ab**2 / (aa * bb)) if aa * bb else 1.0
        # √n slices are fine enough to find a threshold, and too few to fit noise.
        groups = number(
            (b * (math.isqrt(len(b)) if self._continuous[given] else 1)).astype(np.int64)[:, None]
        )
        if not self._continuous[end]:
            cells = number(np.column_stack([groups, a]))
            within = _entropy(cells, weights) - _entropy(groups, weights)
            return within / self._entropies.item(end)
        fitted = (sums(groups, a * weights) / sums(groups, weights))[groups]
        return float(weights @ (a - fitted) ** 2 / max(weights @ (a - 0.5) ** 2, 1e-12))


def _quantiles(values: NDArray[np.floating], weights: Ints) -> Floats:
    """Each value's mid-rank as a share, so that a monotone transform counts as a copy."""
    levels = np.unique(values, return_inverse=True)[1]
    totals = np.bincount(levels, weights) / weights.sum()
    return np.asarray((np.cumsum(totals) - totals / 2)[levels])


def _entropy(groups: Ints, weights: Ints) -> float:
    shares = np.bincount(groups, weights) / weights.sum()
    return float(-shares @ np.log(shares))


class Powered(Tester):
    """Wraps `tester` so that an underpowered test gives ln p = -∞, and so removes no edge.

    Args:
        tester: The tester to wrap.
        power: The power check.
        columns: For each of the tester's columns, its position in `power`'s test.
        log_alpha: Only tests with a larger ln p are checked.
        redundant: Whether a conditioner that nearly determines x or y makes a test underpowered.
        dense: Whether every test on a sparse table is underpowered too.
    """

    def __init__(
        self,
        tester: Tester,
        power: Power,
        columns: Ints,
        log_alpha: float,
        redundant: bool = True,
        dense: bool = False,
    ) -> None:
        self._tester, self._power, self._columns = tester, power, columns
        self._log_alpha, self._redundant, self._dense = log_alpha, redundant, dense

    def test(self, queries: Queries, log_floor: float = FULL_RESULT) -> Outcomes:
        outcomes = self._tester.test(queries, log_floor)
        self._discount(queries, outcomes, np.flatnonzero(outcomes.log_p > self._log_alpha))
        return outcomes

    def first_independent(self, queries: Queries, groups: Ints, log_alpha: float) -> Outcomes:
        outcomes = self._tester.first_independent(queries, groups, log_alpha)
        asked = np.arange(len(queries))
        while len(
            weak := self._discount(queries, outcomes, asked[outcomes.log_p[asked] > log_alpha])
        ):
            (asked,) = (np.isnan(outcomes.log_p) & np.isin(groups, groups[weak])).nonzero()
            if len(asked):
                outcomes[asked] = self._tester.first_independent(
                    queries[asked], groups[asked], log_alpha
                )
        return outcomes

    def _discount(self, queries: Queries, outcomes: Outcomes, found: Ints) -> Ints:
        if len(found):
            asked = queries[found].renumbered(self._columns)
            answers = Outcomes(outcomes.records[found])
            weak = (answers.dof * _ROWS_PER_DOF > answers.n) & self._dense
            weak[self._power.underpowered(asked, answers, self._redundant)] = True
            found = found[weak]
            outcomes.log_p[found] = -math.inf
        return found

"""The test for weighted or clustered rows: trend and pooled components, on residuals."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gsquare._jit import Floats, Ints
from gsquare._threads import stop_if_cancelled
from gsquare.citest.outcomes import Outcomes
from gsquare.citest.queries import Queries, Query
from gsquare.citest.tester import Tester
from gsquare.counting.measurements import InMemory
from gsquare.data.groups import combine as number_strata
from gsquare.data.survey import FEWEST_CLUSTERS
from gsquare.data.table import Survey
from gsquare.inference.calibrate import FULL_RESULT, MOMENTS, TREND
from gsquare.inference.combination import Component, combine
from gsquare.inference.design_based import Clusters, score_test, whiten

# The rarer levels of an unordered X or Y are merged. More levels detect dependence in rare ones,
# and spend more degrees of freedom.
_MOST_LEVELS = 24
# With fewer rows per stratum, ordered conditioners are fitted as curves. Strata remove confounding
# exactly, but each costs a degree of freedom.
_ROWS_PER_STRATUM = 10
_MOST_INTERACTING = 5  # With more conditioners, their many products are not fitted.
_ROWS_PER_KNOT, _MOST_KNOTS = 200, 9  # More knots leave less misfit, and cost power.
_TREND_SHARE = 0.8  # Of α. More favours monotone dependence; the pooled component has the rest.
_BYTES_PER_ROW = 100  # The rough size of one column's features, for sizing their cache.
_ZERO_RESIDUAL = 1e-6  # A smaller standardised residual is rounding error.
# In standard deviations, before squaring. A higher limit gives outliers more weight in the test.
_SPREAD_LIMIT = 2


class _Features(NamedTuple):
    """One column's features. Each matrix has a row for each feature."""

    known: NDArray[np.bool_]
    codes: Ints
    trend: Floats
    pooled: Floats
    curve: Floats | None  # None if the column has no order.


class SurveyTester(Tester):
    def __init__(self, source: InMemory, survey: Survey, cache_bytes: int) -> None:
        self._source, self._rows = source, np.argsort(survey.clusters, kind="stable")
        weights = survey.weights * source.data.row_weights()
        self._rows = self._rows[weights[self._rows] > 0]
        self._weights = weights[self._rows]
        self._starts = np.flatnonzero(np.diff(survey.clusters[self._rows], prepend=-1))
        self._all = Clusters(self._weights / self._weights.sum(), self._starts)
        room = cache_bytes // (_BYTES_PER_ROW * max(len(self._rows), 1))
        self._features = functools.lru_cache(room)(self._describe)

    def effective_rows(self) -> float:
        """The effective sample size for the pair with the least intra-cluster correlation."""
        weights, correlations = self._all.weights, []
        for column in range(len(self._source.data.names)):
            trend = self._features(column).trend
            centred = trend - (trend @ weights)[:, None]
            correlations.append(self._all.correlation(whiten(centred, weights)))
        return float(1 / self._all.variances(math.prod(sorted(correlations)[:2])).sum())

    def test(self, queries: Queries, log_floor: float = FULL_RESULT) -> Outcomes:
        outcomes = Outcomes.unknown(len(queries))
        for field in "log_p", "statistic", "dof", "null_mean", "null_var", "g2", "g2_null_mean":
            outcomes.records[field] = 0
        outcomes.calibration[:], outcomes.component[:] = MOMENTS, TREND
        for query, outcome in zip(queries, outcomes.records, strict=True):
            stop_if_cancelled()
            self._test(query, outcome)
        return outcomes

    def _test(self, query: Query, outcome: np.void) -> None:
        x, y = ([self._features(j) for j in sorted(side)] for side in query[:2])
        known = np.logical_and.reduce([self._features(j).known for j in itertools.chain(*query)])
        outcome["n"] = n = int(known.sum())
        clusters = self._all
        if 0 < n < len(known):
            clusters = Clusters(self._weights * known / (self._weights @ known), self._starts)
        if not n or clusters.count < FEWEST_CLUSTERS:
            return
        blocks = [np.vstack([each.trend for each in side]) for side in (x, y)]
        blocks += [np.vstack([each.pooled for each in side]) for side in (x, y)]
        residuals, n_fitted = self._residuals(np.vstack(blocks), query[2], clusters.weights, n)
        parts = np.split(residuals, np.cumsum([len(block) for block in blocks[:-1]]))
        x_trend, y_trend, x_all, y_all = (whiten(part, clusters.weights) for part in parts)
        varying = (
            known
            & (abs(x_trend) > _ZERO_RESIDUAL).any(axis=0)
            & (abs(y_trend) > _ZERO_RESIDUAL).any(axis=0)
        )
        if not varying.any():
            return
        trend = score_test(x_trend, y_trend, clusters, n_fitted)
        outcome["log_p"], outcome["n_informative"] = trend.log_p, np.count_nonzero(varying)
        best = pooled = trend
        if len(x_all) * len(y_all) > trend.dof:
            pooled = score_test(x_all, y_all, clusters, n_fitted)
            outcome["log_p"], outcome["component"] = combine(
                Component(0.0, 0.0, 1.0),
                Component(trend.log_p, _TREND_SHARE, trend.dof),
                Component(pooled.log_p, 1 - _TREND_SHARE, pooled.dof),
            )
            best = trend if outcome["component"] == TREND else pooled
        outcome["statistic"], outcome["null_var"] = best.statistic, 2 * best.dof
        outcome["dof"] = outcome["null_mean"] = best.dof
        outcome["g2"], outcome["g2_null_mean"] = n * pooled.correlations, n * pooled.expected
        signed = len(x) == len(y) == 1 and x[0].curve is not None and y[0].curve is not None
        outcome["sign"] = trend.sign * (signed and trend.dof == 1)

    def _residuals(
        self, responses: Floats, z: Sequence[int], weights: Floats, n: int
    ) -> tuple[Floats, int]:
        """The residuals of `responses` given `z`, and the number of parameters fitted."""
        given = {j: self._features(j) for j in sorted(z)}
        smooth = [j for j in given if j in self._source.scales]
        strata = number_strata((given[j].codes for j in given if j not in smooth), len(weights))
        if strata.max() > n / _ROWS_PER_STRATUM:
            smooth = [j for j in given if given[j].curve is not None]
            strata = number_strata((given[j].codes for j in given if j not in smooth), len(weights))
        terms = [curve for j in smooth if (curve := given[j].curve) is not None]
        for a, b in itertools.combinations(given if len(given) <= _MOST_INTERACTING else (), 2):
            if a in smooth or b in smooth:
                terms += [row * given[b].trend for row in given[a].trend]
        values, sizes = np.vstack([responses, *terms]), np.bincount(strata, weights)
        for row in values:
            row -= (np.bincount(strata, row * weights) / np.where(sizes, sizes, 1))[strata]
        left, basis = values[: len(responses)], whiten(values[len(responses) :], weights)
        return left - (left * weights) @ basis.T @ basis, int(np.count_nonzero(sizes)) + len(basis)

    def _describe(self, column: int) -> _Features:
        variable = self._source.variable(column)
        values = self._source.column(column)[self._rows].astype(np.float64)
        codes, gaps = self._source.data.codes(column)[self._rows].astype(np.int64), np.isnan(values)
        known = ~gaps | (not variable.dropping)
        if not variable.shape.ordered:
            totals = np.bincount(codes, self._weights)
            common = np.argsort(-totals, kind="stable")[:_MOST_LEVELS]
            levels = (codes == common[:, None]).astype(np.float64)
            return _Features(known, codes, levels, levels, None)
        weights = self._weights * ~gaps / (float(self._weights[~gaps].sum()) or 1)
        values = np.where(gaps, 0, values - np.nan_to_num(values) @ weights)
        values /= math.sqrt(values**2 @ weights) or 1
        trend = np.array([values, gaps][: 1 + variable.shape.marks_missing], np.float64)
        n_knots = min(2 + len(values) // _ROWS_PER_KNOT, _MOST_KNOTS)
        knots = np.unique(np.quantile(values, np.arange(1, n_knots + 1) / (n_knots + 1)))
        curve = np.vstack([trend, values**2, np.maximum(values - knots[:, None], 0) ** 2])
        spread = values.clip(-_SPREAD_LIMIT, _SPREAD_LIMIT) ** 2
        return _Features(known, codes, trend, np.vstack([trend, spread]), curve)

"""The combined test where a query has a continuous column: rounds of sums over the rows."""

import math
from collections.abc import Generator, Sequence

import numpy as np

from gsquare._jit import Floats, entry_point, kernel
from gsquare._threads import for_each
from gsquare.citest.outcomes import Outcomes
from gsquare.citest.queries import Queries, Query
from gsquare.citest.tester import Tester
from gsquare.counting.features import CrossProducts
from gsquare.counting.measurements import InMemory, Measurements, Request
from gsquare.inference.calibrate import FULL_RESULT, MOMENTS, POOLED, TABLE, TREND, Records
from gsquare.inference.combination import Component, combine
from gsquare.inference.regression import components as found_
from gsquare.inference.regression import design
from gsquare.inference.regression.design import LAST_ROUND, MOST_FEATURES, design_for

Rounds = Generator[Request, CrossProducts, None]
MAX_STRATA = 1 << 18  # Bounds memory, since every stratum has a sum for each feature.
# With fewer rows per stratum, ordered conditioners are fitted as curves. Strata remove confounding
# exactly, but each costs a degree of freedom.
_ROWS_PER_STRATUM = 10
_QUERIES_PER_PASS = 256  # More queries share each pass over the rows, and hold more sums in memory.
_ROWS_WORTH_THREADS = 2000  # Threads help only with the sums over rows, which release the GIL.
# Shares of α for the table, trend and pooled components. A larger share gives a component more
# power, at the others' expense. With a continuous conditioner there is no table, and the test of
# effect modification takes its place.
_WITH_TABLE, _WITH_MODIFIERS = (0.43, 0.5, 0.07), (0.1, 0.78, 0.12)
_LOG_TABLE_SHARE = math.log(_WITH_TABLE[TABLE])
# A more flexible round runs if misfit could move a score by this many standard deviations, and p
# is between these limits. A lower threshold or wider limits remove more bias, and take more passes.
_HARMLESS_MISFIT = 0.15
_LOG_CLEARLY_LARGE, _LOG_CLEARLY_SMALL = math.log(0.1), math.log(1e-8)


class RegressionTester(Tester):
    """`discrete` answers queries without a continuous column, and `g2` tests their bins."""

    def __init__(self, measurements: Measurements, discrete: Tester, g2: Tester) -> None:
        self._measurements, self._discrete, self._g2 = measurements, discrete, g2
        self._continuous = np.zeros(len(measurements.data.names), np.bool_)
        self._continuous[list(measurements.scales)] = True
        self.wave_growth = discrete.wave_growth

    def test_one(self, query: Query, log_floor: float = FULL_RESULT) -> Outcomes:
        x, y, z = query
        if self._measurements.scales.keys().isdisjoint((*x, *y, *z)):
            return self._discrete.test_one(query, log_floor)
        outcomes = Outcomes.unknown(1)
        if self._has_table(z):
            outcomes[:] = self._g2.test_one(query, log_floor + _LOG_TABLE_SHARE)
        self._run([self._rounds(query, outcomes, 0)])
        return outcomes

    def test(self, queries: Queries, log_floor: float = FULL_RESULT) -> Outcomes:
        mixed = self._continuous[queries.columns].any(axis=1)
        outcomes, chosen = Outcomes.unknown(len(queries)), np.flatnonzero(mixed)
        if len(chosen) < len(queries):
            outcomes[~mixed] = self._discrete.test(queries[~mixed], log_floor)
        for start in range(0, len(chosen), _QUERIES_PER_PASS):
            batch = chosen[start : start + _QUERIES_PER_PASS]
            listed = list(queries[batch])
            if len(tabled := batch[[self._has_table(z) for *_, z in listed]]):
                outcomes[tabled] = self._g2.test(queries[tabled], log_floor + _LOG_TABLE_SHARE)
            pairs = zip(listed, batch.tolist(), strict=True)
            self._run([self._rounds(query, outcomes, i) for query, i in pairs])
        return outcomes

    def _has_table(self, z: Sequence[int]) -> bool:
        """Whether Z is all discrete. Binning X and Y keeps a test valid; binning Z does not."""
        return self._measurements.scales.keys().isdisjoint(z)

    def _run(self, tests: list[Rounds]) -> None:
        source = self._measurements
        if len(tests) > 1 and isinstance(source, InMemory):
            threads = source.threads if source.data.n_rows >= _ROWS_WORTH_THREADS else 1
            for_each(lambda test: self._run([test]), tests, threads)
            return
        waiting = [(test, request) for test in tests if (request := next(test, None))]
        while waiting:  # One pass over the rows serves a round of every test.
            answered = zip(waiting, source.sums([request for _, request in waiting]), strict=True)
            waiting = [(test, more) for (test, _), sums in answered if (more := _send(test, sums))]

    def _rounds(self, query: Query, outcomes: Outcomes, index: int) -> Rounds:
        """Yields each round's request, is sent its sums, and at last fills in the outcome."""
        has_table = self._has_table(query[2])
        shapes, n_strata = self._describe(query)
        found = np.zeros(found_.N_FOUND)
        found[: found_.SIGN] = np.nan
        if n_strata <= MAX_STRATA:
            layout = design_for(shapes, 0).layout
            n_responses = layout.x_locations + layout.y_locations
            history, width = np.empty((n_responses, 3)), 2 * MOST_FEATURES + layout.n_features
            last = 1 if all(shapes.stratified) else LAST_ROUND
            columns = [j for group in query for j in group]
            inputs = self._measurements.inputs(columns, 2 * n_responses * last, width, n_strata)
            for round_ in range(last + 1):
                program, layout = design_for(shapes, round_)
                sums = yield program, inputs
                work = np.empty((2 * len(sums.products) + 1, len(sums.products)))
                models = inputs.coefficients, inputs.intercepts
                found_.analyse(*sums, np.array(layout), round_, work, found, history, *models)
                if round_ and _is_settled(found):
                    break
        signed = len(query[0]) == len(query[1]) == 1 and all(
            map(self._is_ordered, (*query[0], *query[1]))
        )
        _report(found, has_table, signed, outcomes.records[index:])

    def _is_ordered(self, column: int) -> bool:
        data = self._measurements.data
        return bool(data.ranks[data.first_code[column] :][: data.sizes[column]].max() >= 0)

    def _describe(self, query: Query) -> tuple[design.Query, int]:
        """What the designs depend on, and the number of strata."""
        x, y, z = ([self._measurements.variable(j) for j in group] for group in query)
        n_rows = min(variable.observed for variable in (*x, *y, *z))
        stratified = [variable.shape.n_levels > 0 for variable in z]
        n_strata = math.prod(v.n_strata for v, own in zip(z, stratified, strict=True) if own)
        if n_strata > min(n_rows / _ROWS_PER_STRATUM, MAX_STRATA):
            stratified = [not variable.shape.ordered for variable in z]
            n_strata = math.prod(v.n_strata for v, own in zip(z, stratified, strict=True) if own)
        xs, ys, zs = (tuple(variable.shape for variable in group) for group in (x, y, z))
        rounded = int(float(f"{n_rows:.1e}"))  # To two digits, so that more queries share a design.
        return design.Query(xs, ys, zs, tuple(stratified), rounded), n_strata


def _send(test: Rounds, sums: CrossProducts) -> Request | None:
    try:
        return test.send(sums)
    except StopIteration:
        return None


def _is_settled(found: Floats) -> bool:
    if (
        not found[found_.MISFIT] > _HARMLESS_MISFIT
        or not found[found_.LOG_UNADJUSTED] < _LOG_CLEARLY_LARGE
    ):
        return True
    return bool(np.fmin.reduce(found[: found_.LOG_UNADJUSTED]) < _LOG_CLEARLY_SMALL)


@entry_point
def _report(found: Floats, has_table: bool, signed: bool, outcomes: Records) -> None:
    outcome, dof = outcomes[0], found[found_.DOF]
    if has_table:
        table = Component(outcome["log_p"] if outcome["dof"] else math.nan, 0.0, outcome["dof"])
    else:
        table = Component(found[found_.LOG_MODIFIED], 0.0, math.inf)
        outcome["statistic"] = outcome["g2"] = found[found_.G2]
        outcome["dof"] = outcome["null_mean"] = outcome["g2_null_mean"] = dof
        outcome["null_var"], outcome["calibration"] = 2 * dof, MOMENTS
        outcome["n"] = round(found[found_.N])
    weights = _WITH_TABLE if has_table else _WITH_MODIFIERS
    table = _weighted(table.log_p, weights[TABLE], table.dof)
    trend = _weighted(found[found_.LOG_TREND], weights[TREND], dof)
    pooled = _weighted(found[found_.LOG_POOLED], weights[POOLED], 9 * dof)
    outcome["log_p"], outcome["component"], outcome["n_informative"] = 0.0, TABLE, 0
    outcome["sign"] = found[found_.SIGN] * signed
    if table.weight or trend.weight:
        outcome["log_p"], outcome["component"] = combine(table, trend, pooled)
        outcome["n_informative"] = round(found[found_.N_INFORMATIVE])


@kernel
def _weighted(log_p: float, weight: float, dof: float) -> Component:
    return Component(0.0, 0.0, 1.0) if math.isnan(log_p) else Component(log_p, weight, dof)

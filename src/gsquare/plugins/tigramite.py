"""gsquare as `cond_ind_test` in tigramite's PCMCI, PCMCI+ and LPCMCI."""

import copy
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri_exp
from tigramite.independence_tests.independence_tests_base import CondIndTest

from gsquare._checks import refuse_unknown_options
from gsquare._jit import Floats, Ints
from gsquare.citest.discrete import CITest
from gsquare.citest.mixed import DiscCITest, suitable_test
from gsquare.citest.queries import Query

__all__ = ["GSquare"]

Node = tuple[int, int]  # A variable, and a lag of 0 or less.
_OPTIONS = "statistic", "calibration", "cache_bytes", "n_jobs", "binning", "n_bins"
_SPANS = {"2xtau_max": 2, "tau_max": 1}  # The cut-offs that do not depend on the query.


class GSquare(CondIndTest):  # type: ignore[misc]
    """A test for tigramite, on discrete and mixed series: `PCMCI(dataframe, GSquare())`.

    Its value, from 0 to 1, is the size of the correlation that would give the same p-value on as
    many normal rows. Unlike the other plugins, it never falls back on a pair's marginal p-value,
    which autocorrelation makes too small.

    Args:
        mask_type: The roles, of "x", "y" and "z", in which a masked value excludes its time step.
        verbosity: tigramite's.
        **options: `DiscCITest`'s statistic, calibration, cache_bytes, n_jobs, binning and n_bins.
    """

    measure = "gsquare"
    two_sided = False
    residual_based = False

    def __init__(self, mask_type: str | None = None, verbosity: int = 0, **options: Any) -> None:
        refuse_unknown_options(options.keys() - _OPTIONS, [*_OPTIONS, "mask_type", "verbosity"])
        self._options, self._pvalue = options, math.nan
        self._lagged: _Lagged | None = None
        super().__init__(mask_type=mask_type, verbosity=verbosity)

    def set_dataframe(self, dataframe: Any) -> None:
        super().set_dataframe(dataframe)
        self._lagged = None

    def run_test(
        self,
        X: Sequence[Node],
        Y: Sequence[Node],
        Z: Sequence[Node] | None = None,
        tau_max: int = 0,
        cut_off: str = "2xtau_max",
        alpha_or_thres: float | None = None,
    ) -> Any:
        """The value and the p-value; given `alpha_or_thres`, also whether p is at most that."""
        lagged = self._lagged_for(tau_max, cut_off)
        if lagged is None or (found := lagged.find(X, Y, Z or ())) is None:
            return super().run_test(X, Y, Z, tau_max, cut_off, alpha_or_thres)
        nodes, query = found
        if not (cached := query in lagged.answers):
            lagged.answers[query] = _answer(lagged.test, query)
        value, pvalue = lagged.answers[query]
        dependent = None if alpha_or_thres is None else pvalue <= alpha_or_thres
        self.ci_results[nodes] = value, pvalue, dependent
        if self.verbosity > 1:
            self._print_cond_ind_results(val=value, pval=pvalue, cached=cached, dependent=dependent)
        return (value, pvalue) if dependent is None else (value, pvalue, dependent)

    def get_measure(
        self,
        X: Sequence[Node],
        Y: Sequence[Node],
        Z: Sequence[Node] | None = None,
        tau_max: int = 0,
        data_type: Any = None,
    ) -> float:
        """The value alone. As in the host, types come from the data frame."""
        return float(self.run_test(X, Y, Z, tau_max)[0])

    def get_dependence_measure(self, array: Any, xyz: Ints, data_type: Any = None) -> float:
        """The value for an array that the host built, with a row for each variable."""
        kinds = _kinds(array.T, None if data_type is None else data_type.all(axis=1))
        test = _test(array.T, kinds, {"cache_bytes": 0, "n_jobs": 1} | self._options)
        x, y, z = (np.flatnonzero(xyz == role).tolist() for role in range(3))
        value, self._pvalue = _answer(test, (x, y, z))
        return value

    def get_analytic_significance(self, value: float, T: int, dim: int, xyz: Ints) -> float:
        """The p-value of the last `get_dependence_measure`: the host passes no data here."""
        return self._pvalue

    def _lagged_for(self, tau_max: int, cut_off: str) -> "_Lagged | None":
        """The table for all queries, unless the host has to choose each one's rows."""
        frame = self.dataframe
        if frame is None or cut_off not in _SPANS:
            return None
        if frame.missing_flag is not None and frame.remove_missing_upto_maxlag:
            return None
        settings, lagged = (_SPANS[cut_off] * tau_max, self.mask_type or ""), self._lagged
        if not lagged or lagged.settings != settings or not lagged.describes(frame):
            self._lagged = _Lagged(frame, *settings, self._options)
        return self._lagged


class _Lagged:
    """One test over every variable at every lag.

    Each test drops the rows where its columns are missing, which handles missing flags. A mask is
    a second copy of the columns with the masked values missing, used for the roles it applies to.
    """

    def __init__(self, frame: Any, span: int, mask_type: str, options: dict[str, Any]) -> None:
        self.settings, self._state = (span, mask_type), _state(frame)
        self.answers: dict[Query, tuple[float, float]] = {}
        self._parts = frame.vector_vars

        def joined(sets: dict[Any, Any]) -> Any:
            return np.concatenate([sets[key] for key in frame.values])

        values, steps = joined(frame.values), _time_steps(frame, span)
        masked = [frame.mask is not None and role in mask_type for role in "xyz"]
        versions = [] if all(masked) else [values]
        if any(masked):
            versions.append(np.where(joined(frame.mask), np.nan, values))
        discrete = None if frame.data_type is None else joined(frame.data_type).all(axis=0)
        kinds = _kinds(versions[0], discrete) * (len(versions) * (span + 1))
        table = np.hstack([each[steps - lag] for each in versions for lag in range(span + 1)])
        self.test = _test(table, kinds, options)
        nodes = [(j, -lag) for lag in range(span + 1) for j in range(values.shape[1])]
        starts = ((len(versions) - 1) * len(nodes) * flag for flag in masked)
        self._columns = [{node: j for j, node in enumerate(nodes, start)} for start in starts]

    def describes(self, frame: Any) -> bool:
        return all(map(operator.is_, self._state, _state(frame)))

    def find(self, *groups: Sequence[Node]) -> tuple[tuple[tuple[Node, ...], ...], Query] | None:
        """X, Y and Z with vectors spelled out, and their columns; None if the table lacks them."""
        try:
            x, y, z = (
                {(j, lag + shift): None for name, lag in group for j, shift in self._parts[name]}
                for group in groups
            )
            nodes = tuple(x), tuple(y), tuple(node for node in z if node not in x and node not in y)
            xs, ys, zs = (
                tuple(sorted([columns[node] for node in group]))
                for columns, group in zip(self._columns, nodes, strict=True)
            )
        except KeyError:
            return None
        if not (x and y and x.keys().isdisjoint(y)):
            return None
        return nodes, (min(xs, ys), max(xs, ys), zs)


def _state(frame: Any) -> tuple[Any, ...]:
    """What decides the table. The host's sliding windows and bootstrap replace parts of it."""
    draw = frame.bootstrap and frame.bootstrap.get("random_state")
    return frame.values, frame.mask, frame.data_type, frame.reference_points, draw


def _time_steps(frame: Any, span: int) -> Ints:
    """The rows that the host would test at lag 0, counted through all data sets."""
    probe, start = copy.copy(frame), 0
    probe.values, probe.vector_vars = {}, {0: [(0, 0)]}
    probe.mask = probe.data_type = probe.missing_flag = None
    for key, values in frame.values.items():
        probe.values[key] = np.arange(start, start + len(values))[:, np.newaxis]
        start += len(values)
    array = probe.construct_array([(0, 0)], [(0, 0)], [], span, cut_off="tau_max")[0]
    return np.asarray(array[0], np.int64)


def _kinds(values: Floats, discrete: Any) -> list[str | None]:
    """The option, if any, that has to name each column."""
    found = suitable_test(values, cache_bytes=0, n_jobs=1).binned
    return [
        ("categorical" if j in found else None)
        if (j not in found if discrete is None else discrete[j])
        else "continuous"
        for j in range(values.shape[1])
    ]


def _test(values: Floats, kinds: list[str | None], options: dict[str, Any]) -> CITest:
    named: dict[str, Any] = {
        option: [j for j, kind in enumerate(kinds) if kind == option]
        for option in ("continuous", "categorical")
    }
    return DiscCITest(values, **named, **options)


def _answer(test: CITest, query: Query) -> tuple[float, float]:
    outcome = test.tester.test_one(query)
    log_p, n = outcome.log_p.item(), outcome.n.item()
    if not n:
        raise ValueError("No valid samples: every time step is masked or missing.")
    deviate = ndtri_exp(log_p - math.log(2))
    return math.sqrt(-math.expm1(-deviate * deviate / n)), math.exp(log_p)

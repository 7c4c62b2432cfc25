"""Measures on time series. A series is one sequence, or several trials: a 2-D array or a list.

Lags never reach back into an earlier trial. A lag count n means the n latest values; a list
names the lags themselves.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gsquare._checks import check_integer
from gsquare.citest.result import Result
from gsquare.data.sources import read_column
from gsquare.measures.cross import CrossInformation, Estimator, cross_mutual_information
from gsquare.measures.shannon import mutual_information

Lags = int | Iterable[int]


def transfer_entropy(
    source: Any,
    target: Any,
    source_lags: Lags = 1,
    target_lags: Lags = 1,
    given: Sequence[Any] = (),
    given_lags: Lags = 1,
    **options: Any,
) -> Result:
    """I(target now; source's past | target's past, the pasts of the series listed in `given`)."""
    others = {f"given[{i}]": (series, given_lags) for i, series in enumerate(given)}
    table, (own, theirs, *rest) = _embed(
        {"target": (target, target_lags), "source": (source, source_lags)} | others
    )
    return mutual_information(
        table, theirs, "now", own + [name for names in rest for name in names], **options
    )


def cross_transfer_entropy(
    test: tuple[Any, Any],
    reference: tuple[Any, Any],
    source_lags: Lags = 1,
    target_lags: Lags = 1,
    estimator: Estimator = "discrete",
    k: int = 4,
) -> CrossInformation:
    """Transfer entropy under a reference. `test` and `reference` are each (source, target)."""
    (ours, (own, theirs)), (model, _) = (
        _embed({"target": (target, target_lags), "source": (source, source_lags)})
        for source, target in (test, reference)
    )
    return cross_mutual_information(ours, model, theirs, "now", own, estimator, k)


def cross_active_information_storage(
    test: Any, reference: Any, lags: Lags = 1, estimator: Estimator = "discrete", k: int = 4
) -> CrossInformation:
    """I(now; past) under a reference series."""
    (ours, (past,)), (model, _) = (_embed({"series": (each, lags)}) for each in (test, reference))
    return cross_mutual_information(ours, model, past, "now", None, estimator, k)


def _embed(series: dict[str, tuple[Any, Lags]]) -> tuple[dict[str, Any], list[list[str]]]:
    """The table of lagged values, and the names of each series' lagged columns.

    The table also has the first series' current value, in the column "now".
    """
    lags = {name: _read_lags(name, wanted) for name, (_, wanted) in series.items()}
    deepest = max(each[-1] if each else 0 for each in lags.values())
    table, lengths = dict[str, Any](), None
    for name, (values, _) in series.items():
        if hasattr(values, "columns") or not hasattr(values, "__len__"):
            raise TypeError(
                f"{name} must be a series, or a list of trials, not {type(values).__name__}. Pass "
                "one column of a table, and each conditioning series in a list: given=[series]."
            )
        trials = list(values) if len(values) and np.ndim(next(iter(values))) else [values]
        if lengths not in (None, own := [len(trial) for trial in trials]):
            raise ValueError(f"{name} has lengths {own[:5]}, unlike the target's. They must match.")
        lengths = own
        column = read_column(
            trials[0] if len(trials) == 1 else [v for t in trials for v in t], name
        )
        spans = [
            (end - n + deepest, end)
            for n, end in zip(own, np.cumsum(own), strict=True)
            if n > deepest
        ]
        if not spans:
            raise ValueError(f"No trial is longer than the deepest lag, {deepest}.")
        for lag in lags[name] if table else [0, *lags[name]]:
            codes = np.concatenate([column.codes[start - lag : end - lag] for start, end in spans])
            table[f"{name}, lag {lag}" if lag else "now"] = column._replace(codes=codes)
    return table, [[f"{name}, lag {lag}" for lag in each] for name, each in lags.items()]


def _read_lags(name: str, lags: Lags) -> Sequence[int]:
    """The lags in rising order. A range is not expanded, as it may be very long."""
    if isinstance(lags, range) and lags:
        rising = lags if lags.step > 0 else lags[::-1]
        check_integer(f"Each lag of {name}", rising[0], 1)
        return rising
    if isinstance(lags, Iterable):
        return sorted({check_integer(f"Each lag of {name}", lag, 1) for lag in lags})
    return range(1, check_integer(f"The lags of {name}", lags, 0) + 1)

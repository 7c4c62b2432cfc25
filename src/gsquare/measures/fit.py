"""Divergence from a fixed distribution: goodness of fit, and entropy deficit.

Drawing n rows from a distribution is like drawing them from a vast urn that holds its levels in
proportion. So these are tests of independence on a table of two rows, the sample and the rest of
the urn, and every calibration applies to them unchanged.
"""

import dataclasses
import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from gsquare._checks import check_choice, check_integer, suggest
from gsquare._jit import Floats, Ints
from gsquare._names import Columns
from gsquare.citest.crosstab import meets_cochran
from gsquare.citest.options import Options, SupportOption
from gsquare.citest.outcomes import Outcomes
from gsquare.citest.result import Result, result_from
from gsquare.citest.support import Rule, Support, check_rule, matches
from gsquare.counting.counter import Counter
from gsquare.counting.tables import MAX_TABLE_SIZE
from gsquare.data.dataset import Dataset
from gsquare.data.groups import number, representatives
from gsquare.measures.samples import Sample, grid, infer, select

_URN = 2**52  # So large that sampling barely depletes it, yet its counts are exact as floats.
_SUM_TOLERANCE = 1e-6  # Lets probabilities that were rounded to single precision sum to 1.
_MOST_CELLS = MAX_TABLE_SIZE // 8  # Bounds memory: the test has two rows of 4 integers per cell.


def goodness_of_fit(
    data: Any,
    x: Hashable,
    reference: Mapping[Any, float] | Sequence[float],
    fitted: int = 0,
    **options: Any,
) -> Result:
    """The Kullback–Leibler divergence of column x from `reference`, and its test.

    Args:
        reference: Each level's probability, or whole-number odds such as 9:3:3:1. A sequence
            follows the declared or sorted levels.
        fitted: How many of the reference's parameters were estimated from this data. Only χ² then
            applies, so a table too sparse for it is refused.
    """
    sample = Sample(data, options, x=[x])
    (codes,), totals = sample.cells()
    levels = sample.data.levels(0)
    seen = {levels[code]: total for code, total in zip(codes[:, 0], totals, strict=True)}
    chances = _read_reference(reference, _all_levels(sample.data, 0))
    for level in seen.keys() - chances.keys():
        raise ValueError(
            f"{level!r} occurs in {x!r}, but the reference gives it probability 0. "
            + suggest(level, chances)
        )
    counts = np.array([[seen.get(level, 0) for level in chances]])
    shares = np.array([list(chances.values())])
    if not check_integer("fitted", fitted, 0):
        return result_from(_against(counts, shares, sample.options))
    expected, dof = shares * counts.sum(), len(chances) - 1 - fitted
    if dof < 1 or sample.options.calibration not in ("auto", "chi2"):
        raise ValueError(
            f'fitted={fitted} needs more than {fitted + 1} levels, and calibration="chi2".'
        )
    if not meets_cochran(expected):
        raise ValueError(
            "With fitted parameters only χ² applies, and this table is too sparse for it (the "
            f"smallest expected count is {expected.min():.2g}). Merge rare levels."
        )
    by_chi2 = dataclasses.replace(sample.options, calibration="chi2")
    return result_from(_against(counts, shares, by_chi2).with_dof([dof]))


def _read_reference(reference: Any, levels: list[Any]) -> dict[Any, float]:
    """The probability of each level for which it is above 0."""
    if not hasattr(reference, "items"):
        if len(reference) != len(levels) and set(levels) <= set(range(len(reference))):
            levels = list(range(len(reference)))
        if len(reference) != len(levels):
            raise ValueError(
                f"The reference has {len(reference)} values for the levels {levels}: pass a dict."
            )
        reference = dict(zip(levels, reference, strict=True))
    values = np.array([value for _, value in reference.items()], np.float64)
    total = values.sum()
    if not (
        (values >= 0).all()
        and total > 0
        and (abs(total - 1) < _SUM_TOLERANCE or (values % 1 == 0).all())
    ):
        raise ValueError(
            f"The reference must be probabilities that sum to 1; these sum to {total:g}."
        )
    return {level: value / total for level, value in reference.items() if value > 0}


def entropy_deficit(
    data: Any, x: Columns, given: Columns = None, support: SupportOption = "full", **options: Any
) -> Result:
    """How far x's entropy is below its maximum, and the test that x is uniform in each stratum.

    `support` is the levels that x could take: the "full" set, unused declared ones too; those
    "observed" in the stratum; or those of the full set that a `Support` allows there.
    """
    rules: Sequence[Rule] = ()
    if isinstance(support, Support):
        rules = support.impossible
        ruled = list({name: None for rule in rules for name in rule}) or x
        checked = Dataset(select(data, options.get("weights"), columns=ruled)[0])
        for rule in rules:
            check_rule(rule, Counter(checked, 0, with_bitmaps=False))
    else:
        check_choice("support", support, ("full", "observed"))
    sample = Sample(data, options, x=x, given=given)
    (xs, zs), totals = sample.cells()
    dataset, (x_columns, z_columns), strata = sample.data, sample.groups, number(zs)
    levels = [_all_levels(dataset, j) for j in x_columns]
    if (size := math.prod(map(len, levels)) * (int(strata.max()) + 1)) > _MOST_CELLS:
        raise ValueError(f"The table has {size:,} cells, above the limit of {_MOST_CELLS:,}.")
    counts = np.zeros((strata.max() + 1, *map(len, levels)), np.int64)
    ranks = [{level: i for i, level in enumerate(each)} for each in levels]
    places = [np.array([ranks[j].get(level, 0) for level in dataset.levels(j)]) for j in x_columns]
    counts[strata, *(place[codes] for place, codes in zip(places, xs.T, strict=True))] = totals
    allowed = counts > 0 if support == "observed" else np.ones(counts.shape, np.bool_)
    examples = zs[representatives(strata)]
    for rule in (rule for rule in rules if rule.keys() <= set(dataset.names.labels)):
        in_strata = np.ones(len(examples), np.bool_)
        for j, codes in zip(z_columns, examples.T, strict=True):
            in_strata &= matches(rule, dataset.names.labels[j], dataset.levels(j))[codes]
        in_x = (matches(rule, dataset.names.labels[j], levels[j]) for j in x_columns)
        allowed[np.ix_(in_strata, *in_x)] = False
    shares = allowed.reshape(len(allowed), -1)
    uniform = shares / shares.sum(axis=1, keepdims=True)
    return result_from(_against(counts.reshape(shares.shape), uniform, sample.options))


def _all_levels(data: Dataset, column: int) -> list[Any]:
    levels = data.levels(column)
    seen = [levels[code] for code in data.level_order(column) if code < data.kept[column]]
    return list(dict.fromkeys(itertools.chain(data.declared_levels(column), seen)))


def _against(counts: Ints, shares: Floats, options: Options) -> Outcomes:
    """Test each row of `counts` against the same row of `shares`."""
    urn = np.ceil(shares * min(_URN, 2**62 // len(counts))).astype(np.int64)
    strata, side, level = grid((len(counts), 2, counts.shape[1]))
    weights = np.stack([counts, np.maximum(urn - counts, 0)], axis=1).ravel()
    return infer(side, level, strata, weights, int(counts.sum()), options)

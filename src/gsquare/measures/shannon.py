"""Entropy, mutual information and total correlation.

`options` are `CITest`'s statistic, calibration, missing and weights.
"""

import math
from typing import Any

import numpy as np

from gsquare._jit import Ints
from gsquare._names import Columns
from gsquare.citest.discrete import one_off_test
from gsquare.citest.options import Options
from gsquare.citest.result import Result, result_from
from gsquare.citest.support import Support
from gsquare.data.groups import number, sums
from gsquare.data.numbers import check_total_weight, read_weights
from gsquare.data.sources import read_column
from gsquare.measures.samples import Sample, grid, infer, plain, select


def entropy(
    data: Any, columns: Columns, given: Columns = None, corrected: bool = False, **options: Any
) -> float:
    """H(columns | given); if `corrected`, with Miller and Madow's term for the bias."""
    (_, z), counts = Sample(data, options, columns=columns, given=given).cells()
    strata = number(z) if z.size else np.zeros(len(counts), np.int64)
    totals = sums(strata, counts)
    nats = counts @ np.log(totals[strata] / counts) + corrected * (len(counts) - len(totals)) / 2
    return float(nats) / (int(counts.sum()) * math.log(2))


def mutual_information(
    data: Any, x: Columns, y: Columns, given: Columns = None, **options: Any
) -> Result:
    """I(x; y | given), and its test. It also takes `CITest`'s support."""
    if isinstance(options.get("support"), Support):  # Its rules may name other columns.
        return one_off_test(data, plain(options)).test(x, y, given)
    table, roles = select(data, options.pop("weights", None), x=x, y=y, given=given)
    xs, ys, zs = roles
    return result_from(one_off_test(table, plain(options)).tester.test_one((xs, ys, zs)))


def mutual_information_from_counts(counts: Any, **options: Any) -> Result:
    """I(X; Y) from a table of counts, or I(X; Y | Z) from one with axes (Z, X, Y)."""
    table = np.asarray(counts)
    if table.ndim not in (2, 3):
        raise ValueError(f"Expected counts with axes (X, Y) or (Z, X, Y), not shape {table.shape}.")
    if table.dtype.kind in "if" and not ((table >= 0) & (table == table.round())).all():
        raise ValueError(
            "Expected counts: whole numbers, zero or more. A test needs more than shares."
        )
    weights = read_weights(read_column(table.ravel(), "counts"), "counts")
    check_total_weight(weights.sum())
    z, x, y = grid((1, *table.shape)[-3:])
    return result_from(
        infer(x, y, z, weights, int(weights.sum()), Options(**plain(options), cache_bytes=0))
    )


def total_correlation(data: Any, columns: Columns, given: Columns = None, **options: Any) -> Result:
    """The sum of the columns' entropies less their joint entropy, and its test.

    It is the sum of each column's information about those before it. Each term's null is known
    given the earlier ones, so all their strata are calibrated together.
    """
    sample = Sample(data, options, columns=columns, given=given)
    (codes, z), counts = sample.cells()
    if codes.shape[1] < 2:
        raise ValueError("Total correlation needs at least two columns.")
    entropies = sample.data.entropies.astype(np.float32)
    named = [j for j in sample.data.names.sorted_positions() if j < codes.shape[1]]
    first, *rest = codes.T[sorted(named, key=lambda j: entropies[j])]
    strata, terms = number(z), list[Ints]()
    for i, column in enumerate(rest):
        terms.append(np.array([first, column, strata + i * (strata.max() + 1), counts]))
        first = number(np.column_stack([first, column]))
    x, y, stratum, weights = np.hstack(terms)
    return result_from(infer(x, y, stratum, weights, int(counts.sum()), sample.options))

"""Permutation tests that shuffle whole blocks of rows, and so allow for autocorrelation.

Each takes `block_length` (by default four times the lag at which autocorrelation fades),
`n_resamples` and `rng`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from gsquare._checks import check_choice, check_integer
from gsquare._jit import Floats
from gsquare._names import Columns
from gsquare.measures.cross import Estimator, Reference, complete

Seed = int | np.random.Generator | None
# The default block is this many times the lag at which autocorrelation fades. Longer blocks keep
# more of the autocorrelation but allow fewer shuffles, so the series is cut into at least 8.
_LAGS_PER_BLOCK, _FEWEST_BLOCKS = 4, 8
# Autocorrelation has faded below this value, or within this many standard errors of 0. Lower limits
# give longer blocks.
_FADED, _FADED_ERRORS = 0.1, 2.5
_TIE = 1e-12  # A smaller difference is rounding error.


@dataclass(frozen=True, eq=False)
class BlockTest:
    """The observed value in bits, its p-value, and the values under the shuffles."""

    bits: float
    pvalue: float
    null: Floats
    block_length: int


def block_test_mi(
    data: Any,
    x: Columns,
    y: Columns,
    estimator: Estimator = "discrete",
    block_length: int | None = None,
    n_resamples: int = 199,
    rng: Seed = 0,
) -> BlockTest:
    """Is the mutual information above zero?"""
    own = Reference(data, x, y, estimator=estimator)
    length = _block_length(block_length, own.points)
    shuffled = _shuffles(own.points, own.groups[0], length, n_resamples, rng)
    null = [own.fit(points)(points, True).mean() for points in shuffled]
    return _verdict(own.model(own.points, True).mean(), null, length, two_sided=False)


def block_test_difference(
    test: Any,
    reference: Any,
    x: Columns,
    y: Columns,
    estimator: Estimator = "discrete",
    block_length: int | None = None,
    n_resamples: int = 199,
    rng: Seed = 0,
) -> BlockTest:
    """Does the test data's own mutual information differ from the reference's?"""
    fits = [Reference(data, x, y, estimator=estimator) for data in (test, reference)]
    length = max(_block_length(block_length, fit.points) for fit in fits)
    locals_ = [fit.model(fit.points, True) for fit in fits]
    blocks = [
        each[: len(each) // length * length].reshape(-1, length).mean(axis=1) for each in locals_
    ]
    pooled, first, generator = np.concatenate(blocks), len(blocks[0]), np.random.default_rng(rng)
    draws = (
        generator.permutation(pooled) for _ in range(check_integer("n_resamples", n_resamples, 1))
    )
    null = [drawn[:first].mean() - drawn[first:].mean() for drawn in draws]
    return _verdict(blocks[0].mean() - blocks[1].mean(), null, length, two_sided=True)


def block_test_cross_mi(
    test: Any,
    reference: Any,
    x: Columns,
    y: Columns,
    estimator: Estimator = "discrete",
    shuffle: Literal["test", "reference"] = "test",
    block_length: int | None = None,
    n_resamples: int = 199,
    rng: Seed = 0,
) -> BlockTest:
    """Does the cross mutual information differ from its value when x is shuffled against y?

    Shuffle the reference when there are too few test rows to shuffle.
    """
    check_choice("shuffle", shuffle, ("test", "reference"))
    fit = Reference(reference, x, y, estimator=estimator)
    points = complete(fit.encode(test))
    source = points if shuffle == "test" else fit.points
    length = _block_length(block_length, source)
    shuffled = _shuffles(source, fit.groups[0], length, n_resamples, rng)
    null = [
        (fit.model(s, False) if shuffle == "test" else fit.fit(s)(points, False)).mean()
        for s in shuffled
    ]
    return _verdict(fit.model(points, False).mean(), null, length, two_sided=True)


def _block_length(chosen: int | None, points: Floats) -> int:
    n = len(points)
    if chosen is not None:
        if n < 2 * check_integer("block_length", chosen, 1):
            raise ValueError(f"block_length={chosen} leaves fewer than two blocks in {n} rows.")
        return int(chosen)
    # Absolute deviations can be autocorrelated even when the values are not.
    centred = points - points.mean(axis=0)
    series = np.hstack([centred, abs(centred) - abs(centred).mean(axis=0)])
    covariances = np.fft.irfft(abs(np.fft.rfft(series, 2 * n, axis=0)) ** 2, axis=0)[:n]
    faded = abs(covariances) <= max(_FADED, _FADED_ERRORS / math.sqrt(n)) * covariances[0] + _TIE
    lag = int(faded.argmax(axis=0).max())
    return 1 if lag <= 1 else max(1, min(_LAGS_PER_BLOCK * lag, n // _FEWEST_BLOCKS))


def _shuffles(
    points: Floats, columns: list[int], length: int, count: int, rng: Seed
) -> Iterator[Floats]:
    generator, rows = np.random.default_rng(rng), np.arange(len(points))
    blocks = np.pad(rows, (0, -len(rows) % length), constant_values=-1).reshape(-1, length)
    for _ in range(check_integer("n_resamples", count, 1)):
        order, shuffled = generator.permutation(blocks).ravel(), points.copy()
        shuffled[:, columns] = points[:, columns][order[order >= 0]]
        yield shuffled


def _verdict(observed: float, null: list[Any], length: int, two_sided: bool) -> BlockTest:
    if not np.isfinite(observed):
        raise ValueError("Some test rows never occur in the reference. Use one that covers them.")
    values = np.array(null)
    above, below = np.sum(values >= observed - _TIE), np.sum(values <= observed + _TIE)
    pvalue = (2 * (min(above, below) + 1) if two_sided else above + 1) / (len(values) + 1)
    return BlockTest(
        float(observed) / math.log(2), min(float(pvalue), 1.0), values / math.log(2), length
    )

"""Cross-products of features of the rows. Like tables, they add up over chunks of rows.

A *program* lists the features. Each step computes one of them, for a block of rows at a time, from
the columns or from earlier steps. It is data, so one kernel serves every model.
"""

import math
import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gsquare._jit import Floats, Ints, entry_point, kernel, summing_kernel
from gsquare.data.scales import N_KNOTS

Singles = NDArray[np.float32]
BLOCK_ROWS = 256  # Larger blocks have less overhead per row, until they outgrow the CPU's cache.
_PADDING = 8  # Keeps the features of one row from sharing a cache set.
_TILE = 3  # 3 × 3 running sums and their operands fit the registers of any vector unit.

# What a step computes from its operands a, b and c. Step 0 is always the constant.
CONSTANT = 0
VALUE = 1  # Column a, standardised; 0 where it is missing.
LEVEL = 2  # Whether column a equals its b-th mark: a level or point mass with an indicator.
SPLINE = 3  # Of step a, a column's value: quadratic between its knots b and c, and linear beyond.
LINK = 4  # The same for piece b of c equal pieces, where step a is any standardised feature.
BOUNDED = 5  # Step a, bent smoothly so that it stays within ±2.
SPREAD = 6  # The square of that.
PRODUCT = 7
SUM = 8
GAP = 9  # Whether column a is missing.
LINEAR = 10  # Model a, applied to the steps listed in `operands[b:c]`.

# The entries of a column's `scale`.
CENTRE, UNIT, N_LEVELS, FIRST_KNOT = range(4)
FIRST_MARK = FIRST_KNOT + N_KNOTS
# A link's knots span ± this many standard deviations, which is 99% of a normal variable. A wider
# range bends further into the tails, with coarser pieces in the middle.
_LINK_RANGE = 2.5
# A row costs about (outputs + _ROW_OVERHEAD)² operations, and a call does this many for each row
# of a block: at most about 0.1 s. Ctrl-C is noticed between calls.
_WORK_PER_CALL, _ROW_OVERHEAD = 1 << 23, 30


class Rows(NamedTuple):
    values: Singles  # A row for each column: measurements, or level numbers. NaN is missing.
    weights: Ints  # Empty if each row counts once.


class Program(NamedTuple):
    steps: Ints  # A row for each: the operation, a, b and c.
    operands: Ints
    outputs: Ints  # The steps whose cross-products are wanted, starting with the constant.
    stratified: Ints  # The columns whose combinations are the strata.


class Inputs(NamedTuple):
    """A program's columns, and the coefficients of its linear models."""

    columns: Ints
    scales: Floats  # A row for each column.
    dropping: bool  # Whether any of them has missing values whose rows are left out.
    coefficients: Floats  # A row for each model, with an entry for each term.
    intercepts: Floats  # A row for each model, with an entry for each stratum.


class CrossProducts(NamedTuple):
    products: Floats  # Only the lower triangle is filled.
    totals: Floats  # A row for each stratum, with the sum of each output.


_local = threading.local()


def cross_products(rows: Rows, program: Program, inputs: Inputs) -> CrossProducts:
    """The weighted sums, over the rows, of the outputs and of their products."""
    if len(getattr(_local, "features", ())) < len(program.steps):
        _local.features = np.empty((2 * len(program.steps), BLOCK_ROWS + _PADDING))
        _local.strata = np.empty(BLOCK_ROWS, np.int64)
    width = len(program.outputs)
    sums = CrossProducts(np.zeros((width, width)), np.zeros((inputs.intercepts.shape[1], width)))
    done, n_rows = 0, rows.values.shape[1]
    rows_per_call = BLOCK_ROWS * (1 + _WORK_PER_CALL // (width + _ROW_OVERHEAD) ** 2)
    while done < n_rows:
        start, done = done, min(done + rows_per_call, n_rows)
        _add_rows(rows, program, inputs, sums, _local.features, _local.strata, start, done)
    return sums


@entry_point
def _add_rows(
    rows: Rows,
    program: Program,
    inputs: Inputs,
    sums: CrossProducts,
    features: Floats,
    strata: Ints,
    first: int,
    stop: int,
) -> None:
    (steps, operands, outputs, stratified), (products, totals), values = program, sums, rows.values
    for start in range(first, stop, BLOCK_ROWS):
        count = min(BLOCK_ROWS, stop - start)
        _number_strata(values, start, stratified, inputs, strata[:count])
        for step in range(len(steps)):
            if steps[step, 0] == LINEAR:
                _apply_model(steps, step, operands, inputs, strata[:count], features)
            else:
                _compute(values, start, count, steps, step, inputs, features)
        if inputs.dropping or len(rows.weights):
            _weigh(rows, start, count, inputs, outputs, features)
        _add_products(features, count, outputs, products)
        for row in range(count if len(totals) > 1 else 0):
            own, root = totals[strata[row]], features[0, row]
            for i in range(len(outputs)):
                own[i] += root * features[outputs[i], row]
    for i in range(len(outputs) if len(totals) == 1 else 0):
        totals[0, i] = products[i, 0]


@kernel
def _number_strata(values: Singles, start: int, chosen: Ints, inputs: Inputs, strata: Ints) -> None:
    for row in range(len(strata)):
        strata[row] = 0
    for slot in chosen:
        levels, size = values[inputs.columns[slot]][start:], int(inputs.scales[slot, N_LEVELS])
        for row in range(len(strata)):
            level = size - 1 if math.isnan(levels[row]) else np.int32(levels[row])
            strata[row] = strata[row] * size + level


@kernel
def _compute(
    values: Singles,
    start: int,
    count: int,
    steps: Ints,
    step: int,
    inputs: Inputs,
    features: Floats,
) -> None:
    operation, a, b, c = steps[step, 0], steps[step, 1], steps[step, 2], steps[step, 3]
    out, source = features[step], features[min(a, step)]
    if operation == CONSTANT:
        for row in range(count):
            out[row] = 1.0
    elif operation == VALUE:
        column = values[inputs.columns[a]][start:]
        centre, factor = inputs.scales[a, CENTRE], 1 / inputs.scales[a, UNIT]
        for row in range(count):
            out[row] = 0.0 if math.isnan(column[row]) else (column[row] - centre) * factor
    elif operation == LEVEL:
        column, mark = values[inputs.columns[a]][start:], inputs.scales[a, FIRST_MARK + b]
        for row in range(count):
            out[row] = (column[row] == mark) | (math.isnan(column[row]) & math.isnan(mark))
    elif operation == GAP:
        column = values[inputs.columns[a]][start:]
        for row in range(count):
            out[row] = math.isnan(column[row])
    elif SPLINE <= operation <= LINK:
        low, high = _LINK_RANGE * (2 * b / c - 1), _LINK_RANGE * (2 * (b + 1) / c - 1)
        if operation == SPLINE:
            knots = inputs.scales[steps[a, 1]][FIRST_KNOT:]
            low, high = knots[b], knots[c]
        factor = 1 / (high - low) if high > low else 0.0
        for row in range(count):
            inside = _clip(source[row], low, high) - low
            out[row] = inside * (source[row] - low - inside / 2) * factor
    elif BOUNDED <= operation <= SPREAD:
        for row in range(count):
            clipped = _clip(source[row], -3.0, 3.0)
            bounded = clipped - clipped * clipped * clipped * (1 / 27)
            out[row] = bounded if operation == BOUNDED else bounded * bounded
    else:
        other = features[b]
        for row in range(count):
            out[row] = (
                source[row] * other[row] if operation == PRODUCT else source[row] + other[row]
            )


@kernel
def _clip(value: float, low: float, high: float) -> float:
    value = value if value > low else low  # These vectorise, and min and max do not.
    return value if value < high else high


@kernel
def _apply_model(
    steps: Ints, step: int, operands: Ints, inputs: Inputs, strata: Ints, features: Floats
) -> None:
    model, terms = steps[step, 1], operands[steps[step, 2] : steps[step, 3]]
    out, intercepts = features[step], inputs.intercepts[model]
    for row in range(len(strata)):
        out[row] = intercepts[strata[row]]
    for i in range(len(terms)):
        coefficient, term = inputs.coefficients[model, i], features[terms[i]]
        for row in range(len(strata)):
            out[row] += coefficient * term[row]


@kernel
def _weigh(
    rows: Rows, start: int, count: int, inputs: Inputs, outputs: Ints, features: Floats
) -> None:
    """Multiply the outputs by the root of each row's weight, which is 0 if the row is dropped."""
    roots, weights = features[0], rows.weights[start:]
    for row in range(count if len(weights) else 0):
        roots[row] = math.sqrt(weights[row])
    for slot in range(len(inputs.columns) if inputs.dropping else 0):
        column = rows.values[inputs.columns[slot]][start:]
        for row in range(count):
            roots[row] = 0.0 if math.isnan(column[row]) else roots[row]
    for step in outputs[1:]:
        out = features[step]
        for row in range(count):
            out[row] *= roots[row]


@kernel
def _add_products(features: Floats, count: int, outputs: Ints, products: Floats) -> None:
    last = len(outputs) - 1
    for i in range(0, len(outputs), _TILE):
        down = outputs[i], outputs[min(i + 1, last)], outputs[min(i + 2, last)]
        for j in range(0, i + 1, _TILE):
            across = outputs[j], outputs[min(j + 1, last)], outputs[min(j + 2, last)]
            tile = _multiply(features, count, down, across)
            for cell in range(_TILE * _TILE):
                row, column = i + cell // _TILE, j + cell % _TILE
                if column <= row <= last:
                    products[row, column] += tile[cell]


@summing_kernel
def _multiply(
    features: Floats, count: int, down: tuple[int, int, int], across: tuple[int, int, int]
) -> tuple[float, ...]:
    a, b, c = features[down[0]], features[down[1]], features[down[2]]
    x, y, z = features[across[0]], features[across[1]], features[across[2]]
    ax = ay = az = bx = by = bz = cx = cy = cz = 0.0
    for i in range(count):
        ax, ay, az = ax + a[i] * x[i], ay + a[i] * y[i], az + a[i] * z[i]
        bx, by, bz = bx + b[i] * x[i], by + b[i] * y[i], bz + b[i] * z[i]
        cx, cy, cz = cx + c[i] * x[i], cy + c[i] * y[i], cz + c[i] * z[i]
    return ax, ay, az, bx, by, bz, cx, cy, cz

"""Lists the values that one stratum's statistic can take, with their probabilities."""

from typing import NamedTuple

import numpy as np

from gsquare._jit import Floats, Ints, kernel
from gsquare.counting.cache import copy
from gsquare.inference.hypergeometric import WINDOW, cell_variance, likely_counts
from gsquare.inference.statistic import cell_term, log_expectation

# A stratum with more degrees of freedom is not enumerated. The scratch space grows with this.
MAX_FREE_CELLS = 40
VALUE, MASS = range(2)
_ROWS, _COLUMNS, _ROWS_LEFT, _COLUMNS_LEFT = range(4)  # Of `Walk.margins`.
_FIRST, _STEP, _LENGTH, _TRIED = range(4)  # Of a depth's `Walk.counts`.
_EXPECTED, _LOG_EXPECTED = range(2)


class Walk(NamedTuple):
    """Scratch for a depth-first walk over tables, one free cell at each depth."""

    margins: Ints  # Row totals, column totals, and what is left of each.
    counts: Ints  # For each depth: the range of its cell's counts, and how many have been tried.
    sums: Floats  # For each depth: the statistic so far, and the probability so far.
    expected: Floats  # Each cell's expected count and its logarithm.
    weights: Floats  # For each depth: the relative probability of each count.


def new_walk() -> Walk:
    depth = MAX_FREE_CELLS + 1
    return Walk(
        np.empty((4, depth), np.int64),
        np.empty((depth, 4), np.int64),
        np.empty((depth, 2)),
        np.empty((depth, depth, 2)),
        np.empty((depth, WINDOW)),
    )


@kernel
def _sort(totals: Ints, rising: Ints) -> None:
    for i in range(len(totals)):
        place = i
        while place and rising[place - 1] > totals[i]:
            rising[place] = rising[place - 1]
            place -= 1
        rising[place] = totals[i]


@kernel
def load_margins(n: int, rows: Ints, columns: Ints, walk: Walk) -> tuple[int, int]:
    """Put the margins in an order that no relabelling changes; return the height and width."""
    row_totals, column_totals = walk.margins[_ROWS], walk.margins[_COLUMNS]
    longer, shorter = walk.margins[_ROWS_LEFT], walk.margins[_COLUMNS_LEFT]
    _sort(rows, longer)
    _sort(columns, shorter)
    height, width, i = len(rows), len(columns), 0
    while i < min(height, width) - 1 and longer[i] == shorter[i]:
        i += 1
    if longer[i] > shorter[i] if height == width else height < width:
        height, width, longer, shorter = width, height, shorter, longer
    copy(longer[:height], row_totals)
    copy(shorter[:width], column_totals)
    copy(row_totals[:height], walk.margins[_ROWS_LEFT])
    copy(column_totals[:width], walk.margins[_COLUMNS_LEFT])
    for i in range(height):
        for j in range(width):
            walk.expected[i, j, _EXPECTED] = row_totals[i] * float(column_totals[j]) / n
            walk.expected[i, j, _LOG_EXPECTED] = log_expectation(row_totals[i], column_totals[j], n)
    return height, width


@kernel
def list_outcomes(
    n: int,
    height: int,
    width: int,
    pearson: bool,
    smooth: float,
    ceiling: float,
    negligible: float,
    budget: int,
    walk: Walk,
    atoms: Floats,
) -> tuple[int, int]:
    """List the loaded table's (value, mass) `atoms`; return their number and the steps taken.

    Atom 0 holds every table whose statistic reaches `ceiling`. A cell whose variance is at least
    `smooth` is held at its expectation. No atoms are returned if the `budget` of steps runs out.
    """
    margins, counts, sums = walk.margins, walk.counts, walk.sums
    rows_left, columns_left = margins[_ROWS_LEFT], margins[_COLUMNS_LEFT]
    atoms[0, VALUE], atoms[0, MASS] = ceiling, 0.0
    n_atoms, steps, depth, i, j = 1, 0, 0, 0, 0
    value, mass, arriving = 0.0, 1.0, True
    while depth >= 0:
        if arriving:
            held = cell_variance(n, margins[_ROWS, i], margins[_COLUMNS, j]) >= smooth
            row, columns, weights = rows_left[i], columns_left[j:width], walk.weights[depth]
            total = _open_cell(row, columns, held, negligible, counts[depth], weights)
            sums[depth, VALUE], sums[depth, MASS] = value, mass / total
        tried, arriving = counts[depth, _TRIED], False
        if not _try_next(counts[depth], rows_left[i:], columns_left[j:width]):
            depth -= 1
            i, j = (i, j - 1) if j else (i - 1, width - 2)
            continue
        steps += 1
        if steps > budget or n_atoms == len(atoms):
            return 0, steps
        mass = sums[depth, MASS] * walk.weights[depth, tried]
        count = counts[depth, _FIRST] + counts[depth, _STEP] * tried
        value = sums[depth, VALUE] + _settled_terms(walk, i, j, height, width, count, pearson)
        if value >= ceiling:
            atoms[0, MASS] += mass
        elif i == height - 2 and j == width - 2:
            atoms[n_atoms, VALUE], atoms[n_atoms, MASS] = value, mass
            n_atoms += 1
        else:
            depth, arriving = depth + 1, True
            i, j = (i, j + 1) if j < width - 2 else (i + 1, 0)
    return n_atoms, steps


@kernel
def _try_next(counts: Ints, rows_left: Ints, columns_left: Ints) -> bool:
    """Undo a cell's previous count in the margins and apply its next; False if there is none."""
    first, step, tried = counts[_FIRST], counts[_STEP], counts[_TRIED]
    done = tried == counts[_LENGTH]
    change = first if tried == 0 else step
    change -= first + step * tried if done else 0
    rows_left[0] -= change
    columns_left[0] -= change
    if len(columns_left) == 2:  # The rest of the row falls in the last column.
        columns_left[1] += change + (rows_left[0] if done else 0)
        columns_left[1] -= rows_left[0] + change if tried == 0 else 0
    counts[_TRIED] += 1
    return not done


@kernel
def _settled_terms(
    walk: Walk, i: int, j: int, height: int, width: int, count: int, pearson: bool
) -> float:
    """The statistic's terms for cell (i, j) and the last-row and last-column cells it fixes."""
    total = 0.0
    for corner in range(4):
        below, beside = corner >> 1, corner & 1
        if (beside and j < width - 2) or (below and i < height - 2):
            continue
        settled = walk.margins[_ROWS_LEFT, i] if beside else count
        settled = walk.margins[_COLUMNS_LEFT, j + beside] if below else settled
        cell = walk.expected[i + below, j + beside]
        total += cell_term(settled, cell[_EXPECTED], cell[_LOG_EXPECTED], pearson)
    return total


@kernel
def _open_cell(
    row: int, columns: Ints, held: bool, negligible: float, counts: Ints, weights: Floats
) -> float:
    """List the next cell's likely counts, given the margins left; return their total weight."""
    pool = 0
    for column in columns:
        pool += column
    if held or pool == 0:
        first, step, length, total = int(row * float(columns[0]) / max(pool, 1) + 0.5), 1, 1, 1.0
        weights[0] = 1.0
    else:
        first, step, length, total = likely_counts(pool, row, columns[0], negligible, weights)
    counts[_FIRST], counts[_STEP], counts[_LENGTH], counts[_TRIED] = first, step, length, 0
    return total

"""Lists the values that one stratum's statistic can take, with their probabilities."""

from typing import NamedTuple

import numpy as np

from gsquare._jit import Floats, Ints, kernel
from gsquare.inference.hypergeometric import WINDOW, cell_variance, likely_counts
from gsquare.inference.statistic import cell_term, log_expectation

MAX_FREE_CELLS = 40
VALUE, MASS = range(2)


class Walk(NamedTuple):
    """Scratch for a depth-first walk over tables, one free cell at each depth."""

    margins: Ints  # Row totals, column totals, and what is left of each.
    places: Ints  # For each depth: first count, step, number of counts, and the next to try.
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
    margins = walk.margins
    _sort(rows, margins[2])
    _sort(columns, margins[3])
    height, width, i = len(rows), len(columns), 0
    while i < min(height, width) - 1 and margins[2, i] == margins[3, i]:
        i += 1
    swap = int(margins[2, i] > margins[3, i] if height == width else height < width)
    if swap:
        height, width = width, height
    for i in range(height):
        margins[0, i] = margins[2 + swap, i]
    for j in range(width):
        margins[1, j] = margins[3 - swap, j]
    for i in range(height):
        margins[2, i] = margins[0, i]
        for j in range(width):
            margins[3, j] = margins[1, j]
            walk.expected[i, j, 0] = margins[0, i] * float(margins[1, j]) / n
            walk.expected[i, j, 1] = log_expectation(margins[0, i], margins[1, j], n)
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
    """Fill `atoms` for the loaded margins; return how many, and the steps taken.

    Atom 0 holds every table whose statistic reaches `ceiling`. A cell whose variance is at least
    `smooth` is held at its expectation. No atoms are returned if the `budget` of steps runs out.
    """
    margins, places, sums = walk.margins, walk.places, walk.sums
    rows_left, columns_left = margins[2], margins[3]
    atoms[0, VALUE], atoms[0, MASS] = ceiling, 0.0
    n_atoms, steps, depth, i, j = 1, 0, 0, 0, 0
    value, mass, arriving = 0.0, 1.0, True
    while depth >= 0:
        if arriving:
            held = cell_variance(n, margins[0, i], margins[1, j]) >= smooth
            place, weights = places[depth], walk.weights[depth]
            total = _open_cell(
                rows_left[i], columns_left[j:width], held, negligible, place, weights
            )
            sums[depth, VALUE], sums[depth, MASS] = value, mass / total
        tried, arriving = places[depth, 3], False
        if not _try_next(places[depth], rows_left[i:], columns_left[j:width]):
            depth -= 1
            i, j = (i, j - 1) if j else (i - 1, width - 2)
            continue
        steps += 1
        if steps > budget or n_atoms == len(atoms):
            return 0, steps
        mass = sums[depth, MASS] * walk.weights[depth, tried]
        count = places[depth, 0] + places[depth, 1] * tried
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
def _try_next(place: Ints, rows_left: Ints, columns_left: Ints) -> bool:
    """Take the first cell's last count back out of the table; put the next in, if there is one."""
    first, step, tried = place[0], place[1], place[3]
    done = tried == place[2]
    change = first if tried == 0 else step
    change -= first + step * tried if done else 0
    rows_left[0] -= change
    columns_left[0] -= change
    if len(columns_left) == 2:  # The rest of the row falls in the last column.
        columns_left[1] += change + (rows_left[0] if done else 0)
        columns_left[1] -= rows_left[0] + change if tried == 0 else 0
    place[3] += 1
    return not done


@kernel
def _settled_terms(
    walk: Walk, i: int, j: int, height: int, width: int, count: int, pearson: bool
) -> float:
    """The terms of cell (i, j), and of those that it settles in the last row and column."""
    total = 0.0
    for corner in range(4):
        if (corner & 1 and j < width - 2) or (corner & 2 and i < height - 2):
            continue
        row, column = i + (corner >> 1), j + (corner & 1)
        settled = walk.margins[3, column] if corner & 2 else walk.margins[2, i] if corner else count
        expected = walk.expected[row, column]
        total += cell_term(settled, expected[0], expected[1], pearson)
    return total


@kernel
def _open_cell(
    row: int, columns: Ints, held: bool, negligible: float, place: Ints, weights: Floats
) -> float:
    """List the counts that `columns[0]` can take of what is left of a row; return their weight."""
    pool = 0
    for column in columns:
        pool += column
    if held or pool == 0:
        first, step, length, total = int(row * float(columns[0]) / max(pool, 1) + 0.5), 1, 1, 1.0
        weights[0] = 1.0
    else:
        first, step, length, total = likely_counts(pool, row, columns[0], negligible, weights)
    place[0], place[1], place[2], place[3] = first, step, length, 0
    return total

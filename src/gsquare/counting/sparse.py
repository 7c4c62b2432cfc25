"""Groups rows by the combinations of codes that occur, in memory that follows the rows."""

import numpy as np

from gsquare._jit import Indices, Ints, Shorts, kernel
from gsquare.counting.histogram import add_scaled
from gsquare.counting.store import END_PLANE, FIRST_PLANE, KEPT, SIZE, Scratch, Store

# Rows of `Scratch.ids`.
X_IDS, Y_IDS, Z_IDS, ORDER, X_LINES, Y_LINES = range(6)
_NEXT_ORDER = X_LINES  # Free until the rows are sorted, and a row of its own would be large.
DROPPED = 2**32 - 1
_MAX_DIGIT = (
    2**14
)  # Larger digits need fewer passes, but their buckets leave the processor's cache.


@kernel
def number_rows(store: Store, columns: Ints, ids: Indices, sort: bool, scratch: Scratch) -> int:
    """Give rows equal `ids` if they agree on `columns`, and `DROPPED` if they lack a value.

    This is a radix sort, several columns to a digit, that renumbers after every pass, so no key
    can overflow. It leaves the rows of each id together in `scratch.ids[ORDER]`, and returns the
    number of passes. If `sort` is false and one digit is enough, it makes none.
    """
    n_rows = store.planes.shape[1]
    digits, buckets = scratch.cell_of[:n_rows], scratch.table
    order, next_order = scratch.ids[ORDER], scratch.ids[_NEXT_ORDER]
    limit = max(256, min(n_rows, _MAX_DIGIT))
    for row in range(n_rows):
        digits[row] = ids[row] = 0
    base, passes = 1, 0
    for axis in range(len(columns)):
        column = columns[axis]
        highest = store.layout[SIZE, column] - 1
        for plane in range(store.layout[FIRST_PLANE, column], store.layout[END_PLANE, column]):
            radix = min(highest, 255) + 1
            if base * radix > limit:
                _refine(ids, digits, order, next_order, buckets[:base], passes)
                base, passes = 1, passes + 1
            add_scaled(digits, store.planes[plane], base)
            base, highest = base * radix, highest >> 8
    if sort or passes:
        _refine(ids, digits, order, next_order, buckets[:base], passes)
        passes += 1
    else:
        for row in range(n_rows):
            ids[row] = digits[row]
    for axis in range(len(columns)):
        drop_missing(store, columns[axis], 0, ids[:n_rows], DROPPED)
    return passes


@kernel
def _refine(
    ids: Indices, digits: Shorts, order: Indices, next_order: Indices, buckets: Ints, passes: int
) -> None:
    """Sort stably by digit, split the groups that differ in it, and clear the digits."""
    for digit in range(len(buckets)):
        buckets[digit] = 0
    for row in range(len(digits)):
        buckets[digits[row]] += 1
    start = 0
    for digit in range(len(buckets)):
        start, buckets[digit] = start + buckets[digit], start
    for i in range(len(digits)):
        at = order[i] if passes else np.uint32(i)
        next_order[buckets[digits[at]]] = at
        buckets[digits[at]] += 1
    group, last_id, last_digit = 0, ids[next_order[0]], digits[next_order[0]]
    for i in range(len(digits)):
        order[i] = at = next_order[i]
        group += (ids[at] != last_id) | (digits[at] != last_digit)
        last_id, last_digit = ids[at], digits[at]
        ids[at], digits[at] = group, 0


@kernel
def drop_missing(store: Store, column: int, start: int, ids: Indices, dropped: int) -> None:
    """Set `ids`, which is for the rows from `start` on, to `dropped` where the column has a gap."""
    missing, first = store.layout[KEPT, column], store.layout[FIRST_PLANE, column]
    if missing == store.layout[SIZE, column]:
        return
    lowest, wide = store.planes[first][start:], store.layout[END_PLANE, column] > first + 1
    for row in range(0 if wide else len(ids)):
        ids[row] = dropped if lowest[row] == missing else ids[row]
    for row in range(len(ids) if wide else 0):
        code = 0
        for plane in range(first, store.layout[END_PLANE, column]):
            code += np.int64(store.planes[plane, start + row]) << 8 * (plane - first)
        if code == missing:
            ids[row] = dropped

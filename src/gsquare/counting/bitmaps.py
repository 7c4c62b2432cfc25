"""Counts a small table by intersecting bitmaps of rows.

Code 0 has no bitmap. Along each axis its cells follow by subtraction, from the table without
that axis: a *known margin* if the cache had it, and otherwise counted here in code 0's place.
"""

from gsquare._jit import Ints, Words, kernel, popcount
from gsquare.counting.store import (
    BLOCK_WORDS,
    FIRST_BITMAP,
    FIRST_CODE,
    KNOWN_MARGINS,
    PATH_CELLS,
    PATH_CODES,
    PATH_COUNTS,
    PATH_MASKS,
    SIZE,
    Scratch,
    Store,
)

# These decide only between bitmaps and a histogram, so errors in them cost time and nothing else.
_NANOSECONDS_PER_WORD = 0.23
_NANOSECONDS_PER_CELL = 14.0


@kernel
def bitmap_cost(store: Store, columns: Ints, margins_at: Ints) -> float:
    """The expected nanoseconds; infinite if a column has no bitmaps."""
    cells = float(store.weight_bits)
    for axis in range(len(columns)):
        if store.layout[FIRST_BITMAP, columns[axis]] < 0:
            return 1e300
        cells *= store.layout[SIZE, columns[axis]] - (margins_at[axis] >= 0)
    return float(cells * (_NANOSECONDS_PER_WORD * store.bitmaps.shape[1] + _NANOSECONDS_PER_CELL))


@kernel
def count_with_bitmaps(
    store: Store, columns: Ints, strides: Ints, margins_at: Ints, table: Ints, scratch: Scratch
) -> None:
    """Fill `table`. Axis a's known margin starts at `margins_at[a]` in its buffer, if not -1."""
    for cell in range(len(table)):
        table[cell] = 0
    for bit in range(store.weight_bits):
        for start in range(0, store.bitmaps.shape[1], BLOCK_WORDS):
            _count_block(store, columns, strides, margins_at, bit, start, table, scratch)
    for known in range(2):  # A known margin holds final counts, so those axes come last.
        for axis in range(len(columns)):
            if (margins_at[axis] >= 0) == known:
                size, margins = store.layout[SIZE, columns[axis]], scratch.buffers[KNOWN_MARGINS]
                _subtract(table, size, strides[axis], margins, margins_at[axis])


@kernel
def _count_block(
    store: Store,
    columns: Ints,
    strides: Ints,
    margins_at: Ints,
    bit: int,
    start: int,
    table: Ints,
    scratch: Scratch,
) -> None:
    """Walk the tree of code combinations depth first, skipping branches with no row."""
    bitmaps, masks = store.bitmaps, scratch.masks
    # For each depth: the code being tried; and the cell, mask and row count from above it.
    # A mask is a row of `masks` or, written as ~row, of `bitmaps`. A count of -1 is not yet known.
    codes, cells = scratch.axes[PATH_CODES], scratch.axes[PATH_CELLS]
    sources, counts = scratch.axes[PATH_MASKS], scratch.axes[PATH_COUNTS]
    stop, unweighted = start + BLOCK_WORDS, len(store.weights) == 0
    depth, last = 0, len(columns) - 1
    codes[0], cells[0], sources[0], counts[0] = margins_at[0] >= 0, 0, ~bit, -1
    while depth >= 0:
        column, code = columns[depth], codes[depth]
        if code == store.layout[SIZE, column]:
            depth -= 1
            continue
        codes[depth] += 1
        source, count = sources[depth], counts[depth]
        row = store.layout[FIRST_BITMAP, column] + code - 1 if code else bit
        if code and unweighted and source == ~bit:  # One column's counts are known already.
            total = store.totals[store.layout[FIRST_CODE, column] + code]
            source, count = ~row, total if start == 0 else 0
        elif code or (count < 0 and depth == last):
            mask = masks[source] if source >= 0 else bitmaps[~source][start:stop]
            source, count = depth, _intersect(bitmaps[row][start:stop], mask, masks[depth])
        cell = cells[depth] + code * strides[depth]
        if depth == last:
            table[cell] += count << bit
        elif count or source < 0:
            depth += 1
            codes[depth] = margins_at[depth] >= 0
            cells[depth], sources[depth], counts[depth] = cell, source, count


@kernel
def _intersect(bitmap: Words, mask: Words, both: Words) -> int:
    count = 0
    for i in range(len(bitmap)):
        word = bitmap[i] & mask[i]
        both[i] = word
        count += popcount(word)
    return count


@kernel
def _subtract(table: Ints, size: int, stride: int, margins: Ints, margin_at: int) -> None:
    """Set code 0's cells along one axis to the margin less the other codes' cells."""
    for outer in range(0, len(table), size * stride):
        for cell in range(outer, outer + stride):
            rest = table[cell]
            if margin_at >= 0:
                rest = margins[margin_at]
                margin_at += 1
            for code in range(1, size):
                rest -= table[cell + code * stride]
            table[cell] = rest

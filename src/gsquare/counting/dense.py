"""Gets a dense table the cheapest way: from the cache, from bitmaps or from a histogram."""

from gsquare._jit import Ints, kernel
from gsquare.counting.bitmaps import bitmap_cost, count_with_bitmaps
from gsquare.counting.cache import (
    HITS,
    MISSES,
    Cache,
    copy,
    find_superset,
    find_table,
    store_table,
    try_lock,
    unlock,
)
from gsquare.counting.histogram import count_with_histogram, histogram_cost
from gsquare.counting.store import (
    COLUMNS,
    FIRST_CODE,
    KNOWN_MARGINS,
    MARGINS_AT,
    MAX_AXES,
    MAX_BITMAP_CELLS,
    MAX_DENSE_CELLS,
    SIZE,
    STRIDES,
    SUPERSET_CODES,
    SUPERSET_SIZES,
    SUPERSET_STEPS,
    Scratch,
    Store,
)

_CELLS_PER_ROW = 4  # With more, visiting the empty cells takes longer than sorting the rows.
_NANOSECONDS_PER_SUMMED_CELL = 2.0  # Of a cached superset, against the cost of counting the rows.


@kernel
def dense_size(store: Store, columns: Ints) -> int:
    """The cells in the dense table of `columns`, or 0 if it would outgrow the rows."""
    limit = min(_CELLS_PER_ROW * store.planes.shape[1] + 256, MAX_DENSE_CELLS)
    cells = 1
    for axis in range(len(columns)):
        cells *= store.layout[SIZE, columns[axis]]
        if cells > limit or axis == MAX_AXES:
            return 0
    return cells


@kernel
def arrange_axes(sizes: Ints, subset: Ints, scratch: Scratch) -> int:
    """Set the `COLUMNS`, rising, and `STRIDES` of `scratch.axes`; return the number of cells."""
    columns, strides = scratch.axes[COLUMNS], scratch.axes[STRIDES]
    for axis in range(len(subset)):
        rank = 0
        for other in range(len(subset)):
            rank += subset[other] < subset[axis]
        columns[rank] = subset[axis]
    cells = 1
    for axis in range(len(subset) - 1, -1, -1):
        strides[axis] = cells
        cells *= sizes[columns[axis]]
    return cells


@kernel
def list_offsets(kept: Ints, columns: Ints, axes: Ints, offsets: Ints) -> int:
    """List the dense table's offset for each kept combination of `columns`; return how many."""
    offsets[0], length = 0, 1
    for column in columns:
        axis = 0
        while axes[COLUMNS, axis] != column:
            axis += 1
        for code in range(1, kept[column]):
            for i in range(length):
                offsets[code * length + i] = offsets[i] + code * axes[STRIDES, axis]
        length *= kept[column]
    return length


@kernel
def count_dense(store: Store, cache: Cache, subset: Ints, scratch: Scratch) -> None:
    """Fill `scratch.table`, with axes as `arrange_axes` sets them."""
    n_axes, cells = len(subset), arrange_axes(store.layout[SIZE], subset, scratch)
    columns, strides = scratch.axes[COLUMNS][:n_axes], scratch.axes[STRIDES]
    margins_at, margins = scratch.axes[MARGINS_AT], scratch.buffers[KNOWN_MARGINS]
    for axis in range(n_axes):
        margins_at[axis] = -1
    table = scratch.table[:cells]
    by_histogram = histogram_cost(store, n_axes)
    if try_lock(cache):
        cost = min(by_histogram, bitmap_cost(store, columns, margins_at))
        hit = _read_cached(store, cache, columns, strides, cost, table, scratch.axes)
        if not hit and cells <= MAX_BITMAP_CELLS:
            _gather_margins(store, cache, columns, cells, margins_at, margins)
        cache.state[HITS if hit else MISSES] += 1
        unlock(cache)
        if hit:
            return
    if cells <= MAX_BITMAP_CELLS and bitmap_cost(store, columns, margins_at) < by_histogram:
        count_with_bitmaps(store, columns, strides, margins_at, table, scratch)
    else:
        count_with_histogram(store, columns, strides, table, scratch)
    if try_lock(cache):
        store_table(cache, columns, table)
        unlock(cache)


@kernel
def _read_cached(
    store: Store, cache: Cache, columns: Ints, strides: Ints, cost: float, table: Ints, axes: Ints
) -> bool:
    """Copy the table from the cache, or sum a superset if that beats the `cost` of counting."""
    at = find_table(cache, columns, -1)
    if at >= 0:
        copy(cache.ring[at : at + len(table)], table)
        return True
    at = find_superset(cache, columns, 16 + int(cost / 16))
    if at < 0:
        return False
    n_axes, cells, kept = cache.ring[at], 1, 0
    sizes, steps, codes = axes[SUPERSET_SIZES], axes[SUPERSET_STEPS], axes[SUPERSET_CODES]
    for axis in range(n_axes):
        column = cache.ring[at + 1 + axis]
        sizes[axis], steps[axis], codes[axis] = store.layout[SIZE, column], 0, 0
        cells *= sizes[axis]
        if kept < len(columns) and column == columns[kept]:
            steps[axis] = strides[kept]
            kept += 1
    if cells * _NANOSECONDS_PER_SUMMED_CELL > cost:
        return False
    for cell in range(len(table)):
        table[cell] = 0
    cell = 0
    for source in range(at + 1 + n_axes, at + 1 + n_axes + cells):
        table[cell] += cache.ring[source]
        for axis in range(n_axes - 1, -1, -1):
            codes[axis] += 1
            cell += steps[axis]
            if codes[axis] < sizes[axis]:
                break
            codes[axis] = 0
            cell -= sizes[axis] * steps[axis]
    return True


@kernel
def _gather_margins(
    store: Store, cache: Cache, columns: Ints, cells: int, margins_at: Ints, margins: Ints
) -> None:
    """Collect the known tables that lack one axis. A search has most from its last level."""
    used = 0
    for axis in range(len(columns)):
        size = store.layout[SIZE, columns[axis]]
        if len(columns) == 2:
            source, at = store.totals, store.layout[FIRST_CODE, columns[1 - axis]]
        else:
            source, at = cache.ring, find_table(cache, columns, axis)
        if at >= 0 and size > 1:
            copy(source[at : at + cells // size], margins[used:])
            margins_at[axis] = used
            used += cells // size

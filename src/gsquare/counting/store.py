"""The rows as the counting kernels see them, and the scratch space that they work in."""

import threading
from typing import NamedTuple

import numpy as np

from gsquare._jit import Bytes, Indices, Ints, Shorts, Words, entry_point, equal_bits
from gsquare._threads import columns_per_job, for_each
from gsquare.data.dataset import Dataset

MAX_AXES = 24  # Of a dense table.
# Larger tables are counted by sorting the rows, which is slower but needs no room for empty cells.
MAX_DENSE_CELLS = 2**20
MAX_SMALL_CELLS = 2**16  # Up to this, a cell's index is 16 bits, and quicker to compute.
MAX_BITMAP_CELLS = 4096  # A histogram is always quicker for more, so bitmaps are not considered.
BLOCK_WORDS = 256  # Masks and cell indices are made a block at a time, to stay in L1 cache.
BLOCK_ROWS = 1024
# Each level takes a bit per row, and each bit of the weights repeats the count. Beyond these
# limits, bitmaps would take more memory than the codes, or more time than a histogram.
_MAX_BITMAP_LEVELS, _MAX_WEIGHT_BITS = 16, 3

# Rows of `Store.layout`, which has an entry for each column.
SIZE, KEPT, FIRST_CODE, FIRST_PLANE, END_PLANE, FIRST_BITMAP = range(6)
# Rows of `Scratch.axes`: the table being counted; a cached superset; the path through the bitmaps.
COLUMNS, STRIDES, MARGINS_AT = range(3)
SUPERSET_SIZES, SUPERSET_STEPS, SUPERSET_CODES = range(3, 6)
PATH_CODES, PATH_CELLS, PATH_MASKS, PATH_COUNTS = range(6, 10)
# Rows of `Scratch.buffers`: cached margins; a histogram's copies of its table, and later a
# stratum's column totals; offsets of cells.
KNOWN_MARGINS, LANES, OFFSETS = range(3)


class Store(NamedTuple):
    """A `Dataset`'s arrays, and bitmaps of its rows.

    The first `weight_bits` bitmaps are the bits of the rows' weights. Then each column with few
    levels has one for every code but 0, from `layout[FIRST_BITMAP]`; the others have -1 there.
    """

    layout: Ints
    planes: Bytes
    totals: Ints
    weights: Ints
    bitmaps: Words
    weight_bits: int


def _aligned_words(height: int, width: int) -> Words:
    """Zeros, each row padded to whole cache lines: vector loads that straddle two are slow."""
    width += -width % 8
    words = np.zeros(height * width + 8, np.uint64)
    start = -words.ctypes.data % 64 // 8
    return words[start : start + height * width].reshape(height, width)


def build_store(data: Dataset, with_bitmaps: bool, threads: int) -> Store:
    weight_bits = int(data.weights.max(initial=1)).bit_length()
    mapped = (data.sizes <= _MAX_BITMAP_LEVELS) & (with_bitmaps and weight_bits <= _MAX_WEIGHT_BITS)
    weight_bits *= bool(mapped.any())
    counts = (data.sizes - 1) * mapped
    first = np.where(mapped, weight_bits + counts.cumsum() - counts, -1)
    planes = data.first_plane
    layout = np.array([data.sizes, data.kept, data.first_code, planes[:-1], planes[1:], first])
    bitmaps = _aligned_words(weight_bits + counts.sum(), -(-data.n_rows // 64))
    store = Store(layout, data.planes, data.totals, data.weights, bitmaps, weight_bits)
    weights = data.weights if len(data.weights) else np.ones(data.n_rows, np.uint8)
    for bit in range(weight_bits):
        packed = np.packbits(weights & (1 << bit) != 0, bitorder="little")
        bitmaps[bit].view(np.uint8)[: len(packed)] = packed
    step = columns_per_job(data.n_rows)
    starts = range(0, len(first) if weight_bits else 0, step)
    for_each(lambda start: _fill_bitmaps(store, start, start + step), starts, threads)
    return store


@entry_point
def _fill_bitmaps(store: Store, start: int, stop: int) -> None:
    for column in range(start, min(stop, store.layout.shape[1])):
        first = store.layout[FIRST_BITMAP, column]
        plane = store.planes[store.layout[FIRST_PLANE, column]]
        whole = len(plane) // 64
        for code in range(1, store.layout[SIZE, column] if first >= 0 else 0):
            bitmap = store.bitmaps[first + code - 1]
            for word in range(whole):
                bitmap[word] = equal_bits(plane, 64 * word, code)
            for row in range(64 * whole, len(plane)):
                bitmap[whole] |= np.uint64(plane[row] == code) << np.uint64(row & 63)


class Scratch(NamedTuple):
    """One thread's working memory. A larger one replaces it on demand.

    Each array adds to the time of every call, so small ones are the named rows of one.
    """

    axes: Ints  # A few numbers for each axis of a dense table.
    masks: Words
    cell_of: Shorts  # For each row.
    large_cell_of: Indices  # For each row of a block.
    table: Ints
    buffers: Ints
    strata: Ints
    ids: Indices  # A few numbers for each row, when counting sparsely.
    sorted_by: Ints  # The columns by which `ids` is now sorted, after their number.


_local = threading.local()


def thread_scratch() -> Scratch:
    """This thread's scratch for small dense tables. It holds no state, so all tests share it."""
    if not hasattr(_local, "scratch"):
        _local.scratch = new_scratch()
    scratch: Scratch = _local.scratch
    return scratch


def new_scratch(strata: int = 0, rows: int = 0, cells: int = MAX_SMALL_CELLS) -> Scratch:
    """Room for `strata` numbers of output, to sort `rows` rows, and for a dense table's `cells`."""
    return Scratch(
        axes=np.empty((10, MAX_AXES + 1), np.int64),
        masks=_aligned_words(MAX_AXES, BLOCK_WORDS),
        cell_of=np.empty(max(rows, 2 * BLOCK_ROWS), np.uint16),
        large_cell_of=np.empty(2 * BLOCK_ROWS, np.uint32),
        table=np.empty(cells, np.int64),
        buffers=np.empty((3, 2 * cells + 8), np.int64),
        strata=np.empty(max(strata, 4 * cells), np.int64),
        ids=np.empty((6, rows), np.uint32),
        sorted_by=np.full(MAX_AXES + 1, -1, np.int64),
    )

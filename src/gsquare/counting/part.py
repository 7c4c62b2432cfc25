"""One chunk of a table's rows, counted under its own codes and reported under the agreed ones."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gsquare._jit import Ints, entry_point
from gsquare.counting.cache import Cache, GrowingCache
from gsquare.counting.counter import Counter
from gsquare.counting.dense import count_dense
from gsquare.counting.store import FIRST_CODE, OFFSETS, SIZE, Scratch, Store
from gsquare.data.codebook import Codebook
from gsquare.data.dataset import Dataset
from gsquare.data.stored.agreement import Summary, check_part, summarise
from gsquare.data.stored.parts import SpillFile
from gsquare.data.table import Table

Cells = tuple[Ints, Ints]  # Combinations of codes, one in each row, and their counts.
_START, _N_COLUMNS, _COLUMNS = range(3)  # Of a row of `Request.dense`.
_TABLES_PER_CALL = 256  # Python gets a turn between calls, so that Ctrl-C works.


class Agreement(NamedTuple):
    """What all the parts are told, once."""

    data: Codebook
    cache_bytes: int  # For each part.


class Request(NamedTuple):
    """The tables wanted in one round."""

    dense: Ints  # A row for each: where its cells start, its number of columns, then those, rising.
    n_cells: int
    sparse: list[tuple[int, ...]]


class Part:
    def __init__(self, table: Table, spill: SpillFile | None) -> None:
        check_part(table)
        counter = Counter(Dataset(table, "category"), 0, with_bitmaps=True)
        self._open: Callable[[], Counter] = functools.partial(copy.copy, counter)
        self._bytes = counter.store.planes.nbytes + counter.store.bitmaps.nbytes
        if spill:
            self._open = spill.put(counter)
        self._prepared: tuple[GrowingCache, Ints] | None = None

    def __sizeof__(self) -> int:
        return self._bytes  # Dask weighs this before it moves or spills a part.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_prepared": None}

    def summarise(self) -> Summary:
        return summarise(self._open().data)

    def find_rows(self, levels: dict[int, list[Any]]) -> tuple[int, int]:
        data = self._open().data
        match = {j: np.array([each in levels[j] for each in data.levels(j)]) for j in levels}
        return data.find_rows(match)

    def count(self, agreement: Agreement, request: Request) -> tuple[Ints, list[Cells]]:
        """The dense tables end to end, and the sparse ones."""
        counter, whole = self._open(), agreement.data
        if self._prepared is None:
            cache = GrowingCache(agreement.cache_bytes, len(whole.names))
            self._prepared = cache, _agreed_codes(counter.data, whole)
        (cache, agreed), sums = self._prepared, np.zeros(request.n_cells, np.int64)
        counter.growing_cache = cache
        for start in range(0, len(request.dense), _TABLES_PER_CALL):
            subsets = request.dense[start : start + _TABLES_PER_CALL]
            memory = counter.store, counter.cache, counter.scratch
            _add_tables(*memory, agreed, whole.sizes, subsets, sums)
        return sums, [_cells(counter, agreed, whole, subset) for subset in request.sparse]


def _agreed_codes(own: Dataset, whole: Codebook) -> Ints:
    """The agreed code for each of a part's codes.

    They are matched by label on the spot: a part that Dask makes again may have other codes.
    """
    agreed = list[int]()
    for j, name in enumerate(whole.names.labels):
        codes = {level: code for code, level in enumerate(whole.levels(j))}
        if not codes.keys() >= set(levels := own.levels(j)):
            raise ValueError(f"Column {name!r} has changed since the test was built on it.")
        agreed += map(codes.__getitem__, levels)
    return np.array(agreed, np.int64)


def _cells(counter: Counter, agreed: Ints, whole: Codebook, subset: Sequence[int]) -> Cells:
    codes, counts = counter.occurring(subset)
    codes = agreed[codes + counter.data.first_code[list(subset)]]
    kept = (codes < whole.kept[list(subset)]).all(axis=1)
    return codes[kept].astype(np.min_scalar_type(whole.sizes[list(subset)].max())), counts[kept]


@entry_point
def _add_tables(
    store: Store,
    cache: Cache,
    scratch: Scratch,
    agreed: Ints,
    sizes: Ints,
    subsets: Ints,
    sums: Ints,
) -> None:
    for i in range(len(subsets)):
        columns = subsets[i][_COLUMNS : _COLUMNS + subsets[i, _N_COLUMNS]]
        count_dense(store, cache, columns, scratch)
        places = scratch.buffers[OFFSETS]  # Where each of this part's cells is in `sums`.
        places[0], length, stride = subsets[i, _START], 1, 1
        for axis in range(len(columns) - 1, -1, -1):
            size, first = store.layout[SIZE, columns[axis]], store.layout[FIRST_CODE, columns[axis]]
            for code in range(size - 1, -1, -1):
                for cell in range(length):
                    places[code * length + cell] = places[cell] + agreed[first + code] * stride
            length, stride = length * size, stride * sizes[columns[axis]]
        for cell in range(length):
            sums[places[cell]] += scratch.table[cell]

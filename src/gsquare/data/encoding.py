"""Gives each level that occurs a code, and packs the codes into planes of bytes."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gsquare._jit import Bytes, Ints, entry_point, equal_bits, kernel, popcount
from gsquare._threads import columns_per_job, for_each, map_all
from gsquare.data.codebook import Coding
from gsquare.data.columns import MISSING, ByteColumns, Column

_TILE = 256, 1024  # Rows and columns that are transposed together, within the processor's cache.
_FEW_VALUES = 24  # Up to here, a vectorised pass for each value beats one look-up for each row.
_LAST_BYTE = 255  # How `MISSING` reads as a byte.


def encode(
    columns: Sequence[Column], n_rows: int, weights: Ints, threads: int
) -> tuple[Bytes, Ints, Coding]:
    """The planes, each column's first plane (and the end), and what the codes mean."""
    if isinstance(columns, ByteColumns):
        widths, top_label = [1] * len(columns), _LAST_BYTE
        planes = _transposed(columns.matrix.view(np.uint8), threads)
    else:
        widths, top_label = [_width(column) for column in columns], MISSING
        planes = np.empty((sum(widths), n_rows), np.uint8)
    first_plane = [0, *itertools.accumulate(widths)]

    def job(span: range) -> Coding:
        own = planes[first_plane[span.start] : first_plane[span.stop]]
        if widths[span.start] > 1:
            return _encode_many_levels(columns[span.start], weights, own)
        if not isinstance(columns, ByteColumns):
            for place, j in enumerate(span):
                own[place] = columns[j].codes
        return _encode_bytes(own, weights, top_label)

    codings = map_all(job, _spans(widths, columns_per_job(n_rows)), threads)
    if len(codings) > 1:
        codings = [Coding(*map(np.concatenate, zip(*codings, strict=True)))]
    return planes, np.array(first_plane), codings[0]


def _width(column: Column) -> int:
    return max(1, -(-len(column.labels).bit_length() // 8))


def _spans(widths: list[int], longest: int) -> list[range]:
    """Runs of one-byte columns, and each wider column by itself."""
    spans, start = [], 0
    for width, run in itertools.groupby(widths):
        stop, step = start + len(list(run)), longest if width == 1 else 1
        spans += [range(at, min(at + step, stop)) for at in range(start, stop, step)]
        start = stop
    return spans


def _transposed(matrix: Bytes, threads: int) -> Bytes:
    n_rows, width = matrix.shape
    planes = np.empty((width, n_rows), np.uint8)
    tile_width = min(_TILE[1], width)
    height = _TILE[0] * _TILE[1] // tile_width
    if matrix.strides[0] == 1:
        height, tile_width = n_rows, columns_per_job(n_rows)

    def copy(corner: tuple[int, int]) -> None:
        across = slice(corner[0], corner[0] + tile_width)
        down = slice(corner[1], corner[1] + height)
        planes[across, down] = matrix[down, across].T

    tiles = itertools.product(range(0, width, tile_width), range(0, n_rows, height))
    for_each(copy, tiles, threads)
    return planes


def _encode_many_levels(column: Column, weights: Ints, planes: Bytes) -> Coding:
    slots = len(column.labels) + 1
    tally = np.bincount(np.add(column.codes, 1, dtype=np.intp), weights if len(weights) else None)
    tally = np.roll(np.pad(tally, (0, slots - len(tally))), -1)  # Now missing is last.
    present = np.flatnonzero(tally)
    code_of_label = (tally > 0).cumsum() - 1
    for byte, plane in enumerate(planes):
        plane[:] = (code_of_label >> 8 * byte).astype(np.uint8)[column.codes]
    labels = np.where(present < slots - 1, present, MISSING)
    return Coding(np.array([len(present)]), tally[present].astype(np.int64), labels)


def _encode_bytes(planes: Bytes, weights: Ints, top_label: int) -> Coding:
    sizes = np.empty(len(planes), np.int64)
    totals, labels = np.empty((2, 256 * len(planes)), np.int64)
    used = _recode(planes, weights, top_label, Coding(sizes, totals, labels), np.empty(1024, int))
    return Coding(sizes, totals[:used].copy(), labels[:used].copy())


@entry_point
def _recode(planes: Bytes, weights: Ints, top_label: int, coding: Coding, tally: Ints) -> int:
    """Turn each plane's bytes into codes, and return how many codes there are in all.

    The commonest value gets code 0, whose cells counting gets for free, by subtraction.
    """
    used = 0
    for column in range(len(planes)):
        plane, size, commonest = planes[column], 0, 0
        _tally(plane, weights, tally)
        for value in range(_LAST_BYTE):
            commonest = value if tally[value] > tally[commonest] else commonest
        values = coding.label_of_code[used:]
        for turn in range(256):
            value = commonest if turn == 0 else turn - (turn <= commonest)
            if tally[value]:
                coding.totals[used + size], values[size] = tally[value], value
                size += 1
        _replace(plane, values[:size], tally)
        if values[size - 1] == _LAST_BYTE:
            values[size - 1] = top_label
        coding.sizes[column] = size
        used += size
    return used


@kernel
def _tally(plane: Bytes, weights: Ints, tally: Ints) -> None:
    """Put each byte value's total weight in `tally[:256]`."""
    for value in range(len(tally)):
        tally[value] = 0
    low, high = np.int8(127), np.int8(-128)
    for row in range(len(plane)):
        low, high = min(low, np.int8(plane[row])), max(high, np.int8(plane[row]))
    done = 0
    if np.int64(high) - low < _FEW_VALUES and len(weights) == 0:
        done = len(plane) // 64 * 64
        for value in range(low, np.int64(high) + 1):
            count = 0
            for start in range(0, done, 64):
                count += popcount(equal_bits(plane, start, value & 255))
            tally[value & 255] = count
    rest: NDArray[Any] = plane[done:]
    for row in range(len(rest)):  # Four tallies, so that a run of one value does not stall.
        tally[256 * (row & 3) + np.int64(rest[row])] += weights[row] if len(weights) else 1
    for value in range(256):
        tally[value] += tally[256 + value] + tally[512 + value] + tally[768 + value]


@kernel
def _replace(plane: Bytes, values: Ints, code_of: Ints) -> None:
    """Replace each byte by its place in `values`."""
    low, high, count = _LAST_BYTE, 0, 0
    for code in range(len(values)):
        code_of[values[code]] = code
        if values[code] != _LAST_BYTE:
            low, high, count = min(low, values[code]), max(high, values[code]), count + 1
    if high - low + 1 == count:  # With no gaps this is arithmetic, which vectorises.
        first, shift, top = np.uint8(values[0]), np.uint8(low), np.uint8(len(values) - 1)
        for row in range(len(plane)):
            byte = plane[row]
            place = np.uint8(byte - shift + (byte < first)) if byte != first else np.uint8(0)
            plane[row] = place if byte != _LAST_BYTE else top
    else:
        for row in range(len(plane)):
            plane[row] = code_of[plane[row]]

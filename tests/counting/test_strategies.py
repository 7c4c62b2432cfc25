"""Every way of counting, with and without the cache, equals counting row by row."""

import collections
import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from gsquare import CITest
from gsquare._jit import entry_point
from gsquare.counting.bitmaps import count_with_bitmaps
from gsquare.counting.cells import key_count, list_cells, thread_cell_list
from gsquare.counting.counter import Counter
from gsquare.counting.histogram import count_with_histogram
from gsquare.counting.store import KNOWN_MARGINS
from gsquare.data.dataset import Dataset
from gsquare.data.table import load_table
from tests import reference


@st.composite
def samples(draw, levels, most_rows=400):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_rows = draw(st.integers(1, most_rows))
    sizes = draw(st.lists(st.sampled_from(levels), min_size=2, max_size=6))
    data = np.column_stack([rng.choice(k, n_rows, p=rng.dirichlet([0.7] * k)) for k in sizes])
    data = np.where(rng.random(data.shape) < draw(st.sampled_from([0, 0.2])), np.nan, data)
    heaviest = draw(st.sampled_from([None, 5, 1000]))
    return data, heaviest and rng.integers(1, heaviest, n_rows), rng


def assert_matches_reference(test, data, weights, x, y, z, drop=True):
    tables = reference.strata(data, x, y, z, weights, drop)
    result = test.test(x, y, z)
    assert result.n == sum(np.sum(table) for table in tables)
    assert result.dof == sum(map(reference.dof, tables))
    assert result.statistic == pytest.approx(
        sum(map(reference.statistic, tables)), rel=1e-12, abs=1e-8
    )


@given(
    samples(levels=(1, 2, 3, 5, 17, 300)),
    st.sampled_from([0, 600, 1 << 20]),
    st.sampled_from(["drop", "category"]),
)
def test_a_series_of_queries_equals_the_reference(sample, cache_bytes, missing):
    data, weights, rng = sample
    test = CITest(
        data, calibration="chi2", weights=weights, cache_bytes=cache_bytes, missing=missing
    )
    for _ in range(8):
        subset = rng.permutation(data.shape[1])[: rng.integers(2, data.shape[1] + 1)].tolist()
        n_x = rng.integers(1, len(subset))
        n_xy = rng.integers(n_x, len(subset)) + 1
        x, y, z = subset[:n_x], subset[n_x:n_xy], subset[n_xy:]
        assert_matches_reference(test, data, weights, x, y, z, missing == "drop")
    assert test.cache_info().bytes <= cache_bytes


@given(samples(levels=(1, 2, 3), most_rows=200), st.booleans())
def test_each_dense_strategy_fills_the_same_table(sample, with_margins):
    """The kernels run as plain Python here, so that each is forced and its indexing is checked."""
    values, weights, rng = sample
    data = Dataset(load_table(values[:, :4], None if weights is None else weights % 7 + 1))
    counter, columns = Counter(data, 1024), np.arange(len(data.names))
    truth = np.zeros(data.sizes, np.int64)
    np.add.at(truth, tuple(map(data.codes, columns)), data.weights if len(data.weights) else 1)
    strides, table = np.array(truth.strides) // 8, np.empty(truth.size, np.int64)
    scratch = counter.scratch
    count_with_histogram(counter.store, columns, strides, table, scratch)
    assert table.tolist() == truth.ravel().tolist()
    margins_at = np.where(with_margins & (rng.random(len(columns)) < 0.5), columns * 100, -1)
    for axis in np.flatnonzero(margins_at >= 0):
        margin = truth.sum(axis=axis).ravel()
        scratch.buffers[KNOWN_MARGINS, margins_at[axis] :][: len(margin)] = margin
    count_with_bitmaps(counter.store, columns, strides, margins_at, table, scratch)
    assert table.tolist() == truth.ravel().tolist()


@pytest.mark.parametrize("weighted", [False, True])
def test_rising_then_falling_subsets_over_many_blocks(rng, weighted):
    sizes = 2, 3, 4, 2, 9
    data = np.column_stack([rng.choice(k, 17_000, p=rng.dirichlet([0.3] * k)) for k in sizes])
    data = np.where(rng.random(data.shape) < [0, 0.1, 0, 0, 0], np.nan, data)
    weights = rng.integers(1, 4, len(data)) if weighted else None
    subsets = [each for size in (2, 3, 5) for each in itertools.combinations(range(5), size)][::2]
    for order in subsets, subsets[::-1]:
        test = CITest(data, calibration="chi2", weights=weights)
        for x, y, *z in order:
            assert_matches_reference(test, data, weights, x, y, z)


def test_one_table_serves_its_rotations_and_subsets(rng):
    test = CITest(rng.integers(0, 3, (50_000, 4)))
    test(0, 1, [2, 3]), test(2, 0, [3, 1]), test(3, 1, [0])
    assert (test.cache_info().misses, test.cache_info().hits) == (1, 2)


@pytest.mark.parametrize("n_given", [62, 70])
def test_many_binary_conditioners_do_not_overflow(rng, n_given):
    strata = np.zeros((4, n_given), int)
    strata[1, 0] = strata[2, -1] = 1
    strata[3] = 1
    data = np.column_stack([rng.integers(0, 2, (200, 2)), strata[rng.integers(0, 4, 200)]])
    assert_matches_reference(CITest(data), data, None, 0, 1, list(range(2, 2 + n_given)))


def test_more_levels_than_two_bytes_hold(rng):
    data = np.column_stack([rng.integers(0, 2, (140_000, 2)), np.arange(140_000) // 2])
    result = CITest(data, calibration="chi2").test(0, 1, 2)
    assert result.dof == np.sum((data[::2, :2] != data[1::2, :2]).all(axis=1))


def test_memory_follows_the_rows(rng):
    test = CITest(rng.integers(0, 20, (1000, 9)))
    test(0, 1)
    tracemalloc.start()
    assert test(0, 1, range(2, 9)) == 1
    assert tracemalloc.get_traced_memory()[1] < 8 << 20
    tracemalloc.stop()


def test_an_oversized_table_is_refused_by_name(rng):
    test = CITest({"user": rng.permutation(5000), "order": rng.permutation(5000), "z": [0] * 5000})
    for ask in test, test.table:
        with pytest.raises(ValueError, match=r"'user' \(5,000 levels\).*limit of 8,388,608"):
            ask("user", "order")
    assert test("user", "z") == 1


def test_a_large_table_below_the_limit_is_answered(rng):
    x = rng.integers(0, 700, 3000)
    test = CITest({"x": x, "y": x % 600}, calibration="chi2")
    assert test.test("x", "y").dof == (len(set(x)) - 1) * (len(set(x % 600)) - 1)


def test_a_table_of_over_65536_cells_equals_the_reference(rng):
    data = rng.integers(0, [45, 50, 40], (30_000, 3)).astype(float)
    data[rng.random(data.shape) < 0.02] = np.nan
    assert_matches_reference(CITest(data, calibration="chi2"), data, None, [0], [1], [2])


@entry_point
def listed_cells(store, cache, columns, scratch, cells):
    return list_cells(store, cache, columns, scratch, cells)


@given(samples(levels=(1, 2, 3, 5, 17, 300)))
def test_the_list_of_cells_has_each_combination_that_occurs(sample):
    data, weights, rng = sample
    counter = Counter(Dataset(load_table(data, weights)), 1 << 20)
    columns, kept = rng.permutation(data.shape[1])[:3], counter.data.kept
    assume(key_count(kept, columns))
    cells = thread_cell_list(len(data))
    length = listed_cells(counter.store, counter.cache, columns, counter.scratch, cells)
    expected = collections.Counter()
    codes = np.column_stack([counter.data.codes(j) for j in columns])
    for row, weight in zip(codes, counter.data.row_weights(), strict=True):
        if (row < kept[columns]).all():
            expected[np.ravel_multi_index(row, kept[columns], order="F")] += weight
    assert sorted(zip(cells.keys[:length], cells.counts, strict=False)) == sorted(expected.items())
    assert not cells.tally[: key_count(kept, columns)].any()

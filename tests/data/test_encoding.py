"""Encoded columns decode to what went in, on every route."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gsquare.data.dataset import Dataset
from gsquare.data.table import load_table


@given(
    st.integers(0, 2**32),
    st.sampled_from([np.int8, np.uint8, np.bool_, np.int64, np.float32]),
    st.sampled_from([1, 63, 64, 700]),
    st.sampled_from("CF"),
    st.booleans(),
)
def test_round_trip(seed, dtype, n_rows, order, weighted):
    rng, columns = np.random.default_rng(seed), []
    for _ in range(30):
        low, span = rng.choice([-128, -9, -1, 0, 0, 1, 120, 250]), rng.choice([1, 2, 4, 17, 300])
        levels = np.append(low + np.arange(span), -1)[rng.random(span + 1) < 0.85]
        columns.append(rng.choice(levels if len(levels) else [0], n_rows))
    matrix = np.column_stack(columns).astype(dtype, order)
    if dtype is np.float32:
        matrix[matrix == -1] = np.nan
    weights = rng.integers(1, 9, n_rows) if weighted else None
    data = Dataset(load_table(matrix, weights), threads=2)
    for j, column in enumerate(matrix.T):
        np.testing.assert_array_equal(np.array(data.levels(j), float)[data.codes(j)], column)
        assert data.totals_of(j).tolist() == np.bincount(data.codes(j), weights).tolist()
        assert data.totals_of(j).all()

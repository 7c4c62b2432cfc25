import numpy as np
import pytest

from gsquare.data.groups import number, representatives


@pytest.mark.parametrize(("width", "levels"), [(1, 3), (3, 4), (2, 10**6), (70, 2), (9, 10**9)])
def test_rows_are_numbered_in_sorted_order(rng, width, levels):
    codes = rng.integers(0, levels, (50, width))[rng.integers(0, 50, 200)]
    distinct, inverse = np.unique(codes, axis=0, return_inverse=True)
    assert number(codes).tolist() == inverse.ravel().tolist()
    assert codes[representatives(number(codes))].tolist() == distinct.tolist()


def test_no_rows_make_no_group_and_no_columns_make_one():
    assert representatives(number(np.zeros((0, 2), int))).tolist() == []
    assert number(np.zeros((3, 0), int)).tolist() == [0, 0, 0]

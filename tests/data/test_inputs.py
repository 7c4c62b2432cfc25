"""Data as people have it gives the answer of clean integer codes, or a clear error."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gsquare import CITest

WORDS = np.array(["low", "mid", "high"])
NAMES = list("abcd")


def columns(array):
    return dict(zip(NAMES, array.T, strict=True))


def read_only(array):
    array.flags.writeable = False
    return array


FORMS = {
    "negative": lambda d: d - 1,
    "gapped": lambda d: d * 1000,
    "wrapping a byte": lambda d: d * 256,
    "near 2^63": lambda d: d + (2**63 - 3),
    "unsigned": lambda d: d.astype(np.uint64) + np.uint64(2**64 - 3),
    "big-endian": lambda d: (d * 1000).astype(">i4"),
    "floats": lambda d: (d**2).astype(np.float32),
    "half steps": lambda d: d / 2,
    "thirds": lambda d: d / 3,
    "strings": lambda d: WORDS[d],
    "bytes": lambda d: WORDS[d].astype("S"),
    "mixed objects": lambda d: np.array([1, "1", 2.5], object)[d],
    "nested lists": lambda d: np.array([1, "1", 2.5], object)[d].tolist(),
    "dates": lambda d: d.astype("datetime64[D]"),
    "Fortran order": np.asfortranarray,
    "strided": lambda d: np.repeat(d, 2, axis=1)[:, ::2],
    "read-only": lambda d: read_only(d.astype(np.int8)),
    "records": lambda d: np.rec.fromarrays(d.T, names=NAMES),
    "dict": columns,
    "dict of lists": lambda d: {name: list(values) for name, values in columns(WORDS[d]).items()},
    "pandas": lambda d: pd.DataFrame(columns(d)),
    "pandas strings": lambda d: pd.DataFrame(columns(WORDS[d])),
    "pandas unused levels": lambda d: pd.DataFrame(columns(WORDS[d])).astype(
        pd.CategoricalDtype(["none", *WORDS])
    ),
    "polars": lambda d: pl.DataFrame(columns(d)),
    "polars lazy": lambda d: pl.LazyFrame(columns(WORDS[d])),
    "polars enum": lambda d: pl.DataFrame(columns(WORDS[d])).cast(pl.Enum(["none", *WORDS])),
    "pyarrow": lambda d: pa.table(columns(WORDS[d])),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("support", ["observed", "full"])
def test_every_form_equals_integer_codes(chain, form, support):
    options = {"support": support, "statistic": "g2"}  # The default would use the numbers' order.
    clean = CITest(chain, **options).test(0, 2, [1, 3])
    result = CITest(FORMS[form](chain), **options).test(0, 2, [1, 3])
    assert (result.n, result.dof) == (clean.n, clean.dof)
    assert result.pvalue == pytest.approx(clean.pvalue, rel=1e-9)


WITH_GAPS = {
    "NaN": lambda v: np.array(v, float),
    "None": lambda v: v,
    "pd.NA": lambda v: [pd.NA if each is None else str(each) for each in v],
    "NaN among strings": lambda v: [np.nan if each is None else str(each) for each in v],
    "masked": lambda v: np.ma.masked_equal([9 if each is None else each for each in v], 9),
    "NaT": lambda v: pd.to_datetime(pd.Series(v, dtype=float), unit="D"),
    "Int64": lambda v: pd.array([None if e is None else 2**62 + e for e in v], "Int64"),
    "boolean": lambda v: pd.array([None if each is None else bool(each) for each in v]),
    "categorical": pd.Categorical,
    "arrow-backed": lambda v: pd.Series(v, dtype="int64[pyarrow]"),
    "polars": lambda v: pl.Series([None if each is None else 2**62 + each for each in v]),
    "polars boolean": lambda v: pl.Series(v).cast(pl.Boolean),
    "polars categorical": lambda v: pl.Series(v).cast(pl.String).cast(pl.Categorical),
    "polars date": lambda v: pl.Series(v).cast(pl.Date),
    "polars NaN": lambda v: pl.Series(np.array(v, float)),
    "arrow": pa.array,
    "arrow-backed NaN": lambda v: pd.arrays.ArrowExtensionArray(pa.array(np.array(v, float))),
    "arrow nanoseconds": lambda v: pa.chunked_array([pa.array(v, pa.timestamp("ns"))]),
    "masked noise": lambda v: np.ma.array(
        [i / 7 if each is None else each for i, each in enumerate(v)],
        mask=[each is None for each in v],
    ),
    "arrow strings": lambda v: pa.chunked_array([pa.array(v).cast(pa.string())]),
    "arrow dictionary": lambda v: pa.chunked_array([pa.array(v).dictionary_encode()]),
    "arrow boolean": lambda v: pa.chunked_array([pa.array(v).cast(pa.bool_())]),
}


@pytest.mark.parametrize("form", WITH_GAPS)
def test_a_test_drops_only_the_rows_missing_in_its_columns(chain, form):
    gaps = np.arange(len(chain)) % 7 == 0
    values = [None if gap else value for gap, value in zip(gaps, chain[:, 3].tolist(), strict=True)]
    test = CITest(columns(chain) | {"d": WITH_GAPS[form](values)})
    assert test.test("a", "b").n == len(chain)
    assert test.test("a", "c", "d").n == (~gaps).sum()
    assert test("a", "d", "b") == pytest.approx(CITest(chain[~gaps])(0, 3, 1), rel=1e-9)


def test_missing_as_a_category_or_an_error(chain):
    gappy = np.where(chain == 2, np.nan, chain)
    assert CITest(gappy, "g2", missing="category")(0, 2, 1) == pytest.approx(
        CITest(chain, "g2")(0, 2, 1)
    )
    row = np.argmax(chain[:, 0] == 2)
    with pytest.raises(ValueError, match=f"Column 0 has a missing value in row {row}\\b"):
        CITest(gappy, missing="raise")


def test_later_changes_to_the_input_change_nothing(chain):
    data, weights = np.asfortranarray(chain.astype(np.int8)), np.ones(len(chain), np.int64)
    test = CITest(data, weights=weights)
    data[:], weights[:] = 0, 5
    assert test(0, 2, 1) == CITest(chain)(0, 2, 1)


def test_weights_equal_repeated_rows(chain, rng):
    weights = rng.integers(0, 4, len(chain))
    repeated = CITest(np.repeat(chain, weights, axis=0)).test(0, 2, 1)
    by_name = CITest(columns(chain) | {"count": weights}, weights="count")
    assert by_name.names == tuple(NAMES)
    assert by_name.test("a", "c", "b").pvalue == pytest.approx(repeated.pvalue)
    assert CITest(chain, weights=weights * 1.0).test(0, 2, 1).n == repeated.n


def test_a_level_seen_only_at_weight_zero_does_not_exist():
    data = {"x": [0, 0, 1, 1, 2], "y": [0, 1, 0, 1, None]}
    assert (
        CITest(data, weights=[1, 2, 3, 4, 0], support="full", missing="raise").test(0, 1).dof == 1
    )


@pytest.mark.parametrize("bad", [-1, 0.5, np.nan, np.inf])
def test_weights_must_be_counts(bad):
    with pytest.raises(ValueError, match="weight of row 1"):
        CITest([[0, 1], [1, 0]], weights=[1, bad])


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.empty((0, 3)), {}, "no rows"),
        (pd.DataFrame(columns=["a", "b"]), {}, "no rows"),
        (np.zeros((5, 1)), {}, "at least 2 columns"),
        (np.zeros(5), {}, "2-D array"),
        (np.zeros((2, 2, 2)), {}, "2-D array"),
        (7, {}, "2-D array"),
        ({"a": [1, 2], "b": [1]}, {}, "'b' has 1 rows"),
        ({"a": [1, 2], "b": [[1], [2, 3]]}, {}, "'b' holds values that cannot be categories"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {}, "Duplicate column name 'a'"),
        ({"a": np.zeros(50), "age": np.linspace(1, 2, 50)}, {}, "'age' is real-valued.*DiscCITest"),
        ([[0, 1]], {"weights": [1, 2]}, "2 weights for 1 rows"),
        ([[0, 1]], {"weights": [0]}, "sum to 0"),
        ([[0, 1]], {"statistic": "pearsn"}, "Did you mean 'pearson'"),
        ([[0, 1]], {"calibraton": "chi2"}, "Did you mean 'calibration'"),
        ([[0, 1]], {"calibration": "permutation"}, "gsquare.Permutation"),
        ([[0, 1]], {"calibration": "moments", "support": "full"}, "would ignore it"),
        ([[0, 1]], {"n_jobs": 0}, "n_jobs"),
        ([[0, 1]], {"cache_bytes": -1}, "cache_bytes"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        CITest(data, **options)

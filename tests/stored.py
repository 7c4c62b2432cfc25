"""Awkwardly partitioned data, and comparisons with the results in memory."""

import dataclasses

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

QUERIES = [
    ("a", "b"),
    ("a", "c", "b"),
    (["a", "rare"], "c", ["grade", "gaps"]),
    ("gaps", "site", "a"),
    ("a", "b", ["many", "more"]),  # Too large for a dense table.
    ("many", "more", ["gaps", "c"]),
]


def survey(n=3000):
    """Sorted by site, so that most partitions lack levels."""
    rng = np.random.default_rng(1)
    a, noise = rng.integers(0, 3, n), rng.integers(0, 2, (2, n))
    frame = pd.DataFrame({"a": a, "b": a + noise[0], "c": (a + noise[0]) // 2 + noise[1] * 500})
    frame["site"] = np.sort(rng.choice(["east", "north", "west"], n))
    frame["rare"] = np.where(frame.index > n - 20, "x", "y")
    frame["grade"] = pd.Categorical.from_codes(a // 2 + noise[1], ["low", "mid", "high", "unused"])
    frame["gaps"] = frame["b"].where((frame.index < 400) | (frame.index > 2000))
    frame["many"], frame["more"] = rng.integers(0, 300, n), rng.integers(0, 90, n)
    frame["count"] = rng.integers(0, 4, n) * (frame.index >= 500)
    return frame


def pieces(frame):
    """Uneven, with empty ones first and in the middle, and one of a single row."""
    bounds = [0, 0, 1, 450, 450, len(frame) // 2, len(frame) - 30, len(frame)]
    return list(map(frame.iloc.__getitem__, map(slice, bounds, bounds[1:])))


def in_pieces(frame):
    return dd.from_delayed(list(map(dask.delayed, pieces(frame))), meta=frame.iloc[:0])


def save(frame, folder):
    (folder := folder / "parts").mkdir(exist_ok=True)
    for i, piece in enumerate(pieces(frame)):
        piece.to_parquet(folder / f"{i}.parquet")
    return folder


def assert_same_results(found, expected, rtol=1e-7):
    for field in dataclasses.fields(expected):
        ours, theirs = getattr(found, field.name), getattr(expected, field.name)
        if field.name in ("calibration", "component"):
            assert ours.tolist() == theirs.tolist()
        elif field.name != "queries":
            np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=1e-9, err_msg=field.name)


def assert_same_graph(found, expected):
    assert found.marks.tolist() == expected.marks.tolist()
    assert found.findings == expected.findings
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())

"""Timing and reporting shared by the benchmarks."""

import time

import pandas as pd


def seconds(function, repeats=1):
    """The shortest of `repeats` runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def show(title, rows):
    """Print rows of {column: value} as a table, and return it."""
    frame = pd.DataFrame(rows)
    print(f"\n{title}\n{frame.to_string(index=False, float_format='{:.4g}'.format)}", flush=True)
    return frame

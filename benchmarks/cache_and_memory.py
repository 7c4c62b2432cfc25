"""What a counted subset saves the next query, and memory at ten million rows (Linux)."""

import re
from pathlib import Path
from statistics import median

import numpy as np

import gsquare
from benchmarks import networks
from benchmarks.timing import seconds, show


def reuse(name):
    data, rng = networks.load(name).sample(2_000_000), np.random.default_rng(0)
    test, times = gsquare.CITest(data), []
    test(0, 1)
    for a, b, c, d in rng.permutation(data.shape[1])[:24].reshape(6, 4).tolist():
        queries = (a, b, [c, d]), (a, c, [b, d]), (a, d, [b])
        times.append([seconds(lambda query=query: test(*query)) for query in queries])
    first, rotated, subset = np.transpose(times)
    return {
        "network": name,
        "first µs": 1e6 * median(first),
        "same columns ratio": median(first / rotated),
        "subset ratio": median(first / subset),
    }


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def memory(n_rows, n_columns):
    data = np.random.default_rng(0).integers(0, 8, (n_rows, n_columns), np.int8)
    gsquare.CITest(data[:100])(0, 1)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = resident("VmRSS")
    test = gsquare.CITest(data)
    test.test_many([(0, 1, range(2, 2 + size)) for size in range(4)])
    peak = resident("VmHWM") - before - test.cache_info().bytes
    return {"rows": n_rows, "columns": n_columns, "peak bytes a value": peak / data.size}


if __name__ == "__main__":
    show("Beyond the data and the cache", [memory(10**7, 10), memory(10**7, 40)])
    show("2,000,000 rows", [reuse(name) for name in networks.TUNING])

"""`gsquare pc` on a large CSV file, against a process that only reads it with pandas.

python -m benchmarks.reading [ROWS ...]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.timing import show

COLUMNS = 15
BLOCK = 50_000  # Small, as a child's peak memory starts at its parent's.


def write(path, kind, rows):
    """A chain of three-level codes, or of measurements with four decimals."""
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, rows, BLOCK):
            shape = COLUMNS, min(BLOCK, rows - start)
            if kind == "codes":
                data = rng.integers(3, size=shape)
                for j in range(1, COLUMNS):
                    data[j] = np.where(rng.random(shape[1]) < 0.6, data[j - 1], data[j])
            else:
                data = rng.normal(size=shape).cumsum(axis=0).round(4)
            table = pa.table({f"v{j}": column for j, column in enumerate(data)})
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=not start))


def cost(*arguments):
    """A process's wall seconds, CPU seconds and peak megabytes (on Linux)."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure(path, kind, rows):
    pc = "-m", "gsquare", "pc", path
    write(path, kind, 20_000)
    cost(*pc)  # Compiles.
    write(path, kind, rows)
    for name, arguments in {
        "pandas": ("-c", "import sys, pandas; pandas.read_csv(sys.argv[1])", path),
        "gsquare.read": ("-c", "import sys, gsquare; gsquare.read(sys.argv[1])", path),
        "gsquare pc": pc,
    }.items():
        wall, cpu, peak = min(cost(*arguments) for _ in range(3 if rows <= 10**6 else 1))
        yield {"data": kind, "process": name, "wall s": wall, "CPU s": cpu, "peak MB": round(peak)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for rows in map(int, sys.argv[1:] or [10**6, 10**7]):
            for kind in "codes", "measurements":
                show(f"{rows:,} rows", measure(Path(folder) / "data.csv", kind, rows))

"""Wide scans, Parquet larger than memory, and a Dask cluster. Name parts to run only those.

Files go to a temporary folder, or to --folder, where they are kept for the next run.
"""

import argparse
import multiprocessing
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import gsquare
from benchmarks import networks
from benchmarks.timing import seconds, show

MILLION = 10**6


def alone(function, *arguments):
    """The seconds that a call takes in a process of its own, and that process's peak in GB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, function, arguments).result()


def _measure(function, arguments):
    elapsed = seconds(lambda: function(*arguments))
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return {"s": elapsed, "peak GB": int(peak) * 1024 / 1e9}


def genotypes(n_rows, n_columns):
    """Column-major: a binary outcome, sex, five age bands, then minor alleles of 1% to 50%."""
    rng, data = np.random.default_rng(0), np.empty((n_columns, n_rows), np.int8)
    for row in data:
        row[:] = (rng.random((2, n_rows), np.float32) < rng.uniform(0.01, 0.5)).sum(axis=0)
    data[:3] = rng.integers(0, [[2], [2], [5]], (3, n_rows))
    return data.T


def scan(data):
    data = np.load(data, mmap_mode="r") if str(data).endswith(".npy") else data
    test = gsquare.CITest(data)
    return test.scan(test.names[0], test.names[1:3])


def in_memory(_folder):
    data, rows = genotypes(20_000, 20_000), []
    for order in "FC":
        array = np.asarray(data, order=order)
        ours, total = seconds(lambda a=array: scan(a), 5), seconds(lambda a=array: a.sum(0), 5)
        rows.append({"order": order, "scan s": ours, "sum s": total, "in sums": ours / total})
    show("20,000 × 20,000 within 10 strata, construction included", rows)


def wide(folder):
    rows = []
    for n_rows, n_columns in (20_000, 5000), (20_000, 50_000), (500_000, 4000):
        paths = [folder / f"{n_rows}x{n_columns}{end}" for end in ("F.npy", "C.npy", ".parquet")]
        if not paths[2].exists():
            data = genotypes(n_rows, n_columns)
            np.save(paths[0], data)
            np.save(paths[1], np.ascontiguousarray(data))
            pq.write_table(pa.table({f"v{j}": each for j, each in enumerate(data.T)}), paths[2])
        rows += [{"file": path.name, **alone(scan, path)} for path in paths]
    show("Scans of files", rows)


def alarm_files(folder, millions):
    """Paths to a million rows each, as 64-bit integers."""
    network, paths = networks.load("alarm"), [folder / f"alarm{i}.parquet" for i in range(millions)]
    for seed, path in enumerate(paths):
        if not path.exists():
            columns = np.asfortranarray(network.sample(MILLION, seed)).T
            pq.write_table(pa.table(dict(zip(network.dag, columns, strict=True))), path)
    return list(map(str, paths))


def search(paths):
    return gsquare.pc(gsquare.Parquet(paths))


def tall(folder):
    paths = alarm_files(folder, 100)
    search(paths[:4])  # Compiles, if need be.
    show("PC on alarm", [{"million rows": n, **alone(search, paths[:n])} for n in (10, 100)])


def cluster(folder):
    import dask.dataframe as dd
    import pandas as pd
    from distributed import Client, LocalCluster

    paths = alarm_files(folder, 20)
    search(paths[:4])
    frame = pd.concat([pd.read_parquet(path).astype(np.int8) for path in paths])
    row = {"in memory s": seconds(lambda: gsquare.pc(frame, n_jobs=2), 2)}
    row["Parquet s"] = seconds(lambda: search(paths), 2)
    row["Dask, no cluster s"] = seconds(lambda: gsquare.pc(dd.read_parquet(paths), n_jobs=2), 2)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as workers, Client(workers):
        for run in "two workers, first run s", "again s":
            row[run] = seconds(lambda: gsquare.pc(dd.read_parquet(paths)))
    show("PC on 20 million rows of alarm", [row])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (in_memory, wide, tall, cluster)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        for name in arguments.parts:
            parts[name](arguments.folder or Path(temporary))

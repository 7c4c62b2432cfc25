"""Start-up, the command, threads, the largest networks, the bootstrap and check_graph."""

import os
import resource
import subprocess
import sys
import tempfile

import numpy as np

import gsquare
from benchmarks import networks, peers
from benchmarks.timing import seconds, show

SMALL_PC = """
import gsquare, numpy
a, b, noise = numpy.random.default_rng(0).integers(0, 2, (3, 1000))
gsquare.pc({"a": a, "b": b, "c": a + b + noise})
"""


def start_up():
    with tempfile.TemporaryDirectory() as folder:

        def process(code):
            environment = os.environ | {"NUMBA_CACHE_DIR": folder}
            return lambda: subprocess.run([sys.executable, "-c", code], env=environment, check=True)

        row = {
            "first run s": seconds(process(SMALL_PC)),
            "later runs s": seconds(process(SMALL_PC), 3),
        }
        row["importing causal-learn's pc s"] = seconds(
            process("import causallearn.search.ConstraintBased.PC"), 3
        )
    show("A whole process", [row])


def command():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/alarm.csv"
        scripts = {
            "gsquare pc s": f"from gsquare.cli.commands import main; main(['pc', {path!r}])",
            "pandas.read_csv s": f"import pandas; pandas.read_csv({path!r})",
        }
        for n_rows in 1000, 1_000_000:
            networks.load("alarm").frame(n_rows).to_csv(path, index=False)
            rows.append({"rows": n_rows})
            for name, code in scripts.items():
                words = [sys.executable, "-c", code]
                rows[-1][name] = seconds(
                    lambda w=words: subprocess.run(w, capture_output=True, check=True), 2
                )
    show("A whole process on a CSV file", rows)


def threads():
    rows = []
    for name, n_rows in ("hepar2", 100_000), ("munin1", 10_000), ("alarm", 2_000_000):
        frame = networks.load(name).frame(n_rows)
        one, two = (seconds(lambda n=n, d=frame: gsquare.pc(d, n_jobs=n), 3) for n in (1, 2))
        rows.append({"network": name, "rows": n_rows, "one s": one, "two s": two, "×": one / two})
    show("pc on one thread and on two", rows)


def largest():
    for name in "pathfinder", "link", "munin":
        frame = networks.load(name).frame(10_000)
        times = {
            f"{f.__name__} s": seconds(lambda f=f, d=frame: f(d)) for f in (gsquare.pc, gsquare.fci)
        }
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        show(f"{name}, 10,000 rows", [times | {"peak GB so far": peak}])


def resampling():
    frame = networks.load("alarm").frame(10_000)
    ours = seconds(lambda: gsquare.bootstrap(frame, 200))
    show(
        "200 resamples of alarm",
        [{"s": ours, "in causal-learn runs": ours / peers.causallearn_pc(frame)[0]}],
    )


def checking():
    rows = []
    for name in "alarm", "insurance", "child":
        network = networks.load(name)
        rejected = [
            gsquare.check_graph(network.dag, network.frame(2000, s)).rejected for s in range(300)
        ]
        rows.append({"network": name, "true graph rejected": np.mean(rejected)})
    show("check_graph, 300 samples of 2,000 rows", rows)


if __name__ == "__main__":
    gsquare.pc(networks.load("asia").frame(1000))
    for part in start_up, command, threads, largest, resampling, checking:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()

"""The default against R bnlearn's 5,000-permutation mc-mi, on a 4 × 4 × 64 table of 1,000 rows.

Needs Rscript with bnlearn on the PATH.
"""

import numpy as np
import pandas as pd

import gsquare
from benchmarks.peers import run_r
from benchmarks.timing import seconds

SCRIPT = """
times <- sapply(1:20, function(i) system.time(
  ci.test(names(data)[i], names(data)[i + 1], "z", data, test = "mc-mi", B = 5000))[["elapsed"]])
cat(mean(times))
"""

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 4, (1000, 21))).add_prefix("v")
    frame["z"] = rng.integers(0, 64, 1000)
    theirs = float(run_r(SCRIPT, frame))
    test = gsquare.CITest(frame, cache_bytes=0)
    ours = seconds(lambda: [test(i, i + 1, "z") for i in range(20)], 5) / 20
    print(f"bnlearn {theirs * 1e3:.0f} ms, gsquare {ours * 1e6:.0f} µs: {theirs / ours:.0f}×")

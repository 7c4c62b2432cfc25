"""Draws docs/false_positives.png: each library's false-positive rate as a table empties."""

import numpy as np
import pandas as pd
from causallearn.utils.cit import CIT
from matplotlib.figure import Figure
from pgmpy.ci_tests import GSq

import gsquare
from benchmarks.peers import run_r
from benchmarks.timing import save_rates

ROWS_A_CELL = np.array([0.25, 0.5, 1, 2, 4, 8, 16, 32, 64])
COLUMNS = 45  # Every pair is tested: 990 tests for each point.
BNLEARN = """
test <- function(v) ci.test(v[1], v[2], names(data)[1], data, test = "mi")$p.value
p <- combn(names(data)[-1], 2, test)
cat(mean(p <= 0.05))
"""


def rates(n_rows, rng):
    data = np.column_stack([rng.integers(0, 32, n_rows), rng.integers(0, 3, (n_rows, COLUMNS))])
    pairs = np.transpose(np.triu_indices(COLUMNS, 1)) + 1
    frame = pd.DataFrame(data)
    theirs = GSq(frame)
    tests = {
        "gsquare": gsquare.CITest(data),
        "causal-learn gsq": CIT(data, "gsq"),
        "causal-learn chisq": CIT(data, "chisq"),
        "pgmpy g_sq": lambda x, y, z: theirs.run_test(x, y, z)[1],
    }
    found = {
        name: np.mean([test(x, y, [0]) <= 0.05 for x, y in pairs.tolist()])
        for name, test in tests.items()
    }
    return found | {"bnlearn mi": float(run_r(BNLEARN, frame))}


if __name__ == "__main__":
    rng = np.random.default_rng(2027)
    table = pd.DataFrame([rates(int(288 * each), rng) for each in ROWS_A_CELL], ROWS_A_CELL)
    print(table.round(3))
    ax = Figure(figsize=(7, 3.6), layout="constrained").subplots()
    ax.axhline(0.05, color="black", lw=0.6, ls=":")
    for name, column in table.items():
        ours = name == "gsquare"
        ax.plot(
            column,
            "o-",
            label=name,
            lw=3 if ours else 1.2,
            ms=6 if ours else 3,
            zorder=3 if ours else 2,
        )
    ax.set_xscale("log", base=2)
    ax.set_xticks(ROWS_A_CELL, [f"{each:g}" for each in ROWS_A_CELL])
    ax.set(
        xlabel="Rows for each cell of a 3 × 3 × 32 table",
        ylabel="True independences rejected at α = 0.05",
    )
    save_rates(ax, "docs/false_positives.png")

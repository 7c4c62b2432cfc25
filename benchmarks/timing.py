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


def save_rates(ax, path):
    """Save a chart of rejection rates, in the style that the README's charts share."""
    ax.set_yticks([0.05, 0.25, 0.5, 0.75, 1], ["5%", "25%", "50%", "75%", "100%"])
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    ax.figure.savefig(path, dpi=110)

"""causal-learn's own `pc` with its gsq and with our test, construction included."""

from statistics import geometric_mean

from causallearn.search.ConstraintBased.PC import pc

from benchmarks import networks
from benchmarks.timing import seconds, show
from gsquare.plugins.causallearn import GSquare


def compare(name, n_rows):
    data = networks.load(name).sample(n_rows, seed=1)

    def time(test, repeats, **options):
        return seconds(lambda: pc(data, 0.05, test, show_progress=False, **options), repeats)

    theirs, ours = time("gsq", 1), time(GSquare, 2)
    return {
        "network": name,
        "gsq s": theirs,
        "ours s": ours,
        "ratio": theirs / ours,
        "chi2 ratio": theirs / time(GSquare, 1, calibration="chi2"),
        "no cache s": time(GSquare, 1, cache_bytes=0),
    }


if __name__ == "__main__":
    pc(networks.load("asia").sample(100), 0.05, GSquare, show_progress=False)
    for n_rows in 10_000, 100_000:
        table = show(f"{n_rows:,} rows", [compare(name, n_rows) for name in networks.TUNING])
        print(f"geometric mean ratio: {geometric_mean(table['ratio']):.1f}")

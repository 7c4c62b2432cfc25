"""Eight experiments on G² as a likelihood ratio, on 3 × 2 × k tables. Writes likelihood_ratio.png.

They show that χ² is right on full tables, where it breaks down, and that gsquare's default does
not. Pass --quick for fewer runs.
"""

import math
import sys

import numpy as np
from matplotlib.figure import Figure
from scipy import optimize, special, stats

from gsquare import Permutation
from gsquare.measures import mutual_information_from_counts

RUNS = 60 if "--quick" in sys.argv else 1000
GENOTYPE_BY_DISEASE = np.outer([0.49, 0.42, 0.09], [0.5, 0.5])  # Allele frequency 0.3.
UNIFORM = np.full((3, 2), 1 / 6)
rng = np.random.default_rng(42)


def draw(law, strata, n, runs=RUNS):
    cells = np.tile(law.ravel(), strata) / strata
    return rng.multinomial(n, cells, runs).reshape(runs, strata, *law.shape)


def field(name, tables, calibration="chi2"):
    results = (mutual_information_from_counts(table, calibration=calibration) for table in tables)
    return np.array([getattr(result, name) for result in results])


def quantile_plot(ax, values, law, label):
    shares = (np.arange(len(values)) + 0.5) / len(values)
    ax.plot(law.ppf(shares), np.sort(values), ".", ms=3, label=label)


def corrections(ax):
    nulls = [draw(GENOTYPE_BY_DISEASE, k, 100_000) for k in (10, 100)]
    for name in "bits", "bits_corrected", "z_dn", "z_cdf":
        few, many = (np.sort(field(name, tables)) for tables in nulls)
        ax.plot((few - few.mean()) / few.std(), (many - few.mean()) / few.std(), label=name)
    ax.set(title="1. Quantiles at 100 strata against 10", ylim=(-6, 35))


def across_strata(ax):
    for k in 6, 10, 30, 100:
        g2 = field("statistic", draw(GENOTYPE_BY_DISEASE, k, 100_000))
        quantile_plot(ax, g2, stats.chi2(2 * k), f"{k} strata")
    ax.set(title="2. G² against χ², N = 100,000", xscale="log", yscale="log")


def across_sizes(ax):
    for n in 1000, 5000, 20_000, 100_000:
        quantile_plot(
            ax, field("statistic", draw(GENOTYPE_BY_DISEASE, 6, n)), stats.chi2(12), f"N = {n:,}"
        )
    ax.set(title="3. G² against χ², 6 strata")


def constants(ax):
    sigmas = [
        field("bits", draw(GENOTYPE_BY_DISEASE, k, 100_000)).std(ddof=1)
        * 100_000
        / math.sqrt(6 * k)
        for k in (6, 10, 20, 50, 100, 200)
    ]
    strata = np.array([2, 3, 5, 6, 10, 15, 20, 30, 50, 100])
    means = [field("statistic", draw(UNIFORM, k, 10_000)).mean() for k in strata]
    slope = np.polyfit(2 * strata, means, 1)[0]
    print(f"σ₀ = {np.mean(sigmas):.3f} (theory 0.589); slope of mean G² on ν = {slope:.3f}")
    ax.plot(2 * strata, means, "o", label=f"slope {slope:.3f}, σ₀ {np.mean(sigmas):.3f}")
    ax.set(title="4. Mean G² against ν")


def normal_scores(ax):
    for n, k in (100_000, 100), (20_000, 30), (5000, 100):
        quantile_plot(
            ax,
            field("z_cdf", draw(GENOTYPE_BY_DISEASE, k, n)),
            stats.norm,
            f"N = {n:,}, {k} strata",
        )
    ax.set(title="5. z_cdf against the normal law")


def sparse_grid(ax):
    cells = [(k, n) for k in (6, 10, 30, 50, 70) for n in (100, 500, 1000, 5000, 20_000, 100_000)]
    filling = np.array([n / (6 * k) for k, n in cells])
    nulls = [draw(UNIFORM, k, n, RUNS // 2) for k, n in cells]
    for calibration in "chi2", "auto":
        fits = [stats.kstest(field("pvalue", tables, calibration), "uniform") for tables in nulls]
        ax.plot(filling, [fit.statistic for fit in fits], "o", label=calibration)
        broken = filling[[fit.pvalue < 0.001 for fit in fits]]
        print(f"{calibration}: p is not uniform at {np.unique(broken.round(1))} counts a cell")
    ax.axvline(20, color="grey", ls=":")
    ax.set(title="6. KS distance against counts a cell", xscale="log")


def tails(ax):
    tables = draw(GENOTYPE_BY_DISEASE, 6, 100_000, 10 * RUNS)
    for name in "z_dn", "z_cdf":
        quantile_plot(ax, field(name, tables), stats.norm, name)
    ax.set(title="7. Upper tails against the normal law", xlim=(1, 4), ylim=(1, 6))


def power(ax):
    def law(shift):
        return 0.25 + shift * np.array([[1, -1], [-1, 1]])

    for n in 1000, 5000:
        powers = []
        for bits in 0.001, 0.003, 0.005, 0.01, 0.02:
            shift = optimize.brentq(
                lambda s, b=bits: special.rel_entr(law(s), 0.25).sum() / math.log(2) - b, 0, 0.2
            )
            tables = draw(law(shift), 1, n, RUNS // 10)
            powers.append(
                [np.mean(field("pvalue", tables, c) <= 0.05) for c in ("chi2", Permutation(199))]
            )
        ax.plot(*np.transpose(powers), "o", label=f"N = {n:,}")
    ax.set(title="8. Power: permutation against χ²")


figure = Figure(figsize=(16, 8), layout="constrained")
experiments = (
    corrections,
    across_strata,
    across_sizes,
    constants,
    normal_scores,
    sparse_grid,
    tails,
    power,
)
for experiment, ax in zip(experiments, figure.subplots(2, 4).flat, strict=True):
    experiment(ax)
    if experiment is not sparse_grid:
        ax.autoscale_view()
        ax.autoscale(False)
        ax.axline((1, 1), (2, 2), color="grey", lw=0.5)
    ax.legend()
figure.savefig("likelihood_ratio.png")

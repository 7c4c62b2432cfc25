"""The default's power beside plain G²'s and a regression's. `figure` draws docs/power.png."""

import itertools
import sys

import numpy as np
import pandas as pd
from scipy import stats

import gsquare
from benchmarks import networks
from benchmarks.timing import save_rates, show

ROWS, RUNS, ALPHA = 500, 4000, 0.05


def cut(values, levels):
    return np.searchsorted(np.quantile(values, np.arange(1, levels) / levels), values)


def draw(shape, effect, levels, n_given, rng):
    """Columns x, y, then the conditioners, which cause both."""
    z, (e, f) = rng.integers(levels, size=(ROWS, n_given)), rng.normal(size=(2, ROWS))
    signal = {
        "monotone": e,
        "U shape": (e * e - 1) / 2**0.5,
        "sign flips": e * (-1) ** z.sum(axis=1),
    }[shape]
    common = 0.4 * (z - (levels - 1) / 2).sum(axis=1)
    return np.c_[cut(common + e, levels), cut(common + f + effect * signal, levels), z]


def fisher_z(data):
    precision = np.linalg.inv(np.cov(data.T))
    partial = precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    return 2 * stats.norm.sf(abs(np.arctanh(partial)) * np.sqrt(len(data) - data.shape[1] - 1))


def powers(shape, effect, levels, n_given, rng, runs=RUNS):
    pvalues, query = [], (0, 1, range(2, 2 + n_given))
    for _ in range(runs):
        data = draw(shape, effect, levels, n_given, rng)
        ours = [gsquare.CITest(data, each, n_jobs=1)(*query) for each in ("auto", "g2")]
        pvalues.append([*ours, fisher_z(data)])
    rates = np.mean(np.array(pvalues) <= ALPHA, axis=0)
    return dict(zip(("default", "G²", "Fisher's z"), rates, strict=True))


def monotone(rng):
    for (levels, effect), n_given in itertools.product(((5, 0.15), (2, 0.205)), range(4)):
        row = powers("monotone", effect, levels, n_given, rng)
        ratio = row["default"] / row["Fisher's z"]
        yield {"levels": levels, "given": n_given} | row | {"ratio": ratio}


def other_shapes(rng):
    cells = [(2, 1, 0.18), (2, 2, 0.21), (2, 2, 0.28), (3, 2, 0.26), (5, 1, 0.27), (5, 2, 0.48)]
    cells += [(5, 3, 0.65), (5, 3, 0.8), (3, 4, 0.5)]  # Strata of a few rows.
    for shape, (levels, n_given, effect) in [
        *itertools.product(["sign flips"], cells),
        ("U shape", (5, 2, 0.3)),
        ("U shape", (5, 3, 0.3)),
    ]:
        row = powers(shape, effect, levels, n_given, rng)
        loss = row["G²"] - row["default"]
        yield {"shape": shape, "levels": levels, "given": n_given} | row | {"loss": loss}


def genotypes(rng):
    """Additive effects in 1,000 cases and 1,000 controls, against Cochran–Armitage."""
    ill = np.arange(2000) % 2
    for frequency, (alpha, z) in itertools.product(
        (0.05, 0.3), ((0.05, 2.0), (0.05, 2.8), (1e-4, 4.0), (5e-8, 5.6), (5e-8, 6.3))
    ):
        shift = z * np.sqrt(frequency * (1 - frequency) / 1000) * (ill - 0.5)
        snps = rng.binomial(2, frequency + shift, (RUNS, len(ill))).astype(np.int8)
        armitage = stats.chi2.sf(len(ill) * stats.pearsonr(snps, ill, axis=1)[0] ** 2, 1)
        ours = gsquare.CITest(np.c_[ill, snps.T], n_jobs=1).scan(0).pvalue
        row = {"default": np.mean(ours <= alpha), "Armitage": np.mean(armitage <= alpha)}
        ratio = row["default"] / row["Armitage"]
        yield {"frequency": frequency, "alpha": f"{alpha:g}"} | row | {"ratio": ratio}


def edges(rng):
    """The share of true edges seen at 0.005, given the child's other parents."""
    for name in "alarm", "barley", "hailfinder", "mildew", "insurance":
        network, seen = networks.load(name), []
        queries = [(a, b, [c for c in network.parents[b] if c != a]) for a, b in network.dag.edges]
        for seed in rng.integers(2**32, size=20):
            text = network.frame(ROWS, seed)
            codes = pd.DataFrame(network.sample(ROWS, seed), columns=text.columns)
            tests = gsquare.CITest(text, "g2"), gsquare.CITest(text), gsquare.CITest(codes)
            seen.append([np.mean(test.test_many(queries).pvalue <= 0.005) for test in tests])
        shares = zip(("G²", "text", "integers"), np.mean(seen, axis=0), strict=True)
        yield {"network": name} | dict(shares)


def figure(rng):
    from matplotlib.figure import Figure

    effects = np.linspace(0, 0.4, 9)
    table = pd.DataFrame([powers("monotone", each, 5, 2, rng, 1000) for each in effects], effects)
    table.index = effects / np.sqrt(1 + effects**2)
    ax = Figure(figsize=(7, 3.6), layout="constrained").subplots()
    ax.axhline(ALPHA, color="black", lw=0.6, ls=":")
    ax.plot(table["default"], "o-", label="gsquare", lw=3, ms=6, zorder=3)
    ax.plot(table["G²"], "o-", label="Plain G²", lw=1.2, ms=3)
    ax.plot(table["Fisher's z"], "o-", label="Fisher's z", lw=1.2, ms=3)
    ax.set(
        xlabel="Partial correlation behind two five-point scales, given two others (500 rows)",
        ylabel="Dependences found at α = 0.05",
    )
    save_rates(ax, "docs/power.png")


if __name__ == "__main__":
    for family in monotone, other_shapes, genotypes, edges:
        if family.__name__ in sys.argv or len(sys.argv) == 1:
            show(family.__name__, list(family(np.random.default_rng(2027))))
    if "figure" in sys.argv:
        figure(np.random.default_rng(2027))

"""The default's false-positive rate at α = 1e-4 and 1e-6 on genotype nulls (3 × 2 × k).

Plain simulation would need billions of tests. Instead each stratum's tables are enumerated with
scipy and sampled with odds tilted towards large G², and each rejection counts by its likelihood
ratio, which leaves the estimate unbiased.
"""

import itertools

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax, xlogy
from scipy.stats import hypergeom

import gsquare
from benchmarks.timing import show

MARGINS, TABLES = 40, 60


def stratum_law(genotypes, cases):
    """Every table that is not negligible, with its G² and log probability."""
    n = genotypes.sum()
    spans = [
        np.arange(max(0, int(e - 7 * e**0.5 - 12)), min(total, int(e + 7 * e**0.5 + 12)) + 1)
        for total, e in zip(genotypes[1:], genotypes[1:] * cases / n, strict=True)
    ]
    one, two = (grid.ravel() for grid in np.meshgrid(*spans))
    ill = np.column_stack([cases - one - two, one, two])
    ill = ill[(ill[:, 0] >= 0) & (ill[:, 0] <= genotypes[0])]
    log_p = hypergeom.logpmf(ill[:, 2], n, genotypes[2], cases)
    log_p += hypergeom.logpmf(ill[:, 1], n - genotypes[2], genotypes[1], cases - ill[:, 2])
    tables = np.stack([ill, genotypes - ill], axis=2)
    expected = np.maximum(np.outer(genotypes, [cases, n - cases]) / n, 1e-300)
    return tables, 2 * xlogy(tables, tables / expected).sum(axis=(1, 2)), log_p


def tilt_for(laws, surprise=9.0):
    """The tilt under which typical tables have a null probability near exp(-surprise)."""

    def excess(tilt):
        logs = [log_p + tilt * g2 for _, g2, log_p in laws]
        means = [softmax(each) @ g2 for each, (_, g2, _) in zip(logs, laws, strict=True)]
        return tilt * sum(means) - sum(map(logsumexp, logs)) - surprise

    return brentq(excess, 0, 2, xtol=0.005) if excess(2) > 0 else 2


def rates(frequency, prevalence, n_strata, n_rows, rng):
    genotype_law = [(1 - frequency) ** 2, 2 * frequency * (1 - frequency), frequency**2]
    cells = np.indices((n_strata, 3, 2)).reshape(3, -1).T
    pvalues, ratios = [], []
    for _ in range(MARGINS):
        sizes = rng.multinomial(n_rows, [1 / n_strata] * n_strata)
        laws = [
            stratum_law(rng.multinomial(n, genotype_law), rng.binomial(n, prevalence))
            for n in sizes
        ]
        tilt, drawn, log_ratio = tilt_for(laws), [], 0.0
        for tables, g2, log_p in laws:
            picks = rng.choice(len(g2), TABLES, p=softmax(log_p + tilt * g2))
            log_ratio += logsumexp(log_p + tilt * g2) - tilt * g2[picks]
            drawn.append(tables[picks])
        ratios += np.exp(log_ratio).tolist()
        pvalues += [gsquare.CITest(cells, weights=t.ravel())(1, 2, 0) for t in np.stack(drawn, 1)]
    row = {"frequency": frequency, "prevalence": prevalence, "strata": n_strata, "n": n_rows}
    for alpha in 1e-4, 1e-6:
        estimates = (np.array(ratios) * (np.array(pvalues) <= alpha) / alpha).reshape(MARGINS, -1)
        row[f"rate / {alpha:g}"] = estimates.mean()
        row[f"± ({alpha:g})"] = estimates.mean(axis=1).std() / MARGINS**0.5
    return row


if __name__ == "__main__":
    rng = np.random.default_rng(2027)
    grid = itertools.product((0.01, 0.05, 0.3), (0.5, 0.05), (1, 6, 30), (1000, 10_000))
    table = show("False positives as a multiple of α", [rates(*cell, rng) for cell in grid])
    print("Worst:", table.iloc[:, [4, 6]].max().round(2).to_dict())

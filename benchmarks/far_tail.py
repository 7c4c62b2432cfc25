"""The default's false-positive rate at α = 1e-4 and 1e-6 on genotype nulls (3 × 2 × k).

Plain simulation would need billions of tests. Instead each stratum's tables are enumerated with
scipy and sampled with odds tilted towards large G², and each rejection counts by its likelihood
ratio, which leaves the estimate unbiased. The trend and pooled components reject other tables, so
some draws are tilted along directions in the pooled table, and the ratio is that of the mixture.
"""

import itertools

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax, xlogy
from scipy.stats import hypergeom

import gsquare
from benchmarks.timing import show

MARGINS, TABLES = 40, 30  # Tables for each tilt.
DIRECTIONS = [(1, 2), (1, 0), (0, 1), (1, -2)]  # Scores of one copy of the allele, and of two.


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


def along(laws, scores):
    """The laws with a standardised sum of the cases' scores in place of G²."""
    sums = [tables[:, 1:, 0] @ scores for tables, _, _ in laws]
    pairs = [(each, softmax(log_p)) for each, (_, _, log_p) in zip(sums, laws, strict=True)]
    deviation = max(sum(p @ (each - p @ each) ** 2 for each, p in pairs), 1e-9) ** 0.5
    return [
        (t, 4 * each / deviation, log_p) for each, (t, _, log_p) in zip(sums, laws, strict=True)
    ]


def tilted_draws(laws, rng):
    """Tables from a mixture of tilted laws, and their likelihood ratios."""
    families = [laws, *(along(laws, sign * np.array(d)) for d in DIRECTIONS for sign in (1, -1))]
    tilts = list(map(tilt_for, families))
    drawn, log_gains = [], 0.0
    for k, (tables, _, log_p) in enumerate(laws):
        gains = np.array([tilt * each[k][1] for tilt, each in zip(tilts, families, strict=True)])
        gains -= logsumexp(log_p + gains, axis=1, keepdims=True)
        picks = np.concatenate(
            [rng.choice(len(log_p), TABLES, p=softmax(log_p + g)) for g in gains]
        )
        log_gains += gains[:, picks]
        drawn.append(tables[picks])
    return np.stack(drawn, 1), len(families) * np.exp(-logsumexp(log_gains, axis=0))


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
        drawn, own_ratios = tilted_draws(laws, rng)
        ratios += own_ratios.tolist()
        pvalues += [gsquare.CITest(cells, weights=t.ravel())(1, 2, 0) for t in drawn]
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

"""PCMCI with tigramite's `Gsquared` and with our test, on simulated series.

Each of 8 series depends on its own last value and on one other series, 1 to 3 steps back.
The argument is the number of seeds.
"""

import sys
import time

import numpy as np
from tigramite.data_processing import DataFrame
from tigramite.pcmci import PCMCI

from gsquare.plugins.tigramite import GSquare

TAU_MAX = 3
ALPHA = 0.05


def simulate(kind, seed, n_series=8, n_steps=2000):
    """The values, and whether [i, j, lag] is a link. `kind` is ordered, nominal or mixed."""
    rng = np.random.default_rng(seed)
    own = np.arange(n_series)
    cause = (own + rng.integers(1, n_series, n_series)) % n_series
    lag, strength = rng.integers(1, TAU_MAX + 1, n_series), rng.uniform(0.1, 0.5, n_series)
    relabel = np.array([rng.permutation(3) for _ in own])
    values = np.zeros((n_steps + 100, n_series))
    for t in range(TAU_MAX, len(values)):
        last, driver = values[t - 1], values[t - lag, cause]
        if kind == "nominal":
            odds = rng.gumbel(size=(n_series, 3))
            odds[own, last.astype(int)] += 1
            odds[own, relabel[own, driver.astype(int)]] += 1.5 * strength
            values[t] = odds.argmax(axis=1)
        else:
            latent = 0.6 * last + 0.6 * strength * driver + rng.normal(size=n_series)
            values[t] = np.digitize(latent, [-0.5, 0.5]) - 1
            if kind == "mixed":
                values[t, ::2] = latent[::2]
    links = np.zeros((n_series, n_series, TAU_MAX + 1), bool)
    links[own, own, 1] = links[cause, own, lag] = True
    return values[100:] + (kind == "ordered"), links


def run(test, kind, seeds):
    """The p-values of absent links and of true links between series, and the seconds for a run."""
    absent, true, elapsed = [], [], 0
    for seed in seeds:
        values, links = simulate(kind, seed)
        start = time.process_time()
        search = PCMCI(DataFrame(values if kind == "mixed" else values.astype(int)), test())
        found = search.run_pcmci(tau_min=1, tau_max=TAU_MAX, pc_alpha=ALPHA)["p_matrix"]
        elapsed += time.process_time() - start
        absent.extend(found[..., 1:][~links[..., 1:]])
        true.extend(found[links & ~np.eye(len(links), dtype=bool)[..., np.newaxis]])
    return np.array(absent), np.array(true), elapsed / len(seeds)


def main(n_seeds=5):
    from tigramite.independence_tests.gsquared import Gsquared

    print("series, test, absent links reported, true links found, the same at 5% errors, seconds")
    for kind in "ordered", "nominal", "mixed":
        run(GSquare, kind, [0])  # Loads the compiled code.
        for test in [GSquare] if kind == "mixed" else [GSquare, Gsquared]:
            absent, true, seconds = run(test, kind, range(n_seeds))
            shares = absent <= ALPHA, true <= ALPHA, true < np.quantile(absent, ALPHA)
            figures = *(f"{share.mean():.1%}" for share in shares), f"{seconds:.3f}"
            print(kind, test.__name__, *figures, sep=", ", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""The search over orders comes within a fraction of a nat of the best of all orders."""

import itertools

import numpy as np
import pytest

from gsquare.discovery.score.families import Families
from gsquare.discovery.score.ordering import best_order

SIZE = 6


@pytest.mark.parametrize("seed", range(20))
def test_it_matches_brute_force_on_six_nodes(seed):
    rng = np.random.default_rng(seed)
    data = rng.normal(size=(200, SIZE))
    for b, a in itertools.combinations(rng.permutation(SIZE), 2):
        data[:, a] += rng.uniform(0.3, 1) * data[:, b] * (rng.random() < 0.5)
    candidates = np.array([np.delete(range(SIZE), node) for node in range(SIZE)])

    def bic(node, parents):
        design = np.column_stack([np.ones(200), data[:, sorted(parents)]])
        residuals = np.linalg.lstsq(design, data[:, node])[1][0]
        return -100 * np.log(residuals / (200 * data[:, node].var())) - 4 * len(parents)

    sets = {
        (node, mask): frozenset(a for i, a in enumerate(candidates[node]) if mask >> i & 1)
        for node, mask in itertools.product(range(SIZE), range(32))
    }
    scores = {(node, parents): bic(node, parents) for (node, _), parents in sets.items()}
    families = Families(*np.array(list(sets)).T, np.array(list(scores.values()))).best_first()
    within = {
        (node, allowed): max(
            s for (n, parents), s in scores.items() if n == node and parents <= allowed
        )
        for node, allowed in scores
    }
    best = max(
        sum(within[node, frozenset(order[:i])] for i, node in enumerate(order))
        for order in itertools.permutations(range(SIZE))
    )
    order, parents = best_order(candidates, families, list(range(SIZE)))
    assert all(parents[node] <= set(order[:i]) for i, node in enumerate(order))
    assert sum(scores[node, frozenset(own)] for node, own in enumerate(parents)) == pytest.approx(
        best, abs=0.25
    )

"""FCI finds a common cause that was never measured, where PC must draw a direct effect."""

import numpy as np

import gsquare

rng = np.random.default_rng(0)
smoking, diet, genes = rng.integers(0, 2, (3, 10_000))
data = {
    "smoking": smoking,
    "diet": diet,
    "lungs": rng.random(10_000) < 0.1 + 0.4 * smoking + 0.4 * genes,
    "heart": rng.random(10_000) < 0.1 + 0.4 * diet + 0.4 * genes,
}

print(gsquare.pc(data, alpha=0.01, repair=False))
graph = gsquare.fci(data, alpha=0.01)
print(graph)
print(graph.explain("lungs", "heart"))

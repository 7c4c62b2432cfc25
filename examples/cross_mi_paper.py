"""Cross mutual information under references that do and do not cover the test data.

These are the five situations of the cross MI paper's Figures 2 and 3. Writes cross_mi.png.
"""

import numpy as np
from matplotlib.figure import Figure

from gsquare import measures

rng = np.random.default_rng(0)


def sample(n, low, high, link, noise):
    x = rng.uniform(low, high, n)
    return {"x": x, "y": link(x) + rng.normal(0, noise, n)}


def line(x):
    return 0.5 * x


narrow = sample(500, 0, 2, line, 0.1)
CASES = {
    "independent reference": (sample(2000, -4, 4, np.zeros_like, 1), narrow),
    "noisier reference": (sample(2000, -4, 4, line, 0.6), narrow),
    "same link, wider range": (sample(2000, -4, 4, line, 0.1), narrow),
    "beyond the reference": (sample(2000, -4, 4, line, 0.1), sample(500, 5, 7, line, 0.1)),
    "another link": (
        sample(2000, -4, 4, line, 0.1),
        sample(500, -4, 4, lambda x: np.sin(2 * x), 0.1),
    ),
}

figure = Figure(figsize=(17, 4), layout="constrained")
for (name, (reference, test)), ax in zip(CASES.items(), figure.subplots(1, 5), strict=True):
    fitted = measures.Reference(reference, "x", "y", estimator="ksg")
    own = measures.cross_mutual_information(test, test, "x", "y", estimator="ksg").bits
    shared, cross = fitted.score(reference).bits, fitted.score(test).bits
    summary = f"reference {shared:.2f}, test {own:.2f}, cross {cross:.2f}"
    print(
        f"{name}: {summary} bits; {'covered' if fitted.coverage(test).covered else 'not covered'}"
    )
    for label, points in ("reference", reference), ("test", test):
        ax.plot(points["x"], points["y"], ".", ms=2, label=label)
    ax.set_title(f"{name}\n{summary}", fontsize=10)
figure.axes[0].legend(markerscale=5)
figure.savefig("cross_mi.png")

"""How often each edge appears when the data are resampled."""

import itertools
import threading
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gsquare._checks import check_choice, check_integer
from gsquare._jit import Floats
from gsquare._threads import for_each
from gsquare.data.survey import FEWEST_CLUSTERS
from gsquare.discovery.fci import fci
from gsquare.discovery.pc import pc
from gsquare.discovery.problem import as_test
from gsquare.discovery.progress import reporter
from gsquare.graph.cpdag import ARROW, TAIL
from gsquare.graph.knowledge import Knowledge

if TYPE_CHECKING:
    import pandas as pd

_FEWEST_ROWS = 20  # With fewer, some halves are empty or nearly so.


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """Shares of the resamples, as matrices over `names`.

    Attributes:
        adjacent: [i, j] is the share with any edge between i and j.
        directed: [i, j] is the share with the edge i → j.
    """

    names: list[Hashable]
    n_resamples: int
    adjacent: Floats
    directed: Floats

    def to_frame(self) -> "pd.DataFrame":
        """Each pair ever joined, most often first, with its more frequent direction forward."""
        import pandas as pd

        rows = []
        for i, j in np.argwhere(np.triu(self.adjacent)).tolist():
            if self.directed[j, i] > self.directed[i, j]:
                i, j = j, i
            shares = self.adjacent[i, j], self.directed[i, j], self.directed[j, i]
            rows.append((self.names[i], self.names[j], *shares))
        rows.sort(key=lambda row: -row[2])
        return pd.DataFrame(rows, columns=["source", "target", "frequency", "forward", "backward"])

    def __repr__(self) -> str:
        return f"Edges in {self.n_resamples} resamples\n{self.to_frame()}"


def bootstrap(
    data: Any,
    n_resamples: int = 200,
    rng: int | np.random.Generator | None = 0,
    *,
    algorithm: Literal["pc", "fci"] = "pc",
    alpha: float = 0.05,
    max_depth: int | None = None,
    knowledge: Knowledge | None = None,
    repair: bool = True,
    progress: bool | None = None,
    **options: Any,
) -> Stability:
    """Run a search on many random halves of the rows, or of the clusters, and count its edges.

    Halves vary as much as resamples drawn with replacement do, but hold no row twice. Repeated
    rows would inflate G² and make false edges look stable. The other arguments are those of `pc`.
    """
    check_choice("algorithm", algorithm, ("pc", "fci"))
    n_resamples = check_integer("n_resamples", n_resamples, 1)
    test, search = as_test(data, options), pc if algorithm == "pc" else fci
    weights = test.rows("The bootstrap").row_weights()
    if (n_rows := weights.sum()) < _FEWEST_ROWS:
        raise ValueError(
            f"The bootstrap searches halves of the rows, so it needs at least {_FEWEST_ROWS} rows; "
            f"the data has {n_rows}."
        )
    if test.survey and test.survey.clusters.max() + 1 < 2 * FEWEST_CLUSTERS:
        raise ValueError(
            f"The bootstrap searches halves of the clusters, so it needs {2 * FEWEST_CLUSTERS}."
        )
    adjacent, directed = np.zeros((2, len(test.names), len(test.names)))
    lock, finished = threading.Lock(), itertools.count(1)
    with reporter(progress) as report:

        def resample(generator: np.random.Generator) -> None:
            if test.survey:  # Whole clusters are drawn.
                clusters = test.survey.clusters
                counts = generator.permutation(clusters.max() + 1)[clusters] % 2 * weights
            else:
                counts = generator.binomial(weights, 0.5)
            half = test.reweighted(counts)
            marks = search(half, alpha, max_depth, knowledge, repair, progress=False).marks
            with lock:
                adjacent[marks != 0] += 1
                directed[(marks == TAIL) & (marks.T == ARROW)] += 1
                report("Resamples", next(finished), n_resamples)

        for_each(resample, np.random.default_rng(rng).spawn(n_resamples), test.options.threads)
    return Stability(list(test.names), n_resamples, adjacent / n_resamples, directed / n_resamples)

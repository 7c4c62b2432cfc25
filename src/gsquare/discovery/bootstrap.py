"""How often each edge appears when the data are resampled."""

import itertools
import threading
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gsquare._checks import check_choice, check_integer
from gsquare._jit import Floats
from gsquare._names import Names
from gsquare._threads import for_each
from gsquare.data.survey import FEWEST_CLUSTERS
from gsquare.discovery.consensus import Tally, vote_cpdag, vote_pag
from gsquare.discovery.fci import fci
from gsquare.discovery.pc import pc
from gsquare.discovery.problem import as_test, pose
from gsquare.discovery.progress import reporter
from gsquare.graph.cpdag import ARROW, POINTEDNESS, TAIL
from gsquare.graph.graph import Edge, Graph, Kind
from gsquare.graph.knowledge import AnyKnowledge, Constraints, Knowledge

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
    _whole: Graph | None = field(default=None, kw_only=True)  # The search on all the rows.
    _known: Constraints | None = field(default=None, kw_only=True)  # In the names' sorted order.
    _ends: Floats | None = field(default=None, kw_only=True)  # A PAG's arrowheads and tails at i.

    def consensus(self, threshold: float = 0.5) -> Graph:
        """A valid graph of the edges in at least this share of the resamples.

        Directions go by the knowledge and then by vote, the clearest first. Each edge has its
        `frequency` and `forward`, and its test if the search on all the rows has the edge too.
        """
        if isinstance(threshold, bool) or not isinstance(threshold, Real):
            raise TypeError(f"threshold must be a number, not {type(threshold).__name__}.")
        if not 0 < threshold <= 1:
            raise ValueError(f"threshold must be above 0 and at most 1, not {threshold}.")
        columns = Names(self.names)
        order = np.array(columns.sorted_positions(), np.int64)  # So ties ignore the data's order.
        grid, known = np.ix_(order, order), self._known or Knowledge().constraints(columns, order)
        adjacent = self.adjacent[grid]
        if self._ends is None:
            marks = vote_cpdag(adjacent >= threshold, adjacent, self.directed[grid], known)
        else:
            heads, tails = (shares[grid] for shares in self._ends)
            marks = vote_pag(adjacent >= threshold, adjacent, heads, tails, known)
        node, usual, edges = np.argsort(order).tolist(), self._usual_edges(), []
        for (i, j), edge in usual.items():
            if node[j] in marks[node[i]]:
                near, far = marks[node[i]][node[j]], marks[node[j]][node[i]]
                if POINTEDNESS[near] > POINTEDNESS[far]:
                    edge = replace(edge, source=edge.target, target=edge.source)
                    near, far = far, near
                edges.append(replace(edge, source_mark=near, target_mark=far))
        findings = self._whole.findings if self._whole else None
        tally = Tally(
            self.names,
            self.n_resamples,
            threshold,
            self.adjacent,
            self.directed,
            None if self._ends is None else self._ends[0],
            findings.sentences() if findings else [],
        )
        kind: Kind = "cpdag" if self._ends is None else "pag"
        return Graph(columns, kind, with_frequencies(edges, self), findings, tally)

    def _usual_edges(self) -> dict[tuple[int, int], Edge]:
        """An edge for each pair ever joined: the full-data edge, else its commoner direction."""
        whole = _by_ends(self._whole.edges if self._whole else ())
        place, edges = {name: j for j, name in enumerate(self.names)}, {}
        for i, j in np.argwhere(np.triu(self.adjacent)).tolist():
            a, b = self.names[i], self.names[j]
            if self.directed[j, i] > self.directed[i, j]:
                a, b = b, a
            edge = whole.get(frozenset((a, b))) or Edge(a, b, TAIL, TAIL)
            edges[place[edge.source], place[edge.target]] = edge
        return edges

    def to_frame(self) -> "pd.DataFrame":
        """Each pair ever joined, most often first, with the source and target of `consensus()`.

        Other pairs have those of the search on all the rows, or their more frequent direction.
        """
        import pandas as pd

        rows, agreed = [], {(edge.source, edge.target) for edge in self.consensus().edges}
        for i, j in self._usual_edges():
            if (self.names[j], self.names[i]) in agreed:
                i, j = j, i
            shares = self.adjacent[i, j], self.directed[i, j], self.directed[j, i]
            rows.append((self.names[i], self.names[j], *shares))
        rows.sort(key=lambda row: -row[2])
        return pd.DataFrame(rows, columns=["source", "target", "frequency", "forward", "backward"])

    def __repr__(self) -> str:
        return f"Edges in {self.n_resamples} resamples\n{self.to_frame()}"


def _by_ends(edges: Iterable[Edge]) -> dict[frozenset[Hashable], Edge]:
    return {frozenset((edge.source, edge.target)): edge for edge in edges}


def with_frequencies(edges: Iterable[Edge], stability: Stability) -> list[Edge]:
    """The edges, each with its share of the resamples and that of its direction."""
    place, counted = {name: j for j, name in enumerate(stability.names)}, []
    for edge in edges:
        pair = place[edge.source], place[edge.target]
        frequency, forward = float(stability.adjacent[pair]), float(stability.directed[pair])
        counted.append(replace(edge, frequency=frequency, forward=forward))
    return counted


def bootstrap(
    data: Any,
    n_resamples: int = 200,
    rng: int | np.random.Generator | None = 0,
    *,
    algorithm: Literal["pc", "fci"] = "pc",
    alpha: float = 0.05,
    max_depth: int | None = None,
    knowledge: AnyKnowledge | None = None,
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
            f"The bootstrap searches halves of the clusters, so it needs "
            f"{2 * FEWEST_CLUSTERS} or more."
        )
    known = pose(test, None, {}, alpha, max_depth, knowledge).constraints
    whole = search(test, alpha, max_depth, knowledge, repair, progress=False)
    adjacent, directed = np.zeros((2, *whole.marks.shape))
    ends = np.zeros((2, *whole.marks.shape)) if algorithm == "fci" else None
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
                if ends is not None:
                    ends[np.array([marks == ARROW, marks == TAIL])] += 1
                report("Resamples", next(finished), n_resamples)

        for_each(resample, np.random.default_rng(rng).spawn(n_resamples), test.options.threads)
    return Stability(
        list(test.names),
        n_resamples,
        adjacent / n_resamples,
        directed / n_resamples,
        _whole=Graph(whole.names, whole.kind, whole.edges, whole.findings),  # Without the data.
        _known=known,
        _ends=None if ends is None else ends / n_resamples,
    )

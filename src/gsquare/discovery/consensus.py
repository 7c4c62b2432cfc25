"""Makes one valid graph of the marks that most resamples agree on."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from gsquare._jit import Floats
from gsquare.graph.cpdag import (
    ARROW,
    TAIL,
    Marks,
    Pattern,
    causal_order,
    class_of,
    node_sets,
    parents_under,
)
from gsquare.graph.graph import Edge, Record
from gsquare.graph.knowledge import Constraints, Flags
from gsquare.graph.pag import PAG, orient_pag

_VOTED = "most resamples have it", ()
_ROUNDING = 1e-9  # Equal counts must tie after they are divided and subtracted.


def _winners(kept: Flags, shares: Floats, rival: Floats) -> list[list[int]]:
    """The ordered pairs whose share beats its rival, by the widest margin first."""
    pairs = np.argwhere(kept & (shares > rival + _ROUNDING))
    margins = (shares - rival)[tuple(pairs.T)].round(9)
    winners: list[list[int]] = pairs[np.argsort(-margins, kind="stable")].tolist()
    return winners


def vote_cpdag(kept: Flags, adjacent: Floats, directed: Floats, known: Constraints) -> Marks:
    """The class of a DAG with the known arcs, then each winning arc that closes no cycle."""
    pattern = Pattern(neighbours := node_sets(kept))
    for a, b, reason in known.directions(neighbours):
        if not pattern.direct(a, b, (reason, ())) and b in pattern.undirected[a]:
            pattern.remove(a, b)  # One direction is forbidden and the other closes a cycle.
    undirected = adjacent - directed - directed.T
    for a, b in _winners(kept, directed, np.maximum(directed.T, undirected)):
        pattern.direct(a, b, _VOTED)
    return class_of(parents_under(causal_order(pattern), neighbours), known).marks()


def vote_pag(
    kept: Flags, adjacent: Floats, heads: Floats, tails: Floats, known: Constraints
) -> Marks:
    """The known marks, then each majority mark that leaves the graph ancestral."""
    # No test separated anything here, so only the rules about ancestry apply.
    pag = PAG(node_sets(kept), lambda a, b: None)
    orient_pag(pag, (), known)
    for a, b in _winners(kept, heads, adjacent - heads):
        if b in pag.marks[a]:
            pag.settle(a, b, ARROW, _VOTED)
    for a, b in _winners(kept, tails, adjacent - tails):
        # A tail that faces no arrowhead claims selection bias, so both ends must vote for that.
        if b in pag.marks[a] and (pag.marks[b][a] == ARROW or 2 * tails[b, a] > adjacent[a, b]):
            pag.settle(a, b, TAIL, _VOTED)
    orient_pag(pag, (), known)
    return pag.marks


@dataclass(frozen=True, eq=False)
class Tally(Record):
    """Explains a consensus by its votes. `heads[i, j]` is about the arrowhead at i, for PAGs."""

    names: list[Hashable]
    n_resamples: int
    threshold: float
    adjacent: Floats
    directed: Floats
    heads: Floats | None
    remarks: list[str]

    def notes(self) -> list[str]:
        kept = f"The edges in at least {self.threshold:.0%} of {self.n_resamples} resamples."
        return [kept, *self.remarks]

    def explain(self, first: Hashable, second: Hashable, edge: Edge | None) -> str:
        a, b = (edge.source, edge.target) if edge else (first, second)
        i, j = self.names.index(a), self.names.index(b)
        share, forward, backward = self.adjacent[i, j], self.directed[i, j], self.directed[j, i]
        text = f"{edge or f'No edge between {a} and {b}'}: "
        text += f"joined in {share:.0%} of {self.n_resamples} resamples"
        if share:
            text += f", as {a} → {b} in {forward:.0%} and as {b} → {a} in {backward:.0%}"
        if share and self.heads is not None:
            text += f", with an arrowhead at {b} in {self.heads[j, i]:.0%}"
            text += f" and at {a} in {self.heads[i, j]:.0%}"
        if edge is None and share < self.threshold:
            return f"{text}. The threshold is {self.threshold:.0%}."
        if edge is None:
            return f"{text}. One direction is forbidden, and the other would close a cycle."
        if edge.symbol == "-->" and forward < backward:
            return f"{text}. The rarer direction follows from the other edges."
        return f"{text}."

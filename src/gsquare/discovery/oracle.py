"""A perfect test, for checking what a search would find with unlimited data."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from gsquare._names import Columns, Names
from gsquare.citest.queries import resolve

if TYPE_CHECKING:
    import networkx as nx


def check_dag(dag: "nx.DiGraph[Any]") -> None:
    import networkx as nx

    if not isinstance(dag, nx.DiGraph):
        raise TypeError(f"Expected a networkx DiGraph, not {type(dag).__name__}.")
    if not nx.is_directed_acyclic_graph(dag):
        cycle = [arc[0] for arc in nx.find_cycle(dag)]
        raise ValueError(
            f"The graph has a directed cycle through {cycle}: remove one of its edges."
        )


class Oracle:
    """Answers from d-separation in a DAG: p is 1 for an independence and 0 otherwise.

    Args:
        dag: A networkx DiGraph. Its nodes, in order, are the columns.
        hidden: Nodes that are not observed.
    """

    def __init__(self, dag: "nx.DiGraph[Any]", hidden: Iterable[Hashable] = ()) -> None:
        import networkx as nx

        check_dag(dag)
        unseen = Names(dag).find_all(hidden if isinstance(hidden, str) else list(hidden))
        self.columns = Names(node for i, node in enumerate(dag) if i not in unseen)
        self.names = self.columns.labels
        self._dag: nx.DiGraph[Any] = nx.DiGraph(dag)

    def __call__(self, x: Columns, y: Columns, z: Columns = None) -> float:
        return float(self._separated(*resolve(self.columns, x, y, z)))

    def pvalue_at(self, x: int, y: int, z: Sequence[int]) -> float:
        return float(self._separated([x], [y], z))

    def _separated(self, *groups: Sequence[int]) -> bool:
        import networkx as nx

        x, y, z = ({self.names[j] for j in group} for group in groups)
        return nx.is_d_separator(self._dag, x, y, z)

"""Tests whether data agree with a DAG that someone drew."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gsquare._checks import check_alpha
from gsquare.citest.result import Adjustment, Results
from gsquare.discovery.oracle import check_dag
from gsquare.discovery.problem import as_test
from gsquare.graph.graph import Graph

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class GraphCheck:
    """The verdict on a DAG.

    Attributes:
        rejected: Whether any independence that it implies fails, allowing for how many there are.
        pvalue: The smallest adjusted p-value.
        violations: A pandas table of the pairs that fail, the worst first.
        results: Every test.
    """

    rejected: bool
    pvalue: float
    violations: "pd.DataFrame"
    results: Results

    def __repr__(self) -> str:
        if not self.rejected:
            return f"The data agree with all {len(self.results)} implied independences."
        return f"The data contradict the graph for {len(self.violations)} pairs.\n{self.violations}"


def check_graph(
    dag: "Graph | nx.DiGraph[Any]",
    data: Any,
    alpha: float = 0.05,
    adjust: Adjustment = "holm",
    hidden: Iterable[Hashable] = (),
    **options: Any,
) -> GraphCheck:
    """Test each node against its non-descendants, given its parents.

    Args:
        dag: A networkx DiGraph or a `Graph`, whose nodes are columns, or `hidden`. A CPDAG is
            tested through one DAG of its class.
        data: A table or a test.
        alpha: With "holm" or "bonferroni", the chance of rejecting a true graph.
        adjust: How to allow for the number of tests; see `Results.adjust`.
        hidden: Nodes that were not measured. Other separating sets stand in for hidden parents.
        **options: For the test, if given a table.
    """
    if isinstance(dag, Graph):
        from gsquare.graph.files import as_dag

        dag = as_dag(dag)
    check_dag(dag)
    alpha, test = check_alpha(alpha), as_test(data, options)
    unseen: set[Hashable] = {hidden} if isinstance(hidden, str) else set(hidden)
    results = test.test_many(dict.fromkeys(_implied(dag, unseen, test.columns.find)))
    table = results.top(None, adjust)
    smallest = float(table["adjusted"].to_numpy().min(initial=1))
    table = table[table["adjusted"] <= alpha]
    table = table[~table["x"].combine(table["y"], lambda x, y: frozenset((x, y))).duplicated()]
    violations = table[["x", "y", "z", "bits", "pvalue", "adjusted"]].reset_index(drop=True)
    return GraphCheck(len(table) > 0, smallest, violations, results)


def _implied(
    dag: "nx.DiGraph[Any]", hidden: set[Hashable], position: Any
) -> Iterator[tuple[Hashable, Hashable, tuple[Hashable, ...]]]:
    import networkx as nx

    seen = sorted((node for node in dag if node not in hidden), key=position)
    for node in seen:
        parents = set(dag.predecessors(node))
        related = {node, *parents, *nx.descendants(dag, node)}
        for other in (other for other in seen if other not in related):
            given: set[Hashable] | None = parents
            if parents & hidden:
                given = nx.find_minimal_d_separator(dag, node, other, restricted=set(seen))
            if given is not None:
                x, y = sorted((other, node), key=position)
                yield x, y, tuple(sorted(given, key=position))

"""A fast, calibrated conditional-independence test for causal discovery."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gsquare.citest.crosstab import Crosstab as Crosstab
    from gsquare.citest.discrete import CITest as CITest
    from gsquare.citest.discrete import pvalue as pvalue
    from gsquare.citest.mixed import DiscCITest as DiscCITest
    from gsquare.citest.result import Result as Result
    from gsquare.citest.result import Results as Results
    from gsquare.citest.support import Support as Support
    from gsquare.data.readers.files import read as read
    from gsquare.data.stored.parquet import Parquet as Parquet
    from gsquare.discovery.bootstrap import Stability as Stability
    from gsquare.discovery.bootstrap import bootstrap as bootstrap
    from gsquare.discovery.check import GraphCheck as GraphCheck
    from gsquare.discovery.check import check_graph as check_graph
    from gsquare.discovery.compare import Comparison as Comparison
    from gsquare.discovery.compare import compare as compare
    from gsquare.discovery.constraint.blanket import markov_blanket as markov_blanket
    from gsquare.discovery.fci import fci as fci
    from gsquare.discovery.oracle import Oracle as Oracle
    from gsquare.discovery.pc import pc as pc
    from gsquare.graph.files import read_graph as read_graph
    from gsquare.graph.files import read_knowledge as read_knowledge
    from gsquare.graph.graph import Edge as Edge
    from gsquare.graph.graph import Graph as Graph
    from gsquare.graph.knowledge import Knowledge as Knowledge
    from gsquare.inference.permutation import Permutation as Permutation

__version__ = "0.1.0"

# Names load on first use, so that importing gsquare costs nothing until it is needed.
_HOMES = {
    "CITest": "citest.discrete",
    "Comparison": "discovery.compare",
    "Crosstab": "citest.crosstab",
    "DiscCITest": "citest.mixed",
    "Edge": "graph.graph",
    "Graph": "graph.graph",
    "GraphCheck": "discovery.check",
    "Knowledge": "graph.knowledge",
    "Oracle": "discovery.oracle",
    "Parquet": "data.stored.parquet",
    "Permutation": "inference.permutation",
    "Result": "citest.result",
    "Results": "citest.result",
    "Stability": "discovery.bootstrap",
    "Support": "citest.support",
    "bootstrap": "discovery.bootstrap",
    "check_graph": "discovery.check",
    "compare": "discovery.compare",
    "fci": "discovery.fci",
    "markov_blanket": "discovery.constraint.blanket",
    "pc": "discovery.pc",
    "pvalue": "citest.discrete",
    "read": "data.readers.files",
    "read_graph": "graph.files",
    "read_knowledge": "graph.files",
}
__all__ = list(_HOMES)


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name == "measures":
        return import_module("gsquare.measures")
    if name not in _HOMES:
        raise AttributeError(f"module 'gsquare' has no attribute {name!r}", name=name)
    globals()[name] = value = getattr(import_module(f"gsquare.{_HOMES[name]}"), name)
    return value

"""The part that PC and FCI share: from a test to a skeleton, with a record of why."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from gsquare._checks import check_alpha
from gsquare._jit import Floats, Ints
from gsquare.citest.engines.base import Engine
from gsquare.discovery.knowledge import Knowledge
from gsquare.discovery.missingness import Reweighted
from gsquare.discovery.power import EnoughRows
from gsquare.discovery.progress import Report
from gsquare.discovery.redundancy import find_copies, find_functions
from gsquare.discovery.skeleton import Skeleton, thin
from gsquare.discovery.source import Source, depth_limit
from gsquare.discovery.tester import Inquiry

_PAIRS_A_BATCH = 1 << 17
_NO_KNOWLEDGE = Knowledge()


class Search:
    """One run's state. Nodes are numbered by the data, so the columns' order cannot matter.

    Attributes:
        dependent: The pairs that are dependent with nothing given, or were not tested.
        barred: The pairs that must stay apart, whatever later phases find.
        remarks: What is special about a pair, for `Graph.explain`.
    """

    def __init__(
        self,
        source: Source,
        alpha: float,
        max_depth: int | None,
        knowledge: Knowledge | None,
        report: Report,
    ) -> None:
        size = len(source.names)
        if not isinstance(knowledge, Knowledge | None):
            raise TypeError(
                f"knowledge must be a gsquare.Knowledge, not {type(knowledge).__name__}."
            )
        self.source, self.report = source, report
        columns = np.array(source.names.sorted_positions(), np.int64)
        self.inquiry = Inquiry(
            source.tester, columns, check_alpha(alpha), depth_limit(max_depth, source)
        )
        self.constraints = (knowledge or _NO_KNOWLEDGE).constraints(source.names).reordered(columns)
        log_p, strength = self._screen()
        order = np.argsort(-strength.sum(axis=1).astype(np.float32), kind="stable")
        grid = np.ix_(order, order)
        self.inquiry.columns, self.constraints = columns[order], self.constraints.reordered(order)
        self.names: list[Hashable] = [source.names.labels[j] for j in self.inquiry.columns]
        data = source.tables.data if source.tables else None
        self.n_rows = data.total_weight if data else math.inf
        self.levels: list[int] = data.kept[self.inquiry.columns].tolist() if data else [1] * size
        forbidden, required, tiers = self.constraints
        self.barred = forbidden & forbidden.T | np.eye(size, dtype=np.bool_)
        self.dependent = ~(log_p[grid] > self.inquiry.log_alpha)
        adjacent = self.dependent & ~self.barred | required | required.T
        self.skeleton = Skeleton(adjacent, log_p[grid], strength[grid], tiers)
        self.remarks: dict[frozenset[int], str] = {}
        self.functions: set[tuple[int, int]] = set()
        self.copies: dict[int, int] = {}
        self.aside: dict[int, int] = {}  # The copies that take no part, and their originals.
        self.drivers: dict[int, list[int]] = {}

    def _screen(self) -> tuple[Floats, Floats]:
        forbidden = self.constraints.forbidden
        log_p, strength = np.full(forbidden.shape, np.nan), np.zeros(forbidden.shape)
        xs, ys = np.nonzero(np.triu(~(forbidden & forbidden.T), 1))
        for start in range(0, len(xs), _PAIRS_A_BATCH):
            x, y = xs[start : start + _PAIRS_A_BATCH], ys[start : start + _PAIRS_A_BATCH]
            log_p[x, y], strength[x, y] = log_p[y, x], strength[y, x] = self.inquiry.screen(x, y)
            self.report("Pairs", start + len(x), len(xs))
        return log_p, strength

    def separator(self, a: int, b: int) -> Sequence[int] | None:
        """The set that separated two nodes, or None if none did."""
        separated = self.skeleton.log_p[a, b] > self.inquiry.log_alpha
        return self.skeleton.given(a, b) if separated else None

    def removable_edges(self) -> Ints:
        required = self.constraints.required
        return np.argwhere(np.triu(self.skeleton.adjacent & ~required & ~required.T))

    def find_skeleton(self, repair: bool, prune_from: int) -> None:
        if self.source.tables:
            self._find_redundancy(self.source.tables)
        if repair:
            self._thin_with_repairs(prune_from)
        else:
            thin(self.inquiry, self.skeleton, self.removable_edges(), self.report)
        self._separate_forbidden()

    def _find_redundancy(self, tables: Engine) -> None:
        columns = self.inquiry.columns
        found = find_functions(tables, columns, np.argwhere(np.triu(self.dependent, 1)))
        # Bins fix nothing, but two columns that fall in the same bins in every row are copies.
        binned = {node for node, name in enumerate(self.names) if name in self.source.binned}
        self.functions = {
            (a, b)
            for a, b in found
            if not {a, b} & binned or ({a, b} <= binned and (b, a) in found)
        }
        self.copies = find_copies(tables, columns, self.functions)

    def _thin_with_repairs(self, prune_from: int) -> None:
        tables, skeleton, inquiry = self.source.tables, self.skeleton, self.inquiry
        self._set_copies_aside()
        skeleton.prune_from, skeleton.hasty = prune_from, True
        skeleton.bounded = tables is not None  # An oracle cannot say which sets are likeliest.
        if tables and (tables.data.kept < tables.data.sizes).any():
            careful = inquiry.asking(EnoughRows(inquiry.tester, tables))
            thin(careful, skeleton, self.removable_edges(), self.report)
            self._correct_for_missing(Reweighted(tables, inquiry))
        else:
            thin(inquiry, skeleton, self.removable_edges(), self.report)
        self._restore_determined()

    def _set_copies_aside(self) -> None:
        """Each copy would separate the others from everything, so only one takes part."""
        required = self.constraints.required
        named = {node for arc in np.argwhere(required).tolist() for node in arc}
        groups: dict[int, list[int]] = {}
        for copy, first in self.copies.items():
            groups.setdefault(first, [first]).append(copy)
        for group in groups.values():
            chosen = max(group, key=named.__contains__)  # Its required edges then speak for all.
            self.aside |= {copy: chosen for copy in group if copy != chosen}
        for copy in self.aside:
            others = np.flatnonzero(~required[copy] & ~required[:, copy])
            self.skeleton.link(copy, others, False)
            self.barred[copy, others] = self.barred[others, copy] = True

    def _correct_for_missing(self, reweighted: Reweighted) -> None:
        """Test again, with weights, the edges whose ends both depend on a driver nearby."""
        self.drivers, neighbours = reweighted.drivers, self.skeleton.neighbours()
        edges = self.removable_edges()
        suspect = [
            any(
                self.dependent[a, driver] and self.dependent[b, driver]
                for driver in reweighted.drivers_of(list(neighbours[a] | neighbours[b]))
            )
            for a, b in edges.tolist()
        ]
        inquiry = Inquiry(
            reweighted, np.arange(len(self.names)), self.inquiry.alpha, self.inquiry.max_depth
        )
        thin(inquiry, self.skeleton, edges[suspect], self.report, start=0)
        for a, b in edges[~self.skeleton.adjacent[edges[:, 0], edges[:, 1]]].tolist():
            self.barred[a, b] = self.barred[b, a] = True
            self.remarks[frozenset((a, b))] = (
                "The test was weighted for missing values, which had made them look dependent."
            )

    def _restore_determined(self) -> None:
        """If b fixes a and each separates the other from a third node, a keeps the edge."""
        skeleton = self.skeleton
        for a, b in sorted(self.functions):
            apart = ~skeleton.adjacent[a] & ~skeleton.adjacent[b] & ~self.barred[a]
            for other in np.flatnonzero(apart & self.dependent[a]).tolist():
                if skeleton.given(a, other) == [b] and skeleton.given(b, other) == [a]:
                    self._retry_without(a, other, b)

    def _retry_without(self, a: int, other: int, left_out: int) -> None:
        skeleton, was_adjacent = self.skeleton, self.skeleton.adjacent[a, left_out]
        skeleton.link(a, left_out, False)
        skeleton.link(a, other, True)
        skeleton.note((a, other, ()), -np.inf)
        thin(self.inquiry, skeleton, np.array([(a, other)]))
        skeleton.link(a, left_out, bool(was_adjacent))
        if skeleton.adjacent[a, other]:
            self.remarks[frozenset((a, other))] = (
                f"Only {self.names[left_out]} separates them, and it determines {self.names[a]}."
            )

    def _separate_forbidden(self) -> None:
        """Forbidden pairs were not tested, but those with a common neighbour decide a collider."""
        adjacent = self.skeleton.adjacent
        untested = np.argwhere(np.triu(np.isnan(self.skeleton.log_p), 1))
        shared = [bool((adjacent[a] & adjacent[b]).any()) for a, b in untested]
        thin(self.inquiry, self.skeleton, untested[shared], start=0)

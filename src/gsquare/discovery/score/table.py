"""The score of a node that has its own distribution for each combination of its parents."""

import copy
import functools
import math
from typing import NamedTuple, Self

import numpy as np

from gsquare._jit import Floats, Indices, Ints, entry_point, exchange, kernel, specialise_once
from gsquare._threads import for_each
from gsquare.citest.discrete import CITest
from gsquare.counting.cache import NO_CACHE, Cache
from gsquare.counting.cells import MAX_KEYS, CellList, key_count, list_cells, thread_cell_list
from gsquare.counting.counter import Counter
from gsquare.counting.partitioned import PartitionedCounter
from gsquare.counting.store import Scratch, Store, thread_scratch
from gsquare.discovery.problem import Problem
from gsquare.discovery.score.families import MAX_CANDIDATES
from gsquare.discovery.score.gaussian import GRID, NO_MODEL, TOO_LARGE
from gsquare.discovery.score.local import Effort, LocalScore, cost_of_a_parent
from gsquare.graph.knowledge import Flags
from gsquare.inference.evidence import Terms, log_evidence, thread_terms

_COST_OF_POOLING = 1.0  # In nats, since it is a second model to choose from.
# A family with gaps has its evidence scaled up to the child's rows, by at most this. More would
# keep edges to columns that are seldom observed, and false ones too.
_MOST_SCALED = 2.0
_PAIRS_PER_BATCH = 1 << 17  # Bounds the memory that a wide table's pairs take.
_CACHED_FROM = 4000  # Rows. With fewer, storing a table takes longer than it ever saves.
# Work is counted in rows, with this many for a family's evidence. A second thread joins a batch
# that repays waking it. Python notices Ctrl-C only between calls, which take up to about 0.1 s.
_OVERHEAD_IN_ROWS, _ROWS_WORTH_A_THREAD, _ROWS_PER_CALL = 2000, 200_000, 1 << 25
# A sparser table is not scored. It would hardly ever be chosen, and would take much memory.
_MOST_CELLS_PER_ROW = 1024
_JOB = 2  # Families that a thread claims at a time. With more, the threads end further apart.


class _Rules(NamedTuple):
    """What turns evidence into a score. The arrays have an entry for each column."""

    kept: Ints
    observed: Ints
    parent_cost: float
    most_cells: int


class _Batch(NamedTuple):
    """The arguments and results of `LocalScore.gains`, and each node's column."""

    columns: Ints
    nodes: Ints
    parents: Ints
    sizes: Ints
    whole: Floats
    added: Floats
    claimed: Ints  # Whether a thread has taken the job that starts at each family.


class TableScore(LocalScore):
    """The log Bayes factor of `inference.evidence`, less a cost for each parent.

    A weak parent may instead be pooled: its distributions are then shrunk towards those that the
    stronger parents give, and it does not have to pay for a whole new table.
    """

    model = NO_MODEL

    def __init__(self, problem: Problem, test: CITest, usable: Flags) -> None:
        self._counter, self._threads, self._usable = test.counter, test.options.threads, usable
        data, cost = test.counter.data, cost_of_a_parent(problem)
        most_cells = min(_MOST_CELLS_PER_ROW * int(data.total_weight), MAX_KEYS)
        self._rules = _Rules(data.kept, data.observed_weights, cost, most_cells)
        self._columns = problem.columns
        self.effort = Effort(
            most_candidates=20,
            least_gain=-cost,  # Any evidence at all.
            screened=True,
            hopeless=-cost - _COST_OF_POOLING,  # No evidence, even when pooled.
            n_sweeps=64,
            most_parents=3,
            restart_nodes=0,
        )

    def among(self, nodes: Ints) -> Self:
        other = copy.copy(self)
        other._columns, other._usable = self._columns[nodes], self._usable[nodes]
        return other

    def pair_gains(self, pairs: Flags | None = None) -> Floats:
        """The child is the one of lower entropy, which no order of the columns changes."""
        entropies = self._counter.data.entropies[self._columns].astype(np.float32)
        place = entropies.argsort(kind="stable").argsort()
        wanted = (place[:, None] < place) & self._usable & self._usable[:, None]
        if pairs is not None:
            wanted &= pairs
        children, parents = divmod(np.flatnonzero(wanted), len(place))
        gains = np.full(wanted.shape, -math.inf)
        for start in range(0, len(children), _PAIRS_PER_BATCH):
            a, b = (each[start : start + _PAIRS_PER_BATCH] for each in (parents, children))
            gains[a, b] = gains[b, a] = self.gains(b, a[:, None], np.ones(len(b), np.int64))[0]
        return gains

    def gains(self, nodes: Ints, parents: Ints, sizes: Ints) -> tuple[Floats, Floats]:
        nodes, parents, sizes = map(np.ascontiguousarray, (nodes, parents, sizes))
        whole, added = np.empty(len(nodes)), np.empty(len(nodes))
        batch = _Batch(
            self._columns, nodes, parents, sizes, whole, added, np.zeros(len(nodes), np.int64)
        )
        if isinstance(counter := self._counter, Counter):
            each = counter.data.n_rows + _OVERHEAD_IN_ROWS
            threads = self._threads if each * len(nodes) > _ROWS_WORTH_A_THREAD else 1
            step = _JOB * max(_ROWS_PER_CALL // each, threads)
            for start in range(0, len(nodes), step):
                job = functools.partial(self._score_in_memory, counter, batch, step)
                for_each(job, [start] * threads, threads)
        else:
            self._score_in_parts(counter, batch)
        return batch.whole, batch.added

    def _score_in_memory(self, counter: Counter, batch: _Batch, step: int, start: int) -> None:
        cells = thread_cell_list(counter.data.n_rows)
        cache = counter.cache if counter.data.n_rows >= _CACHED_FROM else NO_CACHE
        memory = counter.store, cache, thread_scratch(), cells, thread_terms(len(cells.keys))
        family = np.empty(MAX_CANDIDATES + 1, np.int64)
        _score_rows(*memory, self._rules, batch, family, start, start + step)

    def _score_in_parts(self, counter: PartitionedCounter, batch: _Batch) -> None:
        batch.whole[:], batch.added[:] = -math.inf, TOO_LARGE
        rules, families = self._rules, {}
        for i, size in enumerate(batch.sizes):
            family = batch.columns[[batch.nodes[i], *batch.parents[i, :size]]]
            if 0 < key_count(rules.kept, family) <= rules.most_cells:
                families[i] = family
        places, columns = list(families), [family.tolist() for family in families.values()]
        for at, (codes, counts) in counter.occurring_in_each(columns):
            i, family = places[at], families[places[at]]
            keys = np.array(np.ravel_multi_index(codes.T, rules.kept[family], order="F"), np.uint32)
            memory = thread_cell_list(0).tally, thread_terms(len(keys))
            batch.whole[i], batch.added[i] = _score_cells(keys, counts, family, rules, *memory)


@specialise_once
@entry_point
def _score_rows(
    store: Store,
    cache: Cache,
    scratch: Scratch,
    cells: CellList,
    terms: Terms,
    rules: _Rules,
    batch: _Batch,
    family: Ints,
    start: int,
    stop: int,
) -> None:
    mine = False
    for i in range(start, min(stop, len(batch.nodes))):
        if i % _JOB == 0:
            mine = not (batch.claimed[i] or exchange(batch.claimed[i:], 1))
        if not mine:
            continue
        columns = family[: batch.sizes[i] + 1]
        columns[0] = batch.columns[batch.nodes[i]]
        for k in range(batch.sizes[i]):
            columns[k + 1] = batch.columns[batch.parents[i, k]]
        scores = -math.inf, TOO_LARGE
        if 0 < key_count(rules.kept, columns) <= rules.most_cells:
            length = list_cells(store, cache, columns, scratch, cells)
            scores = _family_scores(
                cells.keys[:length], cells.counts, columns, rules, cells.tally, terms
            )
        batch.whole[i], batch.added[i] = scores


@entry_point
def _score_cells(
    keys: Indices, counts: Ints, family: Ints, rules: _Rules, tally: Ints, terms: Terms
) -> tuple[float, float]:
    return _family_scores(keys, counts, family, rules, tally, terms)


@kernel
def _family_scores(
    keys: Indices, counts: Ints, family: Ints, rules: _Rules, tally: Ints, terms: Terms
) -> tuple[float, float]:
    """The score as a whole table, and what the weakest parent adds if it is pooled.

    `family` has the columns of the child and then of its parents, the weakest first.
    """
    n_levels, width = rules.kept[family[0]], rules.kept[family[1]]
    n_keys, cost = key_count(rules.kept, family), rules.parent_cost
    whole, pooled, n = log_evidence(keys, counts, n_levels, width, n_keys, tally, terms)
    scale = min(max(rules.observed[family[0]] / max(n, 1), 1.0), _MOST_SCALED)
    whole, pooled = _scaled(whole, scale), _scaled(pooled, scale)
    return whole - cost * (len(family) - 1), pooled - cost - _COST_OF_POOLING


@kernel
def _scaled(evidence: float, scale: float) -> float:
    if evidence > 0:  # Scaling up adds noise, which is deducted.
        evidence = evidence * scale - math.sqrt(2 * evidence * scale * (scale - 1))
    return float(np.rint(evidence * GRID) / GRID)

"""The part that PC and FCI share: which pairs stay adjacent, with each guard in its place."""

from typing import NamedTuple

import numpy as np

from gsquare.discovery.constraint.skeleton import Skeleton
from gsquare.discovery.constraint.stable import TEXTBOOK, Shortcuts, thin
from gsquare.discovery.guards.missingness import correct_for_missing
from gsquare.discovery.guards.power import with_enough_rows
from gsquare.discovery.guards.redundancy import (
    Redundancy,
    find_redundancy,
    restore_determined,
    without_copies,
)
from gsquare.discovery.problem import Problem


class Noticed(NamedTuple):
    """What the guards found, by node."""

    redundancy: Redundancy
    stand_ins: dict[int, int]  # The copies that took no part, and the node that stood for each.
    drivers: dict[int, list[int]]  # What each node's missingness depends on.


def find_adjacencies(
    problem: Problem, skeleton: Skeleton, repair: bool, prune_from: int
) -> tuple[Skeleton, Noticed]:
    redundancy = find_redundancy(problem, skeleton)
    if not repair:
        skeleton = thin(problem, skeleton, skeleton.removable(problem.constraints))
        return _separate_forbidden(problem, skeleton, TEXTBOOK), Noticed(redundancy, {}, {})
    # Without data, nothing says which conditioning sets are the likeliest.
    shortcuts = Shortcuts(prune_from, short_passes=True, bounded=problem.test is not None)
    skeleton, stand_ins = without_copies(problem, skeleton, redundancy.copies)
    edges = skeleton.removable(problem.constraints)
    skeleton = thin(problem, skeleton, edges, shortcuts, tester=with_enough_rows(problem))
    skeleton, drivers = correct_for_missing(problem, skeleton, shortcuts)
    skeleton = restore_determined(problem, skeleton, redundancy.functions, shortcuts)
    skeleton = _separate_forbidden(problem, skeleton, shortcuts)
    return skeleton, Noticed(redundancy, stand_ins, drivers)


def _separate_forbidden(problem: Problem, skeleton: Skeleton, shortcuts: Shortcuts) -> Skeleton:
    """Forbidden pairs were not tested, but those with a common neighbour decide a collider."""
    untested = np.argwhere(np.triu(np.isnan(skeleton.log_p), 1))
    shared = [bool((skeleton.adjacent[a] & skeleton.adjacent[b]).any()) for a, b in untested]
    return thin(problem, skeleton, untested[shared], shortcuts, start=0)

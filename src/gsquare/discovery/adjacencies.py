"""Adjacencies from tests alone: for the textbook search, and wherever there is no data to score."""

import numpy as np

from gsquare.discovery.constraint.screening import screen_pairs
from gsquare.discovery.constraint.skeleton import Skeleton
from gsquare.discovery.constraint.stable import TEXTBOOK, Shortcuts, thin
from gsquare.discovery.guards.noticed import Noticed
from gsquare.discovery.guards.redundancy import find_redundancy
from gsquare.discovery.problem import Problem


def find_adjacencies(
    problem: Problem, repair: bool, prune_from: int
) -> tuple[Problem, Skeleton, Noticed]:
    problem, skeleton = screen_pairs(problem)
    shortcuts = Shortcuts(prune_from, short_passes=True) if repair else TEXTBOOK
    skeleton = thin(problem, skeleton, skeleton.removable(problem.constraints), shortcuts)
    # Forbidden pairs were not tested, but those with a common neighbour decide a collider.
    untested = np.argwhere(np.triu(np.isnan(skeleton.log_p), 1))
    shared = [bool((skeleton.adjacent[a] & skeleton.adjacent[b]).any()) for a, b in untested]
    skeleton = thin(problem, skeleton, untested[shared], shortcuts, start=0)
    return problem, skeleton, Noticed(find_redundancy(problem, skeleton.dependent), {}, {}, [])

"""What the guards found, by node."""

from typing import NamedTuple

from gsquare.discovery.guards.redundancy import Redundancy


class Noticed(NamedTuple):
    redundancy: Redundancy
    stand_ins: dict[int, int]  # The copies that took no part, and the node that stood for each.
    drivers: dict[int, list[int]]  # What each node's missingness depends on.
    identifiers: list[int]

"""Gives an order to columns whose labels have none of their own."""

import functools
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from gsquare._checks import suggest
from gsquare.data.columns import MISSING, Column, as_list, narrowed
from gsquare.data.stored.lazy import LazyTable
from gsquare.data.table import Table


def with_order(
    table: Table | LazyTable, orders: Mapping[Any, Iterable[Any]] | None
) -> Table | LazyTable:
    """The table with each named column's labels ordered as listed, from lowest to highest."""
    if orders is None:
        return table
    if not isinstance(orders, Mapping):
        raise TypeError(f"Expected ordered as {{column: [lowest, ..., highest]}}, not {orders!r}.")
    changes = {}
    for column, given in orders.items():
        name = table.names.labels[table.names.find(column)]
        if isinstance(given, str | set | frozenset) or not isinstance(given, Iterable):
            raise ValueError(f"Expected a list of the labels of {name!r} in order, not {given!r}.")
        places: dict[Any, int] = {}
        for label in given:
            if label in places:
                raise ValueError(f"The order of {name!r} has {label!r} twice: list it once.")
            places[label] = len(places)
        changes[name] = functools.partial(_in_order, name, places)
    return table.changed(changes)


def _in_order(name: Hashable, places: dict[Any, int], column: Column) -> Column:
    labels = as_list(column.labels)
    for used in np.flatnonzero(column.totals()):
        if (label := labels[used]) not in places:
            raise ValueError(
                f"Column {name!r} has the label {label!r}, which its order does not list. "
                + suggest(label, places)
            )
    codes = np.array([*(places.get(label, MISSING) for label in labels), MISSING])
    return narrowed(codes[column.codes], list(places), declared=True, ordered=True)

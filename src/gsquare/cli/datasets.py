"""Opens a Parquet file or folder, of any size, with its labels cleaned as a text file's are."""

import functools
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import click
import numpy as np

from gsquare._threads import thread_count
from gsquare.cli.labels import Spelling, clean_columns
from gsquare.data.columns import Column, as_list, relabelled
from gsquare.data.stored.agreement import check_levels
from gsquare.data.stored.lazy import LazyTable
from gsquare.data.stored.parquet import Parquet
from gsquare.data.table import Table

_CONNECT_SECONDS = 10


def is_parquet(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".parquet", ".pq")


def open_parquet(
    flags: dict[str, Any], spelling: Spelling, wanted: Callable[[list[str]], list[str]]
) -> Table | LazyTable:
    everything = Parquet(flags["file"])
    table = LazyTable.over(everything, flags["weights"], _connect(flags["scheduler"]))
    chosen = [
        name for name in wanted(list(map(str, everything.labels))) if name != flags["weights"]
    ]
    table = table.select(table.names.find_all(chosen))
    if table.fits and not table.wide:
        loaded = table.take()
        cleaned = clean_columns(dict(zip(chosen, loaded.columns, strict=True)), spelling)
        return loaded._replace(columns=list(cleaned.values()))
    text = [name for name in chosen if name in everything.text_labels]
    if not text:
        return table
    labels: dict[str, dict[Any, None]] = {name: {} for name in text}
    threads = thread_count(flags["n_jobs"])
    for found in table.select(table.names.find_all(text)).map_chunks(_labels, threads):
        for name, own in zip(text, found, strict=True):
            labels[name] |= own
    cleaned = clean_columns(
        {name: Column(np.arange(len(own)), list(own)) for name, own in labels.items()}, spelling
    )
    changes = {}
    for name, new in cleaned.items():
        values = [*as_list(new.labels), None]
        readings = {old: values[code] for old, code in zip(labels[name], new.codes, strict=True)}
        changes[name] = functools.partial(_clean, name, readings)
    return table.changed(changes)


def _connect(address: str | None) -> Any:
    if address is None:
        return None
    try:
        from distributed import Client
    except ImportError:
        raise ValueError('--scheduler needs Dask: pip install "gsquare[dask]".') from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except OSError:
        raise OSError(f"No Dask scheduler answers at {address}. Check --scheduler.") from None
    click.get_current_context().call_on_close(client.close)
    if not client.nthreads():
        click.echo(f"Waiting for a worker to join {address}.", err=True)
    return client


def _labels(chunk: Table) -> list[dict[Any, None]]:
    for name, column in zip(chunk.names.labels, chunk.columns, strict=True):
        check_levels(name, len(column.labels))
    return [dict.fromkeys(column.labels) for column in chunk.columns]


def _clean(name: str, readings: dict[Hashable, Any], column: Column) -> Column:
    return relabelled(column, np.array([readings[label] for label in column.labels], object), name)

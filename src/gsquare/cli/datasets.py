"""Opens the command's data: Parquet of any size, perhaps on a cluster, or any other file."""

import functools
from typing import Any

import click

from gsquare.data.readers.files import Choose, read_columns
from gsquare.data.readers.labels import respell
from gsquare.data.readers.options import ReadOptions
from gsquare.data.stored.lazy import LazyTable
from gsquare.data.stored.parquet import Parquet, is_parquet
from gsquare.data.table import Table, load_table

_CONNECT_SECONDS = 10  # A longer wait suits a slow scheduler, but delays reporting a wrong address.


def open_data(flags: dict[str, Any], options: ReadOptions, choose: Choose) -> Table | LazyTable:
    if not is_parquet(flags["file"]):
        if flags["scheduler"]:
            raise ValueError(
                "A cluster reads only Parquet. Convert the file, or leave out --scheduler."
            )
        return load_table(read_columns(flags["file"], options, choose), flags["weights"])
    stored = Parquet(flags["file"])
    table = LazyTable.over(stored, flags["weights"], _connect(flags["scheduler"]))
    chosen = [name for name in choose(list(map(str, stored.labels))) if name != flags["weights"]]
    table = table.select(table.names.find_all(chosen))
    if options.na or options.case == "ignore":
        table = table.changed({name: functools.partial(respell, name, options) for name in chosen})
    return table.take() if table.fits and not table.wide else table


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

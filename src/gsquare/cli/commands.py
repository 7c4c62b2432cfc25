"""The commands and their flags. Only click is imported here, so that --help is instant."""

import atexit
import gc
import io
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from gsquare import __version__

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_DATA = click.Path(exists=True, path_type=Path)
_PICTURES = ".svg", ".png"
_TABLES = ".json", ".csv"
_GRAPHS = *_TABLES, ".dot", ".graphml", *_PICTURES, ".html"
_REJECTED = 3  # The exit status of `check` for a contradicted graph. Errors use 1 and 2.
# Imports create many long-lived objects. Collecting less often is faster, but frees cycles later.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000

Decorator = Callable[[Any], Any]


def _all(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _columns(flag: str, text: str) -> Decorator:
    return click.option(flag, multiple=True, metavar="A,B", help=text)


def _output(suffixes: tuple[str, ...]) -> Decorator:
    def check(_context: Any, _option: Any, paths: tuple[Path, ...]) -> tuple[Path, ...]:
        for path in paths:
            if path.suffix.lower() not in suffixes:
                raise click.BadParameter(f"{path} must end in one of {', '.join(suffixes)}.")
            if not path.absolute().parent.is_dir():
                raise click.BadParameter(f"The folder {path.parent} does not exist.")
        return paths

    kind, text = click.Path(dir_okay=False, path_type=Path), f"Also save as {', '.join(suffixes)}."
    return click.option("-o", "--output", type=kind, multiple=True, callback=check, help=text)


_alpha = click.option("--alpha", default=0.05, show_default=True, help="The significance level.")
_given = _columns("--given", "Columns to condition on.")
_data = _all(
    _columns("--columns", "Use only these columns."),
    _columns("--drop", "Leave these columns out."),
    _columns("--continuous", "Treat these columns as measurements."),
    _columns("--categorical", "Treat these columns as unordered labels."),
    click.option(
        "--ordered", multiple=True, metavar="COLUMN=A,B,C", help="A column's labels, lowest first."
    ),
    click.option("--binning", type=click.Choice(["adaptive", "quantile"]), help="How to bin."),
    click.option("--weights", metavar="COLUMN", help="How many times each row was observed."),
    click.option("--sampling-weights", metavar="COLUMN", help="Survey weights."),
    click.option("--clusters", metavar="COLUMN", help="Each row's person, household or site."),
    click.option("--missing", type=click.Choice(["drop", "category", "raise"]), default="drop"),
    click.option("--statistic", type=click.Choice(["auto", "g2", "pearson"]), default="auto"),
    click.option("--calibration", type=click.Choice(["auto", "chi2", "moments"]), default="auto"),
    click.option("--jobs", "n_jobs", default=-1, help="Threads; by default one for each core."),
    click.option("--scheduler", metavar="ADDRESS", help="Count Parquet on this Dask cluster."),
    click.option("--na", multiple=True, metavar="TEXT", help="Another marker for a missing value."),
    click.option(
        "--keep",
        multiple=True,
        metavar="TEXT",
        help="Read this missing marker, such as NA, as a label.",
    ),
    click.option(
        "--case",
        type=click.Choice(["ignore", "keep"]),
        help="Whether 'Yes' and 'yes' are one label (ignore) or two (keep).",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option(
        "--sep", help="The separator: a character, 'tab' or 'spaces'. Detected by default."
    ),
    click.option(
        "--header", type=click.IntRange(0), help="Which non-empty row has the names; 0 for none."
    ),
    click.option("--encoding", default="utf-8", show_default=True),
    click.option("--sheet", help="The sheet of a workbook."),
)
_search = _all(
    click.argument("file", type=_DATA),
    _output(_GRAPHS),
    _alpha,
    click.option("--max-depth", type=int, help="The largest conditioning set."),
    click.option(
        "--repair/--no-repair",
        default=True,
        help="With --no-repair, run the textbook algorithm instead of the default search.",
    ),
    click.option(
        "--bootstrap", default=0, metavar="N", help="Add edge frequencies in N resamples."
    ),
    click.option("--forbid", multiple=True, metavar="'A -> B'", help="An edge that is ruled out."),
    click.option("--require", multiple=True, metavar="'A -> B'", help="An edge that is known."),
    _columns("--tier", "Columns from one time period. Repeat for each period, earliest first."),
    click.option("--knowledge", type=_FILE, help="A TOML or Tetrad knowledge file."),
    _data,
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__)
def gsquare() -> None:
    """Causal discovery and independence tests on text, Excel, Parquet and statistical files."""


def _jobs(flags: dict[str, Any]) -> Any:
    inputs = [flags[name].resolve() for name in ("file", "graph") if name in flags]
    for path in flags["output"]:
        if path.resolve() in inputs:
            raise ValueError(f"{path} is an input, and would be overwritten. Choose another name.")
        if flags["file"].resolve() in path.resolve().parents and path.name[0] not in "._":
            raise ValueError(f"{path} would become part of the data. Save it outside that folder.")
    from gsquare.cli import jobs

    return jobs


@gsquare.command()
@_search
def pc(**flags: Any) -> None:
    """Learn a graph, assuming no hidden common causes."""
    _jobs(flags).search("pc", flags)


@gsquare.command()
@_search
def fci(**flags: Any) -> None:
    """Learn a graph, allowing for hidden common causes."""
    _jobs(flags).search("fci", flags)


@gsquare.command()
@_all(click.argument("file", type=_DATA), click.argument("x"), click.argument("y"))
@_all(_given, _output(_TABLES), _data)
def test(**flags: Any) -> None:
    """Test whether columns X and Y are independent."""
    _jobs(flags).test(flags)


@gsquare.command()
@_all(click.argument("file", type=_DATA), click.argument("target"), _given)
@click.option("--adjust", type=click.Choice(["bh", "by", "holm", "bonferroni"]), default="bh")
@click.option("--top", type=click.IntRange(1), help="Show only this many.")
@_all(_output((*_TABLES, *_PICTURES)), _data)
def scan(**flags: Any) -> None:
    """Test TARGET against every other column, strongest first. Pictures are Manhattan and QQ."""
    _jobs(flags).scan(flags)


@gsquare.command()
@_all(click.argument("file", type=_DATA), click.argument("graph", type=_FILE))
@_all(_alpha, _columns("--hidden", "Nodes that were not measured."), _output(_TABLES), _data)
def check(**flags: Any) -> None:
    """Test the independences that a DAG implies.

    GRAPH has a line 'a -> b' for each edge, or is Tetrad's graph text, GraphML or the JSON of
    `gsquare pc`. The exit status is 3 if the data contradict it.
    """
    if _jobs(flags).check(flags):
        sys.exit(_REJECTED)


@gsquare.command()
@_all(click.argument("graph", type=_FILE), click.argument("truth", type=_FILE))
@click.option("--knowledge", type=_FILE, help="The knowledge file that the search was given.")
def compare(**flags: Any) -> None:
    """Count how GRAPH differs from TRUTH. A true DAG stands for its equivalence class."""
    from gsquare.cli import jobs

    jobs.compare(**flags)


def main(arguments: list[str] | None = None) -> None:
    """Run a command; an error that the user can correct is printed as one line on stderr."""
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")  # Windows would redirect in a legacy code page.
    if arguments is None:  # Run as a program, so the garbage collector's settings are ours.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: click.echo(message, err=True)
            gsquare.main(arguments, "gsquare", standalone_mode=False, windows_expand_args=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.Abort:
        sys.exit(130)
    except (click.ClickException, ValueError, OSError, SyntaxError, ImportError) as error:
        usage = isinstance(error, click.ClickException)
        message = error.format_message() if isinstance(error, click.ClickException) else str(error)
        click.echo(f"Error: {' '.join(message.split())}", err=True)
        sys.exit(2 if usage else 1)

"""Progress reports, and the bar that shows them."""

import contextlib
import sys
from collections.abc import Callable, Iterator

Report = Callable[[str, int, int], None]  # Told the phase, the work done and the work in all.
_FORMAT = "{l_bar}{bar}| {n}/{total} [{elapsed}]"


def silent(_phase: str, _done: int, _total: int) -> None:
    """A `Report` that goes nowhere."""


@contextlib.contextmanager
def reporter(shown: bool | None) -> Iterator[Report]:
    """If `shown`, reports go to a bar on stderr that appears after a second.

    None means to show it if stderr is a terminal.
    """
    if shown is None:
        shown = sys.stderr is not None and sys.stderr.isatty()
    if not shown:
        yield silent
        return
    from tqdm import tqdm

    with tqdm(total=1, delay=1, leave=False, miniters=0, bar_format=_FORMAT) as bar:

        def report(phase: str, done: int, total: int) -> None:
            bar.set_description(phase, refresh=False)
            bar.total, bar.n, bar.last_print_n = total, done, 0
            bar.update(0)

        yield report

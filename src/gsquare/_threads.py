"""Runs chunks of GIL-free work on a shared pool of threads."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

from gsquare._checks import check_integer

Chunk = TypeVar("Chunk")
Outcome = TypeVar("Outcome")
_VALUES_PER_JOB = 1 << 22  # Smaller jobs share out more evenly, but each is a call from Python.


class _Local(threading.local):
    cancellations: tuple[list[bool], ...] = ()  # For each job that this thread is helping with.


_local = _Local()


def thread_count(n_jobs: int) -> int:
    """The number of threads that `n_jobs` stands for: -1 is one for each usable core."""
    if n_jobs != -1:
        return check_integer("n_jobs (other than -1)", n_jobs, 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def columns_per_job(n_rows: int) -> int:
    """How many columns of this length are worth handing to a thread together."""
    return max(1, _VALUES_PER_JOB // n_rows)


@functools.cache
def _pool(threads: int) -> ThreadPoolExecutor:
    """The caller's helpers. A larger pool would rotate them, and each has its own memory."""
    return ThreadPoolExecutor(max_workers=threads - 1, thread_name_prefix="gsquare")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # Threads do not survive a fork.


def stop_if_cancelled() -> None:
    """Long loops call this. Ctrl-C reaches only the main thread, which tells its helpers here."""
    if any(_local.cancellations):
        raise CancelledError


def for_each(work: Callable[[Chunk], object], chunks: Iterable[Chunk], threads: int) -> None:
    """Call `work` on every chunk. An error or Ctrl-C abandons the rest."""
    # Only this queue holds the work, so a helper that never starts keeps no data alive.
    waiting = deque([functools.partial(work, chunk) for chunk in chunks])
    if len(waiting) == 1:
        stop_if_cancelled()
        waiting[0]()
        return
    cancelled: list[bool] = []
    cancellations = (*_local.cancellations, cancelled)

    def drain() -> None:
        try:
            while True:
                stop_if_cancelled()
                try:
                    job = waiting.popleft()
                except IndexError:
                    return
                job()
        finally:
            waiting.clear()

    def help_out() -> None:
        _local.cancellations = cancellations
        drain()

    try:
        helpers = [_pool(threads).submit(help_out) for _ in range(min(threads, len(waiting)) - 1)]
        drain()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    finally:
        cancelled.append(True)


def map_all(
    work: Callable[[Chunk], Outcome], chunks: Sequence[Chunk], threads: int
) -> list[Outcome]:
    """What `work` returns for each chunk, in order."""
    if threads == 1 or len(chunks) == 1:
        return list(map(work, chunks))
    outcomes: dict[int, Outcome] = {}
    for_each(lambda i: outcomes.setdefault(i, work(chunks[i])), range(len(chunks)), threads)
    return [outcomes[i] for i in range(len(chunks))]

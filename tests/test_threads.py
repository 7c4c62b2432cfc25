"""The shared pool of threads."""

import gc
import threading
import time
import weakref

import numpy as np

from gsquare._threads import for_each


def test_a_series_of_batches_uses_no_more_threads_than_asked():
    seen = set()

    def work(_):
        seen.add(threading.get_ident())
        time.sleep(1e-4)

    for_each(work, range(8), 4)
    seen.clear()
    for _ in range(200):
        for_each(work, range(2), 2)
    assert len(seen) == 2


def test_nested_batches_finish_and_release_their_data():
    both_busy, alive = threading.Barrier(2, timeout=30), []

    def outer(_):
        both_busy.wait()
        data = np.zeros(3)
        reference = weakref.ref(data)
        for_each(data.fill, range(3), 2)  # Its helper stays queued, since the only one is busy.
        del data
        gc.collect()
        alive.append(reference() is not None)
        both_busy.wait()

    for_each(outer, range(2), 2)
    assert alive == [False, False]

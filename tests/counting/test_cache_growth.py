"""The table cache reserves memory as it fills, and loses nothing when it grows."""

import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gsquare import CITest

PAIRS = list(itertools.combinations(range(24), 2))


@pytest.fixture
def data(rng):
    """Its pairs' tables take 22 MB, for which the ring must grow twice."""
    return rng.integers(0, 100, (3000, 24))


def test_every_table_survives_growth(data):
    test = CITest(data, calibration="chi2")
    first = [test(*pair) for pair in PAIRS]
    assert [test(*pair) for pair in PAIRS] == first
    info = test.cache_info()
    assert (info.hits, info.misses) == (len(PAIRS), len(PAIRS))
    assert info.bytes > 16 << 20


@pytest.mark.parametrize("cache_bytes", [3 << 20, 256 << 20])
def test_threads_agree_while_it_grows(data, cache_bytes):
    uncached = CITest(data, calibration="chi2", cache_bytes=0)
    test = CITest(data, calibration="chi2", cache_bytes=cache_bytes, n_jobs=4)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda pair: test(*pair), 2 * PAIRS))
    assert answers == 2 * [uncached(*pair) for pair in PAIRS]
    assert 1 << 20 < test.cache_info().bytes <= cache_bytes
    batched = CITest(data, calibration="chi2", cache_bytes=cache_bytes, n_jobs=4)
    np.testing.assert_array_equal(batched.pairwise().pvalue, uncached.pairwise().pvalue)


@pytest.mark.skipif(sys.platform != "linux", reason="Needs a limit on address space.")
def test_many_live_tests_fit_in_little_address_space():
    code = """
import resource, numpy as np, gsquare
data = np.random.default_rng(0).integers(0, 3, (100, 40))
expected = gsquare.CITest(data)(0, 1, 2)
with open("/proc/self/statm") as sizes:
    limit = int(sizes.read().split()[0]) * resource.getpagesize() + (200 << 20)
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
tests = [gsquare.CITest(data) for _ in range(50)]
print(sum(test(0, 1, 2) == expected for test in tests))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "50\n"

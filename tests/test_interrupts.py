"""Ctrl-C ends a long call at once, and the process then exits."""

import signal
import subprocess
import sys
import time

import pytest

SCRIPT = """
import numpy as np, gsquare
rng = np.random.default_rng(0)
# Compiling cannot be interrupted in a helper thread, so these do it first.
small = rng.integers(0, 20, (1000, 6))
small[:, 0] += small[:, 1] // 2
brief = gsquare.CITest(small % 20, calibration=gsquare.Permutation(9))
brief.pairwise(), gsquare.bootstrap(brief, 2)
gsquare.CITest(rng.integers(0, 1000, (30_000, 3))).pairwise()
wide = gsquare.CITest(rng.integers(0, 1000, (200_000, 40)), n_jobs=2)
shuffles = gsquare.Permutation(10**6)
slow = gsquare.CITest(rng.integers(0, 20, (5000, 6)), calibration=shuffles, n_jobs=2)
print(flush=True)
{}
"""
CALLS = "wide.pairwise()", "slow.pairwise()", "gsquare.bootstrap(slow)"


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
@pytest.mark.parametrize("call", CALLS)
def test_ctrl_c(call):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    restore = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with subprocess.Popen(
        [sys.executable, "-c", restore + SCRIPT.format(call)], **pipes
    ) as process:
        try:
            process.stdout.readline()
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            # The calls would run for many seconds more; the slack is for a busy machine.
            assert b"KeyboardInterrupt" in process.communicate(timeout=3)[1]
        finally:
            process.kill()

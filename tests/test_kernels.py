"""Compiling: the cache on disk, argument layouts, and versions of numba."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import gsquare
from gsquare._jit import entry_point
from gsquare.counting import counter

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="Nothing is compiled.")
posix_only = pytest.mark.skipif(os.name != "posix", reason="Needs resource limits or a terminal.")

PROBE = """
from gsquare._jit import entry_point, kernel
from gsquare.constants import STEP

@kernel
def stepped(value):
    return value + STEP

@entry_point
def look_up(values, index):
    return stepped(values[index])

@entry_point
def negate(value):
    return -value
"""
CALL = """
import numpy as np
from gsquare.probe import look_up
value = look_up(np.arange(9)[:5], 3)
print(value, sum(len(each.stats.cache_hits) for each in look_up.dispatchers.values()))
"""
COMPILED, LOADED = "4 0", "4 1"


@pytest.fixture
def package(tmp_path):
    """The compiling machinery with tiny kernels, so that each compile is quick."""
    folder = tmp_path / "gsquare"
    folder.mkdir()
    for name in "_jit.py", "_compiler.py", "_pipeline.py":
        shutil.copy(Path(gsquare.__file__).with_name(name), folder)
    for name, text in {"__init__": "", "constants": "STEP = 1", "probe": PROBE}.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def run(package, code=CALL, stderr=None, **variables):
    inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    variables = inherited | {"PYTHONPATH": str(package.parent)} | variables
    command = [sys.executable, "-B", "-c", code]
    return subprocess.check_output(command, env=variables, stderr=stderr, text=True).strip()


def test_a_changed_constant_compiles_again_and_old_files_go(package):
    assert [run(package), run(package)] == [COMPILED, LOADED]
    old = set(package.rglob("*.nb?"))
    (package / "constants.py").write_text("STEP = 2")
    assert run(package) == "5 0"
    new = set(package.rglob("*.nb?"))
    assert len(new) == len(old)
    assert not new & old


def test_a_damaged_cache_is_replaced(package):
    run(package)
    for suffix, damage in [
        ("nbi", lambda content: b""),
        ("nbc", lambda content: content[:100]),
        ("nbc", lambda content: content[:500] + bytes(500) + content[1000:]),
        ("nbs", lambda content: b"\xff garbage"),
    ]:
        (path,) = package.rglob(f"*.{suffix}")
        path.write_bytes(damage(path.read_bytes()))
        assert run(package) == COMPILED
    assert run(package) == LOADED


@posix_only
def test_a_full_disk_only_loses_the_cache(package):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    assert run(package, limit + CALL) == COMPILED
    assert not list(package.rglob("*.nbc"))
    assert [run(package), run(package)] == [COMPILED, LOADED]


@posix_only
def test_no_cache_folder_is_needed(package):
    blocked = package / "__pycache__"
    blocked.touch()
    assert run(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == COMPILED


def test_bounds_checked_code_has_its_own_cache(package):
    run(package)
    beyond = "try: look_up(np.arange(9)[:5], 5)\nexcept IndexError: print('caught')"
    assert run(package, CALL + beyond, NUMBA_BOUNDSCHECK="1") == f"{COMPILED}\ncaught"
    assert run(package) == LOADED


@posix_only
def test_compiling_is_announced_once_and_only_on_a_terminal(package):
    code = CALL + "from gsquare.probe import negate; negate(1)"
    screen, terminal = os.openpty()
    run(package, code, terminal), run(package, code, terminal)
    assert os.read(screen, 1000).count(b"compiling") == 1
    os.close(screen), os.close(terminal)
    shutil.rmtree(package / "__pycache__")
    assert run(package, code, subprocess.STDOUT) == COMPILED


def test_an_untested_numba_gives_the_same_answers_without_its_private_parts(tmp_path):
    code = """
import numpy as np, gsquare
from gsquare._compiler import KERNEL_OPTIONS, OPTIONS
print(*KERNEL_OPTIONS, *OPTIONS)
print(gsquare.CITest(np.random.default_rng(0).integers(0, 3, (700, 3))).table(0, 1, 2))
"""
    newer = "import numba; numba.__version__ = '0.999.0'"
    package = Path(gsquare.__file__).parent
    options, table = run(package, newer + code, NUMBA_CACHE_DIR=str(tmp_path)).split("\n", 1)
    assert options == "error_model fastmath"
    test = gsquare.CITest(np.random.default_rng(0).integers(0, 3, (700, 3)))
    assert table == str(test.table(0, 1, 2))


def test_every_layout_shares_one_signature():
    @entry_point
    def first_column(matrix, column):
        for i in range(len(matrix)):
            column[i] = matrix[i, 0]

    matrix = np.arange(12).reshape(3, 4)
    frozen = np.frombuffer(matrix.tobytes(), matrix.dtype).reshape(3, 4)
    for given in frozen, matrix, np.asfortranarray(matrix), matrix[:, ::2], frozen[:, ::2]:
        for column in np.zeros(3, int), np.zeros(6, int)[::2]:
            first_column(given, column)
            assert column.tolist() == [0, 4, 8]
    assert len(first_column.dispatchers) == 1


def test_a_test_with_read_only_arrays_does_not_compile_again(chain):
    test, buffers = gsquare.CITest(chain), []
    sent = pickle.dumps(test, protocol=5, buffer_callback=buffers.append)
    received = pickle.loads(sent, buffers=[bytes(buffer) for buffer in buffers])
    assert buffers
    assert received(0, 1, 2) == test(0, 1, 2)
    assert str(received.table(0, 1)) == str(test.table(0, 1))
    assert len(counter._count_dense.dispatchers) == 1


def test_a_kernel_may_count_from_the_end_with_a_constant():
    @entry_point
    def copy_the_corner(matrix, values):
        values[-1] = matrix[0, -1]

    values = np.zeros(3, int)
    copy_the_corner(np.arange(6).reshape(2, 3), values)
    assert values.tolist() == [0, 0, 2]

"""Drives numba: its options, and its cache of machine code on disk."""

import contextlib
import functools
import gc
import hashlib
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numba
from numba.core.compiler_lock import global_compiler_lock

# "contract" allows fused multiply-add, and none of the unsafe flags.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}
KERNEL_OPTIONS: dict[str, Any] = {}
_ENTRY_OPTIONS: dict[str, Any] = {"nogil": True}
TESTED_VERSIONS = ("0.61.", "0.68.")  # Other versions compile in the usual way, which is slower.
_shortcuts: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext

if numba.__version__.startswith(TESTED_VERSIONS):
    from gsquare import _pipeline

    # Kernels allocate nothing, so reference counting is off: it costs run time and compile time.
    OPTIONS |= {"_nrt": False, "no_cfunc_wrapper": True}
    KERNEL_OPTIONS["pipeline_class"] = _pipeline.KernelCompiler
    _ENTRY_OPTIONS["pipeline_class"] = _pipeline.EntryCompiler
    _shortcuts = _pipeline.remembering_types


def _digest(paths: Iterable[Path], salt: str = "") -> str:
    contents = b"".join(path.read_bytes() for path in sorted(paths))
    return hashlib.sha256(contents + salt.encode()).hexdigest()[:12]


# numba watches only a function's own file, but kernels and constants come from many others.
_SOURCES = _digest(Path(__file__).parent.rglob("[!.]*.py"), numba.__version__)


def compile_cached(function: Callable[..., Any], signature: tuple[Any, ...]) -> Any:
    """A dispatcher with `function` compiled for `signature`, from the cache if that is sound."""
    mode = "checked" if numba.config.BOUNDSCHECK else "unchecked"
    name = function.__qualname__ = f"{function.__name__}_{_SOURCES}_{mode}"  # Names the files.
    dispatcher = numba.njit(**_ENTRY_OPTIONS, **OPTIONS)(function)
    with contextlib.suppress(RuntimeError, OSError):  # No folder is writable, or the disk is full.
        cached = numba.njit(cache=True, **_ENTRY_OPTIONS, **OPTIONS)(function)
        folder = Path(cached.stats.cache_path)
        stem = f"{function.__module__.rpartition('.')[2]}.{name}"
        # Damaged machine code can crash the process, so it is checked before numba loads it.
        checksum, files = folder / f"{stem}.nbs", f"{stem}-*.nb[ic]"
        recorded = checksum.read_bytes() if checksum.exists() else b""
        if recorded != _digest(folder.glob(files)).encode():
            _announce()
            for path in folder.glob("*.nb[ics]"):
                if path.name.startswith(stem) or _SOURCES not in path.name:
                    path.unlink(missing_ok=True)
        try:
            _compile(cached, signature)
        finally:
            dispatcher = cached if cached.signatures else dispatcher  # Only saving may have failed.
        if cached.stats.cache_misses:
            checksum.write_text(_digest(folder.glob(files)))
    if not dispatcher.signatures:
        _announce()
        _compile(dispatcher, signature)
    return dispatcher


def _compile(dispatcher: Any, signature: tuple[Any, ...]) -> None:
    with global_compiler_lock, _shortcuts():
        collecting = gc.isenabled()
        gc.disable()  # The compiler's objects would be scanned again and again.
        try:
            dispatcher.compile(signature)
        finally:
            if collecting:
                gc.enable()


@contextlib.contextmanager
def starting_numba() -> Iterator[None]:
    """Has numba load its own machinery, which any first kernel waits for, during the block."""

    def start() -> None:
        numba.njit(lambda: None).targetctx.refresh()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(global_compiler_lock(start))  # If it fails, the first kernel does the work.
        yield


@functools.cache
def _announce() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("gsquare is compiling for this machine, which can take a minute.", file=sys.stderr)

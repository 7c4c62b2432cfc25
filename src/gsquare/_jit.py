"""How gsquare compiles: the decorators for kernels, and three machine instructions."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import intrinsic, overload, register_jitable
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bytes = NDArray[np.uint8]
Shorts = NDArray[np.uint16]
Words = NDArray[np.uint64]
Indices = NDArray[np.uint32]

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so reference counting is off: it costs run time and compile time.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"contract"},  # Fused multiply-add, and none of the unsafe flags.
    "no_cfunc_wrapper": True,
}


def _kernel_digest() -> str:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    compiled = (source for source in sources if b"@kernel" in source or b"@entry_point" in source)
    return hashlib.sha256(b"".join(compiled)).hexdigest()[:12]


_DIGEST = _kernel_digest()


class _LinkOnly(JITCodeLibrary):  # type: ignore[misc]
    """Code that only ever runs inside an entry point, which optimises and emits all of it.

    By default numba does both for each kernel and again for each caller, doubling compile time.
    """

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for function in self._final_module.functions:
            if not function.is_declaration:
                if function.linkage.name == "external":
                    self._shared_module.get_function(function.name).linkage = "linkonce_odr"
                function.linkage = "available_externally"


class _KernelCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        name = self.state.func_id.func_qualname
        self.state.library = _LinkOnly(self.state.targetctx.codegen(), name)
        return super().define_pipelines()


def kernel(function: Function) -> Function:
    """Compile `function` into the kernels that call it. From Python it runs as written."""
    return cast(Function, register_jitable(pipeline_class=_KernelCompiler, **_OPTIONS)(function))


def entry_point(function: Function) -> Function:
    """Compile `function` at its first call from Python. It runs without the GIL."""
    # numba names a cache file after the function and watches that function's file alone. With
    # the digest in the name, a change to a kernel in another file is noticed too.
    function.__qualname__ += f"_{_DIGEST}"
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # No cache directory is writable.
        return cast(Function, numba.njit(nogil=True, **_OPTIONS)(function))


def specialise(function: Function, *arguments: object) -> Function:
    """An entry point's machine code for arguments of exactly these types.

    Calling it skips numba's type dispatch, which takes longer than a small test does.
    """
    if numba.config.DISABLE_JIT:
        return function
    return cast(Function, cast(Any, function).compile(tuple(map(numba.typeof, arguments))))


def popcount(word: np.uint64) -> int:
    """The number of bits set."""
    return int(word).bit_count()


def exchange(cells: Ints, value: int) -> int:
    """Atomically store `value` in `cells[0]`, and return what was there."""
    previous, cells[0] = cells[0], value
    return int(previous)


def equal_bits(plane: Bytes, start: int, value: int) -> np.uint64:
    """A bit for each of the 64 bytes from `start`, set if the byte is `value`."""
    equal = np.packbits(plane[start : start + 64] == value, bitorder="little")
    return np.uint64(int.from_bytes(equal.tobytes(), "little"))


def _popcount_instruction(_context: Any, word: Any) -> Any:
    return numba.int64(word), lambda _target, builder, _signature, args: builder.ctpop(args[0])


def _exchange_instruction(_context: Any, cells: Any, value: Any) -> Any:
    def emit(target: Any, builder: Any, _signature: Any, args: Any) -> Any:
        address = target.make_array(cells)(target, builder, args[0]).data
        return builder.atomic_rmw("xchg", address, args[1], "acq_rel")

    return numba.int64(cells, numba.int64), emit


def _compare_instruction(_context: Any, plane: Any, start: Any, value: Any) -> Any:
    def emit(target: Any, builder: Any, _signature: Any, args: Any) -> Any:
        lanes, indices = ir.VectorType(ir.IntType(8), 64), ir.VectorType(ir.IntType(32), 64)
        address = builder.gep(target.make_array(plane)(target, builder, args[0]).data, [args[1]])
        loaded = builder.load(builder.bitcast(address, lanes.as_pointer()), align=1)
        first = builder.insert_element(lanes(None), args[2], ir.IntType(32)(0))
        repeated = builder.shuffle_vector(first, first, indices(None))
        return builder.bitcast(builder.icmp_unsigned("==", loaded, repeated), ir.IntType(64))

    return numba.uint64(plane, numba.int64, numba.uint8), emit


_popcount, _exchange = intrinsic(_popcount_instruction), intrinsic(_exchange_instruction)
_compare = intrinsic(_compare_instruction)
overload(popcount, _OPTIONS, strict=False)(lambda word: lambda word: _popcount(word))
overload(exchange, _OPTIONS, strict=False)(lambda cells, value: lambda c, v: _exchange(c, v))
overload(equal_bits, _OPTIONS, strict=False)(lambda p, s, v: lambda p, s, v: _compare(p, s, v))

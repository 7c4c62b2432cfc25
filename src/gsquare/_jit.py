"""How gsquare compiles: the decorators for kernels, and three machine instructions."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic, overload, register_jitable
from numpy.typing import NDArray

from gsquare._compiler import KERNEL_OPTIONS, OPTIONS, compile_cached

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bytes = NDArray[np.uint8]
Shorts = NDArray[np.uint16]
Words = NDArray[np.uint64]
Indices = NDArray[np.uint32]

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile `function` into the kernels that call it. From Python it runs as written."""
    return cast(Function, register_jitable(**KERNEL_OPTIONS, **OPTIONS)(function))


def inlined_kernel(function: Function) -> Function:
    """A kernel that is copied into its callers, since passing its arguments takes too long."""
    return cast(Function, register_jitable(forceinline=True, **KERNEL_OPTIONS, **OPTIONS)(function))


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be taken in any order, so that they vectorise."""
    options = KERNEL_OPTIONS | OPTIONS | {"fastmath": {"contract", "reassoc"}}
    return cast(Function, register_jitable(**options)(function))


def entry_point(function: Function) -> Function:
    """Compile `function` at its first call, which must be from Python. It runs without the GIL."""
    if numba.config.DISABLE_JIT:  # Machine code wraps around and divides by zero silently.
        return np.errstate(all="ignore")(function)
    return cast(Function, EntryPoint(function))


def specialise(function: Function, *arguments: object) -> Function:
    """An entry point's machine code, which is quicker to call because it checks nothing.

    Every call must pass these types, with C-contiguous arrays of these dtypes and dimensions.
    """
    if isinstance(function, EntryPoint):
        return cast(Function, function.machine_code(arguments))
    return function


def specialise_once(function: Function) -> Function:
    """An entry point that is `specialise`d for its first call's arguments."""
    machine_code: list[Function] = []

    def call(*arguments: object) -> Any:
        if not machine_code:
            machine_code.append(specialise(function, *arguments))
        return machine_code[0](*arguments)

    return cast(Function, call)


class EntryPoint:
    """Picks machine code by dtypes alone: numba would compile again for each layout and flag."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.dispatchers: dict[tuple[Any, ...], Any] = {}  # By signature.
        self._function, self._lock = function, threading.Lock()
        self._code: dict[tuple[Any, ...], Callable[..., Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        if code := self._code.get(_types(arguments)):
            return code(*arguments)
        packed = _map_arrays(np.ascontiguousarray, arguments)
        result = self.machine_code(packed)(*packed)
        _copy_back(packed, arguments)
        return result

    def machine_code(self, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        stand_ins = _map_arrays(lambda array: np.empty([0] * array.ndim, array.dtype), arguments)
        signature = tuple(map(numba.typeof, stand_ins))
        with self._lock:
            if signature not in self.dispatchers:
                self.dispatchers[signature] = compile_cached(self._function, signature)
        self._code[_types(stand_ins)] = self.dispatchers[signature].compile(signature)
        return self._code[_types(stand_ins)]


def _types(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(
        [
            (value.dtype, value.ndim, value.flags.c_contiguous)
            if isinstance(value, np.ndarray)
            else _types(value)
            if isinstance(value, tuple)
            else type(value)
            for value in values
        ]
    )


def _map_arrays(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_map_arrays(change, each) for each in value)
    return change(value) if isinstance(value, np.ndarray) else value


def _copy_back(packed: Any, given: Any) -> None:
    """Any strided array may be an output."""
    if isinstance(given, tuple):
        for pair in zip(packed, given, strict=True):
            _copy_back(*pair)
    elif isinstance(given, np.ndarray) and given.flags.writeable and not given.flags.c_contiguous:
        given[...] = packed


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
overload(popcount, OPTIONS, strict=False)(lambda word: lambda word: _popcount(word))
overload(exchange, OPTIONS, strict=False)(lambda cells, value: lambda c, v: _exchange(c, v))
overload(equal_bits, OPTIONS, strict=False)(lambda p, s, v: lambda p, s, v: _compare(p, s, v))

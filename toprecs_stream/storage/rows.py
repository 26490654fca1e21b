"""Rows that grow inside a kernel, each in a block of memory of its own.

A row is a record with the fields of `ROW`. Separate blocks mean that no capacity is set in
advance, and that growth never copies, or briefly doubles, the whole model.
"""

import ctypes
import weakref
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..compiled import Array, Record, inline, kernel, routine, viewer

ROW = [("address", "i8"), ("capacity", "i4"), ("size", "i4")]
PAGE = 4096

_calloc = types.ExternalFunction("calloc", types.intp(types.intp, types.intp))
_realloc = types.ExternalFunction("realloc", types.intp(types.intp, types.intp))
free = types.ExternalFunction("free", types.void(types.intp))


def record(*fields: tuple[str, str]) -> np.dtype[np.void]:
    return np.dtype(list(fields), align=True)


def new_record(dtype: np.dtype[np.void], **fields: Any) -> Record:
    return np.array([tuple(fields.get(name, 0) for name in dtype.names or ())], dtype)[0]


def aligned_zeros(length: int, dtype: type) -> Array:
    """Starting on a line of the cache, so that no vector straddles two."""
    size = length * np.dtype(dtype).itemsize
    padded = np.zeros(size + 64, np.uint8)
    return padded[-padded.ctypes.data % 64 :][:size].view(dtype)


@intrinsic
def _pointer(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(types.intp), generate


@intrinsic
def prefetch(typing_context: Any, address: Any) -> Any:
    """Start to fetch the memory at an address, without waiting for it. Any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))
        hints = [context.get_constant(types.int32, hint) for hint in (0, 2, 1)]  # read, to L2, data
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, *(hint.type for hint in hints)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, *hints])
        return context.get_dummy_value()

    return types.void(types.intp), generate


@viewer
def view(address: int, length: int, dtype: Any) -> Array:
    """The array at an address. It is valid until its row next grows or is cleared."""
    return numba.carray(_pointer(address), np.intp(length), dtype)


@inline
def _checked(address: int) -> int:
    if address == 0:
        raise MemoryError("the model does not fit in memory")
    return address


@inline
def allocate_zeros(size: int) -> int:
    """A new page that is first read, and then written, faults twice and interrupts other cores."""
    address = _checked(_calloc(size, 1))
    for offset in range(0, size, PAGE):
        view(address + offset, 1, np.uint8)[0] = 0
    return address


@routine
def resize(row: Record, capacity: int, cell_bytes: int) -> None:
    row.address = _checked(_realloc(row.address, capacity * cell_bytes))
    row.capacity = capacity


@inline
def reserve(row: Record, size: int, cell_bytes: int) -> None:
    if size > row.capacity:
        resize(row, max(size, row.capacity + row.capacity // 4), cell_bytes)


@inline
def clear(row: Record) -> None:
    free(row.address)
    row.address = row.capacity = row.size = 0


@viewer
def integers(row: Record) -> Array:
    return view(row.address, row.size, np.int32)


@inline
def push(row: Record, value: int) -> None:
    """Append to a row of `integers`."""
    reserve(row, row.size + 1, 4)
    row.size += 1
    integers(row)[row.size - 1] = value


@kernel
def _free_all(addresses: Array) -> None:
    for address in addresses:
        free(address)


def _release(holder: list[Array]) -> None:
    _free_all(np.ascontiguousarray(holder[0]["address"]).copy())


class Records:
    """A growable array of records, `blank` until written. It owns the rows that they point to."""

    def __init__(self, dtype: Any, blank: int = 0) -> None:
        self._blank = blank
        self.array: Array = np.zeros(0, dtype)
        self._holder = [self.array]  # for the finaliser, which must not refer to `self`
        if "address" in (self.array.dtype.names or ()):
            _release(self._holder)  # compiles it now, and not inside the garbage collector
            weakref.finalize(self, _release, self._holder).atexit = False

    def fit(self, length: int) -> Array:
        old = self.array
        if length > len(old):
            grown = np.zeros(max(length, len(old) + len(old) // 2, 16), old.dtype)
            if self._blank:
                grown[:] = self._blank
            grown[: len(old)] = old
            self.array = self._holder[0] = grown
        return self.array

    def bytes(self, cell_bytes: Any) -> int:
        """The memory of the records and of their rows."""
        return self.array.nbytes + int((self.array["capacity"].astype("i8") * cell_bytes).sum())


def read(row: Record, dtype: np.dtype[Any]) -> Array:
    """A read-only copy of a row, for Python."""
    size = int(row["size"]) * dtype.itemsize
    return np.frombuffer(ctypes.string_at(int(row["address"]), size), dtype)


@inline
def release(queue: Record) -> None:
    """Empty a row of `integers`, and keep its memory unless that is a backlog's worth."""
    queue.size = 0
    if queue.capacity > 65_536:
        clear(queue)


@kernel
def _copy(queue: Record, out: Array, then_release: bool) -> None:
    for n in range(len(out)):
        out[n] = integers(queue)[n]
    if then_release:
        release(queue)


@kernel
def _extend(queue: Record, values: Array) -> None:
    for value in values:
        push(queue, value)


class Queue:
    """Integers that kernels `push` onto `row`, for Python to collect."""

    def __init__(self) -> None:
        # With ROW's fields alone, Numba would take every other row for a subtype of this one.
        self._owner = Records(record(*ROW, ("queue", "?")))
        self.row: Record = self._owner.fit(1)[0]
        self._size = self._owner.array["size"]

    def __len__(self) -> int:
        return self._size.item(0)

    def extend(self, values: Array) -> None:
        _extend(self.row, values)

    def read(self, then_clear: bool = False) -> Array:
        out = np.empty(self._size.item(0), np.int32)
        _copy(self.row, out, then_clear)
        return out

    def take(self) -> Array:
        return self.read(then_clear=True)

"""The decorators that compile the engine's inner loops.

Compiled code here never creates a NumPy array: callers pass in the room that it needs. That lets
it run without Numba's reference counting, which would cost an atomic operation for every array
of every bundle at every call.

The cache is renewed when any file with compiled code changes. So a constant that such code reads
must be defined in one of those files.
"""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one element of a structured array, passed by reference
F = TypeVar("F", bound=Callable[..., Any])

# Casts, typed as the plain numbers that compiled code takes them for. An index cast to `u64`
# spares the check for a negative one.
i64: Callable[[Any], int] = cast(Any, np.int64)
u64: Callable[[Any], int] = cast(Any, np.uint64)
f32: Callable[[Any], float] = cast(Any, np.float32)
f64: Callable[[Any], float] = np.float64

_PACKAGE = Path(__file__).parent
_COMPILED_CODE = re.compile(
    rb"^@(kernel|routine|inline|viewer|intrinsic|infer_getattr)$", re.MULTILINE
)
_SOURCES = hashlib.sha256(
    b"".join(filter(_COMPILED_CODE.search, map(Path.read_bytes, sorted(_PACKAGE.rglob("*.py")))))
).hexdigest()


class _PackageCache(FunctionCache):
    """Numba checks only a kernel's own file, and would keep running old code from the others."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _SOURCES

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that compiling needs, which takes longer than loading."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class _Dispatcher(CPUDispatcher):
    """Numba would compile a function again for each constant that it is called with."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)


def _compile(function: Callable[..., Any], **options: bool) -> Any:
    common = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    return _Dispatcher(function, targetoptions=common | options)


def kernel(function: F) -> F:
    """Called from Python. It releases the GIL, and its machine code is cached on disk."""
    dispatcher = _compile(function, nogil=True)
    dispatcher._cache = _PackageCache(function)
    return dispatcher


class Direct:
    """`call` is the kernel, less the microsecond in which Numba looks at its arguments' types.

    So every call must pass the types that the first one did.
    """

    call: Callable[..., Any]

    def __init__(self, kernel: Any) -> None:
        def first(*arguments: Any) -> Any:
            self.call = kernel.compile(tuple(map(numba.typeof, arguments)))
            return self.call(*arguments)

        self.call = first


def routine(function: F) -> F:
    """Called from compiled code only. A call from Python would crash the interpreter."""
    return _compile(function, no_cpython_wrapper=True)


def inline(function: F) -> F:
    """A routine that is small enough to be copied into its callers."""
    return _compile(function, no_cpython_wrapper=True, forceinline=True)


def viewer(function: F) -> F:
    """An inline routine that returns a view, which Numba allows only with reference counting."""
    return _compile(function, no_cpython_wrapper=True, forceinline=True, _nrt=True)


@inline
def bits_of(value: float) -> int:
    """The bits of a 32-bit float. Those of positive values are ordered as the values are."""
    return i64(np.float32(value).view(np.int32))


@inline
def float_of(bits: int) -> float:
    return f32(np.int32(bits).view(np.float32))

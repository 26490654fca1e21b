"""Running the parts of one job side by side."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Any

import numba
from numba import types
from numba.extending import intrinsic

from .compiled import inline

_MOST_HELPERS = 64  # each is started when first needed, and then kept


def usable_cores() -> int:
    """A power of two, at most 8. NUMBA_NUM_THREADS sets it lower."""
    return 1 << min(numba.config.NUMBA_NUM_THREADS.bit_length() - 1, 3)


@inline
def is_ours(row: int, part: int, parts: int) -> bool:
    """Threads take the rows in turn, in runs long enough not to share lines of the cache."""
    return row >> 5 & parts - 1 == part


@intrinsic
def take_next(_: Any, counter: Any, count: Any) -> Any:
    """An array's first number, which then grows by the count. No two threads get the same."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", data, arguments[1], "monotonic")

    return types.int64(counter, types.int64), generate


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(_MOST_HELPERS, "toprecs-helper")


def side_by_side(work: Callable[[int], object], parts: int) -> None:
    """Call `work` for each part, the first on this thread, and wait for them all."""
    others: list[Future[object]] = []
    try:
        try:
            for part in range(1, parts):
                others.append(_pool(os.getpid()).submit(work, part))
        except RuntimeError as error:
            if "shutdown" not in str(error):  # as Python exits, this thread takes every part
                raise
        for part in (0, *range(len(others) + 1, parts)):
            work(part)
        for other in others:
            other.result()
    except BaseException:
        wait(others)  # so that no part outlives the caller's lock
        raise

"""Running the parts of one job side by side."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numba

from .compiled import inline


def usable_cores() -> int:
    """A power of two, at most 8. NUMBA_NUM_THREADS sets it lower."""
    return 1 << min(numba.config.NUMBA_NUM_THREADS.bit_length() - 1, 3)


@inline
def is_ours(item: int, part: int, parts: int) -> bool:
    """Threads take the rows in turn, in runs long enough not to share lines of the cache."""
    return item >> 5 & parts - 1 == part


def side_by_side(work: Callable[[int], object], parts: int) -> None:
    """Call `work` for each part, the first on this thread, and wait for them all."""
    if parts == 1:
        work(0)
        return
    with ThreadPoolExecutor(parts - 1) as pool:
        others = [pool.submit(work, part) for part in range(1, parts)]
        work(0)
        for other in others:
            other.result()

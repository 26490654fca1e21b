"""Sorting items, and keeping the best few, in the order of `precedes`."""

import numpy as np

from ..compiled import Array, Record, inline, routine
from .names import precedes
from .rows import record

RANK = record(("key", "f8"), ("item", "i4"), ("tag", "i4"))  # the tag is the caller's


@inline
def put(rank: Record, key: float, item: int, tag: int) -> None:
    rank.key, rank.item, rank.tag = key, item, tag


@inline
def _before(names: Array, a: Record, b: Record) -> bool:
    return precedes(names, a.key, a.item, b.key, b.item)


@routine
def sort(names: Array, ranks: Array, count: int) -> None:
    """A stable merge sort of `ranks[:count]`, which needs as much room again after them."""
    run = 1
    while run < count:
        for start in range(0, count - run, 2 * run):
            middle, end = start + run, min(start + 2 * run, count)
            if not _before(names, ranks[middle], ranks[middle - 1]):
                continue
            for at in range(run):
                ranks[count + at] = ranks[start + at]
            left, right, to = count, middle, start
            while left < count + run:
                take_right = right < end and _before(names, ranks[right], ranks[left])
                ranks[to] = ranks[right if take_right else left]
                right += take_right
                left += 1 - take_right
                to += 1
        run *= 2


@inline
def to_starts(counts: Array) -> None:
    """The middle of a counting sort: from each bucket's count to where that bucket starts."""
    total = 0
    for bucket in range(len(counts)):
        total, counts[bucket] = total + counts[bucket], total


@inline
def bar(best: Array, count: int, limit: int) -> float:
    """The key that an item must at least equal to join the best."""
    return best[0].key if count == limit else -np.inf


@routine
def offer(names: Array, best: Array, count: int, limit: int, key: float, item: int) -> int:
    """Keep the item if it is among the `limit` best so far, and return how many are kept.

    `best` is a heap with the worst of them at its root.
    """
    if count < limit:
        at = count
        count += 1
        while at > 0:
            parent = best[(at - 1) // 2]
            if not precedes(names, parent.key, parent.item, key, item):
                break
            best[at] = parent
            at = (at - 1) // 2
    elif precedes(names, key, item, best[0].key, best[0].item):
        at = 0
        while 2 * at + 1 < count:
            child = 2 * at + 1
            if child + 1 < count and _before(names, best[child], best[child + 1]):
                child += 1
            if not precedes(names, key, item, best[child].key, best[child].item):
                break
            best[at] = best[child]
            at = child
    else:
        return count
    put(best[at], key, item, 0)
    return count

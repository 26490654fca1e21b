"""Each item's neighbour list (the paper's L), as a priority queue that is repaired in place.

Only the head of a list is kept in order, and by *level*: the similarity rounded up to six bits of
mantissa, which is at most 1.6% more. A rating nudges every similarity of its item, but moves few of
them to another level, so most lists need no repair. Searches read levels as upper bounds, and take
exact values from the matrix.

A head holds exactly the entries whose level is above its `floor`, in descending order, and then a
sentinel at the floor. An entry is `level << 32 | item`.
"""

from typing import NamedTuple

import numpy as np

from ..compiled import Array, Record, bits_of, i64, inline, kernel, routine, u64, viewer
from ..storage import table
from ..storage.ranking import put, sort
from ..storage.rows import ROW, clear, push, record, reserve, view
from .matrix import is_vacant, lookup, values_of

# `top` is the level of the first entry or the sentinel; `depth` is how many entries to keep.
HEAD = record(
    *ROW, ("floor", "i4"), ("top", "i4"), ("depth", "i4"), ("moves", "u2"), ("epoch", "u2")
)
DROPPED_BITS = 17
LEVELS = 2048  # how many levels below the top a head tells apart when it is built
STALE = 0x7FFFFFFF  # the floor of a head that waits to be rebuilt
FIRST_DEPTH, MAX_DEPTH, WHOLE = 96, 1024, 0x7FFFFFFF


class Lists(NamedTuple):
    rows: Array  # TABLE of similarities
    heads: Array  # HEAD
    lifts: Array  # an entry's level is that of its similarity times its item's lift


class Room(NamedTuple):
    names: Array
    ranks: Array  # twice the items
    counts: Array  # LEVELS


@inline
def level_of(similarity: float) -> int:
    """0 unless the similarity is positive. A level is the bits of a 32-bit float."""
    bits = bits_of(similarity)
    return max(bits + (1 << DROPPED_BITS) - 1, 0) >> DROPPED_BITS << DROPPED_BITS


@viewer
def entries_of(head: Record) -> Array:
    return view(head.address, head.size + 1, np.int64)


@inline
def _close(head: Record) -> None:
    entries_of(head)[head.size] = i64(head.floor) << 32
    head.top = entries_of(head)[0] >> 32


@inline
def _position(entries: Array, entry: int) -> int:
    low, high = 0, len(entries) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if entries[middle] > entry else (low, middle)
    return low


@routine
def _reorder(head: Record, item: int, old: int, new: int) -> None:
    reserve(head, head.size + 2, 8)
    if old > head.floor:
        at = _position(entries_of(head), old << 32 | item)
    else:
        at = i64(head.size)
        head.size += 1
    entries, entry = entries_of(head), new << 32 | item
    while at > 0 and entries[at - 1] < entry:
        entries[at] = entries[at - 1]
        at -= 1
    while at + 1 < head.size and entries[at + 1] > entry:
        entries[at] = entries[at + 1]
        at += 1
    entries[at] = entry
    if head.size > head.depth:
        head.floor = max(head.floor, entries[head.size - 1] >> 32)
    while head.size and entries[head.size - 1] >> 32 <= head.floor:
        head.size -= 1
    _close(head)


@inline
def move(
    heads: Array, stale: Record, epoch: int, owner: int, item: int, old: int, new: int
) -> None:
    """Follow an entry from one level to another, or leave a much-changed head to be rebuilt."""
    head = heads[owner]
    if old == new or max(old, new) <= head.floor:
        return
    head.moves = head.moves + 1 if head.epoch == epoch else 1
    head.epoch = epoch
    if head.depth == 0 or head.moves > min(8 + head.size // 4, 256):
        head.floor = STALE
        push(stale, owner)
    else:
        size = head.size
        _reorder(head, item, old, new)
        if head.floor and 3 * head.size < head.depth <= 3 * size:  # it has drained
            head.floor = STALE
            push(stale, owner)


@routine
def _build(lists: Lists, room: Room, owner: int, incoming: bool) -> None:
    row, head, ranks = lists.rows[owner], lists.heads[owner], room.ranks
    count = top = 0
    for slot, value in enumerate(values_of(row)):
        if is_vacant(value):
            continue
        item = table.key_at(row, slot)
        if incoming:
            value = lookup(lists.rows[item], owner)
        level = level_of(value * lists.lifts[u64(item)])
        ranks[count].item, ranks[count].tag = item, level
        count += level > 0
        top = max(top, level)
    floor = 0
    if count > head.depth:
        for step in range(LEVELS):
            room.counts[step] = 0
        for rank in ranks[:count]:
            room.counts[min((top - rank.tag) >> DROPPED_BITS, LEVELS - 1)] += 1
        step, above = 0, room.counts[0]
        while above <= head.depth:
            step += 1
            above += room.counts[step]
        floor = top - (step << DROPPED_BITS)
    kept = 0
    for rank in ranks[:count]:
        if rank.tag > floor:
            key = (rank.tag >> DROPPED_BITS) * 2.0**32 + rank.item  # 46 bits, so exact
            put(ranks[kept], key, rank.item, rank.tag)
            kept += 1
    sort(room.names, ranks, kept)
    reserve(head, kept + 1, 8)
    head.size, head.floor, head.moves = kept, floor, 0
    for n in range(kept):
        entries_of(head)[n] = i64(ranks[n].tag) << 32 | ranks[n].item
    _close(head)
    if count == 0:
        clear(head)
        head.depth = 0


@kernel
def rebuild(lists: Lists, room: Room, owners: Array, depths: Array, incoming: bool) -> None:
    """Build these heads from their rows, at least this deep.

    With `incoming`, the list of j is ordered by s(x → j) and not by s(j → x).
    """
    for n in range(len(owners)):
        head = lists.heads[owners[n]]
        if head.floor == STALE or 3 * head.size < 2 * depths[n]:  # not just deepened for another
            head.depth = max(head.depth, depths[n], lists.rows[owners[n]].size // 128)
            _build(lists, room, i64(owners[n]), incoming)


@routine
def scan(row: Record, lifts: Array, high: int, cut: int, out: Array) -> int:
    """Beyond a head: write the entries from level `high` down to `cut`, unordered, and a sentinel.

    Returns how many entries that is.
    """
    count = below = 0
    for slot, value in enumerate(values_of(row)):
        if value > 0:
            item = table.key_at(row, slot)
            level = level_of(value * lifts[u64(item)])
            below = max(below, level if level < cut else 0)
            out[count] = level << 32 | item
            count += cut <= level <= high
    out[count] = below << 32
    return count

"""Each item's neighbour list (the paper's L), as a priority queue that is repaired in place.

Only the head of a list is kept in order, and by *level*: an upper bound on the similarity, with
four bits of mantissa. An entry stays where it is when its similarity falls, and need move only when
that rises past its level. Searches read levels as bounds, and take exact values from the matrix.

A head's entries are in descending order, all above its `floor`, and end with a sentinel at the
floor. No item outside the head has a level above the floor. An entry is `level << 32 | item`.
"""

from typing import Any

import numpy as np

from ..bundles import Bundle
from ..compiled import Array, Record, bits_of, i64, inline, routine, u64, viewer
from ..storage import table
from ..storage.ranking import to_starts
from ..storage.rows import PAGE, ROW, clear, prefetch, push, record, reserve, view
from ..vectors import (
    LANES,
    Vector,
    convert,
    counting,
    first_of,
    full,
    greatest_of,
    how_many,
    load,
    load_some,
    packed,
    reinterpret,
    store,
    where,
)
from .matrix import is_vacant, items_at, lookup, pick, values_of

# `top` is the level of the first entry or the sentinel; `depth` is how many entries to keep.
HEAD = record(
    *ROW, ("floor", "i4"), ("top", "i4"), ("depth", "i4"), ("moves", "u2"), ("epoch", "u2")
)
DROPPED_BITS = 19
STEP = 1 << DROPPED_BITS  # from one level to the next, which is at most a sixteenth more
LEVELS = 1 << 31 - DROPPED_BITS
STALE = 0x7FFFFFFF  # the floor of a head that waits to be rebuilt
FIRST_DEPTH, MAX_DEPTH, WHOLE = 96, 1024, 0x7FFFFFFF


class Lists(Bundle):
    rows: Array  # TABLE of similarities
    heads: Array  # HEAD
    lifts: Array  # an entry's level is that of its similarity times its item's lift
    stale: Record  # the heads that wait to be rebuilt


class Room(Bundle):
    """For building a head. The first three can hold the longest row."""

    items: Array
    levels: Array
    values: Array
    counts: Array  # LEVELS


@inline
def _rounded_up(bits: Any) -> Any:
    return max(bits + (STEP - 1), 0) & -STEP


@inline
def level_of(similarity: float) -> int:
    """0 unless the similarity is positive. A level is the bits of a 32-bit float."""
    return _rounded_up(bits_of(similarity))


@inline
def levels_of(similarities: Vector) -> Vector:
    return _rounded_up(reinterpret(similarities, np.int32))


@viewer
def entries_of(head: Record) -> Array:
    return view(head.address, head.size + 1, np.int64)


@inline
def expect_head(head: Record, entries: int) -> None:
    for offset in range(0, 8 * min(head.size, entries) + 8, 64):
        prefetch(head.address + offset)


@inline
def _close(head: Record) -> None:
    entries_of(head)[head.size] = i64(head.floor) << 32
    head.top = entries_of(head)[0] >> 32


@inline
def _position(head: Record, item: int) -> int:
    """Where the item is in the head, or its size."""
    halves = view(head.address, 2 * head.size, np.int32)
    for at in range(0, len(halves), LANES):
        found = (load_some(halves, at) == item) & (counting(0) & 1 == 0)
        if how_many(found):
            return min((at + first_of(found)) // 2, head.size)
    return head.size


@inline
def _reorder(head: Record, item: int, level: int) -> None:
    reserve(head, head.size + 2, 8)
    at = _position(head, item)
    head.size += at == head.size
    entries, entry = entries_of(head), level << 32 | item
    while at > 0 and entries[u64(at - 1)] >> 32 < level:
        entries[u64(at)] = entries[u64(at - 1)]
        at -= 1
    while at + 1 < head.size and entries[u64(at + 1)] >> 32 > level:
        entries[u64(at)] = entries[u64(at + 1)]
        at += 1
    entries[at] = entry
    if head.size > head.depth:
        head.floor = max(head.floor, entries[head.size - 1] >> 32)
    while head.size and entries[head.size - 1] >> 32 <= head.floor:
        head.size -= 1
    _close(head)


@inline
def abandon(lists: Lists, owner: int) -> None:
    """Leave a head to be rebuilt."""
    if lists.heads[owner].floor != STALE:
        lists.heads[owner].floor = STALE
        push(lists.stale, owner)


@routine
def move(lists: Lists, epoch: int, owner: int, item: int, level: int) -> None:
    """Put an entry at a level, or abandon a head that one repair has changed much."""
    head = lists.heads[owner]
    head.moves = head.moves + 1 if head.epoch == epoch else 1
    head.epoch = epoch
    if head.floor == STALE or head.depth == 0 or head.moves > min(16 + head.size // 2, 256):
        abandon(lists, owner)
        return
    size = head.size
    _reorder(head, item, level)
    if head.floor and 3 * head.size < head.depth <= 3 * size:  # it has drained
        abandon(lists, owner)


@inline
def _keep(room: Room, count: int, items: Vector, levels: Vector, floor: int) -> int:
    """Append those above the floor to the `count` in the room, and return how many it has."""
    above = levels > floor
    if how_many(above):
        store(room.items, count, packed(items, above))
        store(room.levels, count, packed(levels, above))
    return count + how_many(above)


@routine
def _cut(room: Room, count: int, depth: int) -> tuple[int, int]:
    """Keep the entries above the lowest floor that leaves at most `depth`. Returns both."""
    levels, floor, bit = room.levels[:count], 0, 1 << 30
    while bit >= STEP:
        reaching = 0
        for at in range(0, count, LANES):
            reaching += how_many(load_some(levels, at) >= floor + bit)
        floor += bit if reaching > depth else 0
        bit >>= 1
    kept = 0
    for at in range(0, count, LANES):
        kept = _keep(room, kept, load(room.items, at, LANES), load_some(levels, at), floor)
    return kept, floor


@inline
def _write_in_order(head: Record, room: Room, count: int) -> None:
    """A counting sort."""
    levels, entries = room.levels[:count], entries_of(head)
    lowest, highest = LEVELS, 0
    for level in levels:
        lowest, highest = min(lowest, level >> DROPPED_BITS), max(highest, level >> DROPPED_BITS)
    starts = room.counts[: max(highest + 1 - lowest, 0)]
    for step in range(len(starts)):
        starts[step] = 0
    for level in levels:
        starts[u64(highest - (level >> DROPPED_BITS))] += 1
    to_starts(starts)
    for n, level in enumerate(levels):
        step = u64(highest - (level >> DROPPED_BITS))
        entries[u64(starts[step])] = i64(level) << 32 | room.items[n]
        starts[step] += 1


@routine
def build(lists: Lists, room: Room, owner: int, depth: int, incoming: bool) -> None:
    """Build a head from its row, at least this deep.

    With `incoming`, the list of j is ordered by s(x → j) and not by s(j → x).
    """
    row, head = lists.rows[owner], lists.heads[owner]
    depth = head.depth = max(head.depth, depth, row.size // 128)
    values = values_of(row)
    if incoming:
        for slot, value in enumerate(values):
            room.values[slot] = value
            if not is_vacant(value):
                room.values[slot] = lookup(lists.rows[table.key_at(row, slot)], owner)
        values = room.values[: len(values)]
    count = floor = 0
    for slot in range(0, len(values), LANES):
        prefetch(row.address + 4 * slot + PAGE // 2)
        levels = levels_of(load_some(values, slot) * pick(lists.lifts, row, slot))
        count = _keep(room, count, items_at(row, slot), levels, floor)
        if count > 4 * depth:
            count, floor = _cut(room, count, depth)
    if count > depth:
        count, floor = _cut(room, count, depth)
    reserve(head, count + 1, 8)
    head.size, head.floor, head.moves = count, floor, 0
    _write_in_order(head, room, count)
    _close(head)
    if head.top == 0:
        clear(head)
        head.depth = 0


@routine
def scan(row: Record, lifts: Array, cut: int, out: Array) -> int:
    """Beyond a head: write the entries from the level `cut` up, unordered, and a sentinel.

    Returns how many entries that is.
    """
    count, below = 0, full(np.int32(0))
    for slot in range(0, row.capacity, LANES):
        levels = levels_of(load_some(values_of(row), slot) * pick(lifts, row, slot))
        wanted, below = levels >= cut, max(below, where(levels < cut, levels, 0))
        items = convert(packed(items_at(row, slot), wanted), np.int64)
        store(out, count, convert(packed(levels, wanted), np.int64) * (1 << 32) | items)
        count += how_many(wanted)
    out[count] = i64(greatest_of(below)) << 32
    return count

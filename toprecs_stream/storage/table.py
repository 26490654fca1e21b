"""A row that maps item numbers to cells: hashed while sparse, indexed directly once dense.

A cell is `width` 32-bit words, and is vacant when its first word is zero. A hashed row keeps its
keys after its cells, each plus one so that zero means an unused slot. A vacated cell keeps its
key until the row is next rebuilt.
"""

import numpy as np

from ..compiled import Array, Record, inline, routine, u64, viewer
from ..vectors import LANES
from .rows import ROW, Records, allocate_zeros, clear, free, prefetch, record, view

# `size` counts the cells that are not vacant, and `used` the slots that hold a key.
TABLE = record(*ROW, ("used", "i4"), ("width", "i2"), ("hashed", "?"))
AHEAD = LANES  # how many steps early memory is asked for; one vector pads a list for that


@viewer
def keys_of(row: Record) -> Array:
    return view(row.address + 4 * row.capacity * row.width, row.capacity, np.int32)


@inline
def _home(row: Record, key: int) -> int:
    return (((key * 0x9E3779B1) & 0xFFFFFFFF) * row.capacity) >> 32


@inline
def expect(row: Record, key: int) -> None:
    """Start to fetch what finding this key will read."""
    slot = key
    if row.hashed:
        slot = _home(row, key)
        prefetch(row.address + 4 * (row.capacity * row.width + slot))
    prefetch(row.address + 4 * slot * row.width)


@inline
def expect_cell(row: Record, key: int) -> None:
    """As `expect`, for cells of several words, which may end in the next line of the cache."""
    expect(row, key)
    slot = _home(row, key) + 1 if row.hashed else key
    prefetch(row.address + 4 * (slot + 1) * row.width - 1)


@inline
def _probe(row: Record, key: int) -> int:
    """The slot of a hashed row that holds the key, or the unused one that would."""
    keys = keys_of(row)
    slot = _home(row, key)
    while keys[u64(slot)] != key + 1 and keys[u64(slot)] != 0:
        slot = slot + 1 if slot + 1 < row.capacity else 0
    return slot


@inline
def find(row: Record, key: int) -> int:
    """The key's slot, whose cell may be vacant; or -1."""
    if row.hashed:
        return _probe(row, key)
    return key if key < row.capacity else -1


@inline
def key_at(row: Record, slot: int) -> int:
    return keys_of(row)[u64(slot)] - 1 if row.hashed else slot


@inline
def _is_crowded(used: int, capacity: int) -> bool:
    return 5 * used > 4 * capacity


@inline
def _place(row: Record, key: int) -> int:
    """The key's slot, taken if need be; or -1 if the row has no room for it."""
    slot = find(row, key)
    if row.hashed and keys_of(row)[slot] == 0:
        if _is_crowded(row.used + 1, row.capacity):
            return -1
        keys_of(row)[slot] = key + 1
        row.used += 1
    return slot


@inline
def lay_out(row: Record, slots: int, span: int, width: int) -> None:
    """Give a row new and empty memory, for so many keys below `span`. The old is the caller's."""
    # Direct slots are worth some memory, and cells of one word waste little of it.
    row.hashed = slots * (8 if width == 1 else 2) < span
    spare = (slots + 2 * row.size) // 3 + 3  # a row that has grown will grow again
    row.capacity = slots + spare if row.hashed else span + span // 16 + LANES
    row.width, row.used = width, 0
    row.address = allocate_zeros(4 * row.capacity * (width + row.hashed))


@routine
def rebuild(row: Record, extra: int, span: int, width: int) -> None:
    """Lay the row out afresh, with room for `extra` more keys. `width` is for a row with none."""
    address, slots, hashed, width = row.address, row.capacity, row.hashed, max(width, row.width)
    old, old_keys = view(address, slots * width, np.int32), keys_of(row)
    lay_out(row, row.size + extra, span, width)
    new = view(row.address, row.capacity * width, np.int32)
    for slot in range(slots):
        if old[u64(slot * width)] != 0:
            start = _place(row, old_keys[slot] - 1 if hashed else slot) * width
            for word in range(width):
                new[u64(start + word)] = old[u64(slot * width + word)]
    free(address)


@inline
def claim(row: Record, key: int, span: int, width: int) -> int:
    """The key's slot, making room if need be. The caller counts a filled cell in `size`."""
    slot = _place(row, key)
    if slot < 0:
        rebuild(row, 1, span, width)
        slot = _place(row, key)
    return slot


@routine
def _place_in_unused(row: Record, keys: Array, slots: Array) -> None:
    """A counting sort by home gives what probing would, with no branch to guess."""
    held, at = keys_of(row), 0
    for n in range(len(keys)):
        slots[n] = _home(row, keys[n])
    for home in slots[: len(keys)]:
        held[u64(home)] += 1
    for home in range(len(held)):
        at = max(at, home)
        at, held[home] = at + held[home], at
    for n in range(len(keys)):
        home = u64(slots[n])
        slots[n], held[home] = held[home], held[home] + 1
    for slot in range(len(held)):
        held[slot] = 0
    for n in range(len(keys)):
        if slots[n] < len(held):
            held[u64(slots[n])] = keys[n] + 1
    for n in range(len(keys) if at > len(held) else 0):
        if slots[n] >= len(held):  # it goes round to the front
            slots[n] = _place(row, keys[n])
    row.used = len(keys)


@inline
def _place_all(row: Record, keys: Array, slots: Array) -> bool:
    last, greatest = len(keys) - 1, 0
    if not row.hashed:
        for n in range(len(keys)):
            slots[n], greatest = keys[n], max(greatest, keys[n])
        return greatest < row.capacity
    if row.used == 0 and not _is_crowded(len(keys), row.capacity):
        _place_in_unused(row, keys, slots)
        return True
    for n in range(len(keys)):
        expect(row, keys[u64(min(n + AHEAD, last))])
        slots[n] = slot = _place(row, keys[n])
        if slot < 0:
            return False
    return True


@inline
def claim_all(row: Record, keys: Array, slots: Array, span: int, width: int) -> None:
    """As `claim` for each of these distinct keys, and the row grows at most once."""
    while not _place_all(row, keys, slots):
        cells, missing = view(row.address, row.capacity * row.width, np.int32), len(keys)
        for key in keys[: missing if row.size else 0]:
            slot = find(row, key)
            missing -= slot >= 0 and cells[u64(slot * row.width)] != 0
        rebuild(row, missing, span, width)


@inline
def make_room(row: Record, extra: int, span: int, width: int) -> None:
    """Spare `claim` from growing the row step by step for so many new keys."""
    if _is_crowded(row.used + extra, row.capacity) if row.hashed else extra > row.capacity:
        rebuild(row, extra, span, width)


@inline
def empty(row: Record) -> None:
    clear(row)
    row.used = row.width = 0
    row.hashed = False


@inline
def trim(row: Record, span: int) -> None:
    """Give back the memory of a row that has mostly emptied."""
    if row.size == 0:
        empty(row)
    elif row.size * 32 < row.capacity:
        rebuild(row, 0, span, row.width)


def table_bytes(rows: Records) -> int:
    return rows.bytes(4 * (rows.array["width"] + rows.array["hashed"]))

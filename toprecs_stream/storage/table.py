"""A row that maps item numbers to cells: hashed while sparse, indexed directly once dense.

A cell is `width` 32-bit words, and is vacant when its first word is zero. A hashed row keeps its
keys after its cells, each plus one so that zero means an unused slot. A vacated cell keeps its
key until the row is next rebuilt.
"""

import numpy as np

from ..compiled import Array, Record, inline, routine, u64, viewer
from .rows import ROW, Records, allocate_zeros, clear, free, prefetch, record, view

# `size` counts the cells that are not vacant, and `used` the slots that hold a key.
TABLE = record(*ROW, ("used", "i4"), ("width", "i2"), ("hashed", "?"))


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
def _place(row: Record, key: int) -> int:
    """The key's slot, taken if need be; or -1 if the row has no room for it."""
    slot = find(row, key)
    if row.hashed and keys_of(row)[slot] == 0:
        if 5 * (row.used + 1) > 4 * row.capacity:
            return -1
        keys_of(row)[slot] = key + 1
        row.used += 1
    return slot


@routine
def rebuild(row: Record, extra: int, span: int, width: int) -> None:
    """Lay the row out afresh, with room for `extra` more keys below `span`.

    A greater `width` doubles each word of each cell to 64 bits.
    """
    address, slots, hashed, old_width = row.address, row.capacity, row.hashed, row.width
    old, old_keys = view(address, slots * old_width, np.int32), keys_of(row)
    # Direct slots are worth some memory, and cells of one word waste little of it.
    row.hashed = (row.size + extra) * (8 if width == 1 else 2) < span
    row.capacity = 2 * row.size + extra + extra // 3 + 3 if row.hashed else span + span // 16 + 1
    row.width, row.used = width, 0
    row.address = allocate_zeros(4 * row.capacity * (width + row.hashed))
    narrow = view(row.address, row.capacity * width, np.int32)
    wide = view(row.address, row.capacity * width // 2, np.int64)
    for slot in range(slots):
        if old[slot * old_width] != 0:
            start = _place(row, old_keys[slot] - 1 if hashed else slot) * old_width
            for word in range(old_width):
                if width == old_width:
                    narrow[start + word] = old[slot * old_width + word]
                else:
                    wide[start + word] = old[slot * old_width + word]
    free(address)


@inline
def claim(row: Record, key: int, span: int, width: int) -> int:
    """The key's slot, making room if need be. The caller counts a filled cell in `size`."""
    slot = _place(row, key)
    if slot < 0:
        rebuild(row, 1, span, max(width, row.width))
        slot = _place(row, key)
    return slot


@inline
def make_room(row: Record, extra: int, span: int, width: int) -> None:
    """Spare `claim` from growing the row step by step for so many new keys."""
    if 5 * (row.used + extra) > 4 * row.capacity if row.hashed else extra > row.capacity:
        rebuild(row, extra, span, max(width, row.width))


@routine
def trim(row: Record, span: int) -> None:
    """Give back the memory of a row that has mostly emptied."""
    if row.size == 0:
        clear(row)
        row.used = row.width = 0
        row.hashed = False
    elif row.size * 32 < row.capacity:
        rebuild(row, 0, span, row.width)


def table_bytes(rows: Records) -> int:
    return rows.bytes(4 * (rows.array["width"] + rows.array["hashed"]))

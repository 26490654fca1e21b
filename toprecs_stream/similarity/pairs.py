"""The sufficient statistics of Eq. 10, as exact integers, updated in place.

A co-rated pair has one cell, in the row of the item with the smaller number. A row's sums are
16 bits each, counted in half-points, until one of them is too great or too fine for that. They are
then in hundredths, and 32 bits each, or 64.
"""

from typing import Any

import numpy as np

from ..bundles import Bundle
from ..compiled import Array, Record, i64, inline, routine, u64
from ..storage import table
from ..storage.rows import allocate_zeros, free, record, view
from ..storage.table import keys_of
from ..vectors import Vector, convert, how_many, lane, load, store, vector_of

# A cell holds E (the co-raters), A (the products), B for each item (its ratings) and D for each
# (their squares). All sums are over the pair's co-raters, and the row's own item comes first.
SUMS = 6
SHORT, NARROW, WIDE = 3, 6, 12  # a cell's width in words
HALF = 50
UNITS = (1, HALF**2, HALF, HALF, HALF**2, HALF**2)  # of a short cell's sums
PER_UNIT = tuple((1 + 2**-40) / unit for unit in UNITS)  # never short of a whole number

# Over all of an item's raters. The paper's mean C is `total / raters`.
ITEM = record(("raters", "i8"), ("total", "i8"), ("squares", "i8"))


class Statistics(Bundle):
    items: Array  # ITEM
    pairs: Array  # TABLE of cells, keyed by `key_of`


@inline
def key_of(own: int, other: int) -> int:
    return other - own - 1


@inline
def other_of(own: int, key: Any) -> Any:
    return key + (own + 1)


@inline
def _read(address: int, width: int) -> Vector:
    if width == SHORT:
        return convert(load(view(address, SUMS, np.int16), 0, SUMS), np.int64) * vector_of(UNITS)
    if width == NARROW:
        return convert(load(view(address, SUMS, np.int32), 0, SUMS), np.int64)
    return load(view(address, SUMS, np.int64), 0, SUMS)


@inline
def _write(address: int, width: int, sums: Vector) -> bool:
    """Returns whether a cell of this width can hold the sums. If not, it is left as it was."""
    if width == SHORT:
        units = convert(convert(sums, np.float64) * vector_of(PER_UNIT), np.int64)
        short = convert(units, np.int16)
        if how_many(convert(short, np.int64) * vector_of(UNITS) != sums):
            return False
        store(view(address, SUMS, np.int16), 0, short)
    elif width == NARROW:
        narrow = convert(sums, np.int32)
        if how_many(convert(narrow, np.int64) != sums):
            return False
        store(view(address, SUMS, np.int32), 0, narrow)
    else:
        store(view(address, SUMS, np.int64), 0, sums)
    return True


@routine
def _widen(row: Record) -> None:
    """Double the width of the cells. Each keeps its slot."""
    old, width, keys = row.address, i64(row.width), keys_of(row)
    row.address = allocate_zeros(4 * row.capacity * (2 * width + row.hashed))
    row.width = 2 * width
    for slot in range(row.capacity if row.size else 0):
        _write(row.address + 8 * width * slot, 2 * width, _read(old + 4 * width * slot, width))
    for slot in range(row.capacity if row.hashed else 0):
        keys_of(row)[slot] = keys[slot]
    free(old)


@inline
def sums_at(row: Record, slot: int) -> Vector:
    return _read(row.address + 4 * row.width * slot, row.width)


@inline
def stored_sums(pairs: Array, i: int, j: int) -> Vector:
    """The cell of two different items, in which the smaller number comes first."""
    row = pairs[u64(min(i, j))]
    slot = table.find(row, key_of(min(i, j), max(i, j)))
    return sums_at(row, slot) if slot >= 0 else vector_of(UNITS) * 0


@inline
def expect_pair(pairs: Array, i: int, j: int) -> None:
    table.expect_cell(pairs[u64(min(i, j))], key_of(min(i, j), max(i, j)))


@inline
def pair_sums(pairs: Array, i: int, j: int) -> tuple[int, ...]:
    """The same with i first."""
    sums, flip = stored_sums(pairs, i, j), i64(j < i)
    b_i, b_j, d_i, d_j = 2 + flip, 3 - flip, 4 + flip, 5 - flip
    return (
        lane(sums, 0),
        lane(sums, 1),
        lane(sums, b_i),
        lane(sums, b_j),
        lane(sums, d_i),
        lane(sums, d_j),
    )


@inline
def add(row: Record, slot: int, increments: Vector) -> Vector:
    """Add to the cell in a claimed slot, and return its sums."""
    before = sums_at(row, slot)
    sums = before + increments
    while not _write(row.address + 4 * row.width * slot, row.width, sums):
        _widen(row)
    row.size += i64(lane(sums, 0) != 0) - i64(lane(before, 0) != 0)
    return sums

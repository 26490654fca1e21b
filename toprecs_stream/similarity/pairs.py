"""The sufficient statistics of Eq. 10, as exact integers, updated in place.

A co-rated pair has one cell, in the row of the item with the smaller number. A row's cells are
32-bit until one of its sums outgrows that, and 64-bit from then on.
"""

import numpy as np

from ..bundles import Bundle
from ..compiled import Array, Record, i64, inline, viewer
from ..storage import table
from ..storage.rows import record, view
from ..vectors import Vector, convert, how_many, load, store

# A cell holds E (the co-raters), A (the products), B for each item (its ratings) and D for each
# (their squares). All sums are over the pair's co-raters, and the row's own item comes first.
SUMS = 6
NARROW, WIDE = 6, 12  # a cell's width in words

# Over all of an item's raters. The paper's mean C is `total / raters`.
ITEM = record(("raters", "i8"), ("total", "i8"), ("squares", "i8"))


class Statistics(Bundle):
    items: Array  # ITEM
    pairs: Array  # TABLE of cells, keyed by `key_of`


@inline
def key_of(own: int, other: int) -> int:
    return other - own - 1


@viewer
def _narrow(row: Record, slot: int) -> Array:
    return view(row.address + 4 * NARROW * slot, SUMS, np.int32)


@viewer
def _wide(row: Record, slot: int) -> Array:
    return view(row.address + 4 * WIDE * slot, SUMS, np.int64)


@inline
def sums_in(row: Record, key: int) -> tuple[int, ...]:
    slot = table.find(row, key)
    if slot < 0:
        return 0, 0, 0, 0, 0, 0
    if row.width == WIDE:
        w = _wide(row, slot)
        return w[0], w[1], w[2], w[3], w[4], w[5]
    n = _narrow(row, slot)
    return i64(n[0]), i64(n[1]), i64(n[2]), i64(n[3]), i64(n[4]), i64(n[5])


@inline
def mirrored(sums: tuple[int, ...]) -> tuple[int, ...]:
    """The same cell as the other item sees it."""
    return sums[0], sums[1], sums[3], sums[2], sums[5], sums[4]


@inline
def pair_sums(pairs: Array, i: int, j: int) -> tuple[int, ...]:
    """The cell of two different items, with i first."""
    sums = sums_in(pairs[min(i, j)], key_of(min(i, j), max(i, j)))
    return sums if i < j else mirrored(sums)


@inline
def add(row: Record, key: int, span: int, increments: Vector) -> bool:
    """Add to a cell of a row whose keys are below `span`. Returns whether the pair is new."""
    slot = table.claim(row, key, span, NARROW)
    if row.width == NARROW:
        cell = _narrow(row, slot)
        before, sums = cell[0], convert(load(cell, 0, SUMS), np.int64) + increments
        narrowed = convert(sums, np.int32)
        if not how_many(convert(narrowed, np.int64) != sums):
            store(cell, 0, narrowed)
            row.size += (cell[0] != 0) - (before != 0)
            return before == 0
        table.rebuild(row, 1, span, WIDE)
        slot = table.claim(row, key, span, WIDE)
    wide = _wide(row, slot)
    was = wide[0]
    store(wide, 0, load(wide, 0, SUMS) + increments)
    row.size += (wide[0] != 0) - (was != 0)
    return was == 0

"""Recompute the row and the column of each item whose ratings changed.

Pairs are taken a block at a time, in stages: ask for their memory, gather their statistics, compute
four at a time, and store. A block is laid out field by field, `BLOCK` values to a field.
"""

from typing import NamedTuple

import numpy as np

from ..compiled import Array, Record, f32, i64, inline, kernel, routine
from ..storage import table
from .heads import Lists, level_of, move
from .matrix import VACANT, ZERO, is_vacant, values_of, write
from .measures import BLEND, COSINE, JACCARD, PEARSON, Blending, Side, prepare, side_of, similarity
from .pairs import Statistics, expect_pair, pair_sums

BLOCK = 128
# A pair's six sums, then the other item's `Side`, then s(i → j) and s(j → i).
SIDE, OUT, BACK, FIELDS = 6 * BLOCK, 11 * BLOCK, 12 * BLOCK, 13


class Upkeep(NamedTuple):
    moments: Array  # MOMENTS, by item
    trends: Array  # TREND, by item
    stale: Record  # the heads to rebuild afterwards
    measure: Record  # MEASURE
    block: Array  # FIELDS × BLOCK floats
    partners: Array  # the block's other items, and then their slots in the row in hand
    epoch: int  # tells one repair from the next


@inline
def _follow(lists: Lists, upkeep: Upkeep, owner: int, item: int, old: float, new: float) -> None:
    before, after = (
        level_of(old * upkeep.trends[item].listed_lift),
        level_of(new * lists.lifts[item]),
    )
    move(lists.heads, upkeep.stale, upkeep.epoch, owner, item, before, after)


@inline
def store_pair(
    lists: Lists, upkeep: Upkeep, i: int, j: int, slot: int, out: float, back: float
) -> None:
    """Store s(i → j), which is at `slot` of row i, and s(j → i), and move each in its list."""
    logs, column = upkeep.measure.logs, lists.rows[j]
    old_out = write(lists.rows[i], slot, upkeep.moments[i], logs, out)
    old_back = write(column, table.find(column, i), upkeep.moments[j], logs, back)
    if upkeep.measure.incoming:
        old_out, out, old_back, back = old_back, back, old_out, out
    _follow(lists, upkeep, i, j, old_out, out)
    _follow(lists, upkeep, j, i, old_back, back)


@inline
def _compute(kind: int, blending: Blending, own: Side, b: Array, count: int) -> None:
    for n in range(min(count, BLOCK)):
        sums = (
            b[n],
            b[n + BLOCK],
            b[n + 2 * BLOCK],
            b[n + 3 * BLOCK],
            b[n + 4 * BLOCK],
            b[n + 5 * BLOCK],
        )
        at = n + SIDE
        other = Side(b[at], b[at + BLOCK], b[at + 2 * BLOCK], b[at + 3 * BLOCK], b[at + 4 * BLOCK])
        b[n + OUT], b[n + BACK] = similarity(kind, blending, sums, own, other, False)


@routine
def _repair_block(statistics: Statistics, lists: Lists, upkeep: Upkeep, i: int, count: int) -> None:
    block, kind, items = upkeep.block, upkeep.measure.kind, statistics.items
    blending, own = Blending(upkeep.measure.shrinkage, upkeep.measure.low), side_of(items[i])
    for n in range(count):
        j = upkeep.partners[n]
        sums, other = pair_sums(statistics.pairs, i, j), side_of(items[j])
        for field in range(6):
            block[n + field * BLOCK] = sums[field]
        for field in range(5):
            block[n + SIDE + field * BLOCK] = other[field]
    # A loop for each measure, since only a loop without branches is vectorised.
    if kind == BLEND:
        _compute(BLEND, blending, own, block, count)
    elif kind == PEARSON:
        _compute(PEARSON, blending, own, block, count)
    elif kind == COSINE:
        _compute(COSINE, blending, own, block, count)
    else:
        _compute(JACCARD, blending, own, block, count)
    for n in range(count):
        j, out, back = upkeep.partners[n], f32(block[n + OUT]), f32(block[n + BACK])
        if block[n] == 0:  # no co-rater is left
            out = back = VACANT
        else:
            if np.isnan(out):
                sums = pair_sums(statistics.pairs, i, j)
                out, back = similarity(kind, blending, sums, own, side_of(items[j]), True)
            out, back = out if out else ZERO, back if back else ZERO
        store_pair(lists, upkeep, i, j, upkeep.partners[n + BLOCK], out, back)


@kernel
def repair(statistics: Statistics, lists: Lists, upkeep: Upkeep, touched: Array, span: int) -> None:
    items = statistics.items
    for i in touched:
        prepare(upkeep.measure, items[i])
    for i in touched:
        row, count = lists.rows[i], 0
        for slot, value in enumerate(values_of(row)):
            if is_vacant(value):
                continue
            j = table.key_at(row, slot)
            if j < i and items[j].touched:
                continue  # the other item's turn covers this pair
            expect_pair(statistics.pairs, i, j)
            table.expect(lists.rows[j], i)
            upkeep.partners[count], upkeep.partners[count + BLOCK] = j, slot
            count += 1
            if count == BLOCK:
                _repair_block(statistics, lists, upkeep, i64(i), count)
                count = 0
        _repair_block(statistics, lists, upkeep, i64(i), count)
    for i in touched:
        items[i].touched = False
        upkeep.trends[i].listed_lift = lists.lifts[i]
        table.trim(lists.rows[i], span)

"""Recompute the row and the column of each item whose ratings changed."""

from typing import NamedTuple

from ..compiled import Array, Record, i64, inline, kernel, routine
from ..storage import table
from ..storage.rows import record
from .heads import Lists, level_of, move
from .matrix import VACANT, ZERO, is_vacant, values_of, write
from .measures import prepare, similarity
from .pairs import Statistics, pair_sums

# One pair of the row in hand. "Out" is the direction from that row's item, and "back" the other.
PAIR = record(
    ("item", "i4"), ("slot_out", "i4"), ("slot_back", "i4"), ("old_back", "f4"),
    ("out", "f4"), ("back", "f4"), ("e", "i8"), ("a", "i8"), ("b_own", "i8"), ("b_other", "i8"),
    ("d_own", "i8"), ("d_other", "i8"),
)  # fmt: skip
BLOCK = 256


class Upkeep(NamedTuple):
    moments: Array  # MOMENTS, by item
    stale: Record  # the heads to rebuild afterwards
    measure: Record  # MEASURE
    block: Array  # BLOCK of PAIR
    epoch: int  # tells one repair from the next


@inline
def _replace(
    lists: Lists, upkeep: Upkeep, i: int, j: int, slot: int, value: float, old: float, new: float
) -> None:
    """Store s(i → j), and move j in the list of i, whose order follows `old` and `new`."""
    write(lists.rows[i], slot, upkeep.moments[i], upkeep.measure.logs, value)
    trend = lists.trends[j]
    levels = level_of(old * trend.listed_lift), level_of(new * trend.lift)
    move(lists.heads, upkeep.stale, upkeep.epoch, i, j, levels[0], levels[1])


@inline
def store_pair(lists: Lists, upkeep: Upkeep, i: int, pair: Record) -> None:
    j, old_out = i64(pair.item), values_of(lists.rows[i])[pair.slot_out]
    mine, theirs = (old_out, pair.out), (pair.old_back, pair.back)
    if upkeep.measure.incoming:
        mine, theirs = theirs, mine
    _replace(lists, upkeep, i, j, pair.slot_out, pair.out, mine[0], mine[1])
    _replace(lists, upkeep, j, i, pair.slot_back, pair.back, theirs[0], theirs[1])


@routine
def _repair_block(statistics: Statistics, lists: Lists, upkeep: Upkeep, i: int, count: int) -> None:
    # Each of the first two loops misses the cache at every step. Short loops let misses overlap.
    block = upkeep.block[:count]
    for p in block:
        p.e, p.a, p.b_own, p.b_other, p.d_own, p.d_other = pair_sums(statistics.pairs, i, p.item)
    for p in block:
        p.slot_back = table.find(lists.rows[p.item], i)
        p.old_back = values_of(lists.rows[p.item])[p.slot_back]
    for p in block:
        p.out = p.back = VACANT
        if p.e:
            sums = (p.e, p.a, p.b_own, p.b_other, p.d_own, p.d_other)
            out, back = similarity(
                upkeep.measure, sums, statistics.items[i], statistics.items[p.item]
            )
            p.out, p.back = out if out else ZERO, back if back else ZERO
    for p in block:
        store_pair(lists, upkeep, i, p)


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
            upkeep.block[count].item, upkeep.block[count].slot_out = j, slot
            count += 1
            if count == BLOCK:
                _repair_block(statistics, lists, upkeep, i64(i), count)
                count = 0
        _repair_block(statistics, lists, upkeep, i64(i), count)
    for i in touched:
        items[i].touched = False
        lists.trends[i].listed_lift = lists.trends[i].lift
        table.trim(lists.rows[i], span)

"""Choose the items whose whole row and column are due, and compute those again."""

from ..compiled import i64, inline, routine, u64
from ..storage import table
from ..storage.rows import integers, push, release
from ..storage.table import AHEAD
from ..vectors import (
    LANES,
    counting,
    how_many,
    load_some,
    packed,
    store,
)
from . import block, popularity
from .block import BLOCK, Desk
from .heads import abandon
from .matrix import (
    are_filled,
    items_at,
    pick,
    values_of,
)
from .pairs import expect_pair, stored_sums
from .rewrite import pad, rewrite
from .upkeep import RELISTED, TOUCHED, UNCHANGED, Upkeep

# An entry stays at its level while its similarity falls. Relisting an item once this share of its
# ratings has changed keeps those levels close. A nudge lowers few, so that waits for all and more.
DRIFT, MORE = 1 / 4, 8


@inline
def _list_partners(upkeep: Upkeep, desk: Desk, i: int) -> int:
    """List an item's partners, but not the earlier ones that get a turn of their own."""
    row, count = upkeep.lists.rows[i], 0
    for slot in range(0, row.capacity, LANES):
        wanted, items = are_filled(load_some(values_of(row), slot)), items_at(row, slot)
        if upkeep.clock.turns > 1:
            wanted = wanted & ((items > i) | (pick(upkeep.states, row, slot) < TOUCHED))
        store(desk.partners, count, packed(items, wanted))
        store(desk.slots, count, packed(counting(slot), wanted))
        count += how_many(wanted)
    return count


@inline
def _gather(upkeep: Upkeep, desk: Desk, i: int, start: int, count: int) -> None:
    pairs = upkeep.statistics.pairs
    for n in range(count):
        j, coming = i64(desk.partners[u64(start + n)]), i64(desk.partners[u64(start + n + AHEAD)])
        table.expect(upkeep.lists.rows[u64(j)], i)
        if coming < i or pairs[u64(i)].hashed:
            expect_pair(pairs, i, coming)
        block.put(desk, n, stored_sums(pairs, i, j), j < i, upkeep.sides[u64(j)])


@routine
def recompute_touched(upkeep: Upkeep, desk: Desk) -> None:
    for item in integers(upkeep.marked):
        if upkeep.states[item] >= TOUCHED:
            count = _list_partners(upkeep, desk, i64(item))
            pad(desk, count)
            for start in range(0, count, BLOCK):
                end = min(start + BLOCK, count)
                _gather(upkeep, desk, i64(item), start, end - start)
                rewrite(upkeep, desk, i64(item), desk.partners[start:end], desk.slots[start:end])


@routine
def begin(upkeep: Upkeep) -> None:
    """Choose the items to relist."""
    upkeep.clock.epoch, upkeep.clock.turns = (upkeep.clock.epoch + 1) & 0xFFFF, 0
    for item in integers(upkeep.marked):
        raters = upkeep.statistics.items[item].raters
        allowed = DRIFT * raters if upkeep.states[item] == TOUCHED else raters + MORE
        drifted = upkeep.drifts[item] >= allowed
        if drifted or upkeep.lists.lifts[item] != upkeep.listed_lifts[item]:
            upkeep.states[item], upkeep.drifts[item] = RELISTED, 0
        if drifted:
            abandon(upkeep.lists, item)
        upkeep.clock.turns += upkeep.states[item] >= TOUCHED


@routine
def finish(upkeep: Upkeep) -> None:
    for item in integers(upkeep.marked):
        upkeep.states[item], upkeep.listed_lifts[item] = UNCHANGED, upkeep.lists.lifts[item]
        table.trim(upkeep.lists.rows[item], upkeep.clock.span)
        popularity.replay(upkeep.popular, upkeep.statistics.items, upkeep.names, i64(item))
        push(upkeep.changed, item)
    upkeep.clock.due = 0
    release(upkeep.marked)
    release(upkeep.lists.stale)

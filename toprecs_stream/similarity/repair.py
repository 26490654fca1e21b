"""Recompute the row and the column of each item whose ratings changed.

Pairs are taken a block at a time, in stages that are each one short loop: gather their statistics,
compute, store, and follow in the lists.
"""

from ..compiled import Array, i64, inline, routine, u64
from ..storage import table
from ..storage.rows import integers, prefetch, push, record, release
from ..storage.table import AHEAD
from ..vectors import (
    LANES,
    counting,
    full,
    gather,
    greatest_of,
    how_many,
    least_of,
    load,
    load_some,
    packed,
    store,
    where,
)
from . import block, heads, popularity
from .block import BACK, BLOCK, OLD_BACK, OLD_OUT, OUT, Desk
from .heads import FIRST_DEPTH, abandon, expect_head, level_of, levels_of
from .matrix import (
    account,
    are_filled,
    is_vacant,
    items_at,
    pick,
    values_of,
    widen,
)
from .pairs import expect_pair, stored_sums
from .upkeep import RELISTED, TOUCHED, UNCHANGED, Upkeep

HEAD_BYTES = heads.HEAD.itemsize
MOVE = record(("owner", "i4"), ("item", "i4"), ("level", "i4"))
# An entry stays at its level while its similarity falls. Relisting an item once this share of its
# ratings has changed keeps those levels close. One that is only nudged waits longer.
DRIFT, NUDGED_DRIFT = 1 / 4, 1 / 2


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
def pad(desk: Desk, count: int) -> None:
    """Repeat the last partner, for what looks ahead and for the last vector."""
    store(desk.partners, count, full(desk.partners[max(count - 1, 0)]))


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
def _store_block(upkeep: Upkeep, desk: Desk, i: int, partners: Array, slots: Array) -> None:
    rows, values, count = upkeep.lists.rows, desk.values, len(partners)
    own = values_of(rows[i])
    for n in range(count):
        j, slot = u64(partners[n]), u64(slots[n])
        column, at = values_of(rows[j]), u64(table.find(rows[j], i))
        values[n + OLD_OUT], values[n + OLD_BACK] = own[slot], column[at]
        own[slot], column[at] = values[n + OUT], values[n + BACK]
    logs = upkeep.measure.logs
    account(desk.moments, logs, values[OLD_OUT:], values[OUT : OUT + count])
    account(desk.moments, logs, values[OLD_BACK:], values[BACK : BACK + count])
    for n in range(count if upkeep.measure.by_row else 0):
        for owner, new, old in (
            (i, OUT + n, OLD_OUT + n),
            (i64(partners[n]), BACK + n, OLD_BACK + n),
        ):
            account(upkeep.row_moments[owner], logs, values[old:], values[new : new + 1])


@routine
def _count_block(upkeep: Upkeep, desk: Desk, i: int, partners: Array) -> None:
    """Keep the rows' sizes and extremes."""
    rows, extremes, values, count = upkeep.lists.rows, upkeep.extremes, desk.values, len(partners)
    least = greatest = full(values[OUT])
    for at in range(0, count, LANES):
        there, outs = counting(at) < count, load(values, OUT + at, LANES)
        least, greatest = (
            where(there, min(least, outs), least),
            where(there, max(greatest, outs), greatest),
        )
        olds = load(values, OLD_OUT + at, LANES)
        rows[i].size += how_many(there & are_filled(outs)) - how_many(there & are_filled(olds))
    widen(extremes[i], least_of(least))
    widen(extremes[i], greatest_of(greatest))
    for n in range(count):
        j, old, new = u64(partners[n]), values[n + OLD_BACK], values[n + BACK]
        widen(extremes[j], new)
        if is_vacant(old) | is_vacant(new):
            rows[j].size += i64(is_vacant(old)) - i64(is_vacant(new))


@inline
def _plan(
    upkeep: Upkeep, desk: Desk, planned: int, owner: int, item: int, old: float, new: float
) -> int:
    """Note the move that an entry needs, if any, and return how many are planned."""
    head = upkeep.lists.heads[u64(owner)]
    before = level_of(old * upkeep.listed_lifts[u64(item)])
    after = level_of(new * upkeep.lists.lifts[u64(item)])
    if max(before, after) <= head.floor:
        return planned
    if 0 < after <= before and upkeep.states[u64(item)] != RELISTED:
        return planned
    expect_head(head, FIRST_DEPTH)
    move = desk.moves[planned]
    move.owner, move.item, move.level = owner, item, after
    return planned + 1


@routine
def _follow_block(upkeep: Upkeep, desk: Desk, i: int, partners: Array) -> None:
    """Move the block's entries in the lists. Few need it, and vectors pick those out."""
    lists, values, count, planned = upkeep.lists, desk.values, len(partners), 0
    ours, theirs = (BACK, OUT) if upkeep.measure.incoming else (OUT, BACK)
    floor, lift, listed_lift = lists.heads[i].floor, lists.lifts[i], upkeep.listed_lifts[i]
    flagged = 0
    for at in range(0, count if floor != heads.STALE else 0, LANES):
        items = load(partners, at, LANES)
        before = load(values, ours + OLD_OUT + at, LANES) * gather(upkeep.listed_lifts, items)
        after = load(values, ours + at, LANES) * gather(lists.lifts, items)
        wanted = (levels_of(max(before, after)) > floor) & (counting(at) < count)
        store(desk.flagged, flagged, packed(counting(at), wanted))
        flagged += how_many(wanted)
    for n in desk.flagged[:flagged]:
        old, new = values[ours + OLD_OUT + n], values[ours + n]
        planned = _plan(upkeep, desk, planned, i, partners[n], old, new)
    flagged, lowest = 0, 0 if upkeep.states[i] == RELISTED else heads.STALE
    for at in range(0, count, LANES):
        before_level = levels_of(load(values, theirs + OLD_OUT + at, LANES) * listed_lift)
        after_level = levels_of(load(values, theirs + at, LANES) * lift)
        fell = (before_level > lowest) | ((after_level == 0) & (before_level > 0))
        wanted = ((after_level > before_level) | fell) & (counting(at) < count)
        store(desk.flagged, flagged, packed(counting(at), wanted))
        flagged += how_many(wanted)
    for n in desk.flagged[:flagged]:
        prefetch(i64(lists.heads.ctypes.data) + HEAD_BYTES * partners[n])
    for n in desk.flagged[:flagged]:
        old, new = values[theirs + OLD_OUT + n], values[theirs + n]
        planned = _plan(upkeep, desk, planned, partners[n], i, old, new)
    for move in desk.moves[:planned]:
        heads.move(lists, upkeep.clock.epoch, i64(move.owner), i64(move.item), i64(move.level))


@inline
def rewrite(upkeep: Upkeep, desk: Desk, i: int, partners: Array, slots: Array) -> None:
    """From the sums in the block to the matrix and the lists. `slots` are in the row of i."""
    block.compute(upkeep, desk, i, partners)
    _store_block(upkeep, desk, i, partners, slots)
    _count_block(upkeep, desk, i, partners)
    _follow_block(upkeep, desk, i, partners)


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
        allowed = DRIFT * raters if upkeep.states[item] == TOUCHED else raters + 8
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

"""Carry a block of pairs from their sums to the matrix, and follow them in the lists.

Each stage is one short loop over the block.
"""

from ..compiled import Array, i64, inline, routine, u64
from ..storage import table
from ..storage.rows import prefetch, record
from ..vectors import (
    LANES,
    counting,
    full,
    gather,
    greatest_of,
    how_many,
    least_of,
    load,
    packed,
    store,
    where,
)
from . import block, heads
from .block import BACK, OLD_BACK, OLD_OUT, OUT, Desk
from .heads import FIRST_DEPTH, expect_head, level_of, levels_of
from .matrix import (
    account,
    are_filled,
    is_vacant,
    values_of,
    widen,
)
from .upkeep import RELISTED, Upkeep

HEAD_BYTES = heads.HEAD.itemsize
MOVE = record(("owner", "i4"), ("item", "i4"), ("level", "i4"))


@inline
def pad(desk: Desk, count: int) -> None:
    """Repeat the last partner, for what looks ahead and for the last vector."""
    store(desk.partners, count, full(desk.partners[max(count - 1, 0)]))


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

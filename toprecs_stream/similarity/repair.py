"""Recompute the row and the column of each item whose ratings changed.

Pairs are taken a block at a time, in stages that are each one short loop: gather their statistics,
compute, store, and follow in the lists. A block is laid out field by field, `BLOCK` values to one.
"""

import numpy as np

from ..bundles import Bundle
from ..compiled import Array, Record, f64, i64, inline, routine, u64
from ..ratings.resolve import ROLES, STAYS
from ..storage import table
from ..storage.rows import integers, prefetch, push, record, release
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
from . import heads, popularity
from .heads import FIRST_DEPTH, Room, abandon, expect_head, level_of, levels_of
from .matrix import (
    AHEAD,
    VACANT,
    ZERO,
    account,
    are_filled,
    is_ours,
    is_vacant,
    items_at,
    pick,
    values_of,
    widen,
)
from .measures import BLEND, COSINE, JACCARD, PEARSON, Blending, Side, side_of, similarity
from .pairs import key_of, mirrored, pair_sums, sums_in
from .update import Batch, met_by
from .upkeep import NUDGED, RELISTED, TOUCHED, UNCHANGED, Upkeep

BLOCK = 128
HEAD_BYTES = heads.HEAD.itemsize
TURNS, STRIP = 32, 2048
OUT, BACK, OLD_OUT, OLD_BACK = range(0, 4 * BLOCK, BLOCK)  # s(i → j) and s(j → i)
MOVE = record(("owner", "i4"), ("item", "i4"), ("level", "i4"))
# An entry stays at its level while its similarity falls. Relisting an item once this share of its
# ratings has changed keeps those levels close. One that is only nudged waits longer.
DRIFT, NUDGED_DRIFT = 1 / 4, 1 / 2


class Desk(Bundle):
    """One thread's room."""

    partners: Array  # of the item in hand
    slots: Array  # theirs in its row
    turns: Array  # TURNS items
    sums: Array  # 6 × BLOCK integers
    sides: Array  # the partners', 4 × BLOCK floats
    values: Array  # 4 × BLOCK 32-bit floats
    flagged: Array  # BLOCK + LANES positions in the block
    moves: Array  # 2 × BLOCK of MOVE
    moments: Record  # this thread's part of the whole matrix's MOMENTS
    room: Room


@inline
def _list_partners(upkeep: Upkeep, desk: Desk, i: int, start: int, end: int, later: bool) -> int:
    """List, from some slots, the later items, or else the earlier ones that get no turn."""
    row, count = upkeep.lists.rows[i], 0
    if not row.hashed:
        start, end = (max(start, i // LANES * LANES), end) if later else (start, min(end, i))
    for slot in range(start, min(end, row.capacity), LANES):
        wanted, items = are_filled(load_some(values_of(row), slot)), items_at(row, slot)
        if later:
            wanted = wanted & (items > i)
        else:
            wanted = wanted & (items < i) & (pick(upkeep.states, row, slot) < TOUCHED)
        store(desk.partners, count, packed(items, wanted))
        store(desk.slots, count, packed(counting(slot), wanted))
        count += how_many(wanted)
    return count


@inline
def _gather(upkeep: Upkeep, desk: Desk, i: int, start: int, count: int, later: bool) -> None:
    pairs = upkeep.statistics.pairs
    for n in range(count):
        j, coming = i64(desk.partners[u64(start + n)]), i64(desk.partners[u64(start + n + AHEAD)])
        table.expect(upkeep.lists.rows[u64(j)], i)
        if later:
            if pairs[u64(i)].hashed:
                table.expect_cell(pairs[u64(i)], key_of(i, coming))
            sums = sums_in(pairs[u64(i)], key_of(i, j))
        else:
            table.expect_cell(pairs[u64(coming)], key_of(coming, i))
            sums = mirrored(sums_in(pairs[u64(j)], key_of(j, i)))
        for field in range(6):
            desk.sums[u64(n + field * BLOCK)] = sums[field]
        other = side_of(upkeep.sides[u64(j)])
        for field in range(4):
            desk.sides[u64(n + field * BLOCK)] = other[field]


@inline
def _as_stored(value: float, co_raters: float) -> float:
    return VACANT if co_raters == 0 else ZERO if value == 0 else value


@inline
def _compute(kind: int, blending: Blending, own: Side, desk: Desk, count: int) -> int:
    """Returns how many pairs need exact arithmetic."""
    b, c, values, unusual = desk.sums, desk.sides, desk.values, 0
    for n in range(min((count + 7) // 8 * 8, BLOCK)):
        sums = (
            f64(b[n]),
            f64(b[n + BLOCK]),
            f64(b[n + 2 * BLOCK]),
            f64(b[n + 3 * BLOCK]),
            f64(b[n + 4 * BLOCK]),
            f64(b[n + 5 * BLOCK]),
        )
        other = Side(c[n], c[n + BLOCK], c[n + 2 * BLOCK], c[n + 3 * BLOCK])
        out, back = similarity(kind, blending, sums, own, other, False)
        values[n + OUT], values[n + BACK] = _as_stored(out, sums[0]), _as_stored(back, sums[0])
        unusual += (n < count) & (sums[0] > 0) & (out != out)
    return unusual


@routine
def _compute_block(upkeep: Upkeep, desk: Desk, i: int, partners: Array) -> None:
    kind, sides, count = upkeep.measure.kind, upkeep.sides, len(partners)
    blending, own = Blending(upkeep.measure.shrinkage, upkeep.measure.low), side_of(sides[i])
    # A loop for each measure, since only a loop without branches is vectorised.
    if kind == BLEND:
        unusual = _compute(BLEND, blending, own, desk, count)
    elif kind == PEARSON:
        unusual = _compute(PEARSON, blending, own, desk, count)
    elif kind == COSINE:
        unusual = _compute(COSINE, blending, own, desk, count)
    else:
        unusual = _compute(JACCARD, blending, own, desk, count)
    for n in range(count if unusual else 0):
        if np.isnan(desk.values[n + OUT]):
            j = partners[n]
            sums = pair_sums(upkeep.statistics.pairs, i, j)
            out, back = similarity(kind, blending, sums, own, side_of(sides[j]), True)
            desk.values[n + OUT], desk.values[n + BACK] = _as_stored(out, 1), _as_stored(back, 1)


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


@routine
def _recompute_partners(
    upkeep: Upkeep, desk: Desk, i: int, count: int, later: bool, alone: bool
) -> None:
    for n in range(AHEAD):  # for what looks ahead, and for the last vector
        desk.partners[count + n] = desk.partners[max(count - 1, 0)]
    for first in range(0, count, BLOCK):
        last = min(first + BLOCK, count)
        partners = desk.partners[first:last]
        if later:
            _gather(upkeep, desk, i, first, last - first, True)
        else:
            _gather(upkeep, desk, i, first, last - first, False)
        _compute_block(upkeep, desk, i, partners)
        _store_block(upkeep, desk, i, partners, desk.slots[first:last])
        if alone:
            _count_block(upkeep, desk, i, partners)
            _follow_block(upkeep, desk, i, partners)


@routine
def _recompute_slots(upkeep: Upkeep, desk: Desk, i: int, start: int, end: int, alone: bool) -> None:
    for later in (False, True):
        if later or upkeep.clock.turns < upkeep.clock.span:
            count = _list_partners(upkeep, desk, i, start, end, later)
            _recompute_partners(upkeep, desk, i, count, later, alone)


@routine
def recompute_touched(upkeep: Upkeep, desk: Desk, part: int, parts: int) -> None:
    """Direct rows take turns over a strip of items, whose own rows then stay in the cache."""
    marked, rows, count, widest = integers(upkeep.marked), upkeep.lists.rows, 0, 0
    for n, item in enumerate(marked):
        if upkeep.states[item] >= TOUCHED and is_ours(item, part, parts):
            if rows[item].hashed or upkeep.clock.turns == 1:
                _recompute_slots(upkeep, desk, i64(item), 0, i64(rows[item].capacity), parts == 1)
            else:
                desk.turns[count], count, widest = item, count + 1, max(widest, rows[item].capacity)
        if count == TURNS or n + 1 == len(marked):
            for start in range(0, widest, STRIP):
                for turn in desk.turns[:count]:
                    _recompute_slots(upkeep, desk, i64(turn), start, start + STRIP, parts == 1)
            count = widest = 0


@routine
def recompute_nudged(upkeep: Upkeep, desk: Desk, batch: Batch, changes: Array) -> None:
    """Each nudged item's pairs with its changed raters' other items, unless those get a turn."""
    for change in changes:
        i, row = i64(change.item), upkeep.lists.rows[change.item]
        if change.group % ROLES == STAYS or upkeep.states[i] != NUDGED:
            continue
        for later in (False, True):
            count = 0
            for turn in range(2):
                for rated in batch.by_group[met_by(batch, change, turn)[0] :]:
                    j = i64(rated.item)
                    if j < 0:
                        break
                    if (j > i if later else j < i) and upkeep.states[u64(j)] < TOUCHED:
                        table.expect(row, j)
                        desk.partners[u64(count)], count = j, count + 1
            for n in range(count):
                desk.slots[n] = table.find(row, desk.partners[n])
            _recompute_partners(upkeep, desk, i, count, later, True)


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
    release(upkeep.marked)
    release(upkeep.lists.stale)

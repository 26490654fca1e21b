"""Recompute the row and the column of each item whose ratings changed.

Pairs are taken a block at a time, in stages that are each one short loop: gather their statistics,
compute, store, and follow in the lists. A block is laid out field by field, `BLOCK` values to one.
"""

import numpy as np

from ..bundles import Bundle
from ..compiled import Array, Record, f64, i64, inline, routine, u64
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
from .measures import BLEND, COSINE, JACCARD, PEARSON, Blending, Side, prepare, side_of, similarity
from .pairs import key_of, mirrored, pair_sums, sums_in
from .upkeep import RELISTED, UNTOUCHED, Upkeep

BLOCK = 128
HEAD_BYTES = heads.HEAD.itemsize
TURNS, STRIP = 32, 2048
INPUTS = 11  # a pair's six sums, and then the words of the other item's ITEM
OUT, BACK, OLD_OUT, OLD_BACK = range(0, 4 * BLOCK, BLOCK)  # s(i → j) and s(j → i)
MOVE = record(("owner", "i4"), ("item", "i4"), ("level", "i4"))
# An entry stays at its level while its similarity falls. Relisting an item once this share of its
# ratings has changed keeps those levels close.
DRIFT = 1 / 8


class Desk(Bundle):
    """One thread's room."""

    partners: Array  # of the item in hand
    slots: Array  # theirs in its row
    turns: Array  # TURNS items
    inputs: Array  # INPUTS × BLOCK words
    values: Array  # 4 × BLOCK 32-bit floats
    flagged: Array  # BLOCK + LANES positions in the block
    moves: Array  # 2 × BLOCK of MOVE
    moments: Record  # this thread's part of the whole matrix's MOMENTS
    room: Room


@inline
def _list_partners(upkeep: Upkeep, desk: Desk, i: int, start: int, end: int, later: bool) -> int:
    """List, from some slots, those with a later number or else the earlier ones that get no turn."""
    row, count = upkeep.lists.rows[i], 0
    if not row.hashed:
        start, end = (max(start, i // LANES * LANES), end) if later else (start, min(end, i))
    for slot in range(start, min(end, row.capacity), LANES):
        wanted, items = are_filled(load_some(values_of(row), slot)), items_at(row, slot)
        if later:
            wanted = wanted & (items > i)
        else:
            wanted = wanted & (items < i) & (pick(upkeep.states, row, slot) == UNTOUCHED)
        store(desk.partners, count, packed(items, wanted))
        store(desk.slots, count, packed(counting(slot), wanted))
        count += how_many(wanted)
    for n in range(AHEAD):  # for what looks ahead, and for the last vector
        desk.partners[count + n] = desk.partners[max(count - 1, 0)]
    return count


@inline
def _gather(upkeep: Upkeep, desk: Desk, i: int, start: int, count: int, later: bool) -> None:
    pairs, items, inputs = upkeep.statistics.pairs, upkeep.statistics.items, desk.inputs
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
            inputs[u64(n + field * BLOCK)] = sums[field]
        other = items[u64(j)]
        inputs[n + 6 * BLOCK], inputs[n + 7 * BLOCK] = other.raters, other.total
        inputs[n + 8 * BLOCK] = other.squares
        inputs[n + 9 * BLOCK] = np.float64(other.as_rated).view(np.int64)
        inputs[n + 10 * BLOCK] = np.float64(other.as_candidate).view(np.int64)


@inline
def _as_stored(value: float, co_raters: float) -> float:
    return VACANT if co_raters == 0 else ZERO if value == 0 else value


@inline
def _compute(kind: int, blending: Blending, own: Side, desk: Desk, count: int) -> int:
    """Returns how many pairs need exact arithmetic."""
    b, values, unusual = desk.inputs, desk.values, 0
    for n in range(min((count + 7) // 8 * 8, BLOCK)):
        sums = (
            f64(b[n]),
            f64(b[n + BLOCK]),
            f64(b[n + 2 * BLOCK]),
            f64(b[n + 3 * BLOCK]),
            f64(b[n + 4 * BLOCK]),
            f64(b[n + 5 * BLOCK]),
        )
        other = Side(
            f64(b[n + 6 * BLOCK]),
            f64(b[n + 7 * BLOCK]),
            f64(b[n + 8 * BLOCK]),
            np.int64(b[n + 9 * BLOCK]).view(np.float64),
            np.int64(b[n + 10 * BLOCK]).view(np.float64),
        )
        out, back = similarity(kind, blending, sums, own, other, False)
        values[n + OUT], values[n + BACK] = _as_stored(out, sums[0]), _as_stored(back, sums[0])
        unusual += (n < count) & (sums[0] > 0) & (out != out)
    return unusual


@routine
def _compute_block(upkeep: Upkeep, desk: Desk, i: int, partners: Array) -> None:
    kind, items, count = upkeep.measure.kind, upkeep.statistics.items, len(partners)
    blending, own = Blending(upkeep.measure.shrinkage, upkeep.measure.low), side_of(items[i])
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
            out, back = similarity(kind, blending, sums, own, side_of(items[j]), True)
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
        rows[i].size -= how_many(there) - how_many(there & are_filled(outs))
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
def _recompute_slots(upkeep: Upkeep, desk: Desk, i: int, start: int, end: int, alone: bool) -> None:
    for later in (False, True):
        if not later and upkeep.touched.size == upkeep.clock.span:
            continue
        count = _list_partners(upkeep, desk, i, start, end, later)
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
def recompute(upkeep: Upkeep, desk: Desk, part: int, parts: int) -> None:
    """Direct rows take turns over a strip of items, whose own rows then stay in the cache."""
    touched, rows, count, widest = integers(upkeep.touched), upkeep.lists.rows, 0, 0
    for n, item in enumerate(touched):
        if is_ours(item, part, parts):
            if rows[item].hashed or len(touched) == 1:
                _recompute_slots(upkeep, desk, i64(item), 0, i64(rows[item].capacity), parts == 1)
            else:
                desk.turns[count], count, widest = item, count + 1, max(widest, rows[item].capacity)
        if count == TURNS or n + 1 == len(touched):
            for start in range(0, widest, STRIP):
                for turn in desk.turns[:count]:
                    _recompute_slots(upkeep, desk, i64(turn), start, start + STRIP, parts == 1)
            count = widest = 0


@routine
def begin(upkeep: Upkeep) -> None:
    """Prepare the touched items, and choose those to relist."""
    upkeep.clock.epoch = (upkeep.clock.epoch + 1) & 0xFFFF
    for item in integers(upkeep.touched):
        own = upkeep.statistics.items[item]
        prepare(upkeep.measure, own)
        drifted = upkeep.drifts[item] >= DRIFT * own.raters
        if drifted or upkeep.lists.lifts[item] != upkeep.listed_lifts[item]:
            upkeep.states[item], upkeep.drifts[item] = RELISTED, 0
        if drifted:
            abandon(upkeep.lists, item)


@routine
def finish(upkeep: Upkeep) -> None:
    for item in integers(upkeep.touched):
        upkeep.states[item], upkeep.listed_lifts[item] = UNTOUCHED, upkeep.lists.lifts[item]
        table.trim(upkeep.lists.rows[item], upkeep.clock.span)
        popularity.replay(upkeep.popular, upkeep.statistics.items, upkeep.names, i64(item))
        push(upkeep.changed, item)
    release(upkeep.touched)
    release(upkeep.lists.stale)

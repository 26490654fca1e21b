"""Apply changed ratings to the statistics, a row at a time, so that each row is fetched once.

One event and a backlog take the same steps. Threads can share the rows.
"""

import numpy as np

from ..bundles import Bundle
from ..compiled import Array, Record, f64, i64, inline, routine, u64
from ..ratings.resolve import ENTERS, LEAVES, ROLES, STAYS
from ..storage import table
from ..storage.rows import record, resize, view
from ..vectors import convert, load, store, vector_of
from . import pairs
from .matrix import AHEAD, Fresh, is_ours
from .measures import prepare
from .pairs import NARROW, SUMS, Statistics, key_of
from .upkeep import NUDGED, TOUCHED, Upkeep, mark

RATED = record(("item", "i4"), ("value", "f4"))
# An item's increments are its six sums and then how often it was met, in one line of the cache.
# They are floats, for the speed of their products, and whole while they are below 2⁵³.
INCREMENTS, MET = 8, 6


class Bench(Bundle):
    """One thread's room."""

    increments: Array  # by item; zero between rows
    partners: Array
    fresh: Fresh


class Batch(Bundle):
    """Room to arrange the changes. A group is one user's ratings in one role."""

    spare: Array  # CHANGE
    starts: Array  # where each group begins in `by_group`
    by_group: Array  # RATED: each group from its last item to its first, and then item −1


@routine
def _sort_by_digit(source: Array, target: Array, starts: Array, shift: int) -> None:
    for digit in range(len(starts)):
        starts[digit] = 0
    for change in source:
        starts[u64(change.item >> shift & len(starts) - 1)] += 1
    at = 0
    for digit in range(len(starts)):
        at, starts[digit] = at + starts[digit], at
    for change in source:
        digit = u64(change.item >> shift & len(starts) - 1)
        target[u64(starts[digit])] = change
        starts[digit] += 1


@routine
def arrange(upkeep: Upkeep, bench: Bench, batch: Batch, changes: Array, users: int) -> None:
    """Sort the changes by item, fill the groups, and update the items' own sums."""
    bits, starts = 1, batch.starts[: ROLES * users + 1]
    while 1 << 2 * bits < upkeep.clock.span:
        bits += 1
    _sort_by_digit(changes, batch.spare, bench.partners[: 1 << bits], 0)
    _sort_by_digit(batch.spare[: len(changes)], changes, bench.partners[: 1 << bits], bits)
    for group in range(len(starts)):
        starts[group] = 0
    for change in changes:
        starts[change.group] += 1
    end = -1
    for group in range(len(starts)):
        end = starts[group] = end + 1 + starts[group]
        batch.by_group[end].item = -1
    for change in changes:
        starts[change.group] -= 1
        rated, role = batch.by_group[starts[change.group]], change.group % ROLES
        rated.item, rated.value = change.item, change.value
        if role != STAYS:
            own, sign = upkeep.statistics.items[change.item], 1 if role == ENTERS else -1
            own.raters += sign
            own.total += sign * change.value
            own.squares += sign * change.value * change.value
            upkeep.drifts[change.item] += 1


@routine
def mark_items(upkeep: Upkeep, batch: Batch, changes: Array, may_nudge: bool) -> None:
    """Update the changed items' sides, and decide how much of each to compute again."""
    met = 0  # at least as many as the item's changed pairs, and 1
    for n, change in enumerate(changes):
        item, role = i64(change.item), change.group % ROLES
        if role != STAYS:
            met += batch.starts[change.group - role + ROLES] - batch.starts[change.group - role]
        if met and (n + 1 == len(changes) or changes[n + 1].item != item):
            moved = prepare(upkeep.measure, upkeep.statistics.items[item], upkeep.sides[item])
            is_slight = may_nudge and not moved and 2 * met < upkeep.lists.rows[item].size
            mark(upkeep, item, NUDGED if is_slight else TOUCHED)
            met = 0


@inline
def met_by(batch: Batch, change: Record, turn: int) -> tuple[int, float]:
    """Where each of the two groups starts whose co-ratings with this one change, and the sign.

    Two ratings that both stay are already counted. One that enters never met one that leaves.
    """
    role = change.group % ROLES
    if role == STAYS:
        met, sign = (ENTERS, 1.0) if turn == 0 else (LEAVES, -1.0)
    else:
        met, sign = STAYS if turn == 0 else role, 1.0 if role == ENTERS else -1.0
    return batch.starts[change.group - role + met], sign


@inline
def _accumulate(bench: Bench, batch: Batch, change: Record, turn: int) -> int:
    """Add or remove one rating's co-ratings with a group's later items. Returns how many."""
    start, sign = met_by(batch, change, turn)
    item, own, at = change.item, sign * change.value, u64(start)
    if batch.by_group[at].item <= item:
        return 0
    constant = vector_of((sign, 0.0, own, 0.0, own * change.value, 0.0, 1.0, 0.0))
    linear = vector_of((0.0, own, 0.0, sign, 0.0, 0.0, 0.0, 0.0))
    square = vector_of((0.0, 0.0, 0.0, 0.0, 0.0, sign, 0.0, 0.0))
    while batch.by_group[at].item > item:
        cell, other = INCREMENTS * batch.by_group[at].item, f64(batch.by_group[at].value)
        added = constant + (linear + square * other) * other
        store(bench.increments, cell, load(bench.increments, cell, INCREMENTS) + added)
        at += u64(1)
    return i64(at) - start


@inline
def _gather_row(bench: Bench, batch: Batch, changes: Array, span: int) -> int:
    """Sum the increments that one item's changes make, and list its partners. Returns how many."""
    item, work, count = changes[0].item, 0, 0
    for change in changes:
        for turn in range(2):
            work += _accumulate(bench, batch, change, turn)
    if 2 * work > span - item:  # quicker to look at every later item than to retrace the work
        for other in range(item + 1, span):
            bench.partners[u64(count)] = other
            count += bench.increments[u64(INCREMENTS * other + MET)] > 0
    elif work:
        for change in changes:
            for turn in range(2):
                for rated in batch.by_group[met_by(batch, change, turn)[0] :]:
                    if rated.item <= item:
                        break
                    met = u64(INCREMENTS * rated.item + MET)
                    bench.partners[u64(count)] = rated.item
                    count += bench.increments[met] > 0
                    bench.increments[met] = 0
    return count


@inline
def _store_row(statistics: Statistics, bench: Bench, item: int, partners: int, span: int) -> None:
    row, keys, fresh, queue = statistics.pairs[item], key_of(item, span), 0, bench.fresh.pairs
    if partners > row.size:
        table.make_room(row, partners - row.size, keys, NARROW)
    if queue.size + partners + 2 > queue.capacity:
        resize(queue, 2 * queue.capacity + partners + 2, 4)
    run = view(queue.address + 4 * queue.size, partners + 2, np.int32)
    zeros = vector_of((0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0))
    for n in range(partners):
        other = i64(bench.partners[u64(n)])
        table.expect_cell(row, key_of(item, bench.partners[u64(min(n + AHEAD, partners - 1))]))
        increments = convert(load(bench.increments, INCREMENTS * other, SUMS), np.int64)
        store(bench.increments, INCREMENTS * other, zeros)
        is_new = pairs.add(row, key_of(item, other), keys, increments)
        run[u64(2 + fresh)] = other
        fresh += is_new
    if fresh:
        run[0], run[1] = item, fresh
        queue.size += 2 + fresh
        bench.fresh.arrivals[item] += fresh
        for other in run[2 : 2 + fresh]:
            bench.fresh.arrivals[u64(other)] += 1
    if row.size * 32 < row.capacity:
        table.trim(row, keys)


@routine
def update_rows(
    upkeep: Upkeep, bench: Bench, batch: Batch, changes: Array, part: int, parts: int
) -> None:
    statistics, span, start = upkeep.statistics, upkeep.clock.span, 0
    for end in range(1, len(changes) + 1):
        item = i64(changes[start].item)
        if end < len(changes) and changes[end].item == item:
            continue
        # After one event each row has one change, and its one cell is far from the last row's.
        coming = changes[min(end + AHEAD, len(changes) - 1)]
        other = batch.by_group[met_by(batch, coming, 0)[0]].item
        if parts == 1 and other > coming.item:
            table.expect_cell(statistics.pairs[coming.item], key_of(coming.item, other))
        if is_ours(item, part, parts):
            partners = _gather_row(bench, batch, changes[start:end], span)
            if partners:
                _store_row(statistics, bench, item, partners, span)
        start = end

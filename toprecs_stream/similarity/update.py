"""Apply many changed ratings to the sums, a row at a time, so that each row is fetched once."""

import numpy as np

from ..bundles import Bundle
from ..compiled import Array, Record, f64, i64, inline, kernel, routine, u64
from ..ratings.resolve import ENTERS, LEAVES, ROLES, STAYS
from ..storage import table
from ..storage.ranking import to_starts
from ..storage.rows import aligned_zeros, prefetch, record
from ..storage.table import AHEAD
from ..threads import is_ours, side_by_side
from ..vectors import convert, load, store, vector_of
from . import pairs
from .pairs import SHORT, SUMS, key_of, other_of

RATED = record(("item", "i4"), ("value", "f4"))
# The changes to a cell are its six sums and then how often it was met, in one line of the cache.
# They are floats, for the speed of their products, and whole while they are below 2⁵³.
INCREMENTS, MET = 8, 6


class Bench(Bundle):
    """One thread's room."""

    increments: Array  # by item; zero between rows
    partners: Array  # of the item in hand, as keys of its row
    slots: Array  # theirs in that row


class Batch(Bundle):
    """The changes again, by group. A group is one user's ratings in one role."""

    starts: Array  # where each group begins in `by_group`
    by_group: Array  # RATED: each group from its last item to its first, and then item −1


@routine
def _sort_by_digit(source: Array, target: Array, starts: Array, shift: int) -> None:
    for digit in range(len(starts)):
        starts[digit] = 0
    for change in source:
        starts[u64(change.item >> shift & len(starts) - 1)] += 1
    to_starts(starts)
    for change in source:
        digit = u64(change.item >> shift & len(starts) - 1)
        target[u64(starts[digit])] = change
        starts[digit] += 1


@kernel
def _arrange(batch: Batch, changes: Array, spare: Array, digits: Array, bits: int) -> None:
    """Sort the changes by item, and fill the groups."""
    _sort_by_digit(changes, spare, digits, 0)
    _sort_by_digit(spare, changes, digits, bits)
    starts = batch.starts
    for change in changes:
        starts[change.group] += 1
    end = -1
    for group in range(len(starts)):
        end = starts[group] = end + 1 + starts[group]
        batch.by_group[end].item = -1
    for change in changes:
        starts[change.group] -= 1
        rated = batch.by_group[starts[change.group]]
        rated.item, rated.value = change.item, change.value


@inline
def _met_by(batch: Batch, change: Record, turn: int) -> tuple[int, float]:
    """Where each of the two groups starts whose co-ratings with this one change, and the sign."""
    role = change.group % ROLES
    if role == STAYS:
        met, sign = (ENTERS, 1.0) if turn == 0 else (LEAVES, -1.0)
    else:
        met, sign = STAYS if turn == 0 else role, 1.0 if role == ENTERS else -1.0
    return batch.starts[change.group - role + met], sign


@inline
def _accumulate(bench: Bench, batch: Batch, change: Record, turn: int) -> int:
    """Add or remove one rating's co-ratings with a group's later items. Returns how many."""
    start, sign = _met_by(batch, change, turn)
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
            bench.partners[u64(count)] = key_of(item, other)
            count += bench.increments[u64(INCREMENTS * other + MET)] > 0
    elif work:
        for change in changes:
            for turn in range(2):
                for rated in batch.by_group[_met_by(batch, change, turn)[0] :]:
                    if rated.item <= item:
                        break
                    met = u64(INCREMENTS * rated.item + MET)
                    bench.partners[u64(count)] = key_of(item, rated.item)
                    count += bench.increments[met] > 0
                    bench.increments[met] = 0
    return count


@inline
def _store_row(row: Record, bench: Bench, item: int, partners: int, span: int) -> None:
    keys, slots = bench.partners[:partners], bench.slots
    zeros = vector_of((0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0))
    increments = bench.increments[INCREMENTS * other_of(item, 0) :]
    table.claim_all(row, keys, slots, key_of(item, span), SHORT)
    for n, key in enumerate(keys):
        prefetch(row.address + 4 * row.width * slots[u64(min(n + AHEAD, partners - 1))] + 8)
        pairs.add(row, slots[n], convert(load(increments, INCREMENTS * key, SUMS), np.int64))
        store(increments, INCREMENTS * key, zeros)
    table.trim(row, key_of(item, span))


@kernel
def _update_rows(
    rows: Array, span: int, bench: Bench, batch: Batch, changes: Array, part: int, parts: int
) -> None:
    start = 0
    for end in range(1, len(changes) + 1):
        item = i64(changes[start].item)
        if end < len(changes) and changes[end].item == item:
            continue
        if is_ours(item, part, parts):
            partners = _gather_row(bench, batch, changes[start:end], span)
            if partners:
                _store_row(rows[item], bench, item, partners, span)
        start = end


def update_sums(rows: Array, span: int, changes: Array, users: int, threads: int) -> None:
    """Apply these users' changes, which this reorders, to the rows of sums."""
    groups = ROLES * users + 1
    batch = Batch(np.zeros(groups, np.int32), np.empty(len(changes) + groups, RATED))
    bits = (span.bit_length() + 1) // 2
    _arrange(batch, changes, np.empty_like(changes), np.empty(1 << bits, np.int32), bits)

    def update(part: int) -> None:
        partners, slots = np.empty((2, span + 1), np.int32)
        bench = Bench(aligned_zeros(INCREMENTS * span, np.float64), partners, slots)
        _update_rows(rows, span, bench, batch, changes, part, threads)

    side_by_side(update, threads)

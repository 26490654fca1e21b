"""The sufficient statistics of Eq. 10, as exact integers, updated in place.

A co-rated pair has one cell, in the row of the item with the smaller number. A row's cells are
32-bit until one of its sums outgrows that, and 64-bit from then on.
"""

from typing import NamedTuple

import numpy as np

from ..compiled import Array, Record, i64, inline, kernel, routine, u64, viewer
from ..ratings.resolve import ENTERS, LEAVES, ROLES, STAYS
from ..storage import table
from ..storage.ranking import put, sort
from ..storage.rows import push, record, view
from .matrix import AHEAD

# A cell. "Own" is the item that owns the row. All sums are over the pair's co-raters.
CO_RATERS = 0  # E
PRODUCT = 1  # A
OWN_SUM, OTHER_SUM = 2, 3  # B
OWN_SQUARES, OTHER_SQUARES = 4, 5  # D
NARROW, WIDE = 6, 12  # a cell's width in words

# Over all of an item's raters. The paper's mean C is `total / raters`. `as_rated` and
# `as_candidate` are the factors of `blend` that depend on this item alone.
ITEM = record(
    ("raters", "i8"), ("total", "i8"), ("squares", "i8"), ("as_rated", "f8"),
    ("as_candidate", "f8"), ("touched", "?"),
)  # fmt: skip
RATED = record(("item", "i4"), ("value", "i4"))
GROUP = record(("start", "i4"), ("end", "i4"))


class Statistics(NamedTuple):
    items: Array  # ITEM
    pairs: Array  # TABLE of cells, keyed by `_key`
    fresh: Record  # the new pairs, for `matrix.link`
    arrivals: Array  # how many of those each item has
    touched: Record  # the items whose ratings have changed since the last repair


class Bench(NamedTuple):
    """Room to work in. The first three are by item, and zero between calls."""

    sums: Array  # one row's increments, NARROW to an item
    pending: Array  # whether an item has increments
    ends: Array  # where an item's changes end in `by_item`
    partners: Array  # the items that have increments
    ranks: Array


class Batch(NamedTuple):
    """The changes of some users, and room to arrange them."""

    changes: Array  # CHANGE
    by_item: Array  # CHANGE
    groups: Array  # GROUP: the part of `by_group` that is filled so far; zero to begin with
    by_group: Array  # RATED


@inline
def _key(own: int, other: int) -> int:
    return other - own - 1


@viewer
def _narrow(row: Record, slot: int) -> Array:
    return view(row.address + 4 * NARROW * slot, NARROW, np.int32)


@viewer
def _wide(row: Record, slot: int) -> Array:
    return view(row.address + 4 * WIDE * slot, NARROW, np.int64)


@inline
def _cell(row: Record, slot: int) -> tuple[int, ...]:
    if slot < 0:
        return 0, 0, 0, 0, 0, 0
    if row.width == WIDE:
        w = _wide(row, slot)
        return w[0], w[1], w[2], w[3], w[4], w[5]
    n = _narrow(row, slot)
    return (
        i64(n[0]),
        i64(n[1]),
        i64(n[2]),
        i64(n[3]),
        i64(n[4]),
        i64(n[5]),
    )


@inline
def expect_pair(pairs: Array, i: int, j: int) -> None:
    table.expect(pairs[min(i, j)], _key(min(i, j), max(i, j)))


@inline
def pair_sums(pairs: Array, i: int, j: int) -> tuple[int, ...]:
    """The cell of two different items, with i as "own"."""
    row = pairs[min(i, j)]
    cell = _cell(row, table.find(row, _key(min(i, j), max(i, j))))
    return cell if i < j else (cell[0], cell[1], cell[3], cell[2], cell[5], cell[4])


@inline
def _accumulate(sums: Array, batch: Batch, group: int, value: int, sign: int) -> None:
    """Add (or, with a sign of −1, remove) the co-ratings of one rating with a group's."""
    own, own_square = sign * value, sign * value * value
    for at in range(batch.groups[group].start, batch.groups[group].end):
        item, other = batch.by_group[u64(at)].item, i64(batch.by_group[u64(at)].value)
        cell = view(sums.ctypes.data + u64(8 * NARROW * item), NARROW, np.int64)
        cell[CO_RATERS] += sign
        cell[PRODUCT] += own * other
        cell[OWN_SUM] += own
        cell[OTHER_SUM] += sign * other
        cell[OWN_SQUARES] += own_square
        cell[OTHER_SQUARES] += sign * other * other


@inline
def _met_by(role: int, turn: int) -> tuple[int, int]:
    """The two roles that a rating's co-ratings change with, and the sign of each change.

    Two ratings that both stay are already counted. One that enters never met one that leaves.
    """
    if role == STAYS:
        return (ENTERS, 1) if turn == 0 else (LEAVES, -1)
    return STAYS if turn == 0 else role, 1 if role == ENTERS else -1


@inline
def _gather_row(bench: Bench, batch: Batch, item: int, start: int, end: int) -> int:
    """Sum one row's increments, and list its partners. Returns how many there are."""
    work = 0
    for change in batch.by_item[start:end]:
        role = change.group % ROLES
        for turn in range(2):
            met, sign = _met_by(role, turn)
            group = change.group - role + met
            _accumulate(bench.sums, batch, group, change.value, sign)
            work += batch.groups[group].end - batch.groups[group].start
    count, span = 0, len(bench.pending)
    if 2 * work > span - item:  # quicker to look at every later item than to retrace the work
        for other in range(item + 1, span):
            bits = 0
            for field in range(NARROW):
                bits |= bench.sums[u64(NARROW * other + field)]
            bench.partners[count] = other
            count += bits != 0
        return count
    for change in batch.by_item[start:end]:
        role = change.group % ROLES
        for turn in range(2):
            filled = batch.groups[change.group - role + _met_by(role, turn)[0]]
            for other in batch.by_group[filled.start : filled.end]:
                bench.partners[count] = other.item
                count += not bench.pending[other.item]
                bench.pending[other.item] = True
    return count


@inline
def _store_row(statistics: Statistics, bench: Bench, item: int, partners: int) -> None:
    row, span, fresh = statistics.pairs[item], _key(item, len(bench.pending)), 0
    if partners > row.size:
        table.make_room(row, partners - row.size, span, NARROW)
    for n in range(partners):
        other = bench.partners[n]
        table.expect(row, _key(item, bench.partners[min(n + AHEAD, partners - 1)]))
        bench.pending[other] = False
        slot = table.claim(row, _key(item, other), span, NARROW)
        old = _cell(row, slot)
        new = bench.sums[NARROW * other : NARROW * other + NARROW]
        for field in range(NARROW):
            new[field] += old[field]
        # No sum of a cell exceeds the greatest of these three.
        if row.width == NARROW and (new[CO_RATERS] | new[OWN_SQUARES] | new[OTHER_SQUARES]) >> 31:
            table.rebuild(row, 1, span, WIDE)
            slot = table.claim(row, _key(item, other), span, WIDE)
        row.size += (new[CO_RATERS] != 0) - (old[CO_RATERS] != 0)
        if old[CO_RATERS] == 0:
            push(statistics.fresh, other)
            statistics.arrivals[other] += 1
            fresh += 1
        for field in range(NARROW):
            if row.width == WIDE:
                _wide(row, slot)[field] = new[field]
            else:
                _narrow(row, slot)[field] = new[field]
            new[field] = 0
    if fresh:
        push(statistics.fresh, ~item)
        statistics.arrivals[item] += fresh
    if row.size * 32 < row.capacity:
        table.trim(row, span)


@routine
def _arrange(names: Array, bench: Bench, batch: Batch) -> int:
    """Sort the changes by item, last item first. Returns how many items `bench.ranks` lists."""
    count, span = 0, len(bench.pending)
    for change in batch.changes:
        put(bench.ranks[count], float(change.item), change.item, 0)
        count += bench.ends[change.item] == 0
        bench.ends[change.item] += 1
        batch.groups[change.group].end += 1
    if 64 * count < span:
        sort(names, bench.ranks, count)
    else:
        count = 0
        for item in range(span - 1, -1, -1):
            bench.ranks[count].item = item
            count += bench.ends[item] != 0
    at = 0
    for rank in bench.ranks[:count]:
        at, bench.ends[rank.item] = at + bench.ends[rank.item], at
    at = 0
    for group in batch.groups:
        at, group.start, group.end = at + group.end, at, at
    for change in batch.changes:
        batch.by_item[bench.ends[change.item]] = change
        bench.ends[change.item] += 1
    return count


@kernel
def update(statistics: Statistics, names: Array, bench: Bench, batch: Batch) -> None:
    """Apply changes of ratings, a row at a time, so that each row is fetched once.

    Rows are taken from the last item to the first, and a rating joins its group only after its own
    row is done. A group therefore holds just the later items, whose cells the row in hand owns.
    """
    start = 0
    for rank in bench.ranks[: _arrange(names, bench, batch)]:
        item, end = i64(rank.item), i64(bench.ends[rank.item])
        bench.ends[item] = 0
        partners = _gather_row(bench, batch, item, start, end)
        if partners:
            _store_row(statistics, bench, item, partners)
        own = statistics.items[item]
        for change in batch.by_item[start:end]:
            group, role = batch.groups[change.group], change.group % ROLES
            batch.by_group[group.end].item = item
            batch.by_group[group.end].value = change.value
            group.end += 1
            if role != STAYS:
                sign = 1 if role == ENTERS else -1
                own.raters += sign
                own.total += sign * change.value
                own.squares += sign * change.value * change.value
                if not own.touched:
                    own.touched = True
                    push(statistics.touched, item)
        start = end

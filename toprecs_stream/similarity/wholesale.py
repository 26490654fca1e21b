"""Write the whole matrix afresh from the sums, which after a large batch beats repairing it.

Threads share the rows, and all must end a step before any begins the next. A pair's similarities go
to two rows, and the second may be another thread's. So until the step HASH, a hashed row is a plain
run of ARRIVALs, in which each thread has a stretch of its own.
"""

import numpy as np

from ..bundles import Bundle
from ..compiled import Array, Record, i64, inline, kernel, routine, u64
from ..storage import table
from ..storage.rows import aligned_zeros, prefetch, record, view
from ..storage.table import AHEAD
from ..threads import is_ours, side_by_side
from ..vectors import LANES, full, load, store
from . import block
from .block import BACK, BLOCK, OLD_OUT, OUT, Desk
from .matrix import account, values_of
from .pairs import other_of, sums_at
from .upkeep import Upkeep

COUNT, LAY_OUT, FILL, HASH = range(4)
ARRIVAL = record(("value", "f4"), ("item", "i4"))
ARRIVAL_BYTES = ARRIVAL.itemsize


class Share(Bundle):
    """One thread's part of the work. The arrays are by row."""

    upkeep: Upkeep
    desk: Desk
    counts: Array  # how many similarities it has for each; and then the start of its stretch
    sizes: Array  # how many all threads have
    places: Array  # the address for the next one, plus 1 if the row is hashed
    held: Array  # for a direct row, those from `LANES` items, which go to it in one visit
    direct: Array  # the direct rows, the last first


@inline
def _list_partners(row: Record, desk: Desk, i: int) -> int:
    """List the partners that have a cell in an item's row of sums, and those cells' slots."""
    width, count = u64(row.width), 0
    words, keys = view(row.address, row.capacity * row.width, np.int32), table.keys_of(row)
    for slot in range(row.capacity):
        desk.slots[u64(count)] = slot
        count += words[u64(slot) * width] != 0
    if row.hashed:
        for n in range(count):
            desk.partners[n] = other_of(i, keys[u64(desk.slots[n])] - 1)
    else:
        for n in range(count):
            desk.partners[n] = other_of(i, desk.slots[n])
    return count


@routine
def _count(share: Share, i: int) -> None:
    partners = _list_partners(share.upkeep.statistics.pairs[i], share.desk, i)
    share.counts[i] += partners
    for j in share.desk.partners[:partners]:
        share.counts[u64(j)] += 1


@routine
def _lay_out(share: Share, i: int) -> None:
    row = share.upkeep.lists.rows[i]
    table.empty(row)
    if share.sizes[i]:
        table.lay_out(row, i64(share.sizes[i]), share.upkeep.clock.span, 1)
        row.size = share.sizes[i]


@inline
def _deliver(places: Array, owner: int, item: int, value: float) -> None:
    """With no branch: for a direct row, the value lands on top of the item."""
    place = places[u64(owner)]
    hashed = place & 1
    places[u64(owner)] = place + ARRIVAL_BYTES * hashed
    words = view(place - hashed + 4 * (item & LANES - 1 & hashed - 1), 2, np.int32)
    words[u64(hashed)] = item
    words[0] = np.float32(value).view(np.int32)


@routine
def _fill_from(share: Share, i: int) -> None:
    """Compute the pairs in one row of sums."""
    upkeep, desk, places, values = share.upkeep, share.desk, share.places, share.desk.values
    row, sums = upkeep.lists.rows[i], upkeep.statistics.pairs[i]
    count = _list_partners(sums, desk, i)
    for first in range(0, count, BLOCK):
        partners, slots = desk.partners[first : min(first + BLOCK, count)], desk.slots[first:]
        for n, j in enumerate(partners):
            prefetch(row.address + 4 * j)
            block.put(desk, n, sums_at(sums, slots[n]), False, upkeep.sides[u64(j)])
        block.compute(upkeep, desk, i, partners)
        for n, j in enumerate(partners):
            _deliver(places, j, i, values[BACK + n])
        if row.hashed:
            for n, j in enumerate(partners):
                _deliver(places, i, j, values[OUT + n])
        else:
            own = values_of(row)
            for n, j in enumerate(partners):
                own[u64(j)] = values[OUT + n]
        for way in (OUT, BACK):
            new = values[way : way + len(partners)]
            account(desk.moments, upkeep.measure.logs, values[OLD_OUT:], new)


@inline
def _hand_over(share: Share, direct: Array, start: int) -> None:
    """Move what is held to these rows' slots from `start`."""
    rows, held, last = share.upkeep.lists.rows, share.held, len(direct) - 1
    for n, j in enumerate(direct):
        coming = rows[u64(direct[u64(min(n + AHEAD, last))])].address + 4 * start
        prefetch(coming)
        prefetch(coming + 4 * LANES - 1)
        slots = view(rows[u64(j)].address + 4 * start, LANES, np.int32)
        store(slots, 0, load(slots, 0, LANES) | load(held, LANES * j, LANES))
        store(held, LANES * j, full(np.int32(0)))


@routine
def _fill(share: Share, part: int, parts: int) -> None:
    span, count = share.upkeep.clock.span, 0
    for n in range(BLOCK):
        share.desk.values[OLD_OUT + n] = 0
    for j in range(span - 1, -1, -1):
        row = share.upkeep.lists.rows[j]
        if row.hashed:
            share.places[j] = row.address + ARRIVAL_BYTES * share.counts[j] + 1
        elif row.size:
            share.places[j] = i64(share.held.ctypes.data) + 4 * LANES * j
            share.direct[count], count = j, count + 1
    for start in range(0, span, LANES):
        if is_ours(start, part, parts):
            for i in range(start, min(start + LANES, span)):
                _fill_from(share, i)
            while count and share.direct[count - 1] < start:
                count -= 1
            _hand_over(share, share.direct[:count], start)


@routine
def _hash(share: Share, i: int) -> None:
    upkeep, desk, row = share.upkeep, share.desk, share.upkeep.lists.rows[i]
    if row.hashed:
        for n, arrival in enumerate(view(row.address, row.size, ARRIVAL)):
            desk.partners[n], desk.room.values[n] = arrival.item, arrival.value
            arrival.item = arrival.value = 0
        table.claim_all(row, desk.partners[: row.size], desk.slots, upkeep.clock.span, 1)
        for n in range(row.size):
            values_of(row)[u64(desk.slots[n])] = desk.room.values[n]
    for first in range(0, row.capacity if upkeep.measure.by_row else 0, BLOCK):
        new = values_of(row)[first : first + BLOCK]  # the old are still the zeros of FILL
        account(upkeep.row_moments[i], upkeep.measure.logs, desk.values[OLD_OUT:], new)


@kernel
def _take(share: Share, step: int, part: int, parts: int) -> None:
    if step == FILL:
        _fill(share, part, parts)
        return
    for i in range(share.upkeep.clock.span):
        if not is_ours(i, part, parts):
            continue
        if step == COUNT:
            _count(share, i)
        elif step == LAY_OUT:
            _lay_out(share, i)
        else:
            _hash(share, i)


def write_matrix(upkeep: Upkeep, desks: list[Desk]) -> None:
    """With a thread for each desk. The running sums must be zero, and the heads are left stale."""
    span, parts = int(upkeep.clock["span"]), len(desks)
    counts, sizes = np.zeros((parts, span), np.int32), np.zeros(span, np.int32)
    shares = [
        Share(
            upkeep,
            desk,
            own,
            sizes,
            places=np.empty(span, np.int64),
            held=aligned_zeros(LANES * span, np.int32),
            direct=np.empty(span, np.int32),
        )
        for desk, own in zip(desks, counts, strict=True)
    ]

    def take(step: int) -> None:
        side_by_side(lambda part: _take(shares[part], step, part, parts), parts)

    take(COUNT)
    sizes[:] = counts.sum(axis=0)
    counts[:] = counts.cumsum(axis=0) - counts
    for step in (LAY_OUT, FILL, HASH):
        take(step)

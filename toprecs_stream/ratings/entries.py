"""Each user's events, as a row of entries, and the ways to add and delete them.

Writes only append an entry or flag it as dead, and queue the user. `resolve` does the rest.
"""

import numpy as np

from ..bundles import Bundle
from ..compiled import Array, Record, i64, inline, kernel, routine, viewer
from ..storage.rows import ROW, clear, integers, push, record, reserve, view
from ..threads import is_ours

STATED, PLAIN = 0, 1  # kinds of entry; the named kinds follow
ANY_ITEM = -1

DEAD = 1  # deleted, expired or superseded; dropped when the user is next resolved
EFFECTIVE = 2  # the entry that stands as the user's rating of its item
COUNTED = 4  # effective, and among the user's latest: in the statistics
BLOCKS = 8  # keeps its item off the user's list

# `value` is in hundredths. `age` counts the user's counted ratings with a strictly later time.
ENTRY = np.dtype(
    [
        ("time", "i8"),
        ("item", "i4"),
        ("value", "i4"),
        ("age", "u2"),
        ("kind", "u1"),
        ("flags", "u1"),
    ]
)
ENTRY_BYTES = ENTRY.itemsize
# `ratings` counts the effective entries; `oldest` is the time of the first. `resolved_at` is the
# number of the settle that last found the user written to.
USER = record(*ROW, ("oldest", "i8"), ("resolved_at", "i8"), ("ratings", "i4"), ("queued", "?"))
# The row lists every user who holds the item, and may list some twice or who no longer do.
HOLDERS = record(*ROW, ("entries", "i4"), ("queued", "?"))


class Log(Bundle):
    users: Array  # USER
    holders: Array  # HOLDERS, by item
    unresolved: Record  # the users that have been written to
    emptied: Record  # the users that have lost their last entry
    thinned: Record  # the items that have lost many of their entries, or all


@viewer
def entries_of(user: Record) -> Array:
    return view(user.address, user.size, ENTRY)


@inline
def enqueue(queue: Record, owner: Record, number: int) -> None:
    if not owner.queued:
        owner.queued = True
        push(queue, number)


@kernel
def append_one(
    log: Log, number: int, time: int, item: int, value: int, kind: int, flags: int
) -> None:
    user, holders = log.users[number], log.holders[item]
    reserve(user, user.size + 1, ENTRY_BYTES)
    user.size += 1
    entry = entries_of(user)[user.size - 1]
    entry.time, entry.item, entry.value, entry.kind, entry.flags = time, item, value, kind, flags
    enqueue(log.unresolved, user, number)
    holders.entries += 1
    push(holders, number)


@kernel
def append(log: Log, users: Array, entries: Array) -> None:
    for n, new in enumerate(entries):
        fields = i64(new.item), i64(new.value), i64(new.kind), i64(new.flags)
        append_one(log, i64(users[n]), new.time, *fields)


@kernel
def delete(log: Log, users: Array, item: int, until: int) -> None:
    """Flag these users' entries for the item, or for `ANY_ITEM`, up to and including a time."""
    for number in users:
        for entry in entries_of(log.users[number]):
            if entry.time <= until and (item == ANY_ITEM or item == entry.item):
                entry.flags |= DEAD
                enqueue(log.unresolved, log.users[number], number)


@routine
def _holds(user: Record, item: int) -> bool:
    found = False
    for entry in entries_of(user):
        found |= entry.item == item
    return found


@kernel
def prune_holders(log: Log, items: Array) -> None:
    """List each holder of these items exactly once. No user may be waiting to be resolved."""
    for item in items:
        holders = log.holders[item]
        listed = integers(holders)
        kept = 0
        for number in listed:
            user = log.users[number]
            if not user.queued and _holds(user, item):
                user.queued = True  # borrowed, to notice a second mention
                listed[kept] = number
                kept += 1
        for n in range(kept):
            log.users[listed[n]].queued = False
        holders.size, holders.queued = kept, False
        if kept == 0:
            clear(holders)


class Columns(Bundle):
    """The entries of some users, one user after another."""

    times: Array
    items: Array
    values: Array
    kinds: Array


@kernel
def export(
    users: Array, starts: Array, renumbered: Array, out: Columns, part: int, parts: int
) -> None:
    """Copy each user's entries to the columns from that user's start, with new item numbers."""
    for n, user in enumerate(users):
        if is_ours(n, part, parts):
            for at, entry in enumerate(entries_of(user), starts[n]):
                out.times[at], out.items[at] = entry.time, renumbered[entry.item]
                out.values[at], out.kinds[at] = entry.value, entry.kind

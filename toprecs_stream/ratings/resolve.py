"""Decide which of a user's entries survive and count, and report the difference.

The outcome depends on the set of entries alone, never on the order in which they came. The latest
entry of *each kind* survives, outranked or not: a late deletion of the stated rating may yet
uncover a later view.
"""

from ..bundles import Bundle
from ..compiled import Array, Record, inline, kernel, routine
from ..storage.names import precedes
from ..storage.ranking import put, sort
from ..storage.rows import clear, integers, push, record, release
from .entries import COUNTED, DEAD, EFFECTIVE, STATED, Log, enqueue, entries_of
from .recent import Recent, tally

STAYS, ENTERS, LEAVES = 0, 1, 2
ROLES = 3
# A rating of a user whose counted ratings changed. `group` is ROLES × the user's position + role.
CHANGE = record(("item", "i4"), ("value", "i4"), ("group", "i4"))
# What is known so far about one item of the user in hand. `winner` is a position plus one.
MARK = record(
    ("kinds", "i8"), ("winner", "i4"), ("before", "i4"), ("after", "i4"), ("was", "?"), ("is_", "?")
)
MAX_AGE = 65_535
USERS_AT_ONCE = 400_000  # so many changes of a product of two ratings sum to less than 2⁵³


class Desk(Bundle):
    """The entries, and room to work in."""

    log: Log
    recent: Recent
    names: Array
    marks: Array  # MARK, by item; zero between users
    ranks: Array  # twice the longest row
    spare: Array  # the longest row
    changes: Array  # twice the entries of all the users in hand


@routine
def _put_in_order(desk: Desk, entries: Array) -> None:
    """Oldest first, and then by item."""
    ordered = True
    for n in range(1, len(entries)):
        a, b = entries[n - 1], entries[n]
        if not a.flags & b.flags & EFFECTIVE:  # or else they were put in order last time
            ordered &= not precedes(desk.names, -float(b.time), b.item, -float(a.time), a.item)
    if ordered:
        return
    for n in range(len(entries)):
        put(desk.ranks[n], -float(entries[n].time), entries[n].item, n)
        desk.spare[n] = entries[n]
    sort(desk.names, desk.ranks, len(entries))
    for n in range(len(entries)):
        entries[n] = desk.spare[desk.ranks[n].tag]


@inline
def _outranks(entry: Record, later: Record) -> bool:
    """A stated rating outranks every kind of event; otherwise the greater value does."""
    if (entry.kind == STATED) != (later.kind == STATED):
        return entry.kind == STATED
    return entry.value > later.value


@routine
def _choose_winners(marks: Array, recent: Recent, entries: Array, horizon: int) -> None:
    for n in range(len(entries) - 1, -1, -1):
        entry = entries[n]
        mark = marks[entry.item]
        if entry.flags & COUNTED:
            mark.was, mark.before = True, entry.value
            tally(recent, entry, -1)
        entry.flags &= ~(COUNTED | EFFECTIVE)
        if entry.flags & DEAD or entry.time < horizon:
            entry.flags |= DEAD
            continue
        if mark.kinds & (1 << entry.kind):
            rival = entries[mark.winner - 1]
            if entry.kind == STATED and entry.time == rival.time and entry.value > rival.value:
                rival.flags |= DEAD
            else:
                entry.flags |= DEAD
                continue
        mark.kinds |= 1 << entry.kind
        if mark.winner == 0 or _outranks(entry, entries[mark.winner - 1]):
            mark.winner = n + 1


@routine
def _count_latest(marks: Array, recent: Recent, entries: Array, limit: int) -> int:
    """Flag the winners, and return their number. Only the latest `limit` are counted."""
    ratings = age = time = 0
    for n in range(len(entries) - 1, -1, -1):
        entry = entries[n]
        mark = marks[entry.item]
        if mark.winner == n + 1:
            if entry.time != time:
                age, time = ratings, entry.time
            entry.age = min(age, MAX_AGE)
            entry.flags |= EFFECTIVE
            if ratings < limit:
                entry.flags |= COUNTED
                mark.is_, mark.after = True, entry.value
                tally(recent, entry, 1)
            ratings += 1
    return ratings


@inline
def _note(change: Record, item: int, value: int, group: int) -> None:
    change.item, change.value, change.group = item, value, group


@routine
def _report(desk: Desk, recent: Recent, entries: Array, group: int, start: int) -> int:
    """Write the user's changes from `start`, if there are any; return their end. Clears marks."""
    end, changed = start, False
    for entry in entries:
        mark = desk.marks[entry.item]
        stays = mark.was and mark.is_ and mark.before == mark.after
        changed |= (mark.was or mark.is_) and not stays
        if mark.was != mark.is_:
            enqueue(recent.changed, recent.items[entry.item], entry.item)
        if mark.was and not stays:
            _note(desk.changes[end], entry.item, mark.before, group + LEAVES)
            end += 1
        if mark.is_:
            _note(desk.changes[end], entry.item, mark.after, group + (STAYS if stays else ENTERS))
            end += 1
        mark.kinds = mark.winner = 0
        mark.was = mark.is_ = False
    return end if changed else start


@routine
def _drop_dead(log: Log, user: Record) -> None:
    entries = entries_of(user)
    kept = 0
    for n, entry in enumerate(entries):
        if entry.flags & DEAD:
            holders = log.holders[entry.item]
            holders.entries -= 1
            if holders.size > 2 * holders.entries:
                enqueue(log.thinned, holders, entry.item)
        else:
            if kept < n:
                entries[kept] = entry
            kept += 1
    user.size = kept
    if kept:
        user.oldest = entries[0].time
    else:
        clear(user)


@inline
def _measure(log: Log, most: int) -> tuple[int, int, int]:
    """How many users to take from the end of the queue, their entries, and the longest row."""
    count = held = longest = 0
    while count < min(log.unresolved.size, USERS_AT_ONCE) and held < most:
        count += 1
        size = log.users[integers(log.unresolved)[-count]].size
        held, longest = held + size, max(longest, size)
    return count, held, longest


@kernel
def resolve(
    desk: Desk, most: int, horizon: int, limit: int, settle: int
) -> tuple[int, int, int, int]:
    """Resolve waiting users, up to about `most` entries, and take them off the queue.

    What is stamped before the `horizon` is dropped, and only a user's latest `limit` are counted.
    Returns how many users it took, changes it wrote, entries it dropped, and users are left.
    If the desk is too small, it returns −1, and the entries and the longest row to make room for.
    """
    log, recent = desk.log, desk.recent
    count, held, longest = _measure(log, most)
    if 2 * held > len(desk.changes) or longest > len(desk.spare):
        return -1, held, longest, 0
    written, left = 0, log.unresolved.size - count
    for position, number in enumerate(integers(log.unresolved)[left:]):
        user = log.users[number]
        entries = entries_of(user)
        _put_in_order(desk, entries)
        _choose_winners(desk.marks, recent, entries, horizon)
        user.ratings = _count_latest(desk.marks, recent, entries, limit)
        written = _report(desk, recent, entries, ROLES * position, written)
        _drop_dead(log, user)
        user.queued, user.resolved_at = False, settle
        held -= user.size
        if user.size == 0:
            push(log.emptied, number)
    log.unresolved.size = left
    if left == 0:
        release(log.unresolved)
    return count, written, held, left

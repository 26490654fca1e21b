"""Apply a few changed ratings pair by pair, each pair's sums and similarities in one visit.

`changes` has each user's ratings together. Two ratings that both stay are already counted, and one
that enters never met one that leaves.
"""

from ..compiled import Array, i64, inline, routine, u64, viewer
from ..ratings.resolve import ENTERS, LEAVES, ROLES, STAYS
from ..storage import table
from ..storage.rows import integers
from ..storage.table import AHEAD
from ..vectors import lane, vector_of
from . import block, pairs
from .block import BLOCK, Desk
from .matrix import link
from .measures import prepare
from .pairs import SHORT, key_of
from .rewrite import pad, rewrite
from .upkeep import NUDGED, TOUCHED, Upkeep, mark


@viewer
def _user_from(changes: Array, start: int) -> Array:
    end, limit = start + 1, (changes[start].group // ROLES + 1) * ROLES
    while end < len(changes) and changes[u64(end)].group < limit:
        end += 1
    return changes[start:end]


@routine
def mark_items(upkeep: Upkeep, changes: Array) -> None:
    """Update the items' own sums and their sides, and count the work that is then due."""
    start = 0
    while start < len(changes):
        ratings, stays = _user_from(changes, start), changes[start].group // ROLES * ROLES + STAYS
        for change in ratings:
            if change.group != stays:
                own = upkeep.statistics.items[change.item]
                sign = 1 if change.group % ROLES == ENTERS else -1
                own.raters += sign
                own.total += sign * change.value
                own.squares += sign * change.value * change.value
                upkeep.drifts[change.item] += 1
                upkeep.clock.due += len(ratings)
                mark(upkeep, i64(change.item), NUDGED)
        start += len(ratings)
    for item in integers(upkeep.marked):
        if prepare(upkeep.measure, upkeep.statistics.items[item], upkeep.sides[item]):
            mark(upkeep, i64(item), TOUCHED)


@inline
def _expect_pair(upkeep: Upkeep, i: int, j: int) -> None:
    pairs.expect_pair(upkeep.statistics.pairs, i, j)
    table.expect(upkeep.lists.rows[u64(j)], i)
    table.expect(upkeep.lists.rows[u64(i)], j)


@inline
def _add_block(
    upkeep: Upkeep, desk: Desk, i: int, own: int, sign: int, start: int, end: int
) -> int:
    """Change the sums, and put in the block the pairs that no touched item will compute again."""
    rows, span, kept = upkeep.lists.rows, upkeep.clock.span, 0
    for n in range(start, end):
        j, other = i64(desk.partners[u64(n)]), i64(desk.slots[u64(n)])
        _expect_pair(upkeep, i, i64(desk.partners[u64(n + AHEAD)]))
        owner, a, b = min(i, j), own if i < j else other, other if i < j else own
        row, keys = upkeep.statistics.pairs[u64(owner)], key_of(owner, span)
        slot = table.claim(row, key_of(owner, max(i, j)), keys, SHORT)
        sums = pairs.add(row, slot, vector_of((i64(1), a * b, a, b, a * a, b * b)) * sign)
        if sign < 0:
            table.trim(row, keys)
        elif lane(sums, 0) == 1:
            link(rows[i], j, span)
            link(rows[u64(j)], i, span)
        block.put(desk, kept, sums, j < i, upkeep.sides[u64(j)])
        desk.partners[u64(start + kept)] = j
        kept += max(upkeep.states[i], upkeep.states[u64(j)]) < TOUCHED
    return kept


@routine
def _apply(upkeep: Upkeep, desk: Desk, ratings: Array, at: int) -> None:
    """Add or remove one rating's co-ratings with those that stay, and the earlier ones like it."""
    change, count = ratings[at], 0
    i, role = i64(change.item), change.group % ROLES
    for n, other in enumerate(ratings):
        desk.partners[u64(count)], desk.slots[u64(count)] = other.item, other.value
        stays, is_alike = other.group == change.group - role + STAYS, other.group == change.group
        count += stays | (is_alike & (n < at))
    pad(desk, count)
    for n in range(min(count, AHEAD)):
        _expect_pair(upkeep, i, i64(desk.partners[n]))
    row, sign = upkeep.lists.rows[i], 1 if role == ENTERS else -1
    if count > row.size:
        table.make_room(row, count - row.size, upkeep.clock.span, 1)
    for start in range(0, count, BLOCK):
        end = min(start + BLOCK, count)
        kept = _add_block(upkeep, desk, i, i64(change.value), sign, start, end)
        partners, slots = desk.partners[start : start + kept], desk.slots[start : start + kept]
        for n in range(kept):
            slots[n] = table.find(row, partners[n])
        if kept:
            rewrite(upkeep, desk, i, partners, slots)


@routine
def apply_all(upkeep: Upkeep, desk: Desk, changes: Array) -> None:
    """Leaving comes first, so that on the way no pair has more co-raters than its items allow."""
    for role in (LEAVES, ENTERS):
        start = 0
        while start < len(changes):
            ratings = _user_from(changes, start)
            group = ratings[0].group // ROLES * ROLES + role
            for at in range(len(ratings)):
                if ratings[at].group == group:
                    _apply(upkeep, desk, ratings, at)
            start += len(ratings)

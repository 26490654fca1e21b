"""From changed ratings to repaired lists, as steps that one call can take together or singly."""

from ..bundles import Bundle
from ..compiled import Array, Record, i64, kernel
from ..storage.rows import integers, release
from . import heads, repair, trend
from .heads import FIRST_DEPTH, WHOLE
from .matrix import is_ours, link, tighten
from .repair import Desk
from .update import Batch, Bench, arrange, mark_items, update_rows
from .upkeep import TOUCHED, Upkeep

# Threads can share ACCUMULATE, LINK, RECOMPUTE and REBUILD, but must all end one before the next.
ARRANGE, ACCUMULATE, LINK, UNLOAD, BEGIN, RECOMPUTE, REBUILD, FINISH = (1 << n for n in range(8))
UPDATE = ARRANGE | ACCUMULATE | LINK | UNLOAD
REPAIR = BEGIN | RECOMPUTE | REBUILD | FINISH
UNFINISHED = 1 << 8  # with ARRANGE: other changes will replace these before the repair


class Workshop(Bundle):
    upkeep: Upkeep
    recent: Array  # RECENT, by item
    recounted: Record  # the items whose recent ratings may have changed
    batch: Batch
    bench: Bench
    desk: Desk


@kernel
def take(shop: Workshop, changes: Array, users: int, steps: int, part: int, parts: int) -> None:
    """Take these steps for one of `parts` shares of the rows. `parts` is a power of two.

    A repair changes other items' heads, sizes and extremes, which threads cannot share. So with
    several parts no entry is moved, and all of those are worked out afresh from the rows.
    """
    upkeep, bench, lists, span = shop.upkeep, shop.bench, shop.upkeep.lists, shop.upkeep.clock.span
    if steps & ARRANGE:
        arrange(upkeep, bench, shop.batch, changes, users)
        mark_items(upkeep, shop.batch, changes, not steps & UNFINISHED)
    if steps & ACCUMULATE:
        update_rows(upkeep, bench, shop.batch, changes, part, parts)
    if steps & LINK:
        link(lists.rows, upkeep.states, TOUCHED, bench.fresh, span, part, parts)
    if steps & UNLOAD:
        release(bench.fresh.pairs)
    if steps & BEGIN:
        release(upkeep.changed)
        trend.follow(upkeep, shop.recent, shop.recounted)
        repair.begin(upkeep)
        repair.recompute_nudged(upkeep, shop.desk, shop.batch, changes)
    if steps & RECOMPUTE:
        repair.recompute_touched(upkeep, shop.desk, part, parts)
    if steps & REBUILD:
        incoming = upkeep.measure.incoming
        for n in range(lists.stale.size if parts == 1 else span):
            owner = i64(integers(lists.stale)[n]) if parts == 1 else n
            if is_ours(owner, part, parts):
                lists.rows[owner].size = tighten(lists.rows[owner], upkeep.extremes[owner])
                heads.build(
                    lists, shop.desk.room, owner, WHOLE if incoming else FIRST_DEPTH, incoming
                )
    if steps & FINISH:
        repair.finish(upkeep)


@kernel
def deepen(shop: Workshop, wishes: Array) -> None:
    """Build the heads that searches found too short, unless another wish has just done it."""
    lists, incoming = shop.upkeep.lists, shop.upkeep.measure.incoming
    for wish in wishes:
        if 3 * lists.heads[wish.item].size < 2 * wish.depth:
            heads.build(lists, shop.desk.room, i64(wish.item), i64(wish.depth), incoming)

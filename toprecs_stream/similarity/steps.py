"""From changed ratings to repaired lists, as steps that one call can take together or singly."""

from ..bundles import Bundle
from ..compiled import Array, Record, i64, kernel, routine
from ..storage.rows import integers, release
from ..threads import is_ours
from . import heads, nudge, repair, trend
from .block import Desk
from .heads import FIRST_DEPTH, WHOLE
from .matrix import tighten
from .upkeep import Upkeep

# OPEN begins a batch, which may come in several rounds. Writing wholesale stands in for RECOMPUTE.
OPEN, MARK, RECOMPUTE, FINISH = (1 << n for n in range(4))
REPAIR = RECOMPUTE | FINISH


class Workshop(Bundle):
    upkeep: Upkeep
    recent: Array  # RECENT, by item
    recounted: Record  # the items whose recent ratings may have changed
    desk: Desk


@routine
def _build_head(shop: Workshop, owner: int) -> None:
    lists, incoming = shop.upkeep.lists, shop.upkeep.measure.incoming
    if shop.upkeep.measure.by_row:  # otherwise loose bounds cost nothing until a fit asks for them
        tighten(lists.rows[owner], shop.upkeep.extremes[owner])
    heads.build(lists, shop.desk.room, owner, WHOLE if incoming else FIRST_DEPTH, incoming)


@kernel
def take(shop: Workshop, changes: Array, steps: int, most_due: int) -> bool:
    """Take these steps, but stop after MARK if more is due. Returns whether it took them all."""
    upkeep = shop.upkeep
    if steps & OPEN:
        release(upkeep.changed)
    if steps & MARK:
        nudge.mark_items(upkeep, changes)
        trend.follow(upkeep, shop.recent, shop.recounted)
        if upkeep.clock.due > most_due:
            return False
    if steps & RECOMPUTE:
        repair.begin(upkeep)
        nudge.apply_all(upkeep, shop.desk, changes)
        repair.recompute_touched(upkeep, shop.desk)
        for owner in integers(upkeep.lists.stale):
            _build_head(shop, i64(owner))
    if steps & FINISH:
        repair.finish(upkeep)
    return True


@kernel
def build_heads(shop: Workshop, part: int, parts: int) -> None:
    """Every head in one thread's share."""
    for owner in range(shop.upkeep.clock.span):
        if is_ours(owner, part, parts):
            _build_head(shop, owner)


@kernel
def deepen(shop: Workshop, wishes: Array) -> None:
    """Build the heads that searches found too short, unless another wish has just done it."""
    lists, incoming = shop.upkeep.lists, shop.upkeep.measure.incoming
    for wish in wishes:
        if 3 * lists.heads[wish.item].size < 2 * wish.depth:
            heads.build(lists, shop.desk.room, i64(wish.item), i64(wish.depth), incoming)

"""The factor by which `affinity` favours an item that is being rated now.

It multiplies all of a candidate's terms alike, and is no part of a similarity. For the bound to
hold, though, neighbour lists must be ordered with it. Every rating moves the factor, so the lists
use a *lift* in its place: an upper bound that is moved only when the factor escapes from under it
or falls well below it.
"""

from ..compiled import Array, Record, f32, kernel
from ..storage.rows import push, record
from .pairs import Statistics

# `listed_lift` is the lift that the lists reflect, which lags the item's until the next repair.
TREND = record(("factor", "f4"), ("listed_lift", "f4"))
HEADROOM = 1.06


@kernel
def follow(
    statistics: Statistics,
    trends: Array,
    lifts: Array,
    recent: Array,
    measure: Record,
    changed: Array,
) -> int:
    """Update these items' factors, and touch those whose lift must move.

    Returns how many factors changed. Their items are left at the start of `changed`.
    """
    items, moved = statistics.items, 0
    for item in changed:
        own, raters = trends[item], items[item].raters
        recent[item].queued = False
        share = recent[item].count / (raters + measure.shrinkage) if raters else 0.0
        factor = f32((1 + measure.trend * share) ** 2)
        changed[moved] = item
        moved += factor != own.factor
        own.factor = factor
        if measure.lifted and not factor <= lifts[item] <= factor * HEADROOM**2:
            lifts[item] = factor * HEADROOM if factor > 1 else 1.0
            if not items[item].touched:
                items[item].touched = True
                push(statistics.touched, item)
    return moved

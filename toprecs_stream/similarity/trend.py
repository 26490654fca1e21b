"""The factor by which `affinity` favours an item that is being rated now.

It multiplies all of a candidate's terms alike, and is no part of a similarity. For the bound to
hold, though, neighbour lists must be ordered with it. Every rating moves the factor, so the lists
use a *lift* in its place: an upper bound that is moved only when the factor escapes from under it
or falls well below it.
"""

from ..compiled import Array, Record, f32, inline, routine
from ..storage.rows import integers, push, release
from .upkeep import TOUCHED, UNCHANGED, Upkeep, mark

# A lift leaves room for the item's next rating that counts, unless that loosens the bound much.
LEAST_HEADROOM, MOST_HEADROOM = 1.5, 2.0


@inline
def _factor(measure: Record, recent: int, raters: int) -> float:
    if recent < 2:  # one rating is no trend
        return f32(1)
    return f32((1 + measure.trend * (recent - 1) / (raters + measure.shrinkage)) ** 2)


@routine
def follow(upkeep: Upkeep, recent: Array, recounted: Record) -> None:
    """Update the factors of the recounted items, and touch those whose lift must move."""
    measure, lifts = upkeep.measure, upkeep.lists.lifts
    for item in integers(recounted):
        count, raters = recent[item].count, upkeep.statistics.items[item].raters
        recent[item].queued = False
        factor = _factor(measure, count, raters)
        if measure.lifted:
            step = _factor(measure, max(count, 1) + 1, raters + 1) / factor
            headroom = max(1.01 * step, LEAST_HEADROOM) if step < MOST_HEADROOM else 1.0
            is_new = upkeep.drifts[item] >= raters
            if is_new or not factor <= lifts[item] <= 1.1 * factor * max(headroom, LEAST_HEADROOM):
                lifts[item] = factor * headroom
                mark(upkeep, item, TOUCHED)
        if factor != upkeep.factors[item] and upkeep.states[item] == UNCHANGED:
            push(upkeep.changed, item)
        upkeep.factors[item] = factor
    release(recounted)

"""The factor by which `affinity` favours an item that is being rated now.

It multiplies all of a candidate's terms alike, and is no part of a similarity. For the bound to
hold, though, neighbour lists must be ordered with it. Every rating moves the factor, so the lists
use a *lift* in its place: an upper bound that is moved only when the factor escapes from under it
or falls well below it.
"""

from ..compiled import Array, Record, f32, inline, routine
from ..storage.rows import integers, push, release
from .upkeep import UNTOUCHED, Upkeep, touch

HEADROOM = 1.5


@inline
def _factor(measure: Record, recent: int, raters: int) -> float:
    return f32((1 + measure.trend * recent / (raters + measure.shrinkage)) ** 2 if raters else 1)


@routine
def follow(upkeep: Upkeep, recent: Array, recounted: Record) -> None:
    """Update the factors of the recounted items, and touch those whose lift must move."""
    measure, lifts = upkeep.measure, upkeep.lists.lifts
    for item in integers(recounted):
        count, raters = recent[item].count, upkeep.statistics.items[item].raters
        recent[item].queued = False
        factor = _factor(measure, count, raters)
        if measure.lifted:
            # Headroom loosens the bound, so it is only for an item whose next rating fits in it.
            fits = _factor(measure, count + 1, raters + 1) <= factor * HEADROOM
            is_new = upkeep.drifts[item] >= raters
            if is_new or not factor <= lifts[item] <= factor * HEADROOM * 1.1:
                lifts[item] = factor * HEADROOM if fits else factor
                touch(upkeep, item)
        if factor != upkeep.factors[item] and upkeep.states[item] == UNTOUCHED:
            push(upkeep.changed, item)
        upkeep.factors[item] = factor
    release(recounted)

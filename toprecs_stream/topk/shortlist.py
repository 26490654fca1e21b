"""From a bound on every candidate to the exact top k, scoring as few as possible.

An algorithm leaves a positive `excess` for each candidate that it reached. That candidate's score
is at most min(base + gain × excess, cap), once its lift is exchanged for its trend factor.
"""

import numpy as np

from ..compiled import f32, f64, i64, inline, routine, u64
from ..storage.names import precedes
from ..storage.ranking import bar, offer, sort
from ..vectors import (
    LANES,
    Vector,
    counting,
    full,
    gather,
    how_many,
    least_of,
    load_some,
    packed,
    store,
    where,
)
from .explore import score_exactly
from .state import RATING, Model, Work, is_open, trend_factor
from .together import score_together

ALL = -1  # as `search.reached`: any item may have an excess, and none is listed
SPARE = 4  # candidates beyond k that are scored at first


@inline
def _reached(work: Work) -> int:
    return work.search.span if work.search.reached == ALL else work.search.reached


@inline
def _reached_at(work: Work, at: int) -> tuple[Vector, Vector]:
    """`LANES` of the reached items, and their excess."""
    if work.search.reached == ALL:
        return counting(at), load_some(work.excess, at)
    items = load_some(work.reached[: work.search.reached], at)
    return items, where(counting(at) < work.search.reached, gather(work.excess, items), 0)


@inline
def _least_excess(work: Work, least: float) -> float:
    """A little less than the excess that a bound of `least` takes, and more than 0."""
    return f32(max((least - work.search.base) / work.search.gain * (1 - 1e-6), 1e-37))


@inline
def _could_enter(model: Model, work: Work, bound: float, item: int) -> bool:
    worst = work.best[0]
    return work.search.found < work.search.k or precedes(
        model.names, bound, item, worst.key, worst.item
    )


@routine
def select(model: Model, work: Work, limit: int, enough: float) -> int:
    """Put in `ranks` up to `limit` open candidates with the greatest bounds; return how many.

    Only those whose bound reaches the k-th score so far, with `enough` excess, are considered.
    """
    search, count = work.search, 0
    least = bar(work.best, search.found, search.k)
    needed = max(_least_excess(work, least), f32(enough))
    for at in range(0, _reached(work), LANES):
        items, excess = _reached_at(work, at)
        passing = how_many(excess >= needed)
        if not passing:
            continue
        store(work.lanes, 0, packed(items, excess >= needed))
        for lane in range(passing):
            item = i64(work.lanes[lane])
            bound = search.base + search.gain * work.excess[u64(item)]
            bound = min(
                bound * trend_factor(model, work, item) / model.lifts[u64(item)], search.cap
            )
            if (
                bound >= least
                and _could_enter(model, work, bound, item)
                and is_open(model, work, item)
            ):
                count = offer(model.names, work.ranks, count, limit, bound, item)
                least = max(least, bar(work.ranks, count, limit))
        needed = max(needed, _least_excess(work, least))
    return count


@routine
def select_likeliest(model: Model, work: Work) -> int:
    """Select a few more than k candidates that are likely to be the best."""
    search = work.search
    limit = search.k + SPARE
    for item in work.seen[: search.seen]:
        work.excess[u64(item)] = 0
    if limit <= LANES and _reached(work) > 3 * LANES:
        greatest = full(f32(0))
        for at in range(0, _reached(work), LANES):
            greatest = max(greatest, _reached_at(work, at)[1])
        # Each lane has one with enough, and so do all that tie at the cap.
        enough = min(f64(least_of(greatest)), _least_excess(work, search.cap))
        count = select(model, work, limit, enough)
        if count >= search.k:
            return count
    return select(model, work, limit, 0.0)


@routine
def score_selected(model: Model, work: Work, count: int) -> bool:
    """Score the first `count` of `ranks`, the greatest bound first, while any could get in.

    Returns whether it came to the end of them.
    """
    search = work.search
    step = 1 if search.scoring == RATING else LANES
    if count > step:
        sort(model.names, work.ranks, count)
    for start in range(0, count, step):
        end = min(start + step, count)
        while count > step and end > start:
            if _could_enter(model, work, work.ranks[end - 1].key, work.ranks[end - 1].item):
                break
            end -= 1
        if end == start:
            return False
        if search.scoring == RATING:
            score_exactly(model, work, i64(work.ranks[start].item))
        else:
            score_together(model, work, work.ranks[start:end])
    return True


@routine
def clear_excess(work: Work) -> None:
    search, excess = work.search, work.excess
    if search.reached == ALL:
        for item in range(search.span):
            excess[item] = 0
    else:
        for item in work.reached[: search.reached]:
            excess[u64(item)] = 0
    search.reached, search.cap = 0, np.inf

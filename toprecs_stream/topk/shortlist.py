"""From a bound on every candidate to the exact top k, scoring as few as possible.

An algorithm leaves a positive `excess` for each candidate that it reached. That candidate's score
is at most min(base + gain × excess, cap), once its lift is exchanged for its trend factor.
"""

import numpy as np

from ..compiled import Array, f32, i64, inline, routine, u64
from ..storage.names import precedes
from ..storage.ranking import bar, offer, sort
from .explore import score_exactly
from .state import Model, Work, is_open, trend_factor

ALL = -1  # as `search.reached`: any item may have an excess, and none is listed
CHUNK = 64


@inline
def _any_from(values: Array, least: float) -> bool:
    found = False
    for n in range(len(values)):
        found |= values[n] >= least
    return found


@inline
def _least_excess(work: Work, least: float) -> float:
    """A little less than the excess that a bound of `least` takes, and more than 0."""
    return f32(max((least - work.search.base) / work.search.gain * (1 - 1e-6), 1e-37))


@routine
def select(model: Model, work: Work, limit: int) -> int:
    """Put in `ranks` up to `limit` open candidates with the greatest bounds; return how many.

    Only those whose bound reaches the k-th score so far are considered.
    """
    search, count = work.search, 0
    least = bar(work.best, search.found, search.k)
    needed, everything = _least_excess(work, least), search.reached == ALL
    size = search.span if everything else search.reached
    for start in range(0, size, CHUNK):
        end = min(start + CHUNK, size)
        if everything and not _any_from(work.excess[start:end], needed):
            continue
        for n in range(start, end):
            item = n if everything else i64(work.reached[u64(n)])
            if work.excess[u64(item)] < needed:
                continue
            bound = search.base + search.gain * work.excess[item]
            bound = min(bound * trend_factor(model, work, item) / model.lifts[item], search.cap)
            if bound >= least and is_open(model, work, item):
                count = offer(model.names, work.ranks, count, limit, bound, item)
                least = max(least, bar(work.ranks, count, limit))
                needed = _least_excess(work, least)
    return count


@routine
def score_selected(model: Model, work: Work, count: int) -> None:
    """Score the first `count` of `ranks`, the greatest bound first, while any could get in."""
    search, worst = work.search, work.best[0]
    sort(model.names, work.ranks, count)
    for rank in work.ranks[:count]:
        full = search.found == search.k
        if full and precedes(model.names, worst.key, worst.item, rank.key, rank.item):
            break
        score_exactly(model, work, i64(rank.item))


@routine
def clear_excess(work: Work) -> None:
    search, excess = work.search, work.excess
    if search.reached == ALL:
        for item in range(search.span):
            excess[item] = 0
    else:
        for item in work.reached[: search.reached]:
            excess[item] = 0
    search.reached, search.cap = 0, np.inf

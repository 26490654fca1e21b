"""A user's ratings, weighted for a scoring."""

import numpy as np

from ..compiled import Array, Record, inline, routine
from ..ratings.entries import BLOCKS, COUNTED
from ..similarity.heads import value_of
from ..storage.ranking import put, sort
from .state import AFFINITY, Model, Work, close

HALF_LIFE = 20
LEAST_DECAY = 2.0**-60  # keeps the terms of old ratings positive in 32 bits


def decay_by_age(ages: int) -> Array:
    return np.maximum(0.5 ** (np.arange(ages) / HALF_LIFE), LEAST_DECAY)


@inline
def _affinity_weight(model: Model, search: Record, entry: Record) -> float:
    liking = (entry.value - search.low) / (search.high - search.low) - 0.25
    return max(liking, 0.0) * model.decay[entry.age]


@inline
def _add(work: Work, entry: Record, weight: float) -> None:
    rated = work.profile[work.search.size]
    rated.item, rated.rating, rated.weight = entry.item, entry.value, weight
    work.search.size += weight > 0


@routine
def load(model: Model, work: Work, entries: Array) -> None:
    """Begin a search. Of two equally near neighbours, the later in the profile has the smaller id.

    `affinity` takes the newest first, so that `reach` falls quickly.
    """
    search = work.search
    search.size = search.found = counted = 0
    for n in range(len(entries) - 1, -1, -1):
        entry = entries[n]
        if entry.flags & BLOCKS:
            close(work, entry.item)
        if entry.flags & COUNTED:
            if search.scoring == AFFINITY:
                _add(work, entry, _affinity_weight(model, search, entry))
            else:
                put(work.ranks[counted], 0.0, entry.item, n)
                counted += 1
    sort(model.names, work.ranks, counted)
    for n in range(counted - 1, -1, -1):
        _add(work, entries[work.ranks[n].tag], 1.0)
    reach = np.float32(0.0)
    unordered = search.incoming or search.category_weight > 0  # then a head bounds nothing
    for n in range(search.size - 1, -1, -1):
        rated = work.profile[n]
        rated.at, rated.frontier = 0, model.heads[rated.item].top
        greatest = np.float32(1.0) if unordered else value_of(rated.frontier)
        rated.reach = reach = max(reach, greatest * rated.weight)


@routine
def unload(work: Work) -> None:
    for item in work.seen[: work.search.seen]:
        work.candidates[item].total = work.candidates[item].count = 0
    work.search.seen = 0

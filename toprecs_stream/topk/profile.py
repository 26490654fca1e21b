"""A user's ratings, weighted for a scoring."""

import math

import numpy as np

from ..compiled import Array, Record, bits_of, f32, f64, float_of, inline, routine
from ..ratings.entries import BLOCKS, COUNTED
from ..storage.ranking import put, sort, to_starts
from ..storage.rows import view
from .state import AFFINITY, Model, Work, close

INDIFFERENT = 0.25  # the share of the scale up to which a rating speaks for nothing
BANDS = 24
HOUR = 3600e6


@inline
def _affinity_weight(search: Record, entry: Record, latest: int) -> float:
    """How much the user liked the item, faded by the ratings and the hours since."""
    share = (entry.value - search.low) / (search.high - search.low)
    liking = max(share - INDIFFERENT, 0.0) * (1 / (1 - INDIFFERENT))
    hours = (latest - entry.time) * (1 / HOUR)
    fading = (search.recency + entry.age) * math.sqrt(math.sqrt(f32(1 + hours)))
    return liking * liking * search.recency / fading


@inline
def _add(work: Work, entry: Record, weight: float) -> None:
    rated = work.profile[work.search.size]
    rated.item, rated.rating, rated.weight = entry.item, entry.value, weight
    work.search.size += weight > 0


@inline
def _band(weight: float) -> int:
    """Half an octave, counted down from a weight of 1."""
    return min(max(bits_of(1.0) - bits_of(weight), 0) >> 22, BANDS - 1)


@routine
def _heaviest_first(work: Work) -> None:
    """A stable sort by band of weight, so that `reach` falls quickly and probes stop early."""
    size = work.search.size
    starts, copy = view(work.entries.ctypes.data, BANDS, np.int32), work.profile[size:]
    for band in range(BANDS):
        starts[band] = 0
    for n in range(size):
        copy[n] = work.profile[n]
        starts[_band(copy[n].weight)] += 1
    to_starts(starts)
    for rated in copy[:size]:
        work.profile[starts[_band(rated.weight)]] = rated
        starts[_band(rated.weight)] += 1


@routine
def load(model: Model, work: Work, entries: Array) -> None:
    """Begin a search. Of two equal neighbours, the later in the profile has the smaller id."""
    search = work.search
    search.size = search.found = counted = 0
    latest = -(1 << 62)
    for n in range(len(entries) - 1, -1, -1):
        entry = entries[n]
        if entry.flags & BLOCKS:
            close(work, entry.item)
        if entry.flags & COUNTED:
            latest = max(latest, entry.time)
            if search.scoring == AFFINITY:
                _add(work, entry, _affinity_weight(search, entry, latest))
            else:
                put(work.ranks[counted], -f64(model.names[entry.item].prefix), entry.item, n)
                counted += 1
    if search.scoring == AFFINITY and search.size > search.neighbors:
        _heaviest_first(work)
    sort(model.names, work.ranks, counted)
    for n in range(counted - 1, -1, -1):
        _add(work, entries[work.ranks[n].tag], 1.0)
    reach = f32(0.0)
    unordered = search.incoming or search.category_weight > 0  # then a head bounds nothing
    for n in range(search.size - 1, -1, -1):
        rated = work.profile[n]
        rated.frontier = model.heads[rated.item].top
        rated.peak = np.inf if unordered else float_of(rated.frontier) * rated.weight
        rated.reach = reach = max(reach, rated.peak)


@routine
def unload(work: Work) -> None:
    for item in work.seen[: work.search.seen]:
        work.candidates[item].count = 0
    work.search.seen = 0

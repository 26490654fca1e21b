"""Exact `sum` and `affinity` scores of up to `LANES` candidates at once.

These need only the N greatest terms, and not whose they are. The terms are summed in the order
that `explore` sums them, so the scores agree to the bit.
"""

import numpy as np

from ..compiled import Array, Record, f32, float_of, i64, inline, routine, u64
from ..ratings.catalogue import category_jaccard
from ..similarity.matrix import lookup, values_of
from ..storage import table
from ..storage.rows import view
from ..vectors import (
    LANES,
    convert,
    counting,
    full,
    gather,
    greatest_of,
    least_of,
    load,
    store,
    where,
)
from . import network
from .explore import SLACK, mix, offer_candidate, score_exactly
from .network import STRIDE, at_rank, four_at, sift
from .state import RATING, Model, Work, close, is_open

AT_ONCE = 2 * STRIDE  # rated items fetched in one short loop, so that their cache misses overlap


@inline
def _mix_in_categories(model: Model, work: Work, rated: Record, out: Array) -> None:
    shelves, signature, shared = model.shelves, -1, 0.0
    for lane in range(len(out)):
        item = work.lanes[lane]
        if shelves.listings[item].signature != signature:  # likely candidates often share one
            signature = shelves.listings[item].signature
            shared = category_jaccard(shelves, shelves.listings[rated.item].signature, signature)
        if item != rated.item:
            out[lane] = mix(work.search.category_weight, out[lane], shared)


@routine
def score_all(model: Model, work: Work) -> None:
    """Naive-1, with no bound: `LANES` candidates at a time if the scoring allows."""
    search, count = work.search, 0
    passing = view(search.passing, search.passing_count, np.int64)
    total = len(passing) if search.passing else search.span
    for n in range(total):
        work.ranks[count].item = item = passing[n] if search.passing else n
        count += is_open(model, work, item)
        if count and search.scoring == RATING:
            score_exactly(model, work, item)
            count = 0
        elif count == LANES or (count and n + 1 == total):
            score_together(model, work, work.ranks[:count])
            count = 0


@routine
def score_together(model: Model, work: Work, candidates: Array) -> None:
    """Score these open RANKs' items, and offer them to the list."""
    search, profile, count = work.search, work.profile, len(candidates)
    ranks, greatest = min(search.neighbors, search.size), work.greatest
    bits = view(work.terms.ctypes.data, AT_ONCE * LANES, np.int32)
    for lane in range(LANES):
        work.lanes[lane] = candidates[min(lane, count - 1)].item
    items, zeros = load(work.lanes, 0, LANES), full(f32(0))
    used = counting(0) < count
    lifts = gather(model.lifts, items) * (1 / SLACK)
    farthest = greatest_of(items)
    network.reset(greatest, ranks, 0)
    position = seen = 0
    while True:
        needed, chosen = least_of(where(used, at_rank(greatest, ranks - 1) * lifts, np.inf)), 0
        while chosen < AT_ONCE and position < search.size and profile[position].reach >= needed:
            rated, row = profile[position], model.rows[u64(profile[position].item)]
            if rated.peak >= needed:
                work.entries[chosen], chosen = position, chosen + 1
                for lane in range(count if row.hashed else 0):
                    table.expect(row, work.lanes[lane])
            position += 1
        if chosen == 0:
            break
        for n in range(AT_ONCE):
            store(work.terms, n * LANES, zeros)
        for n in range(chosen):
            rated = profile[work.entries[n]]
            row = model.rows[u64(rated.item)]
            terms = work.terms[n * LANES : n * LANES + count]
            if row.hashed or farthest >= row.capacity:
                for lane in range(count):
                    terms[lane] = lookup(row, work.lanes[lane])
            else:
                store(terms, 0, gather(values_of(row), items))
            if search.category_weight > 0:
                _mix_in_categories(model, work, rated, terms)
            store(terms, 0, load(terms, 0, LANES) * rated.weight)
        for n in range(0, chosen, STRIDE):
            sift(greatest, ranks, seen + n, four_at(bits, n * LANES))
        seen += chosen
    search.looked_up += count * seen
    totals = full(0.0)
    for rank in range(ranks):
        totals = totals + convert(at_rank(greatest, rank), np.float64)
    sums = view(work.terms.ctypes.data, LANES, np.float64)
    store(sums, 0, totals)
    for lane in range(count):
        item = i64(work.lanes[lane])
        if sums[lane] > 0:  # or else it stays open, for the popular fill
            offer_candidate(model, work, item, sums[lane])
            close(work, item)
            work.candidates[u64(item)].nth = float_of(greatest[(ranks - 1) * LANES + lane])

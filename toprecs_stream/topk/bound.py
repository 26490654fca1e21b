"""The two-phase threshold for `sum` and `affinity`, whose scores can be bounded.

For any τ ≥ 0, the sum of the N largest terms c is at most Nτ + Σ max(c − τ, 0). The first phase
reads each list down to the term τ, which gives that excess for every candidate; one that was never
reached scores at most Nτ. The second phase scores those whose bound reaches the k-th best score.

A list may be read only down to a greater term than τ, if the gap is added to every bound. That
spares most of the rows in which τ lies just beyond the head.

A candidate's bound is tightest when τ is its own N-th term. So τ starts as a guess from the lists'
heads, and if that proves poor, the lists are read again at the N-th term of the k-th best so far.
"""

import numpy as np

from ..compiled import Array, Record, f32, f64, float_of, inline, routine, u64
from ..ratings.catalogue import category_jaccard
from ..similarity.heads import entries_of, expect_head
from ..storage.ranking import bar
from ..storage.rows import prefetch, record, view
from ..vectors import LANES, load, load_some, store
from .cursor import advance, cut_at, entries_at, item_of, read_down_to
from .explore import SLACK, keep, sum_of_terms, term_of
from .shortlist import ALL, clear_excess, score_selected, select, select_likeliest
from .state import Model, Work

# These decide only the speed.
GUESS = 0.8  # τ, as a share of the N-th greatest of the lists' terms at a depth of 2k
LEEWAY = 0.2  # the sum of the gaps that the first reading may leave, as a share of Nτ
LEAST_TAU, MOST_TAU = 0.3, 0.95  # as shares of the k-th score over N
PATIENCE = 5  # reading again is worth it when over so many times k candidates are left to score
SIDE_BY_SIDE = 6  # rows swept at once
READING = record(("position", "i4"), ("weight", "f4"), ("stop", "f4"))  # of one list


def spare_words(signatures: int) -> int:
    return signatures


@routine
def _score_categories(model: Model, work: Work, scores: Array) -> None:
    """What each signature would score on categories alone. The two parts' sum bounds their mix."""
    search, shelves = work.search, model.shelves
    nearest = work.nearest[: search.neighbors]
    for signature in range(len(scores)):
        count = 0
        for position, rated in enumerate(work.profile[: search.size]):
            shared = category_jaccard(shelves, shelves.listings[rated.item].signature, signature)
            count = keep(nearest, count, shared * rated.weight, position)
        scores[signature] = search.category_weight * sum_of_terms(nearest[:count])


@routine
def _sweep_rows(model: Model, work: Work, positions: Array, tau: float) -> None:
    """Add the excess of whole direct rows, a few side by side so that more memory is on its way."""
    share = f32(1 - work.search.category_weight)
    for first in range(0, len(positions), SIDE_BY_SIDE):
        some, length = positions[first : first + SIDE_BY_SIDE], 0
        for n, position in enumerate(some):
            row = model.rows[work.profile[position].item]
            work.terms[n] = share * work.profile[position].weight
            work.entries[2 * n], work.entries[2 * n + 1] = row.address, row.capacity
            length = max(length, min(row.capacity, work.search.span))
        for at in range(0, length, LANES):
            excess, lifts = load(work.excess, at, LANES), load_some(model.lifts, at)
            for n in range(len(some)):
                values = view(work.entries[2 * n], work.entries[2 * n + 1], np.float32)
                prefetch(work.entries[2 * n] + 4 * at + 512)
                excess = excess + max(load_some(values, at) * lifts * work.terms[n] - tau, 0)
            store(work.excess, at, excess)


@inline
def _read_list(model: Model, work: Work, rated: Record, weight: float, tau: float) -> None:
    head = model.heads[u64(rated.item)]
    cut = min(cut_at(tau / weight), head.top)
    if float_of(head.floor) * weight <= tau:  # whatever the rounding of that quotient
        cut = max(cut, head.floor + 1)
    entries = entries_at(read_down_to(model, work, rated, cut))
    n, reached = 0, max(work.search.reached, 0)
    while entries[u64(n)] >> 32 >= cut:
        item, over = item_of(entries[u64(n)]), float_of(entries[u64(n)] >> 32) * weight - tau
        if over > 0:
            work.reached[u64(reached)] = item
            reached += work.excess[item] == 0
            work.excess[item] += over
        n += 1
    advance(work, rated, entries, n)
    if work.search.reached != ALL:
        work.search.reached = reached


@routine
def _first_phase(model: Model, work: Work, tau: float, leeway: float, by_signature: Array) -> None:
    search, unreached, gaps, swept, listed = work.search, 0.0, 0.0, 0, 0
    to_read = view(work.ranks.ctypes.data, search.size, READING)
    to_sweep = view(work.ranks[search.size :].ctypes.data, search.size, np.int32)
    clear_excess(work)
    if search.category_weight > 0:
        search.reached = ALL
        for item in range(search.span):
            own = by_signature[model.shelves.listings[item].signature]
            work.excess[item] = own * model.lifts[item]
    for position in range(search.size - 1, -1, -1):  # the lightest have the smallest gaps
        rated = work.profile[position]
        weight, stop = f32(1 - search.category_weight) * rated.weight, tau
        greatest = float_of(model.heads[u64(rated.item)].top) * weight
        if greatest > tau:
            head, row = model.heads[u64(rated.item)], model.rows[u64(rated.item)]
            gap = float_of(head.floor) * weight - f64(tau)
            if 0 < gap <= leeway - gaps:
                stop, gaps = float_of(head.floor) * weight, gaps + gap
            if gap > 0 and stop == tau and not row.hashed and 4 * row.capacity >= search.span:
                # Past the head of a dense row, taking all of it in vectors beats picking entries.
                # It commits to a pass over all items, so not for a row from when they were few.
                to_sweep[swept], swept, search.reached = position, swept + 1, ALL
                search.listed += row.size
            elif greatest > stop:
                reading, listed = to_read[listed], listed + 1
                reading.position, reading.weight, reading.stop = position, weight, stop
                expect_head(head, 24)
        unreached += min(greatest, stop)
    _sweep_rows(model, work, to_sweep[:swept], tau)
    for reading in to_read[:listed]:
        _read_list(model, work, work.profile[reading.position], reading.weight, reading.stop)
    search.gain = SLACK + search.size * 2.0**-23  # the excess is summed in 32 bits
    search.base = min(search.neighbors * f64(tau) + gaps, unreached) * search.gain


@routine
def _guess_tau(model: Model, work: Work) -> float:
    search = work.search
    nearest, count = work.nearest[: search.neighbors], 0
    first = work.profile[: min(search.size, 3 * search.neighbors)]
    for rated in first:
        head = model.heads[u64(rated.item)]
        prefetch(head.address + 8 * min(2 * search.k, head.size))
    for rated in first:
        head = model.heads[u64(rated.item)]
        if head.top:
            level = entries_of(head)[min(2 * search.k, head.size)] >> 32
            count = keep(nearest, count, float_of(level) * rated.weight, 0)
    return f32(GUESS * (1 - search.category_weight) * term_of(nearest[count - 1]) if count else 0)


@inline
def _better_tau(model: Model, work: Work) -> float:
    search, kth = work.search, work.best[0]
    last = work.candidates[kth.item].nth * model.lifts[kth.item]
    even = kth.key / min(search.neighbors, search.size)
    return f32(min(max(last, LEAST_TAU * even), MOST_TAU * even))


@routine
def bounded(model: Model, work: Work) -> None:
    search = work.search
    by_signature = view(work.spare.ctypes.data, len(model.shelves.starts) - 1, np.float64)
    if search.category_weight > 0:
        _score_categories(model, work, by_signature)
    tau, guesses, informed = _guess_tau(model, work), 1, False
    leeway = LEEWAY * search.neighbors * tau if search.steep else 0.0
    while True:
        _first_phase(model, work, tau, leeway, by_signature)
        leeway = 0.0
        score_selected(model, work, select_likeliest(model, work))
        covered = search.base == 0 or search.base < bar(work.best, search.found, search.k)
        if covered:
            count = select(model, work, search.span, 0.0)
            # Categories give much of a mixed score, so its N-th term is no guide to τ.
            is_settled = informed or search.found < search.k or search.category_weight > 0
            if is_settled or count <= PATIENCE * search.k:
                score_selected(model, work, count)
                break
        if informed:  # the slack for rounding has used up the margin, as in a huge basket
            tau = f32(tau / 4)
        elif search.found == search.k:
            tau, informed = _better_tau(model, work), True
        else:
            tau, guesses = f32(tau / 8 if guesses == 1 else 0), guesses + 1
    clear_excess(work)

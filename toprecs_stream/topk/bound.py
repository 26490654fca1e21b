"""The two-phase threshold for `sum` and `affinity`, whose scores can be bounded.

For any τ ≥ 0, the sum of the N largest terms c is at most Nτ + Σ max(c − τ, 0). The first phase
reads each list down to the term τ, which gives that excess for every candidate; one that was never
reached scores at most Nτ. The second phase scores those whose bound reaches the k-th best score.

A candidate's bound is tightest when τ is its own N-th term. So τ starts as a guess from the lists'
heads, and if that proves poor, the lists are read again at the N-th term of the k-th best so far.
"""

import numpy as np

from ..compiled import Array, Record, f32, float_of, i64, inline, routine, u64
from ..ratings.catalogue import category_jaccard
from ..similarity.heads import entries_of
from ..similarity.matrix import values_of
from ..storage.ranking import bar
from ..storage.rows import view
from .cursor import advance, cut_at, entries_at, item_of, unread
from .explore import SLACK, keep, probe, sum_of_terms, term_of
from .shortlist import ALL, clear_excess, score_selected, select
from .state import Model, Work

# These decide only the speed.
GUESS = 0.8  # τ, as a share of the N-th greatest of the lists' terms at a depth of 2k
LEAST_TAU, MOST_TAU = 0.3, 0.95  # as shares of the k-th score over N
PATIENCE = 3  # reading again is worth it when over so many times k candidates are left to score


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
def _sweep_row(excess: Array, row: Array, lifts: Array, weight: float, tau: float) -> None:
    for j in range(len(row)):
        over = row[j] * lifts[j] * weight - tau
        excess[j] += over if over > 0 else f32(0.0)


@inline
def _read_list(model: Model, work: Work, rated: Record, weight: float, tau: float) -> None:
    search, row = work.search, model.rows[rated.item]
    cut = min(cut_at(tau / weight), rated.frontier)
    if cut <= model.heads[rated.item].floor and not row.hashed:
        # Past the head of a dense row, taking all of it eight at a time beats picking entries out.
        _sweep_row(work.excess, values_of(row)[: search.span], model.lifts, weight, tau)
        search.reached = ALL
        search.listed += row.size
        return
    entries, n, reached = entries_at(unread(model, work, rated, cut)), 0, max(search.reached, 0)
    while entries[u64(n)] >> 32 >= cut:
        item, over = item_of(entries[u64(n)]), float_of(entries[u64(n)] >> 32) * weight - tau
        if over > 0:
            work.reached[u64(reached)] = item
            reached += work.excess[item] == 0
            work.excess[item] += over
        n += 1
    advance(work, rated, entries, n)
    if search.reached != ALL:
        search.reached = reached


@routine
def _first_phase(model: Model, work: Work, tau: float, by_signature: Array) -> None:
    search, unreached = work.search, 0.0
    clear_excess(work)
    if search.category_weight > 0:
        search.reached = ALL
        for item in range(search.span):
            own = by_signature[model.shelves.listings[item].signature]
            work.excess[item] = own * model.lifts[item]
    for rated in work.profile[: search.size]:
        rated.at, rated.frontier = 0, model.heads[rated.item].top
        weight = f32((1 - search.category_weight) * rated.weight)
        greatest = float_of(rated.frontier) * weight
        unreached += min(greatest, tau)
        if greatest > tau:
            _read_list(model, work, rated, weight, tau)
    search.gain = SLACK + search.size * 2.0**-23  # the excess is summed in 32 bits
    search.base = min(search.neighbors * np.float64(tau), unreached) * search.gain


@routine
def _guess_tau(model: Model, work: Work) -> float:
    search = work.search
    nearest, count = work.nearest[: search.neighbors], 0
    for rated in work.profile[: min(search.size, 3 * search.neighbors)]:
        head = model.heads[rated.item]
        if head.top:
            level = entries_of(head)[min(2 * search.k, head.size)] >> 32
            count = keep(nearest, count, float_of(level) * rated.weight, 0)
    return f32(GUESS * (1 - search.category_weight) * term_of(nearest[count - 1]) if count else 0)


@routine
def _better_tau(model: Model, work: Work) -> float:
    search, kth = work.search, work.best[0]
    nearest = work.nearest[: search.neighbors]
    count = probe(model, work, i64(kth.item), nearest, 0)
    last = term_of(nearest[count - 1]) * model.lifts[kth.item] if count == len(nearest) else 0.0
    even = kth.key / min(search.neighbors, search.size)
    return f32(min(max(last, LEAST_TAU * even), MOST_TAU * even))


@routine
def bounded(model: Model, work: Work) -> None:
    search = work.search
    by_signature = view(work.spare.ctypes.data, len(model.shelves.starts) - 1, np.float64)
    if search.category_weight > 0:
        _score_categories(model, work, by_signature)
    tau, guesses, informed = _guess_tau(model, work), 1, False
    while True:
        _first_phase(model, work, tau, by_signature)
        score_selected(model, work, select(model, work, search.k))
        covered = search.base == 0 or search.base < bar(work.best, search.found, search.k)
        if covered:
            count = select(model, work, search.span)
            if informed or search.found < search.k or count <= PATIENCE * search.k:
                score_selected(model, work, count)
                break
        if search.found == search.k:
            tau, informed = _better_tau(model, work), True
        else:
            tau, guesses = f32(tau / 8 if guesses == 1 else 0), guesses + 1
    clear_excess(work)

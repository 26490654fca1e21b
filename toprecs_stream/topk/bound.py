"""The two-phase threshold for `sum` and `affinity`, whose scores can be bounded.

For any τ ≥ 0, the sum of the N largest terms c is at most Nτ + Σ max(c − τ, 0). Reading each list
down to the term τ therefore bounds every candidate, and one that was never read by Nτ. The second
phase scores only the candidates whose bound reaches the k-th best score.

τ starts high and falls. Scoring the most promising candidates of the first reading gives a k-th
score, and that tells how far τ must fall.
"""

import numpy as np

from ..compiled import Array, float_of, i64, inline, routine, u64, viewer
from ..ratings.catalogue import category_jaccard
from ..storage.names import precedes
from ..storage.ranking import bar, offer, put, sort
from ..storage.rows import view
from .cursor import advance, cut_at, entries_at, item_of, unread
from .explore import SLACK, keep, score_exactly, sum_of_terms
from .state import Model, Work, is_open, trend_factor

# These four decide only the speed.
FIRST_TAU = 0.6  # as a share of the mean first term of the N first lists
SAFE_TAU = 0.7  # as a share of the greatest τ that excludes the unread candidates
STEP = 0.7
ENTRIES_PER_LOOKUP = 3  # how many list entries cost as much as one similarity fetched by itself


def spare_words(signatures: int) -> int:
    return signatures


@viewer
def _category_scores(work: Work) -> Array:
    return view(work.spare.ctypes.data, len(work.spare), np.float64)


@routine
def _score_categories(model: Model, work: Work) -> None:
    """What each signature would score on categories alone. The two parts' sum bounds their mix."""
    search, shelves = work.search, model.shelves
    nearest = work.nearest[: search.neighbors]
    for signature in range(len(shelves.starts) - 1):
        count = 0
        for position, rated in enumerate(work.profile[: search.size]):
            shared = category_jaccard(shelves, shelves.listings[rated.item].signature, signature)
            count = keep(nearest, count, shared * rated.weight, position)
        _category_scores(work)[signature] = search.category_weight * sum_of_terms(nearest[:count])


@routine
def _read_down(model: Model, work: Work, tau: float) -> tuple[float, float]:
    """Add every term from τ up to its candidate. Returns the next terms' greatest and sum."""
    search, greatest, total = work.search, 0.0, 0.0
    share, seen = 1 - search.category_weight, search.seen
    for rated in work.profile[: search.size]:
        weight = share * rated.weight
        if rated.frontier and float_of(rated.frontier) * weight >= tau:
            cut = min(cut_at(tau / weight if tau else 0.0), rated.frontier)
            entries, n = entries_at(unread(model, work, rated, cut)), 0
            while entries[u64(n)] >> 32 >= cut:
                entry = entries[u64(n)]
                candidate = work.candidates[item_of(entry)]
                work.seen[u64(seen)] = item_of(entry)
                seen += candidate.count == 0
                candidate.count += 1
                candidate.total += float_of(entry >> 32) * weight
                n += 1
            advance(work, rated, entries, n)
        following = float_of(rated.frontier) * weight
        greatest, total = max(greatest, following), total + following
    search.seen = seen
    return greatest, total


@inline
def _contenders(work: Work) -> int:
    """Shared categories make a contender of any item, read or not."""
    return work.search.span if work.search.category_weight > 0 else work.search.seen


@inline
def _contender(work: Work, n: int) -> int:
    return n if work.search.category_weight > 0 else i64(work.seen[u64(n)])


@inline
def _as_score(model: Model, work: Work, item: int, lifted: float) -> float:
    """Turn a sum of terms from the lists into a score, with the candidate's categories and trend."""
    score = lifted / model.trends[u64(item)].lift
    if work.search.category_weight > 0:
        score += _category_scores(work)[model.shelves.listings[item].signature]
    return score * trend_factor(model, work, u64(item))


@routine
def score_most_promising(model: Model, work: Work) -> None:
    """Score the k open candidates that have gathered the most so far."""
    k, count, least = work.search.k, 0, -np.inf
    for n in range(_contenders(work)):
        item = _contender(work, n)
        total = _as_score(model, work, item, work.candidates[u64(item)].total)
        if total >= least and is_open(model, work, item):
            count = offer(model.names, work.ranks, count, k, total, item)
            least = bar(work.ranks, count, k)
    for rank in work.ranks[:count]:
        score_exactly(model, work, i64(rank.item))


@routine
def shortlist(model: Model, work: Work, tau: float, greatest: float, total: float) -> int:
    """List in `ranks` the open candidates whose bound reaches the k-th score; return how many.

    With a `tau` of 0, the candidates' totals are taken to be bounds already.
    """
    search, count = work.search, 0
    terms, least = min(search.neighbors, search.size), bar(work.best, search.found, search.k)
    for n in range(_contenders(work)):
        item = _contender(work, n)
        bound, missing = work.candidates[u64(item)].total, terms - work.candidates[u64(item)].count
        if tau:
            unread_terms = min(missing * greatest, total) if missing > 0 else missing * tau
            bound = _as_score(model, work, item, bound * SLACK + unread_terms) * SLACK
        if bound >= least and is_open(model, work, item):
            put(work.ranks[count], bound, item, 0)
            count += 1
    return count


@routine
def score_shortlist(model: Model, work: Work, count: int) -> None:
    search, worst = work.search, work.best[0]
    sort(model.names, work.ranks, count)
    for rank in work.ranks[:count]:
        if search.found == search.k and precedes(
            model.names, worst.key, worst.item, rank.key, rank.item
        ):
            break
        score_exactly(model, work, i64(rank.item))


@routine
def bounded(model: Model, work: Work) -> None:
    search, listed = work.search, work.search.listed
    terms = min(search.neighbors, search.size)
    if search.category_weight > 0:
        _score_categories(model, work)
    tau = 1e-300
    for rated in work.profile[:terms]:
        tau += FIRST_TAU * float_of(rated.frontier) * rated.weight / terms
    while True:
        greatest, total = _read_down(model, work, tau)
        if search.found < search.k:
            score_most_promising(model, work)
        least = bar(work.best, search.found, search.k)
        if greatest > 0 and min(terms * greatest, total) * SLACK >= least:
            tau = min(greatest, SAFE_TAU * least / terms if least > 0 else greatest / 4)
            continue
        count = shortlist(model, work, tau, greatest, total)
        lookups = count * min(search.size, 4 * terms)
        if greatest == 0 or lookups * ENTRIES_PER_LOOKUP <= search.listed - listed + search.seen:
            score_shortlist(model, work, count)
            return
        tau = min(greatest, STEP * tau)

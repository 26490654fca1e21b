"""The two steps that every algorithm shares (§3.1).

*Probe* finds a candidate's N nearest neighbours in the profile; *explore* turns them into a score
and keeps the k best. A neighbour is `term << 32 | position`, where the term is the bits of a
positive 32-bit float, so that plain integer order is "nearest first, then the smaller id". Terms
are summed in that order, which is why all algorithms agree to the bit.
"""

import numpy as np

from ..compiled import Array, Record, bits_of, f32, f64, float_of, inline, routine, u64
from ..ratings.catalogue import category_jaccard
from ..similarity.heads import level_of
from ..similarity.matrix import lookup
from ..storage.ranking import offer
from ..storage.rows import view
from .state import RATING, Model, Work, close, trend_factor

SLACK = 1 + 1e-6  # on a bound, for the rounding of terms to 32 bits
AT_ONCE = 8  # similarities fetched in one short loop, so that their cache misses overlap


@inline
def term_of(neighbor: int) -> float:
    return float_of(neighbor >> 32)


@inline
def position_of(neighbor: int) -> int:
    return neighbor & 0xFFFFFFFF


@inline
def keep(nearest: Array, count: int, term: float, position: int) -> int:
    """Add a neighbour to the `count` so far, keeping at most `len(nearest)`. Returns how many."""
    neighbor = bits_of(term) << 32 | position
    if term <= 0 or (count == len(nearest) and neighbor < nearest[count - 1]):
        return count
    count += count < len(nearest)
    at = count - 1
    while at > 0 and nearest[u64(at - 1)] < neighbor:
        nearest[u64(at)] = nearest[u64(at - 1)]
        at -= 1
    nearest[u64(at)] = neighbor
    return count


@inline
def is_final(nearest: Array, count: int, greatest_unread: float) -> bool:
    """Whether no term up to `greatest_unread` could displace a neighbour, even by a tie."""
    return count == len(nearest) and term_of(nearest[count - 1]) > greatest_unread


@inline
def mix(weight: float, similarity: float, shared: float) -> float:
    return f32((1 - weight) * similarity + weight * shared)


@inline
def mixed(model: Model, weight: float, similarity: float, x: int, j: int) -> float:
    """The rating similarity mixed with the Jaccard index of the two items' categories."""
    listings = model.shelves.listings
    shared = category_jaccard(model.shelves, listings[x].signature, listings[j].signature)
    return mix(weight, similarity, shared)


@routine
def probe(model: Model, work: Work, item: int, nearest: Array, count: int) -> int:
    """Complete a candidate's neighbours from the profile, and return how many it has.

    If it already has some, they came from the lists, and what those have yielded is skipped.
    """
    search, resumed = work.search, count > 0
    unlift = SLACK / model.lifts[item]
    fetched = view(work.entries.ctypes.data, AT_ONCE, np.float32)
    for start in range(0, search.size, AT_ONCE):
        some = work.profile[start : min(start + AT_ONCE, search.size)]
        if is_final(nearest, count, some[0].reach * unlift):
            break
        search.looked_up += len(some)
        for n, rated in enumerate(some):
            fetched[n] = lookup(model.rows[rated.item], item)
        for n, rated in enumerate(some):
            similarity = fetched[n]
            if search.category_weight > 0 and rated.item != item:
                similarity = mixed(model, search.category_weight, similarity, rated.item, item)
            if not (resumed and level_of(similarity) > rated.frontier):
                count = keep(nearest, count, similarity * rated.weight, start + n)
    return count


@inline
def sum_of_terms(neighbors: Array) -> float:
    total = 0.0
    for neighbor in neighbors:
        total += term_of(neighbor)
    return total


@inline
def predicted_rating(profile: Array, neighbors: Array) -> float:
    """Eq. 1, measured from the nearest neighbour's rating so that equal ratings give it exactly."""
    base, shift = profile[position_of(neighbors[0])].rating, 0.0
    for neighbor in neighbors:
        shift += f64(term_of(neighbor)) * (profile[position_of(neighbor)].rating - base)
    return (base + shift / sum_of_terms(neighbors)) / 100


@inline
def score_of(search: Record, profile: Array, neighbors: Array) -> float:
    if search.scoring == RATING:
        return predicted_rating(profile, neighbors)
    return sum_of_terms(neighbors)


@inline
def offer_candidate(model: Model, work: Work, item: int, score: float) -> None:
    search, with_trend = work.search, score * trend_factor(model, work, item)
    search.found = offer(model.names, work.best, search.found, search.k, with_trend, item)


@inline
def explore(model: Model, work: Work, item: int, neighbors: Array) -> None:
    """Offer a candidate to the list. It needs one positive term."""
    if len(neighbors):
        offer_candidate(model, work, item, score_of(work.search, work.profile, neighbors))


@routine
def score_exactly(model: Model, work: Work, item: int) -> None:
    nearest = work.nearest[: work.search.neighbors]
    count = probe(model, work, item, nearest, 0)
    if count:  # or else it stays open, for the popular fill
        explore(model, work, item, nearest[:count])
        close(work, item)

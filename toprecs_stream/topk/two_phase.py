"""The paper's two-phase algorithm (§5.1), and its approximate variant."""

import numpy as np

from ..compiled import Array, f32, float_of, i64, inline, routine, viewer
from ..similarity.heads import level_of
from ..similarity.matrix import lookup
from .cursor import advance, cut_at, entries_at, item_of, read_down_to
from .explore import explore, is_final, keep, probe
from .state import CLOSED, Model, Work, is_open


def spare_words(span: int, neighbors: int) -> int:
    return span * neighbors


@viewer
def _nearest_of(spare: Array, width: int, item: int) -> Array:
    return spare[item * width : item * width + width]


@inline
def _own_threshold(model: Model, work: Work, item: int, threshold: float) -> float:
    """With §7.1's normalisation, each list turns the threshold back into its own similarities."""
    if not work.search.normalize_rows or threshold == -np.inf:
        return threshold
    extremes = model.extremes[item]
    return extremes.least + threshold * (extremes.greatest - extremes.least)


@routine
def _first_phase(model: Model, work: Work, threshold: float) -> float:
    """Hand each entry above the threshold to its candidate. Returns the greatest unread term."""
    search, greatest_unread = work.search, f32(0.0)
    for position, rated in enumerate(work.profile[: search.size]):
        cut = cut_at(_own_threshold(model, work, rated.item, threshold))
        if rated.frontier >= cut:
            entries = entries_at(read_down_to(model, work, rated, cut))
            row, n, passed_over = model.rows[rated.item], 0, 0
            while entries[n] >> 32 >= cut:
                item = i64(item_of(entries[n]))
                candidate, similarity = work.candidates[item], lookup(row, item)
                term = similarity * rated.weight
                if level_of(similarity) < cut:  # it has fallen since it was listed
                    passed_over = max(passed_over, level_of(similarity))
                elif candidate.count != CLOSED and term > 0:
                    work.seen[search.seen] = item
                    search.seen += candidate.count == 0
                    nearest = _nearest_of(work.spare, search.neighbors, item)
                    candidate.count = keep(nearest, i64(candidate.count), term, position)
                n += 1
            advance(work, rated, entries, n)
            rated.frontier = max(rated.frontier, passed_over)
        greatest_unread = max(greatest_unread, float_of(rated.frontier) * rated.weight)
    return greatest_unread


@routine
def two_phase(model: Model, work: Work, threshold: float, exact: bool) -> None:
    """Without `exact` the second phase is skipped, and candidates are scored on what was found."""
    search = work.search
    greatest_unread = _first_phase(model, work, threshold)
    second_phase = exact and greatest_unread > 0
    for n in range(search.span if second_phase else search.seen):
        item = n if second_phase else i64(work.seen[n])
        if is_open(model, work, item):
            nearest = _nearest_of(work.spare, search.neighbors, item)
            count = i64(work.candidates[item].count)
            # N survivors prove nothing by themselves: lists differ in threshold and in weight.
            if second_phase and not is_final(nearest, count, greatest_unread):
                count = probe(model, work, item, nearest, count)
            explore(model, work, item, nearest[:count])

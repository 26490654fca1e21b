"""The paper's baselines (§3.1, §3.2)."""

from ..compiled import f32, float_of, routine
from ..similarity.heads import entries_of
from ..similarity.matrix import lookup
from .cursor import item_of
from .explore import explore, is_final, keep, score_exactly
from .state import Model, Work, is_open


@routine
def naive1(model: Model, work: Work) -> None:
    """For every candidate, look at its similarity to every rated item."""
    for item in range(work.search.span):
        if is_open(model, work, item):
            score_exactly(model, work, item)


@routine
def naive2(model: Model, work: Work) -> None:
    """For every candidate, read its own list until N rated items have turned up."""
    search, profile = work.search, work.profile[: work.search.size]
    nearest = work.nearest[: min(search.neighbors, search.size)]
    heaviest = f32(0.0)
    for position, rated in enumerate(profile):
        work.candidates[rated.item].position = position + 1
        heaviest = max(heaviest, rated.weight)
    for item in range(search.span):
        head = model.heads[item]
        if head.size == 0 or not is_open(model, work, item):
            continue
        count = read = 0
        for entry in entries_of(head)[: head.size]:
            if is_final(nearest, count, float_of(entry >> 32) * heaviest):
                break
            read += 1
            position = work.candidates[item_of(entry)].position - 1
            if position >= 0:
                rated = profile[position]
                term = lookup(model.rows[rated.item], item) * rated.weight
                count = keep(nearest, count, term, position)
        search.listed += read
        explore(model, work, item, nearest[:count])
    for rated in profile:
        work.candidates[rated.item].position = 0

"""One list after another: choose the algorithm, fill a short list, and write it out."""

from typing import NamedTuple

import numpy as np

from ..bundles import Bundle
from ..compiled import Array, Record, f64, i64, inline, kernel, routine, u64
from ..ratings.entries import entries_of
from ..similarity.matrix import lookup
from ..similarity.measures import self_similarity
from ..similarity.popularity import NOBODY
from ..storage.names import precedes
from ..storage.ranking import offer, sort
from ..storage.rows import record
from ..threads import take_next
from .bound import bounded
from .explore import mixed, position_of, predicted_rating, probe, sum_of_terms, term_of
from .memory import Recall, remember, revise
from .naive import naive1, naive2
from .profile import load, unload
from .state import (
    APPROXIMATE,
    AUTO,
    HYBRID,
    NAIVE1,
    NAIVE2,
    RATING,
    Model,
    Work,
    close,
    is_open,
    trend_factor,
)
from .sweep import sweep
from .together import score_all
from .two_phase import two_phase

# The first `similar` of a list's `size` entries were scored; the rest are popular items.
SUMMARY = record(("fingerprint", "u8"), ("size", "i4"), ("similar", "i4"))
SCORED = record(("score", "f8"), ("item", "i4"))
SWEPT_PER_ENTRY = 100  # how many cells the sweep covers in the time that one entry is handed out
# Lists differ widely in cost, so threads take them in short stretches; but single quick lists would
# have them write to the same lines of the cache.
STRETCHES, LONGEST_STRETCH = 400, 32

ENTRY_SIMILAR, ENTRY_POPULAR, REASON = 1, 2, 3  # what an id is, in a fingerprint


class Answers(NamedTuple):
    summaries: Array  # SUMMARY, by list
    entries: Array  # SCORED, by list and place
    reasons: Array  # SCORED, by list, place and rank; the item is NOBODY where there are too few


class Job(Bundle):
    model: Model
    work: Work
    recall: Recall
    users: Array  # USER
    numbers: Array  # by list: its place in `users`, where −1 is one with no ratings
    thresholds: Array  # by list, for the two-phase algorithm; otherwise empty
    taken: Array  # one number: how many of the lists threads have begun
    summaries: Array  # these three are `Answers`, flat
    entries: Array
    reasons: Array


@inline
def _is_dense(model: Model, work: Work) -> bool:
    search, entries = work.search, 0
    for rated in work.profile[: search.size]:
        entries += model.rows[rated.item].size
    return entries * SWEPT_PER_ENTRY > search.span * (search.size + 4)


@routine
def _run_algorithm(model: Model, work: Work, threshold: float) -> None:
    search, algorithm = work.search, work.search.algorithm
    if algorithm == HYBRID:
        algorithm = NAIVE2 if search.size > search.switch_over else NAIVE1
    if algorithm == AUTO and (search.passing or search.span - search.seen <= search.few):
        score_all(model, work)
    elif algorithm == AUTO and search.scoring != RATING:
        bounded(model, work)
    elif algorithm == NAIVE1 or search.category_weight > 0:  # no list is in the mix's order
        naive1(model, work)
    elif algorithm == NAIVE2:
        naive2(model, work)
    elif algorithm == AUTO and _is_dense(model, work):
        sweep(model, work)
    else:
        two_phase(
            model, work, -np.inf if algorithm == AUTO else threshold, algorithm != APPROXIMATE
        )


@routine
def _most_rated(model: Model, work: Work, wanted: int) -> int:
    """Put the most-rated open items in `best`, by a walk that skips hopeless subtrees."""
    tree, best, node, count = model.popular, work.best, 1, 0
    while node:
        item = i64(tree[node])
        if item != NOBODY:
            raters = float(model.items[item].raters)
            if count < wanted or precedes(model.names, raters, item, best[0].key, best[0].item):
                if node < len(tree) // 2:
                    node = 2 * node + (tree[2 * node] != item)  # the winner's side first
                    continue
                if is_open(model, work, item):
                    count = offer(model.names, best, count, wanted, raters, item)
        while node > 1 and tree[node] != tree[node // 2]:  # both sides are done
            node //= 2
        node = node ^ 1 if node > 1 else 0
    return count


@routine
def _explain(model: Model, work: Work, item: int, reasons: Array) -> None:
    """The rated items that contribute most. All of a candidate's contributions sum to its score."""
    nearest = work.nearest[: work.search.neighbors]
    neighbors = nearest[: probe(model, work, item, nearest, 0)]
    count, total = 0, sum_of_terms(neighbors)
    for neighbor in neighbors:
        rated, amount = work.profile[position_of(neighbor)], f64(term_of(neighbor))
        if work.search.scoring == RATING:
            amount *= rated.rating / 100 / total
        amount *= trend_factor(model, work, item)
        count = offer(model.names, work.ranks, count, len(reasons), amount, i64(rated.item))
    sort(model.names, work.ranks, count)
    for n in range(count):
        reasons[n].item, reasons[n].score = work.ranks[n].item, work.ranks[n].key


@inline
def _fold(fingerprint: int, digest: int, role: int) -> int:
    """Extend a list's fingerprint by one id."""
    mixture = ((fingerprint ^ digest) + u64(role)) * u64(0x9E3779B97F4A7C15)
    return mixture ^ (mixture >> u64(32))


@inline
def _write_best(model: Model, work: Work, count: int, entries: Array, scored: bool) -> None:
    sort(model.names, work.best, count)
    for n, rank in enumerate(work.best[:count]):
        entries[n].item, entries[n].score = rank.item, rank.key if scored else 0.0
        close(work, rank.item)


@routine
def _write_list(model: Model, work: Work, summary: Record, entries: Array, reasons: Array) -> None:
    search, each = work.search, len(reasons) // len(entries)
    for entry in entries:
        entry.item = NOBODY
    for reason in reasons:
        reason.item = NOBODY
    summary.size = summary.similar = search.found
    _write_best(model, work, search.found, entries, True)
    if search.fill and search.found < search.k:
        count = _most_rated(model, work, search.k - search.found)
        _write_best(model, work, count, entries[search.found :], False)
        summary.size += count
    summary.fingerprint = 0
    for n, entry in enumerate(entries[: summary.size]):
        role = ENTRY_SIMILAR if n < summary.similar else ENTRY_POPULAR
        summary.fingerprint = _fold(summary.fingerprint, model.names[entry.item].digest, role)
        if role == ENTRY_SIMILAR and each:
            _explain(model, work, i64(entry.item), reasons[n * each :][:each])
            for reason in reasons[n * each :][:each]:
                if reason.item != NOBODY:
                    digest = model.names[reason.item].digest
                    summary.fingerprint = _fold(summary.fingerprint, digest, REASON)


@routine
def _answer(job: Job, n: int, number: int) -> None:
    """Write the n-th list, for the user with this number."""
    model, work, recall, user = job.model, job.work, job.recall, job.users[number]
    remembering = number >= 0 and len(recall.made) > 0
    load(model, work, entries_of(user))
    if remembering and revise(model, work, recall, number, user):
        work.search.revised += 1
    elif work.search.size:
        if work.search.found:  # by `revise`; begin again
            unload(work)
            load(model, work, entries_of(user))
        _run_algorithm(model, work, job.thresholds[n] if len(job.thresholds) else 0.0)
    if remembering:
        remember(work, recall, number)
    k, causes = work.search.k, len(job.reasons) // len(job.summaries)
    entries, reasons = job.entries[n * k :][:k], job.reasons[n * causes :][:causes]
    _write_list(model, work, job.summaries[n], entries, reasons)
    unload(work)


@kernel
def answer(job: Job, number: int) -> int:
    """Write the one list of a user, if the job has no `numbers`. Returns how many heads to deepen.

    Or else write the lists that no other thread has taken, but stop if many heads need deepening.
    """
    search, count = job.work.search, len(job.numbers)
    if count == 0:
        _answer(job, 0, number)
    stretch = min(count // STRETCHES + 1, LONGEST_STRETCH)
    while count and 2 * search.shallow <= len(job.work.shallow):
        start = take_next(job.taken, stretch)
        if start >= count:
            break
        for n in range(start, min(start + stretch, count)):
            _answer(job, n, i64(job.numbers[n]))
    return search.shallow


@kernel
def predict(model: Model, work: Work, user: Record, item: int) -> float:
    """Eq. 1, or NaN with no neighbour."""
    load(model, work, entries_of(user))
    nearest = work.nearest[: work.search.neighbors]
    count = probe(model, work, item, nearest, 0)
    unload(work)
    return predicted_rating(work.profile, nearest[:count]) if count else np.nan


@kernel
def similarity(model: Model, measure: Record, category_weight: float, x: int, j: int) -> float:
    value = (
        lookup(model.rows[x], j)
        if x != j
        else self_similarity(measure, model.items[x], model.sides[x])
    )
    return mixed(model, category_weight, value, x, j)

"""Refreshing a list without a search, when few items have changed since it was made.

If a user's ratings are as they were, and none of the items that they rated has changed, then only
the changed items' scores can have moved. Scoring those again gives the new list, unless a listed
one fell so far that an item which was left out might now belong.
"""

from typing import Any

import numpy as np

from ..bundles import Bundle
from ..compiled import Array, Record, i64, kernel, routine
from ..storage.names import precedes
from ..storage.ranking import offer
from ..storage.rows import Queue, Records, integers, new_record, record
from .explore import score_exactly
from .state import Model, Work, is_open

JOURNAL = 32  # beyond so many changed items, a search is quicker than scoring each
KEPT = np.dtype([("score", "f8"), ("item", "i4")])
# `settles` and `changes` are the journal's counts when the list was made; 0 settles means no list.
MADE = record(("settles", "i8"), ("changes", "i8"), ("size", "i8"))


class Recall(Bundle):
    """Empty `made` means that nothing is remembered."""

    made: Array  # MADE, by user
    kept: Array  # KEPT, k to a user: the scored entries, the worst first
    journal: Array  # a ring of the latest changed items
    changed_at: Array  # by item: the count of changes after its latest
    now: Record  # MADE, with the journal's present counts


@kernel
def _note(journal: Array, changed_at: Array, now: Record, settles: int, items: Record) -> None:
    now.settles = settles
    for item in integers(items):
        journal[now.changes % JOURNAL] = item
        now.changes += 1
        changed_at[item] = now.changes


class Journal:
    """The items whose similarities, trend or listing have changed lately."""

    def __init__(self, settles: int) -> None:
        self.ring, self.changed_at = np.zeros(JOURNAL, np.int32), Records(np.int64)
        self.now = new_record(MADE, settles=settles)

    def note(self, span: int, settles: int, items: Queue) -> None:
        _note(self.ring, self.changed_at.fit(span), self.now, settles, items.row)


class ListMemory:
    """Pass the same one to each `recommend_many` that asks the same question of the same model.

    It costs 12 bytes an entry and 24 a user. Asking a different question starts it afresh.
    """

    def __init__(self) -> None:
        self._question: Any = None
        self._recall = NO_RECALL

    def recall(self, question: Any, k: int, users: int, items: int, journal: Journal) -> Recall:
        if (journal, question, k) != self._question:
            self._question = (journal, question, k)
            self._made, self._kept = Records(MADE), Records(KEPT)
        made, changed_at = self._made.fit(users), journal.changed_at.fit(items)
        if self._recall.made is not made or self._recall.changed_at is not changed_at:
            kept = self._kept.fit(k * len(made))
            self._recall = Recall(made, kept, journal.ring, changed_at, journal.now)
        return self._recall


NO_RECALL = Recall(
    np.zeros(0, MADE),
    np.zeros(0, KEPT),
    np.zeros(0, np.int32),
    np.zeros(0, np.int64),
    new_record(MADE),
)


@routine
def revise(model: Model, work: Work, recall: Recall, number: int, user: Record) -> bool:
    """Try to put the user's top k in `best`, and return whether that worked."""
    search, made, was_kept = work.search, recall.made[number], recall.kept[number * work.search.k :]
    if made.settles < user.resolved_at or recall.now.changes - made.changes > JOURNAL:
        return False
    for rated in work.profile[: search.size]:
        if recall.changed_at[rated.item] > made.changes:
            return False
    for kept in was_kept[: made.size]:
        if recall.changed_at[kept.item] <= made.changes:
            item = i64(kept.item)
            search.found = offer(model.names, work.best, search.found, search.k, kept.score, item)
    for change in range(made.changes, recall.now.changes):
        item = i64(recall.journal[change % JOURNAL])
        if is_open(model, work, item):
            score_exactly(model, work, item)
    if made.size < search.k:  # every scored item was on the list
        return True
    worst, was = work.best[0], was_kept[0]
    if search.found < search.k or worst.key < was.score:
        return False
    # At an equal score, ids decide; and a changed item's number may have passed to another id.
    return worst.key > was.score or (
        recall.changed_at[was.item] <= made.changes
        and not precedes(model.names, was.score, was.item, worst.key, worst.item)
    )


@routine
def remember(work: Work, recall: Recall, number: int) -> None:
    made, kept = recall.made[number], recall.kept[number * work.search.k :]
    made.settles, made.changes = recall.now.settles, recall.now.changes
    made.size = work.search.found
    for n in range(made.size):
        kept[n].score, kept[n].item = work.best[n].key, work.best[n].item

"""Refreshing a list without a search, when few items have changed since it was made.

If a user's ratings are as they were, and none of the items that they rated has changed, then only
the changed items' scores can have moved. Scoring those again gives the new list, unless a listed
one fell so far that an item which was left out might now belong.
"""

from typing import Any, NamedTuple

import numpy as np

from ..compiled import Array, Record, i64, kernel, routine
from ..storage.names import precedes
from ..storage.ranking import offer
from ..storage.rows import Records, record
from .explore import score_exactly
from .state import Model, Work, is_open

JOURNAL = 32  # beyond so many changed items, a search is quicker than scoring each
KEPT = np.dtype([("score", "f8"), ("item", "i4")])
# `settles` and `changes` are the journal's counts when the list was made; 0 settles means no list.
MADE = record(("settles", "i8"), ("changes", "i8"), ("size", "i8"))


class Recall(NamedTuple):
    """Empty `numbers` means that nothing is remembered."""

    numbers: Array  # of the users in hand; −1 for an unknown one
    made: Array  # MADE, by user
    kept: Array  # KEPT, by user and place: the scored entries, the worst first
    journal: Array  # a ring of the latest changed items
    changed_at: Array  # by item: the count of changes after its latest
    settles: int
    changes: int


@kernel
def _note(journal: Array, changed_at: Array, changes: int, items: Array) -> int:
    for item in items:
        journal[changes % JOURNAL] = item
        changes += 1
        changed_at[item] = changes
    return changes


class Journal:
    """The items whose similarities, trend or listing have changed lately."""

    def __init__(self) -> None:
        self.ring, self.changed_at = np.zeros(JOURNAL, np.int32), Records(np.int64)
        self.settles = self.changes = 0

    def note(self, span: int, items: Array) -> None:
        self.changes = _note(self.ring, self.changed_at.fit(span), self.changes, items)


class ListMemory:
    """Pass the same one to each `recommend_many` that asks the same question of the same model.

    It costs 12 bytes an entry and 24 a user. Asking a different question starts it afresh.
    """

    def __init__(self) -> None:
        self._question: Any = None

    def recall(self, question: Any, k: int, users: int, numbers: Array, journal: Journal) -> Recall:
        if (journal, question, k) != self._question:
            self._question = (journal, question, k)
            self._made, self._kept = Records(MADE), Records(np.dtype([("list", KEPT, (k,))]))
        made, kept = self._made.fit(users), self._kept.fit(users).view(KEPT).reshape(-1, k)
        counts = journal.settles, journal.changes
        return Recall(numbers, made, kept, journal.ring, journal.changed_at.array, *counts)


_NUMBERS = np.zeros(0, np.int32)
NO_RECALL = Recall(
    _NUMBERS, np.zeros(0, MADE), np.zeros((0, 0), KEPT), _NUMBERS, np.zeros(0, np.int64), 0, 0
)


@routine
def revise(model: Model, work: Work, recall: Recall, number: int, user: Record) -> bool:
    """Try to put the user's top k in `best`, and return whether that worked."""
    search, made = work.search, recall.made[number]
    if made.settles < user.resolved_at or recall.changes - made.changes > JOURNAL:
        return False
    for rated in work.profile[: search.size]:
        if recall.changed_at[rated.item] > made.changes:
            return False
    for kept in recall.kept[number, : made.size]:
        if recall.changed_at[kept.item] <= made.changes:
            item = i64(kept.item)
            search.found = offer(model.names, work.best, search.found, search.k, kept.score, item)
    for change in range(made.changes, recall.changes):
        item = i64(recall.journal[change % JOURNAL])
        if is_open(model, work, item):
            score_exactly(model, work, item)
    if made.size < search.k:  # every scored item was on the list
        return True
    worst, was = work.best[0], recall.kept[number, 0]
    if search.found < search.k or worst.key < was.score:
        return False
    # At an equal score, ids decide; and a changed item's number may have passed to another id.
    return worst.key > was.score or (
        recall.changed_at[was.item] <= made.changes
        and not precedes(model.names, was.score, was.item, worst.key, worst.item)
    )


@routine
def remember(work: Work, recall: Recall, number: int) -> None:
    made, kept = recall.made[number], recall.kept[number]
    made.settles, made.changes, made.size = recall.settles, recall.changes, work.search.found
    for n in range(made.size):
        kept[n].score, kept[n].item = work.best[n].key, work.best[n].item

"""The three layers, joined: writes go to the ledger, and `settle` carries them upwards."""

from collections.abc import Iterable

import numpy as np

from .compiled import Array
from .inputs import NO_TIME
from .ratings.entries import BLOCKS, COUNTED, ENTRY, PLAIN, USER
from .ratings.ids import factorize
from .ratings.ledger import Ledger
from .results import Changes, Recommendation, Size
from .settings import ModelSettings
from .similarity.index import SimilarityIndex
from .topk.lists import Lists
from .topk.memory import NO_RECALL, Journal, ListMemory, Recall
from .topk.searcher import NO_FILTER, Question, Searcher

_UNRESOLVED_LIMIT = 4_000_000  # so that a backlog of repeats and deletions cannot fill the memory
_WHOLE = (int, np.integer)
_NOBODY = np.zeros(0, np.int32)


class Engine:
    """Not safe for threads. `Recommender` is its public face, and holds the lock."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.ledger = Ledger(settings)
        self.store, self.catalogue = self.ledger.store, self.ledger.catalogue
        self.index = SimilarityIndex(settings, self.store)
        self.searcher = Searcher(settings, self.index, self.catalogue)
        self._plain = self.question(0)
        self._visitor = np.zeros(1, USER)
        self._top_rating = self.ledger.entries(np.zeros(1), np.zeros(1), np.full(1, PLAIN), None)
        self._top_rating["flags"] = COUNTED | BLOCKS
        self._journal: Journal | None = None  # kept from the first use of a `ListMemory`
        self._settles = 0
        self.tracking = False
        self._changed: tuple[dict[str, None], set[str], set[str]] = ({}, set(), set())
        self._settled = True
        self._interrupted = False

    def writing(self) -> Ledger:
        if self.store.appended > _UNRESOLVED_LIMIT and 2 * self.store.appended > self.store.entries:
            self.settle()
        self._settled = False
        return self.ledger

    def settle(self) -> None:
        if self._settled:
            return
        if self._interrupted:
            raise RuntimeError("an update was interrupted and left this model unusable; rebuild it")
        self._interrupted = True
        ledger, store, index, horizon = self.ledger, self.store, self.index, self.ledger.horizon
        expiring = horizon != NO_TIME
        if expiring:
            ledger.markers.expire(horizon)
            store.expire(horizon)
        store.advance(ledger.now)
        index.fit()
        self._settles += 1
        users = store.unresolved.read() if expiring or self.tracking else _NOBODY
        finished = False
        while not finished:
            changes, count, finished = store.resolve(horizon, self._settles)
            index.update(changes, count, finished)
        if ledger.relisted:
            index.changed.extend(store.item_ids.find(list(ledger.relisted)))
        if self._journal:
            self._journal.note(index.span, self._settles, index.changed)
        if self.tracking:  # before any id is released
            self._changed[0].update(dict.fromkeys(store.user_ids.text[users]))
            self._changed[1].update(store.item_ids.text[index.changed.read()])
            self._changed[2].update(ledger.withdrawn)
        if expiring:
            store.schedule(users)
        if store.shrunk or ledger.relisted or ledger.withdrawn:
            store.release_users()
            ledger.release_items()
        self._settled, self._interrupted = True, False

    def take_changes(self) -> Changes:
        (users, items, withdrawn), self._changed = self._changed, ({}, set(), set())
        return Changes(list(users), sorted(items), sorted(withdrawn), bool(items))

    def size(self) -> Size:
        store, ratings = self.store, self.store.users.array["ratings"]
        return Size(
            users=len(store.user_ids.number),
            items=len(store.item_ids.number),
            ratings=int(ratings.sum(dtype=np.int64)),
            pairs=self.index.pairs(),
            markers=len(self.ledger.markers),
            capped_users=int(np.count_nonzero(ratings > self.settings.max_ratings_per_user)),
            bytes=store.bytes() + self.index.bytes(),
        )

    def user_records(self, ids: Iterable[str]) -> Array:
        """A copy of each user's USER record; an empty one for an unknown user."""
        return self.store.users.array.take(self.store.user_ids.find(list(ids)))

    def item_numbers(self, ids: Iterable[object]) -> Array:
        """The numbers of those of these items that are known."""
        if isinstance(ids, str):
            raise ValueError(f"expected a list of items, not the text {ids!r:.40}")
        numbers = self.store.item_ids.find(factorize(list(ids))[0])
        return numbers[numbers >= 0]

    def question(
        self,
        k: int,
        scoring: str | None = None,
        explain: int = 0,
        category: str | None = None,
        allow: Iterable[object] | None = None,
        exclude: Iterable[object] | None = None,
    ) -> Question:
        for name, value in (("k", k), ("explain", explain)):
            if not isinstance(value, _WHOLE) or value < 0:
                raise ValueError(f"{name} is {value!r}; it must be a whole number, 0 or more")
        span, settings, allowed = self.index.span, self.settings, NO_FILTER
        if not (category is allow is exclude is None):
            allowed = self._allowed(category, allow, exclude)
        k, explain = min(int(k), span), min(int(explain), settings.neighbors, span)
        return Question(k, scoring or settings.scoring, scoring is None, explain, allowed)

    def plain_question(self, k: int) -> Question:
        """The same object as last time if it can be, which the searcher then need not read."""
        if type(k) is not int or k != self._plain.k:
            self._plain = self.question(k)
        return self._plain

    def _allowed(
        self, category: str | None, allow: Iterable[object] | None, exclude: Iterable[object] | None
    ) -> Array:
        """The mask of the items that pass these filters, of which there must be one."""
        span = self.index.span
        if allow is None and exclude is None and category is not None:
            return self.catalogue.in_category(category, span)
        mask = np.full(span, allow is None)
        if allow is not None:
            mask[self.item_numbers(allow)] = True
        if exclude is not None:
            mask[self.item_numbers(exclude)] = False
        return mask if category is None else mask & self.catalogue.in_category(category, span)

    def lists(
        self, ids: list[str], question: Question, threads: int = 1, recall: Recall = NO_RECALL
    ) -> Lists:
        users, numbers = self.store.users.array, self.store.user_ids.find(ids)
        answers = self.searcher.answer(users, numbers, question, threads, None, recall)
        return Lists(answers, self.store.item_ids.text)

    def list_of(self, user: str, question: Question) -> list[Recommendation]:
        """As `lists` for one user, with less to set up."""
        store = self.store
        number = store.user_ids.number.get(user, -1)
        return self.searcher.answer_one(store.users.array, number, question).read(
            store.item_ids.text
        )

    def remembered_lists(
        self, ids: list[str], question: Question, threads: int, memory: ListMemory, filters: object
    ) -> Lists:
        recall = NO_RECALL
        # Two threads must not write one user's memory, and an approximate list proves nothing.
        if question.k and self.settings.algorithm != "approximate" and len(set(ids)) == len(ids):
            self._journal = self._journal or Journal(self._settles)
            spans = self.store.user_ids.span, self.index.span
            recall = memory.recall(filters, question.k, *spans, self._journal)
        return self.lists(ids, question, threads, recall)

    def _basket(self, items: Array) -> Array:
        entries = self._top_rating.repeat(len(items))
        entries["item"] = items
        return entries

    def basket_list(self, items: Array, question: Question) -> list[Recommendation]:
        """As `basket_lists` for one passing user, with less to set up."""
        entries, visitor = self._basket(items), self._visitor
        visitor["address"] = entries.ctypes.data
        visitor["size"] = visitor["ratings"] = len(items)
        return self.searcher.answer_one(visitor, 0, question).read(self.store.item_ids.text)

    def basket_lists(
        self, items: Array, sizes: Array, question: Question, threads: int = 1
    ) -> Lists:
        """The lists of passing users: each has the next `size` of the items."""
        entries = self._basket(items)
        users = np.zeros(len(sizes), USER)
        users["size"] = users["ratings"] = sizes
        users["address"] = entries.ctypes.data + ENTRY.itemsize * (sizes.cumsum() - sizes)
        numbers = np.arange(len(sizes), dtype=np.int32)
        answers = self.searcher.answer(users, numbers, question, threads)  # `entries` outlives it
        return Lists(answers, self.store.item_ids.text)

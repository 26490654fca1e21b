"""The three layers, joined: writes go to the ledger, and `settle` carries them upwards."""

from collections.abc import Iterable

import numpy as np

from .compiled import Array
from .ratings.entries import BLOCKS, COUNTED, ENTRY, PLAIN, USER
from .ratings.ids import factorize
from .ratings.ledger import Ledger
from .results import Changes, Size
from .settings import ModelSettings
from .similarity.index import SimilarityIndex
from .topk.lists import Lists
from .topk.memory import NO_RECALL, Journal, ListMemory, Recall
from .topk.searcher import Question, Searcher

_UNRESOLVED_LIMIT = 4_000_000  # so that a backlog of repeats and deletions cannot fill the memory
_NO_FILTER = np.zeros(0, bool)


class Engine:
    """Not safe for threads. `Recommender` is its public face, and holds the lock."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.ledger = Ledger(settings)
        self.store, self.catalogue = self.ledger.store, self.ledger.catalogue
        self.index = SimilarityIndex(settings)
        self.searcher = Searcher(settings, self.index, self.catalogue)
        self._journal = Journal()
        self.tracking = False
        self._changed: tuple[dict[str, None], set[str], set[str]] = ({}, set(), set())
        self._settled = True
        self._interrupted = False

    def writing(self) -> Ledger:
        if self.store.appended > max(_UNRESOLVED_LIMIT, self.store.entries // 2):
            self.settle()
        self._settled = False
        return self.ledger

    def settle(self) -> None:
        if self._settled:
            return
        if self._interrupted:
            raise RuntimeError("an update was interrupted and left this model unusable; rebuild it")
        self._interrupted = True
        ledger, store, index = self.ledger, self.store, self.index
        ledger.markers.expire(ledger.horizon)
        store.expire(ledger.horizon)
        store.advance(ledger.now)
        index.fit(store.item_ids.span, store.names.array)
        self._journal.settles += 1
        users = store.unresolved.take()
        for changes, count in store.resolve(users, ledger.horizon, self._journal.settles):
            index.update(changes, count)
        trending = index.follow_trends(store.recent.array, store.trending)
        items = {*index.repair().tolist(), *trending.tolist()}
        items.update(map(store.item_ids.number.__getitem__, ledger.relisted))
        changed = np.array(list(items), np.int32)
        self._journal.note(index.span, changed)
        if self.tracking:  # before any id is released
            self._changed[0].update(dict.fromkeys(store.user_ids.text[users]))
            self._changed[1].update(store.item_ids.text[changed])
            self._changed[2].update(ledger.withdrawn)
        store.release_users(users)
        ledger.release_items()
        ledger.relisted.clear()
        ledger.withdrawn.clear()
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

    def allowed(
        self, category: str | None, allow: Iterable[object] | None, exclude: Iterable[object] | None
    ) -> Array:
        """The mask of the items that pass these filters; empty if there is no filter."""
        span = self.index.span
        if allow is None and exclude is None:
            return _NO_FILTER if category is None else self.catalogue.in_category(category, span)
        mask = np.full(span, allow is None)
        if allow is not None:
            mask[self.item_numbers(allow)] = True
        if exclude is not None:
            mask[self.item_numbers(exclude)] = False
        return mask if category is None else mask & self.catalogue.in_category(category, span)

    def lists(
        self, users: Array, question: Question, threads: int = 1, recall: Recall = NO_RECALL
    ) -> Lists:
        answers = self.searcher.answer(users, question, threads, None, recall)
        return Lists(answers, self.store.item_ids.text)

    def remembered_lists(
        self, ids: list[str], question: Question, threads: int, memory: ListMemory, filters: object
    ) -> Lists:
        numbers, recall = self.store.user_ids.find(ids), NO_RECALL
        # Two threads must not write one user's memory, and an approximate list proves nothing.
        if question.k and self.settings.algorithm != "approximate" and len(set(ids)) == len(ids):
            users = self.store.user_ids.span
            recall = memory.recall(filters, question.k, users, numbers, self._journal)
        return self.lists(self.store.users.array.take(numbers), question, threads, recall)

    def basket_lists(
        self, items: Array, sizes: Array, question: Question, threads: int = 1
    ) -> Lists:
        """The lists of passing users: each has the next `size` of the items, at the top rating."""
        count = len(items)
        entries = self.ledger.entries(np.zeros(count), items, np.full(count, PLAIN), None)
        entries["flags"] = COUNTED | BLOCKS
        users = np.zeros(len(sizes), USER)
        users["size"] = users["ratings"] = sizes
        users["address"] = entries.ctypes.data + ENTRY.itemsize * (sizes.cumsum() - sizes)
        return self.lists(users, question, threads)  # `entries` outlives the search

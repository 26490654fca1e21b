"""The library's interface."""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from functools import partial
from itertools import islice
from typing import Any, Self, TypedDict, Unpack

import numpy as np

from .compiled import Array
from .engine import Engine
from .inputs import MICROS, NO_TIME, Column, Id, Time, to_id
from .ratings import snapshot
from .results import Changes, ItemInfo, Neighbor, Rating, Recommendation, Size
from .settings import ModelSettings
from .similarity.distribution import Fit, fit, histogram
from .topk.lists import Lists
from .topk.memory import ListMemory
from .topk.state import SHALLOW

_HISTOGRAM_SLOTS = 4_000_000


class Options(TypedDict, total=False):
    """Filters apply inside the search: the list is the exact top k of the items that pass."""

    explain: int  # how many of the rated items behind each entry to name
    category: str | None
    allow: Iterable[Id] | None
    exclude: Iterable[Id] | None


class _Settled:
    """A context that holds the lock, with the engine brought up to date."""

    def __init__(self, lock: "threading.RLock", engine: Engine) -> None:
        self._lock, self._engine = lock, engine

    def __enter__(self) -> Engine:
        with self._lock:
            self._engine.settle()
            self._lock.acquire()
        return self._engine

    def __exit__(self, *error: object) -> None:
        self._lock.release()


class Recommender:
    """An item-based collaborative-filtering model that is updated in place.

    Its answers depend on the set of events that it has been given, and never on their order. Writes
    are only logged; the statistics catch up at the next read, a whole batch at once. A wrong value
    raises `ValueError` and changes nothing. The arguments are the fields of `ModelSettings`.

    Every method holds `lock`. Hold it yourself around several writes to keep other threads from
    seeing half of them.
    """

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        self.settings = ModelSettings(*arguments, **settings)
        self.lock = threading.RLock()
        self._engine = Engine(self.settings)
        self._settled = _Settled(self.lock, self._engine)

    # Writes

    def rate(
        self,
        user: Id,
        item: Id,
        rating: float | None = None,
        timestamp: Time | None = None,
        event: str | None = None,
    ) -> None:
        """With no rating, the event counts as its kind's worth, or as the top of the scale."""
        with self.lock:
            self._engine.writing().rate(user, item, rating, timestamp, event)

    def rate_many(
        self,
        users: Column,
        items: Column,
        ratings: Column | None = None,
        timestamps: Column | None = None,
        events: Column | None = None,
    ) -> None:
        """`rate` for each row. None or NaN in a column means that the row has no such value."""
        with self.lock:
            self._engine.writing().rate_many(users, items, ratings, timestamps, events)

    def rate_basket(
        self, user: Id, items: Column, timestamp: Time | None = None, event: str | None = None
    ) -> None:
        """One event with no rating for each of the items, all at the same time."""
        with self.lock:
            self._engine.writing().rate_basket(user, items, timestamp, event)

    def unrate(self, user: Id, item: Id, timestamp: Time | None = None) -> None:
        """Delete the user's events for the item up to this time, whenever they arrive."""
        with self.lock:
            self._engine.writing().delete(to_id(user), to_id(item), timestamp)

    def forget_user(self, user: Id, timestamp: Time | None = None) -> None:
        with self.lock:
            self._engine.writing().delete(to_id(user), None, timestamp)

    def remove_item(self, item: Id, timestamp: Time | None = None) -> None:
        """Delete the item's ratings and catalogue fields up to this time."""
        with self.lock:
            self._engine.writing().delete(None, to_id(item), timestamp)

    def set_item(
        self,
        item: Id,
        title: str | None = None,
        categories: Iterable[str] | None = None,
        available: bool | None = None,
        timestamp: Time | None = None,
    ) -> None:
        """Change the catalogue fields that are given."""
        with self.lock:
            self._engine.writing().set_item(item, title, categories, available, timestamp)

    def settle(self) -> None:
        """Bring the statistics up to date now, and not at the next read."""
        with self.lock:
            self._engine.settle()

    # Lists

    def recommend(self, user: Id, k: int = 10, **options: Unpack[Options]) -> list[Recommendation]:
        """The user's top k. A short list, or an unknown user's, is filled with popular items."""
        with self.lock:  # not `_settled`, whose two calls count in a list this quick
            engine = self._engine
            engine.settle()
            question = engine.question(k, None, **options) if options else engine.plain_question(k)
            return engine.list_of(to_id(user), question)

    def recommend_many(
        self,
        users: Iterable[Id],
        k: int = 10,
        *,
        threads: int = 1,
        memory: ListMemory | None = None,
        **options: Unpack[Options],
    ) -> Lists:
        """Many users' lists, in compiled code that does not hold the GIL.

        With a `memory`, the lists are the same, but those that little has happened to are revised
        and not searched for. `allow` and `exclude` must then be collections, not iterators.
        """
        with self._settled as engine:
            ids, question = list(map(to_id, users)), engine.question(k, None, **options)
            if memory is None:
                return engine.lists(ids, question, threads)
            named = options.get("allow"), options.get("exclude")
            sets = (None if some is None else frozenset(map(to_id, some)) for some in named)
            filters = options.get("category"), *sets
            return engine.remembered_lists(ids, question, threads, memory, filters)

    def recommend_basket(
        self, items: Iterable[Id], k: int = 10, **options: Unpack[Options]
    ) -> list[Recommendation]:
        """The list of someone who has just these items. The model does not learn from it."""
        with self._settled as engine:
            return engine.basket_list(
                engine.item_numbers(items), engine.question(k, None, **options)
            )

    def popular(self, k: int = 10, **options: Unpack[Options]) -> list[Recommendation]:
        return self.recommend_basket([], k, **options)

    def similar_items(self, item: Id, k: int = 10, **options: Unpack[Options]) -> list[Neighbor]:
        """The available items with the greatest positive `similarity(item, ·)`."""
        with self._settled as engine:
            numbers, question = engine.item_numbers([item]), engine.question(k, "sum", **options)
            nearest = engine.basket_list(numbers, question)
        return [Neighbor(entry.item, entry.score) for entry in nearest]

    def similar_items_many(
        self, items: Iterable[Id], k: int = 10, *, threads: int = 1, **options: Unpack[Options]
    ) -> Lists:
        with self._settled as engine:
            numbers = engine.store.item_ids.find(list(map(to_id, items)))
            known, question = numbers >= 0, engine.question(k, "sum", **options)
            return engine.basket_lists(numbers[known], known.astype(np.int64), question, threads)

    # Single values

    def similarity(self, item: Id, other: Id) -> float:
        """How much `item` speaks for `other`. 0 if either is unknown."""
        with self._settled as engine:
            x, j = engine.store.item_ids.find([to_id(item), to_id(other)]).tolist()
            return engine.searcher.similarity(x, j) if min(x, j) >= 0 else 0.0

    def predict(self, user: Id, item: Id) -> float | None:
        """Eq. 1, whatever the scoring. None if no rated item has a similarity above 0."""
        with self._settled as engine:
            record, number = engine.user_records([to_id(user)])[0], engine.item_numbers([item])
            return engine.searcher.predict(record, int(number[0])) if len(number) else None

    # Contents

    def ratings(self, user: Id) -> list[Rating]:
        """The user's ratings, the latest first."""
        with self._settled as engine:
            return engine.ledger.ratings_of(to_id(user))

    def raters(self, item: Id) -> list[str]:
        with self._settled as engine:
            return engine.store.raters_of(to_id(item))

    def rating_counts(self, users: Iterable[Id]) -> Array:
        with self._settled as engine:
            return engine.user_records(map(to_id, users))["ratings"]

    def item(self, item: Id) -> ItemInfo | None:
        with self._settled as engine:
            item, get = to_id(item), engine.catalogue.get
            number = engine.store.item_ids.number.get(item)
            if number is None:
                return None
            raters = int(engine.index.items.array["raters"][number])
            categories, available = get(item, "categories", ()), not get(item, "unavailable")
            return ItemInfo(item, get(item, "title"), categories, available, raters)

    def labels(self, items: Iterable[Id]) -> list[tuple[str | None, tuple[str, ...]]]:
        """Each item's title and categories, for showing a list. Far quicker than `item`."""
        with self._settled as engine:
            get = engine.catalogue.get
            ids = (item if type(item) is str else to_id(item) for item in items)
            return [(get(item, "title"), get(item, "categories", ())) for item in ids]

    def search(self, text: str, k: int = 10) -> list[ItemInfo]:
        """The most-rated items whose title holds every word of the text, in any letter case."""
        with self._settled as engine:
            items = engine.catalogue.titled(text)
            raters = engine.index.items.array["raters"][engine.store.item_ids.find(items)]
            order = sorted(zip((-raters).tolist(), items, strict=True))
            return [info for _, item in islice(order, k) if (info := self.item(item))]

    def users(self) -> list[str]:
        with self._settled as engine:
            return list(engine.store.user_ids.number)

    def items(self) -> list[str]:
        with self._settled as engine:
            return list(engine.store.item_ids.number)

    @property
    def now(self) -> float | None:
        """The greatest timestamp accepted, in epoch seconds."""
        now = self._engine.ledger.now
        return None if now == NO_TIME else now / MICROS

    # For the process around the model

    def track_changes(self) -> None:
        """From now on, remember what changes, until `take_changes` collects it."""
        self._engine.tracking = True

    def take_changes(self) -> Changes:
        with self._settled as engine:
            return engine.take_changes()

    def size(self) -> Size:
        with self._settled as engine:
            return engine.size()

    @property
    def entries_read(self) -> int:
        """How many similarities all searches so far have read."""
        with self.lock:
            return sum(self._engine.searcher.entries_read())

    @property
    def lists_revised(self) -> int:
        """How many lists so far a `ListMemory` has spared a search."""
        with self.lock:
            return self._engine.searcher.lists_revised()

    def distribution(self) -> Fit:
        with self._settled as engine:
            return fit(engine.index, self.settings.distribution)

    def similarity_histogram(self, bins: int = 40) -> tuple[Array, Array]:
        """Counts and bin edges. A large model's are estimated from a sample of its rows."""
        with self._settled as engine:
            return histogram(engine.index, self.distribution(), bins, _HISTOGRAM_SLOTS)

    def threshold(self, profile_size: int) -> float:
        """The two-phase similarity threshold for so many ratings; −inf means "read everything"."""
        with self._settled as engine:
            return float(engine.searcher.thresholds(np.array([profile_size]))[0])

    def snapshot(self) -> dict[str, Array]:
        """A copy of all that `restore` needs, as plain arrays."""
        with self._settled as engine:
            return snapshot.take(engine.ledger)

    @classmethod
    def restore(cls, arrays: Mapping[str, Array], **settings: Any) -> Self:
        """The model of a snapshot. Statistics are rebuilt, so the settings may differ."""
        model = cls(**settings)
        snapshot.restore(model._engine.writing(), arrays)
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies go through a snapshot, since two models must never share their rows."""
        return partial(self.restore, **asdict(self.settings)), (self.snapshot(),)

    def warm_up(self) -> None:
        """Compile the kernels, or load them from the cache, so that no later call waits for it."""
        trial = Recommender()
        trial.rate("a", "w")
        trial.rate_many(["a", "a", "b", "b"], ["x", "y", "y", "z"])
        trial.recommend_many(["a"], memory=ListMemory())
        trial.rate_basket("c", range(300))  # enough to be written wholesale
        trial.set_item("x", available=False)
        trial.predict("a", "z")
        trial.similarity("x", "y")
        trial.remove_item("x")
        trial.similarity_histogram()
        trial.snapshot()
        trial._engine.index.deepen(np.zeros(0, SHALLOW))

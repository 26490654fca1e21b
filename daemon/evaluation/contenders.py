"""What is evaluated: the engine under some settings, and popularity."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields
from typing import Protocol

import numpy as np

from toprecs_stream import ModelSettings, Recommender

from .events import Events, Numbers


class Contender(Protocol):
    """Users and items are the numbers of `Events`."""

    def learn(self, events: Events) -> None:
        """Take in further events."""

    def lists(self, users: Numbers, k: int) -> Sequence[Sequence[int] | Numbers]:
        """Up to k items for each user, the best first."""

    def predict(self, user: int, item: int) -> float | None:
        """The rating that the user would give, if it can say."""


class Model:
    """The engine, through the calls that the daemon makes."""

    def __init__(self, settings: ModelSettings, events: Events) -> None:
        self._model = Recommender(**{f.name: getattr(settings, f.name) for f in fields(settings)})
        self._user_ids, self._item_ids = events.user_ids, events.item_ids
        self._item_numbers = {item: n for n, item in enumerate(events.item_ids)}

    def learn(self, events: Events) -> None:
        self._model.rate_many(*events.columns())

    def lists(self, users: Numbers, k: int) -> list[list[int]]:
        found = self._model.recommend_many(self._user_ids[users].tolist(), k)
        return [[self._item_numbers[entry.item] for entry in found[n]] for n in range(len(users))]

    def predict(self, user: int, item: int) -> float | None:
        return self._model.predict(self._user_ids[user], self._item_ids[item])


class Popularity:
    """The items with the most raters that the user may be shown. It predicts an item's mean."""

    def __init__(self, settings: ModelSettings, events: Events) -> None:
        self._repeatable = settings.repeatable
        self._raters, self._stated, self._sums = np.zeros((3, len(events.item_ids)))
        self._order = np.arange(len(events.item_ids))
        self._blocked: defaultdict[int, list[int]] = defaultdict(list)

    def learn(self, events: Events) -> None:
        stated = ~np.isnan(events.ratings)
        np.add.at(self._raters, events.items[events.first], 1)
        np.add.at(self._stated, events.items[stated], 1)
        np.add.at(self._sums, events.items[stated], events.ratings[stated])
        blocks = stated | ~np.isin(events.kinds, self._repeatable)
        for user, item in zip(
            *(c[blocks].tolist() for c in (events.users, events.items)), strict=True
        ):
            self._blocked[user].append(item)

    def lists(self, users: Numbers, k: int) -> list[list[int]]:
        # The last order is nearly right, which a stable sort turns to account.
        rank = self._order - self._raters[self._order] * len(self._order)
        self._order = self._order[np.argsort(rank, kind="stable")]
        rated = self._order[: np.count_nonzero(self._raters)]
        lists = []
        for user in users.tolist():
            blocked = set(self._blocked.get(user, ()))
            head = rated[: k + len(blocked)].tolist()
            lists.append([item for item in head if item not in blocked][:k])
        return lists

    def predict(self, user: int, item: int) -> float | None:
        return self._sums[item] / self._stated[item] if self._stated[item] else None

"""Peers as contenders of `toprecs evaluate`, trained as a batch job would train them."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks import peers
from toprecs_daemon.evaluation.contenders import Popularity
from toprecs_daemon.evaluation.events import Events, Numbers
from toprecs_stream import ModelSettings
from toprecs_stream.inputs import MICROS

DAY = 86_400


class Entrant(NamedTuple):
    make: Callable[[], peers.Peer]
    rated: bool  # whether it is given the ratings, or a 1 for each

    @property
    def name(self) -> str:
        return self.make().name + (", on ratings" if self.rated else "")


class Batch:
    """A peer as a contender. It sees the first event of each user and item.

    It is trained again whenever it has learned more. As with the engine, a short list or an unknown
    user's is filled with popular items.
    """

    def __init__(self, entrant: Entrant, settings: ModelSettings, events: Events) -> None:
        self._peer, self._rated = entrant.make(), entrant.rated
        self._popularity = Popularity(settings, events)
        self._parts: list[tuple[np.ndarray, ...]] = []
        self._trained: set[int] = set()

    def learn(self, events: Events) -> None:
        self._record(events)
        self._train()

    def _record(self, events: Events) -> None:
        self._popularity.learn(events)
        new = events[events.first]
        values = new.ratings if self._rated else np.ones(len(new))
        self._parts.append((new.users, new.items, values, new.micros / MICROS))

    def _train(self, before: float = np.inf) -> None:
        self._parts = [tuple(map(np.concatenate, zip(*self._parts, strict=True)))]
        rows = self._parts[0][-1] < before
        data = peers.Interactions(*(column[rows] for column in self._parts[0]))
        self._peer.fit(data)
        self._trained = set(np.unique(data.users).tolist())

    def _own(self, user: int, k: int) -> list[int]:
        return self._peer.recommend(user, k).tolist() if user in self._trained else []

    def lists(self, users: Numbers, k: int) -> list[list[int]]:
        distinct = np.unique(users)
        fill = zip(distinct.tolist(), self._popularity.lists(distinct, k), strict=True)
        lists = {user: list(dict.fromkeys(self._own(user, k) + rest))[:k] for user, rest in fill}
        return [lists[user] for user in users.tolist()]

    def predict(self, user: int, item: int) -> None:
        return None


class DailyWithCurrentRatings(Batch):
    """Similarities from the last midnight, applied to the user's ratings of this moment."""

    def __init__(self, entrant: Entrant, settings: ModelSettings, events: Events) -> None:
        super().__init__(entrant, settings, events)
        self._day = -1
        self._histories: defaultdict[int, dict[int, float]] = defaultdict(dict)

    def learn(self, events: Events) -> None:
        self._record(events)
        for user, item, rating, _ in zip(*(part.tolist() for part in self._parts[-1]), strict=True):
            self._histories[user][item] = rating
        if (day := events.micros[-1] // (DAY * MICROS)) > self._day:
            self._day = day
            self._train(before=day * DAY)

    def _own(self, user: int, k: int) -> list[int]:
        return self._peer.recommend_for(self._histories[user], k).tolist()

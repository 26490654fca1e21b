"""The surviving events of every user."""

import heapq
from collections.abc import Callable, Iterator

import numpy as np

from ..compiled import Array
from ..inputs import MICROS, NO_TIME
from ..settings import ModelSettings
from ..storage.names import NAME, write_names
from ..storage.ranking import RANK
from ..storage.rows import Queue, Records, read
from . import entries
from .entries import ANY_ITEM, EFFECTIVE, ENTRY, HOLDERS, USER, Log
from .ids import Ids
from .recent import PERIODS, RECENT, Recent, retire
from .resolve import CHANGE, MARK, Desk, Rules, resolve

_ENTRIES_AT_ONCE = 8_000_000  # bounds the working memory of a long backlog


def _number(ids: Ids, add: Callable[[list[str]], Array], names: list[str], codes: Array) -> Array:
    """The number of each row's id. New ids that some row uses are added, the most used first.

    An item with a small number owns most of its pairs, and so reads them in one stretch.
    """
    numbers = ids.find(names)
    new = np.flatnonzero(numbers < 0)
    if len(new):
        uses = np.bincount(codes, minlength=len(names))[new]
        new = new[np.argsort(-uses, kind="stable")[: np.count_nonzero(uses)]]
        numbers[new] = add([names[n] for n in new.tolist()])
    return numbers[codes]


class RatingStore:
    """Owns the entries and the ids. It knows nothing of deletion markers or of statistics."""

    def __init__(self, settings: ModelSettings) -> None:
        self.user_ids, self.item_ids = Ids(), Ids()
        self.users, self.holders, self.names = Records(USER), Records(HOLDERS), Records(NAME)
        self.unresolved, self._emptied, self._thinned = Queue(), Queue(), Queue()
        self.entries = 0
        self.appended = 0  # of those, the ones not yet resolved
        self._limit, self._expiring = settings.max_ratings_per_user, settings.window is not None
        self.recent, self.trending = Records(RECENT), Queue()
        self._period = max(round(settings.trend_window * MICROS / PERIODS), 1)
        self._first_period = NO_TIME // self._period + 1
        self._marks, self._ranks, self._spare = Records(MARK), Records(RANK), Records(ENTRY)
        self._by_age: list[tuple[int, int]] = []  # a heap of (oldest entry's time, user)
        self._due: dict[int, int] = {}  # the pair in that heap that is current, by user
        self._bundle()

    def _bundle(self) -> None:
        # The last user record stays empty, so that number −1 finds a user with no ratings.
        users, holders = (
            self.users.fit(self.user_ids.span + 1),
            self.holders.fit(self.item_ids.span),
        )
        self._log = Log(users, holders, self.unresolved.row, self._emptied.row, self._thinned.row)
        recent, since = self.recent.fit(self.item_ids.span), self._first_period * self._period
        self._recent = Recent(recent, self.trending.row, self._period, since)

    def add_users(self, ids: list[str]) -> Array:
        numbers = self.user_ids.add(ids)
        self._bundle()
        return numbers

    def add_items(self, ids: list[str]) -> Array:
        numbers = self.item_ids.add(ids)
        write_names(self.names.fit(self.item_ids.span), numbers, ids)
        self._marks.fit(self.item_ids.span)
        self._bundle()
        return numbers

    def item_number(self, item: str) -> int:
        number = self.item_ids.number.get(item)
        return int(self.add_items([item])[0]) if number is None else number

    def user_number(self, user: str) -> int:
        number = self.user_ids.number.get(user)
        return int(self.add_users([user])[0]) if number is None else number

    def append_coded(self, users: list[str], codes: Array, items: list[str], new: Array) -> None:
        """Append entries whose users (`codes`) and items are positions in these lists of ids."""
        new["item"] = _number(self.item_ids, self.add_items, items, new["item"])
        self.append(_number(self.user_ids, self.add_users, users, codes), new)

    def append(self, users: Array, new: Array) -> None:
        entries.append(self._log, users, new)
        self.entries += len(new)
        self.appended += len(new)

    def delete(self, user: str | None, item: str | None, until: int) -> None:
        """Delete a user's entries for an item, up to a time. None stands for all."""
        if user is not None and user not in self.user_ids.number:
            return
        if item is not None and item not in self.item_ids.number:
            return
        number = ANY_ITEM if item is None else self.item_ids.number[item]
        users = self.holders_of(number) if user is None else self.user_ids.find([user])
        entries.delete(self._log, users, number, until)

    def holders_of(self, item: int) -> Array:
        """Every user with an entry for the item, and perhaps some who had one."""
        return np.unique(read(self.holders.array[item], np.dtype(np.int32)))

    def raters_of(self, item: str) -> list[str]:
        if item not in self.item_ids.number:
            return []
        number = self.item_ids.number[item]
        entries.prune_holders(self._log, np.array([number], np.int32))
        return self.user_ids.text[self.holders_of(number)].tolist()

    def ratings_of(self, user: str) -> Array:
        if user not in self.user_ids.number:
            return np.zeros(0, ENTRY)
        held = read(self.users.array[self.user_ids.number[user]], ENTRY)
        return held[held["flags"] & EFFECTIVE != 0]

    def export(self, users: Array) -> tuple[Array, Array]:
        """How many entries each of these users has, and all of those entries."""
        rows = self.users.array[users]
        out = np.empty(rows["size"].sum(dtype=np.int64), ENTRY)
        entries.export(rows, out)
        return rows["size"].copy(), out

    def advance(self, now: int) -> None:
        """Move the trend window up to this time."""
        first = now // self._period - PERIODS + 1
        if first > self._first_period:
            retire(self._recent, self._first_period, min(first - self._first_period, PERIODS))
            self._first_period = first
            self._bundle()

    def expire(self, horizon: int) -> None:
        """Queue the users who hold an entry from before the horizon."""
        due = []
        while self._by_age and self._by_age[0][0] < horizon:
            time, user = heapq.heappop(self._by_age)
            if self._due.get(user) == time:
                due.append(user)
        if due:
            entries.delete(self._log, np.array(due, np.int32), ANY_ITEM, horizon - 1)

    def resolve(self, users: Array, horizon: int, settle: int) -> Iterator[tuple[Array, int]]:
        """Resolve users taken from `unresolved`. Yields changes, and how many users they span."""
        rules = Rules(horizon, self._limit, settle)
        while len(users):
            count, held, longest = entries.measure(self._log, users, _ENTRIES_AT_ONCE)
            ranks, spare = self._ranks.fit(2 * longest), self._spare.fit(longest)
            changes = np.empty(2 * held, CHANGE)
            desk = Desk(self.names.array, self._marks.array, ranks, spare, changes)
            written, kept = resolve(self._log, self._recent, desk, users[:count], rules)
            self.entries -= held - kept
            if written:
                yield changes[:written], count
            users = users[count:]
        self.appended = 0

    def release_users(self, resolved: Array) -> None:
        """Forget the ids of those who have no entries left, and note when the others' expire."""
        for user in self._emptied.take().tolist():
            self.user_ids.release(user)
            self._due.pop(user, None)
        if self._expiring:
            held = resolved[self.users.array["size"][resolved] > 0]
            for user, time in zip(
                held.tolist(), self.users.array["oldest"][held].tolist(), strict=True
            ):
                if self._due.get(user) != time:
                    self._due[user] = time
                    heapq.heappush(self._by_age, (time, user))

    def abandoned_items(self) -> list[str]:
        """The items whose last entry has gone since the last call."""
        if not self._thinned:
            return []
        items = self._thinned.take()
        entries.prune_holders(self._log, items)
        return self.item_ids.text[items[self.holders.array["entries"][items] == 0]].tolist()

    def bytes(self) -> int:
        return self.users.bytes(ENTRY.itemsize) + self.holders.bytes(4) + self.names.bytes(1)

"""The surviving events of every user."""

import heapq
from collections.abc import Callable

import numpy as np

from ..compiled import Array, Direct
from ..inputs import MICROS, NO_TIME
from ..settings import ModelSettings
from ..storage.names import NAME, write_names
from ..storage.ranking import RANK
from ..storage.rows import Queue, Records, new_record, read
from ..threads import side_by_side, usable_cores
from . import entries
from .entries import ANY_ITEM, EFFECTIVE, ENTRY, HOLDERS, USER, Columns, Log
from .ids import Ids
from .recent import PERIODS, RECENT, WINDOW, Recent, retire
from .resolve import CHANGE, MARK, Desk, resolve

_ENTRIES_AT_ONCE = 8_000_000  # bounds the working memory of a long backlog
_ENTRIES_TO_SHARE = 100_000  # fewer are not worth a thread
_USUAL_ENTRIES = 8192  # room for so many is kept from batch to batch
_APPEND_ONE, _RESOLVE = Direct(entries.append_one), Direct(resolve)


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
        self.shrunk = False  # whether an entry has been dropped since `release_users`
        self._limit = int(settings.max_ratings_per_user)
        self.recent, self.trending = Records(RECENT), Queue()
        self._period = max(round(settings.trend_window * MICROS / PERIODS), 1)
        self._first_period = NO_TIME // self._period + 1
        self._window = new_record(
            WINDOW, period=self._period, since=self._first_period * self._period
        )
        self._marks = Records(MARK)
        self._by_age: list[tuple[int, int]] = []  # a heap of (oldest entry's time, user)
        self._due: dict[int, int] = {}  # the pair in that heap that is current, by user
        self._grow()

    def _grow(self) -> None:
        # The last user record stays empty, so that number −1 finds a user with no ratings.
        users, span = (
            self.users.fit(self.user_ids.span + 1),
            len(self.names.fit(self.item_ids.span)),
        )
        queues = self.unresolved.row, self._emptied.row, self._thinned.row
        self._log = Log(users, self.holders.fit(span), *queues)
        self._recent = Recent(self.recent.fit(span), self.trending.row, self._window)
        self._desk = self._new_desk(_USUAL_ENTRIES, _USUAL_ENTRIES)

    def _new_desk(self, entries: int, longest: int) -> Desk:
        names = self.names.array
        room = np.empty(2 * longest, RANK), np.empty(longest, ENTRY), np.empty(2 * entries, CHANGE)
        return Desk(self._log, self._recent, names, self._marks.fit(len(names)), *room)

    def add_users(self, ids: list[str]) -> Array:
        numbers = self.user_ids.add(ids)
        self._fit_users()
        return numbers

    def _fit_users(self) -> None:
        if self.user_ids.span >= len(self.users.array):
            self._grow()

    def add_items(self, ids: list[str]) -> Array:
        numbers = self.item_ids.add(ids)
        if self.item_ids.span > len(self.names.array):
            self._grow()
        write_names(self.names.array, numbers, ids)
        return numbers

    def item_number(self, item: str) -> int:
        number = self.item_ids.number.get(item)
        return int(self.add_items([item])[0]) if number is None else number

    def user_number(self, user: str) -> int:
        number = self.user_ids.number.get(user)
        if number is None:
            number = self.user_ids.add_one(user)
            self._fit_users()
        return number

    def append_coded(self, users: list[str], codes: Array, items: list[str], new: Array) -> None:
        """Append entries whose users (`codes`) and items are positions in these lists of ids."""
        new["item"] = _number(self.item_ids, self.add_items, items, new["item"])
        numbers = _number(self.user_ids, self.add_users, users, codes)
        entries.append(self._log, numbers, new)
        self.entries += len(new)
        self.appended += len(new)

    def append_one(
        self, user: str, item: str, time: int, value: int, kind: int, flags: int
    ) -> None:
        user_number, item_number = self.user_number(user), self.item_number(item)
        _APPEND_ONE.call(self._log, user_number, time, item_number, value, kind, flags)
        self.entries += 1
        self.appended += 1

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

    def export(self) -> tuple[Array, Columns]:
        """How many entries each user has, and all of those. Both follow the order of the ids."""
        users, items = (
            np.fromiter(ids.number.values(), np.int32, len(ids.number))
            for ids in (self.user_ids, self.item_ids)
        )
        positions = np.zeros(self.item_ids.span, np.int32)
        positions[items] = np.arange(len(items))
        rows = self.users.array[users]
        sizes = rows["size"].copy()
        starts, total = sizes.cumsum(dtype=np.int64) - sizes, sizes.sum(dtype=np.int64)
        out = Columns(*(np.empty(total, dtype) for dtype in ("i8", "i4", "i4", "u1")))
        parts = usable_cores() if total > _ENTRIES_TO_SHARE else 1
        side_by_side(lambda part: entries.export(rows, starts, positions, out, part, parts), parts)
        return sizes, out

    def advance(self, now: int) -> None:
        """Move the trend window up to this time."""
        first = now // self._period - PERIODS + 1
        if first > self._first_period:
            retire(self._recent, self._first_period, min(first - self._first_period, PERIODS))
            self._first_period, self._window["since"] = first, first * self._period

    def expire(self, horizon: int) -> None:
        """Queue the users who hold an entry from before the horizon."""
        due = []
        while self._by_age and self._by_age[0][0] < horizon:
            time, user = heapq.heappop(self._by_age)
            if self._due.get(user) == time:
                due.append(user)
        if due:
            entries.delete(self._log, np.array(due, np.int32), ANY_ITEM, horizon - 1)

    def resolve(self, horizon: int, settle: int) -> tuple[Array, int, bool]:
        """Resolve some users. Returns their changes, their number, and whether that was all."""
        desk = self._desk
        outcome = _RESOLVE.call(desk, _ENTRIES_AT_ONCE, horizon, self._limit, settle)
        if outcome[0] < 0:
            desk = self._new_desk(*outcome[1:3])
            outcome = _RESOLVE.call(desk, _ENTRIES_AT_ONCE, horizon, self._limit, settle)
        users, written, dropped, left = outcome
        self.entries -= dropped
        self.appended, self.shrunk = 0, self.shrunk or dropped > 0
        return desk.changes[:written], users, not left

    def release_users(self) -> None:
        """Forget the ids of those who have no entries left."""
        for user in self._emptied.take().tolist():
            self.user_ids.release(user)
            self._due.pop(user, None)
        self.shrunk = False

    def schedule(self, resolved: Array) -> None:
        """Note when these users' oldest entries will expire."""
        held = resolved[self.users.array["size"][resolved] > 0]
        oldest = self.users.array["oldest"][held]
        for user, time in zip(held.tolist(), oldest.tolist(), strict=True):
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

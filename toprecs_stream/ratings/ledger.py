"""Accepts events: checks them, stamps them, and passes on those that no deletion covers."""

from collections.abc import Iterable

import numpy as np

from ..compiled import Array
from ..inputs import (
    MICROS,
    NO_TIME,
    Column,
    Id,
    Time,
    to_hundredths,
    to_hundredths_many,
    to_id,
    to_micros,
    to_micros_many,
)
from ..results import Rating
from ..settings import PLAIN_EVENT, ModelSettings
from .catalogue import Catalogue, Fields
from .entries import BLOCKS, ENTRY, PLAIN, STATED
from .ids import factorize
from .markers import ITEM, PAIR, USER, Markers
from .store import RatingStore


class Ledger:
    """Every method checks all of its input before it changes anything."""

    def __init__(self, settings: ModelSettings) -> None:
        self.scale = settings.scale
        self._window = None if settings.window is None else round(settings.window * MICROS)
        self.store = RatingStore(settings)
        self.markers = Markers(self._window is not None)
        self.catalogue = Catalogue()
        self.now = NO_TIME
        self.relisted: set[str] = set()  # items whose listing changed, for the owner to take
        self.withdrawn: set[str] = set()

        worth = {PLAIN_EVENT: self.scale[1], **settings.event_ratings}
        self.kinds: list[str | None] = [None, *worth]  # by number, from STATED and PLAIN on
        self._kind_numbers = {kind: n for n, kind in enumerate(self.kinds)} | {None: PLAIN}
        self._values = np.array([0, *(to_hundredths(r, self.scale) for r in worth.values())])
        self._flags = [0 if kind in settings.repeatable else BLOCKS for kind in self.kinds]

    @property
    def horizon(self) -> int:
        """Whatever is stamped before this has left the window."""
        return NO_TIME if self._window is None or self.now == NO_TIME else self.now - self._window

    def kind_number(self, event: str | None) -> int:
        try:
            return self._kind_numbers[event]
        except (KeyError, TypeError):
            known = ", ".join(map(str, self.kinds[PLAIN + 1 :]))
            raise ValueError(f"event {event!r:.40} is not a known kind ({known})") from None

    def _next_time(self) -> int:
        return (0 if self.now == NO_TIME else self.now) + 1

    def _stamp(self, timestamp: Time | None) -> int:
        """Call this last, since it accepts the time."""
        time = self._next_time() if timestamp is None else to_micros(timestamp)
        if time > self.now:
            self.now = time
        return time

    def _stamp_many(self, times: Array) -> Array:
        missing = times == NO_TIME
        if missing.any():  # each goes just after the greatest time before it
            stamped, start = missing.cumsum(), self._next_time() - 1
            base = np.maximum.accumulate(
                np.where(missing, start, np.maximum(times - stamped, start))
            )
            times = np.where(missing, base + stamped, times)
        self.now = max(self.now, int(times.max()))
        return times

    def rate(
        self, user: Id, item: Id, rating: float | None, timestamp: Time | None, event: str | None
    ) -> None:
        user, item, kind = to_id(user), to_id(item), self.kind_number(event)
        if rating is None:
            value = self._values.item(kind)
        else:
            kind, value = STATED, to_hundredths(rating, self.scale)
        time = self._stamp(timestamp)
        if not self.markers.cover_rating(user, item, time):
            self.store.append_one(user, item, time, value, kind, self._flags[kind])

    def rate_many(
        self,
        users: Column,
        items: Column,
        ratings: Column | None,
        timestamps: Column | None,
        events: Column | None,
    ) -> None:
        size = len(users)
        named = {"items": items, "ratings": ratings, "timestamps": timestamps, "events": events}
        for name, column in named.items():
            if column is not None and len(column) != size:
                raise ValueError(f"there are {size} users but {len(column)} {name}")
        if size == 0:
            return
        (user_ids, user_codes), (item_ids, item_codes) = factorize(users), factorize(items)
        kinds = np.full(size, PLAIN, np.uint8)
        if events is not None:
            kinds = np.array([self.kind_number(e if e == e else None) for e in events], np.uint8)
        values = None if ratings is None else to_hundredths_many(ratings, self.scale)
        if values is not None:
            kinds[values == values] = STATED
        times = self._stamp_many(
            np.full(size, NO_TIME) if timestamps is None else to_micros_many(timestamps)
        )
        entries = self.entries(times, item_codes, kinds, values)
        late = np.flatnonzero(times <= self.markers.latest)
        if len(late):
            rows = zip(*(c[late].tolist() for c in (user_codes, item_codes, times)), strict=True)
            covered = [self.markers.cover_rating(user_ids[u], item_ids[i], t) for u, i, t in rows]
            entries, user_codes = (np.delete(c, late[covered]) for c in (entries, user_codes))
        self.store.append_coded(user_ids, user_codes, item_ids, entries)

    def rate_basket(
        self, user: Id, items: Column, timestamp: Time | None, event: str | None
    ) -> None:
        if isinstance(items, str):
            raise ValueError(f"items is a list of ids, not the text {items!r:.40}")
        size, time = len(items), self._next_time() if timestamp is None else to_micros(timestamp)
        self.rate_many([user] * size, items, None, np.full(size, time, "M8[us]"), [event] * size)

    def ratings_of(self, user: str) -> list[Rating]:
        ids, held = self.store.item_ids.text, self.store.ratings_of(user)[::-1]
        columns = (held[field].tolist() for field in ("item", "value", "time", "kind"))
        return [
            Rating(ids[item], value / 100, time / MICROS, self.kinds[kind])
            for item, value, time, kind in zip(*columns, strict=True)
        ]

    def entries(self, times: Array, items: Array, kinds: Array, values: Array | None) -> Array:
        """New entries. `values` is read for stated ratings only; a kind has its set worth."""
        entries = np.zeros(len(times), ENTRY)
        entries["time"], entries["item"], entries["kind"] = times, items, kinds
        entries["flags"] = np.array(self._flags, np.uint8)[kinds]
        worth = self._values.astype(np.int32)[kinds]
        entries["value"] = worth if values is None else np.where(kinds == STATED, values, worth)
        return entries

    def delete(self, user: str | None, item: str | None, timestamp: Time | None) -> None:
        """Delete a user's rating of an item. None stands for every user, or every item."""
        time = self._stamp(timestamp)
        scope = ITEM if user is None else USER if item is None else PAIR
        self.markers.add(scope, self.markers.digest(user or "", item or ""), time)
        self.store.delete(user, item, time)
        if user is None and item in self.store.item_ids.number:
            assert item is not None
            self.withdrawn.add(item)
            if self.catalogue.remove(item, self.store.item_number(item), time):
                self.relisted.add(item)

    def set_item(
        self,
        item: Id,
        title: str | None,
        categories: Iterable[str] | None,
        available: bool | None,
        timestamp: Time | None,
    ) -> None:
        item = to_id(item)
        if not isinstance(title, str | None) or not isinstance(available, bool | np.bool_ | None):
            raise ValueError("a title is text, and available is True or False")
        if isinstance(categories, str):
            raise ValueError(f"categories is a list of names, not the text {categories!r:.40}")
        fields = {
            "named": True,  # an event that carries nothing still puts the item in the catalogue
            "title": title,
            "categories": None
            if categories is None
            else tuple(sorted(set(map(to_id, categories)))),
            "unavailable": None if available is None else not available,
        }
        time = self._stamp(timestamp)
        if not self.markers.cover_item(item, time):
            self.describe(item, {name: (time, v) for name, v in fields.items() if v is not None})

    def describe(self, item: str, fields: Fields) -> None:
        if self.catalogue.update(item, self.store.item_number(item), fields):
            self.relisted.add(item)
            if self.catalogue.get(item, "unavailable"):
                self.withdrawn.add(item)

    def release_items(self) -> None:
        """Forget the ids of the items that have neither an entry nor a catalogue field left."""
        ids, holders = self.store.item_ids, self.store.holders.array
        for item in {*self.store.abandoned_items(), *self.relisted}:
            if item not in self.catalogue.fields and not holders["entries"][ids.number[item]]:
                ids.release(ids.number[item])
        self.relisted.clear()
        self.withdrawn.clear()

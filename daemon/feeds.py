"""A feed is one topic of lists: whom it has a list for, and which lists are worth sending."""

import hashlib
import time
import zlib
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from itertools import compress
from typing import Any

import msgspec

from toprecs_stream import Changes, ListMemory, Lists, Recommender

from .messages import Because, Entry, ItemList, UserList
from .refresh import RefreshQueue
from .settings import Settings
from .stream import RECOMMENDATIONS, SIMILAR_ITEMS, Finding, Share, Update

_FINGERPRINT_BITS = 64
_FINGERPRINT = (1 << _FINGERPRINT_BITS) - 1
_ITEM_BITS = [1 << (_FINGERPRINT_BITS + n) for n in range(256)]
_SKETCHED = _ITEM_BITS[-1] << 1
_RATERS_REMEMBERED = 50_000
_encode = msgspec.json.Encoder().encode


def _digest(value: Any) -> int:
    text = msgspec.json.encode(value, order="sorted", enc_hook=dict)
    return int.from_bytes(hashlib.blake2b(text, digest_size=_FINGERPRINT_BITS // 8).digest())


def _sketch(items: Iterable[str]) -> int:
    """A Bloom filter of items. It finds the lists that may hold one, for 32 bytes a list."""
    bits = 0
    for item in items:
        bits |= _ITEM_BITS[zlib.crc32(item.encode()) & 255]
    return bits


class Feed:
    """What the feeds share: a refresh queue, and a memory of what the output holds."""

    name: str
    record: type[UserList | ItemList]

    def __init__(self, model: Recommender, settings: Settings) -> None:
        self.queue = RefreshQueue()
        #: Totals, for the metrics.
        self.published = self.unchanged = self.deleted = self.entries = self.popular_entries = 0
        self._model = model
        self._options = settings.lists
        self._threads = settings.refresh.threads
        # Other settings give other scores to the same items, so they change every fingerprint.
        self._salt = _digest([settings.model_arguments, settings.lists.k, settings.lists.explain])
        # By key: the fingerprint of its record and, above that, the sketch of its items if known.
        self._held: dict[str, int] = {}
        self._share: Share = list
        # If a replica dies, its latest raters have the lists that are most wrong.
        self._others_raters: deque[str] = deque(maxlen=_RATERS_REMEMBERED)

    def keys(self) -> list[str]:
        """Every key that may have a list."""
        raise NotImplementedError

    def touched(self, changes: Changes) -> Collection[str]:
        """The keys whose own ratings changed."""
        raise NotImplementedError

    def _have_lists(self, keys: list[str]) -> list[bool]:
        raise NotImplementedError

    def _compute(self, keys: list[str]) -> Lists:
        raise NotImplementedError

    def _entries(self, found: Sequence[Any]) -> list[Entry]:
        raise NotImplementedError

    def learn(self, finding: Finding) -> None:
        """Take the output's word for what it holds, and check every list against that."""
        kept = finding.kept(self._held) if finding.kept else ()
        self._held = {key: self._held[key] for key in kept} | finding.held
        self._share = finding.share
        keys = self._share(self.keys())
        ours = self._held.keys() | keys
        waiting = [*self._others_raters, *self.queue.raters]
        self.queue.keep_only(ours)
        self.queue.add_stale(keys, time.monotonic())
        self.queue.hurried.update(dict.fromkeys(key for key in reversed(waiting) if key in ours))
        self._others_raters.clear()
        self._others_raters.extend(key for key in waiting if key not in ours)
        # The missing and the left over are wrong for certain; the others are only stale.
        self.queue.hurried.update(dict.fromkeys(self._held.keys() ^ keys))

    def note(self, changes: Changes, *, live: bool) -> None:
        """Queue our raters. Those of a backlog must not hold up the ones who come next."""
        touched = self.touched(changes)
        ours = dict.fromkeys(self._share(touched))
        (self.queue.raters if live else self.queue.hurried).update(ours)
        if len(ours) < len(touched):
            self._others_raters.extend(key for key in touched if key not in ours)

    def recall(self, items: Collection[str]) -> None:
        """Hurry the lists that may hold any of these items."""
        wanted = _sketch(items)
        suspects = (key for key, mark in self._held.items() if mark & wanted or mark < _SKETCHED)
        self.queue.hurried.update(dict.fromkeys(suspects))

    def visit(self, keys: list[str]) -> list[Update]:
        """Compute these keys' lists, and return the records that differ from the output's."""
        have = self._have_lists(keys)
        listed = list(compress(keys, have))
        unlisted = [key for key, has in zip(keys, have, strict=True) if not has]
        self.queue.done(listed, listed=True)
        self.queue.done(unlisted, listed=False)
        gone = [Update(key, None, 0) for key in unlisted if self._held.pop(key, None) is not None]
        changed = self._changed(listed) if listed else []
        self.deleted += len(gone)
        self.published += len(changed)
        self.unchanged += len(listed) - len(changed)
        return gone + changed

    def _changed(self, keys: list[str]) -> list[Update]:
        lists = self._compute(keys)
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        updates = []
        for n, (key, fingerprint) in enumerate(zip(keys, lists.fingerprints.tolist(), strict=True)):
            fingerprint ^= self._salt
            mark = self._held.get(key)
            same = mark is not None and mark & _FINGERPRINT == fingerprint
            if same and mark != fingerprint:
                continue  # the usual case: the list never becomes Python objects
            found = lists[n]
            self._held[key] = fingerprint | _SKETCHED | _sketch([entry[0] for entry in found])
            if not same:
                record = self.record(key, self._entries(found), now)
                updates.append(Update(key, _encode(record), fingerprint))
        return updates


class UserFeed(Feed):
    """Each user's recommendations."""

    name = RECOMMENDATIONS
    record = UserList

    def __init__(self, model: Recommender, settings: Settings) -> None:
        super().__init__(model, settings)
        self._k = settings.lists.k
        self._question: dict[str, Any] = {
            "explain": settings.lists.explain,
            "threads": self._threads,
            "memory": ListMemory(),
        }

    def keys(self) -> list[str]:
        users = self._model.users()
        return list(compress(users, self._have_lists(users)))

    def touched(self, changes: Changes) -> Collection[str]:
        return changes.users

    def _have_lists(self, keys: list[str]) -> list[bool]:
        return (self._model.rating_counts(keys) >= self._options.min_history).tolist()

    def _compute(self, keys: list[str]) -> Lists:
        return self._model.recommend_many(keys, self._k, **self._question)

    def _entries(self, found: Sequence[Any]) -> list[Entry]:
        entries = [Entry(item, score, reason) for item, score, reason, _ in found]
        if self._options.explain:
            for entry, source in zip(entries, found, strict=True):
                entry.because = [Because(*part) for part in source.because]
        self.entries += len(entries)
        if entries and entries[-1].reason == "popular":  # the fill comes last
            self.popular_entries += sum(entry.reason == "popular" for entry in entries)
        return entries


class NamedFeed(UserFeed):
    """Each user's recommendations among the items that pass one of `lists.named`."""

    def __init__(self, model: Recommender, settings: Settings, name: str) -> None:
        super().__init__(model, settings)
        self.name = name
        named = settings.lists.named[name]
        self._k = named.k or self._k
        self._question.update(category=named.category, allow=named.allow, exclude=named.exclude)


class ItemFeed(Feed):
    """Each item's most similar items."""

    name = SIMILAR_ITEMS
    record = ItemList

    def keys(self) -> list[str]:
        return self._model.items()

    def touched(self, changes: Changes) -> Collection[str]:
        return changes.items

    def _have_lists(self, keys: list[str]) -> list[bool]:
        return [self._model.item(key) is not None for key in keys]

    def _compute(self, keys: list[str]) -> Lists:
        return self._model.similar_items_many(keys, self._options.k)

    def _entries(self, found: Sequence[Any]) -> list[Entry]:
        return [Entry(neighbor.item, neighbor.score) for neighbor in found]


def feeds_of(model: Recommender, settings: Settings) -> list[Feed]:
    kinds = [kind for kind in (UserFeed, ItemFeed) if kind.name in settings.feeds]
    feeds: list[Feed] = [kind(model, settings) for kind in kinds]
    return feeds + [NamedFeed(model, settings, name) for name in settings.lists.named]

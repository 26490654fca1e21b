"""The JSON on the topics: events in, lists out. docs/messages.md is the reference."""

import re
from collections.abc import Iterable, Mapping
from itertools import accumulate
from time import time as wall_clock
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Protocol

import msgspec
import numpy as np
from msgspec import Meta

from toprecs_stream.inputs import (
    MAX_ID_LENGTH,
    MICROS,
    MILLISECONDS_FROM,
    to_hundredths,
    to_id,
    to_micros,
)

from .stream import (
    Batch,
    DeadLetter,
    Edit,
    ForgetUser,
    Origin,
    Ratings,
    RemoveItem,
    SetItem,
    Unrate,
)

if TYPE_CHECKING:
    from .settings import Settings

MAX_NESTING = 100
MAX_BASKET = 10_000
MAX_CATEGORIES = 1_000
MAX_TITLE_LENGTH = 10_000
_MAX_DETAIL_LENGTH = 300
_DAY = 86_400 * MICROS
_LAST_RECORD_TIME = 253_402_300_800_000  # the end of the year 9999, in milliseconds
# A string that is never closed matches too: failing on it would make the search quadratic.
_ALL_BUT_BRACKETS = re.compile(rb'"(?:[^"\\]|\\.?)*+"?|[^][{}"]+', re.DOTALL)

_Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)] | int


class _Event(msgspec.Struct, gc=False):
    type: Literal["rating", "unrate", "forget_user", "item", "remove_item"] | None = None
    user: _Id | None = None
    item: _Id | None = None
    items: Annotated[list[_Id], Meta(max_length=MAX_BASKET)] | None = None
    rating: float | None = None
    timestamp: int | float | str | None = None
    event: str | None = None


class _ItemFields(msgspec.Struct):
    """Apart from `_Event`, because on any other event these are unknown fields, and ignored."""

    title: Annotated[str, Meta(max_length=MAX_TITLE_LENGTH)] | None = None
    categories: Annotated[list[_Id], Meta(max_length=MAX_CATEGORIES)] | None = None
    available: bool | None = None


FIELDS = (*_Event.__struct_fields__, *_ItemFields.__struct_fields__)
_decode_event = msgspec.json.Decoder(_Event).decode
_decode_item_fields = msgspec.json.Decoder(_ItemFields).decode
_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


class Record(Protocol):
    """A message as it arrives. kafka-python's ConsumerRecord is one, and so is `Message`."""

    @property
    def topic(self) -> str: ...
    @property
    def partition(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int: ...
    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...


class Message(NamedTuple):
    """A record that did not come from Kafka. `timestamp` is its own time, in epoch milliseconds."""

    value: bytes | None
    timestamp: int
    topic: str = ""
    partition: int = 0
    offset: int = 0
    key: bytes | None = None


class _Refused(Exception):
    """Raised with a dead letter's cause and detail."""


class Decoder:
    """Turns records into a batch of valid events and dead letters. It never raises."""

    def __init__(self, settings: "Settings") -> None:
        self._scale = settings.model.scale
        self._kinds = settings.model.event_ratings
        self._max_bytes = settings.limits.message_size
        main = (settings.ratings.fields, None)
        others = {topic: (i.fields, i.event) for topic, i in settings.kafka.inputs.items()}
        self._main = _Dialect(*main) if any(main) else None
        self._dialects = {topic: _Dialect(*how) for topic, how in others.items()}

    def decode(self, records: Iterable[Record]) -> Batch:
        # A backlog spends its time here, so a plain rating takes no call that it can do without.
        batch = Batch()
        rows: list[tuple[str, str, float | None, int, str | None]] = []
        low, high = self._scale
        small = min(2 * MAX_NESTING, self._max_bytes)
        translating = self._main or self._dialects
        for record in records:
            try:
                value = record.value
                if value is None or len(value) > small:
                    value = self._within_limits(value)
                if translating and (dialect := self._dialects.get(record.topic, self._main)):
                    value = dialect.translate(value)
                event = _decode_event(value)
                time = _time(event.timestamp, record.timestamp)
                if event.type is not None and event.type != "rating":
                    batch.edits += _edits(event, value, np.datetime64(time, "us"))
                    continue
                user, item, rating, kind = event.user, event.item, event.rating, event.event
                if rating is not None and not low <= rating <= high:
                    _checked("off_scale", to_hundredths, rating, self._scale)
                if kind is not None and kind not in self._kinds:
                    known = ", ".join(self._kinds)
                    raise _Refused("unknown_event", f"event {kind!r:.40} is not one of {known}")
                if type(user) is not str:
                    user = _id(user, "user")
                if event.items is not None:
                    rows += [(user, item, rating, time, kind) for item in _items(event)]
                else:
                    item = item if type(item) is str else _id(item, "item")
                    rows.append((user, item, rating, time, kind))
            except (_Refused, msgspec.DecodeError, UnicodeError) as error:
                batch.rejected.append(_dead_letter(record, error))
        if rows:
            users, items, ratings, times, kinds = zip(*rows, strict=True)
            batch.ratings = Ratings(
                users,
                items,
                np.array(ratings, np.float64),
                np.array(times, np.int64).view("datetime64[us]"),
                kinds if kinds.count(None) < len(kinds) else None,
            )
        return batch

    def _within_limits(self, value: bytes | None) -> bytes:
        if value is None:
            raise _Refused("null_value", "the record has no value; to delete, send an unrate event")
        if len(value) > self._max_bytes:
            limit = f"limits.message_size is {self._max_bytes}"
            raise _Refused("too_large", f"the message has {len(value)} bytes, and {limit}")
        if value.count(b"[") + value.count(b"{") > MAX_NESTING:
            steps = (1 if c in b"[{" else -1 for c in _ALL_BUT_BRACKETS.sub(b"", value))
            if any(depth > MAX_NESTING for depth in accumulate(steps)):
                raise _Refused("too_deep", f"the JSON is nested more than {MAX_NESTING} deep")
        return value


class _Dialect:
    """One topic's own field names, and the kind of event that it means when it names none."""

    def __init__(self, fields: Mapping[str, str | None], event: str | None) -> None:
        self._paths = {ours: path for ours in FIELDS if (path := fields.get(ours, ours))}
        self._event = event

    def translate(self, value: bytes) -> bytes:
        theirs = _decode_object(value)
        ours = {name: _follow(theirs, path) for name, path in self._paths.items()}
        if ours.get("event") is None:
            ours["event"] = self._event
        return msgspec.json.encode(ours)


def _follow(node: Any, path: str) -> Any:
    if path in node:  # a name may itself hold a dot
        return node[path]
    for name in path.split("."):
        node = node.get(name) if isinstance(node, dict) else None
    return node


def _time(stated: float | str | None, record_ms: int) -> int:
    """An event's time in epoch microseconds."""
    own = record_ms * 1000
    if stated is None:
        if not 0 <= record_ms < _LAST_RECORD_TIME:
            raise _Refused("bad_timestamp", "neither the message nor its record has a valid time")
        return own
    if type(stated) is int and 0 <= stated < _LAST_RECORD_TIME:
        time = stated * (1000 if stated >= MILLISECONDS_FROM else MICROS)
    else:
        time = _checked("bad_timestamp", to_micros, stated)
    if time > own + _DAY and (own >= 0 or time > wall_clock() * MICROS + _DAY):
        detail = f"timestamp {stated!r:.40} is more than a day past the record's own time"
        raise _Refused("future_timestamp", detail)
    return time


def _checked(cause: str, convert: Any, *arguments: Any) -> Any:
    try:
        return convert(*arguments)
    except (ValueError, OverflowError) as error:
        raise _Refused(cause, str(error)) from None


def _id(value: str | int | None, name: str) -> str:
    if value is None:
        raise _Refused("missing_field", f"the message has no `{name}`")
    if type(value) is int and abs(value) < 1 << 64:
        return str(value)
    return _checked("bad_field", to_id, value)


def _items(event: _Event) -> list[str]:
    """A basket's items, or the one item."""
    named = [event.item] if event.item is not None or not event.items else []
    return [_id(item, "item") for item in (*named, *(event.items or ()))]


def _edits(event: _Event, value: bytes, time: np.datetime64) -> list[Edit]:
    if event.type == "forget_user":
        return [ForgetUser(_id(event.user, "user"), time)]
    if event.type == "unrate":
        return [Unrate(_id(event.user, "user"), item, time) for item in _items(event)]
    if event.type == "remove_item":
        return [RemoveItem(item, time) for item in _items(event)]
    new = _decode_item_fields(value)
    categories = None if new.categories is None else [_id(c, "category") for c in new.categories]
    return [SetItem(_id(event.item, "item"), new.title, categories, new.available, time)]


def _dead_letter(record: Record, error: Exception) -> DeadLetter:
    if isinstance(error, _Refused):
        cause, detail = error.args
    else:
        cause = "bad_field" if isinstance(error, msgspec.ValidationError) else "bad_json"
        detail = str(error)
    origin = Origin(record.topic, record.partition, record.offset)
    detail = detail[:_MAX_DETAIL_LENGTH]
    return DeadLetter(origin, record.timestamp, record.key, record.value, cause, detail)


class Because(msgspec.Struct, gc=False):
    """A rated item, and how much of an entry's score it gave."""

    item: str
    score: float


class Entry(msgspec.Struct, gc=False, omit_defaults=True):
    item: str
    score: float
    reason: str | None = None
    because: list[Because] | None = None


class UserList(msgspec.Struct, gc=False):
    """A record on the recommendations topic."""

    user: str
    items: list[Entry]
    computed_at: str


class ItemList(msgspec.Struct, gc=False):
    """A record on the similar-items topic."""

    item: str
    items: list[Entry]
    computed_at: str

"""Events as messages for the ratings topic: the inverse of `messages.Decoder`."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import numpy as np

from toprecs_stream.inputs import MICROS, MILLISECONDS_FROM

from .errors import ToprecsError
from .stream import EDIT_TYPES, Batch

_encode = msgspec.json.Encoder().encode


def encode(batch: Batch, fields: Mapping[str, str | None]) -> Iterator[tuple[bytes, bytes]]:
    """The key and value of each event. `fields` is the daemon's `ratings.fields`."""
    for message in _messages(batch):
        key = message.get("user") or message["item"]
        yield key.encode(), _encode(_renamed(message, fields) if fields else message)


def _messages(batch: Batch) -> Iterator[dict[str, Any]]:
    # Deletions go first, so that what they delete never shows in a list.
    for edit, time in zip(batch.edits, _times([e.timestamp for e in batch.edits]), strict=True):
        message = {"type": EDIT_TYPES[type(edit)], **edit._asdict(), "timestamp": time}
        yield {name: value for name, value in message.items() if value is not None}
    users, items, ratings, timestamps, events = batch.ratings
    numbers = [np.nan] * len(users) if ratings is None else np.asarray(ratings).tolist()
    kinds = [None] * len(users) if events is None else events
    times = _times(() if timestamps is None else timestamps)
    for user, item, rating, time, kind in zip(users, items, numbers, times, kinds, strict=True):
        message = {"user": user, "item": item, "rating": rating, "timestamp": time}
        if rating != rating:
            del message["rating"]
        if kind:
            message["event"] = kind
        yield message


def _times(timestamps: Any) -> list[int | str]:
    """Epoch seconds where those are exact, and else ISO 8601, since a float would round."""
    times = np.asarray(timestamps, "datetime64[us]")
    seconds, rest = np.divmod(times.view(np.int64), MICROS)
    if not rest.any() and (seconds < MILLISECONDS_FROM).all():
        return seconds.tolist()
    return np.datetime_as_string(times, timezone="UTC").tolist()


def _renamed(message: dict[str, Any], fields: Mapping[str, str | None]) -> dict[str, Any]:
    # The decoder takes a dotted path as a name too, so nothing needs to be nested.
    for name in message:
        if fields.get(name, name) is None:
            raise ToprecsError(
                f"ratings.fields has the daemon ignore `{name}`, which these events need; "
                "give that field a name"
            )
    return {fields.get(name) or name: value for name, value in message.items()}

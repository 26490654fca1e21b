"""The dead-letter topic. A record has the bad message's bytes, and the rest in headers."""

from typing import Any

from ..stream import DeadLetter, Origin
from .writer import Writer

_CAUSE, _DETAIL, _KEY, _TIME = "toprecs-cause", "toprecs-detail", "toprecs-key", "toprecs-time"
_FULL_SIZE = "toprecs-full-size"
# Together these keep a record under Kafka's default limit of about a mebibyte.
_MAX_VALUE, _MAX_KEY = 1_000_000, 8192


def write_letter(writer: Writer, topic: str, letter: DeadLetter) -> None:
    value = letter.value
    headers = [
        (_CAUSE, letter.cause.encode()),
        (_DETAIL, letter.detail.encode(errors="replace")),
        (_TIME, b"%d" % letter.time_ms),
    ]
    if letter.key is not None:
        headers.append((_KEY, bytes(letter.key[:_MAX_KEY])))
    if value is not None and len(value) > _MAX_VALUE:
        headers.append((_FULL_SIZE, b"%d" % len(value)))
        value = value[:_MAX_VALUE]
    writer.send(topic, str(letter.origin).encode(), value, headers)


def from_record(record: Any) -> DeadLetter | None:
    """The letter in a record, or None if it is not one. A message that was cut has no value."""
    headers = dict(record.headers)
    try:
        topic, partition, offset = record.key.decode().split(":")
        return DeadLetter(
            Origin(topic, int(partition), int(offset)),
            int(headers[_TIME]),
            headers.get(_KEY),
            None if _FULL_SIZE in headers else record.value,
            headers[_CAUSE].decode(),
            headers[_DETAIL].decode(),
        )
    except (AttributeError, KeyError, TypeError, ValueError):
        return None


def resend(writer: Writer, letter: DeadLetter) -> None:
    """Send a message to its topic again, with the time that it first had.

    With a new time, a message with no `timestamp` would get past the deletion of its user.
    """
    writer.send(letter.origin.topic, letter.key, letter.value, [(_TIME, b"%d" % letter.time_ms)])


def with_first_time(record: Any) -> Any:
    """A record of an input topic, with its first time if it has been resent."""
    for name, value in record.headers:
        if name == _TIME and value and value[:15].isdigit():
            return record._replace(timestamp=min(int(value[:15]), record.timestamp))
    return record

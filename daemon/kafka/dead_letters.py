"""The dead-letter topic. A record has the bad message's bytes, and the rest in headers."""

from collections import deque
from collections.abc import Sequence
from itertools import islice
from threading import Event, Lock
from typing import Any

from ..stream import DeadLetter, Origin
from ..threads import in_background
from .clients import KafkaFault
from .watcher import Watcher
from .writer import Writer

_CAUSE, _DETAIL, _KEY, _TIME = "toprecs-cause", "toprecs-detail", "toprecs-key", "toprecs-time"
_FULL_SIZE = "toprecs-full-size"
# Together these keep a record under Kafka's default limit of about a mebibyte.
_MAX_VALUE, _MAX_KEY = 1_000_000, 8192
_AT_ONCE = 5000


def _write(writer: Writer, topic: str, letter: DeadLetter) -> None:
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


class DeadLetterQueue:
    """Writes letters from a thread and a producer of its own, until each is acknowledged."""

    def __init__(self, watcher: Watcher, topic: str) -> None:
        self._watcher, self._topic = watcher, topic
        self._waiting: deque[DeadLetter] = deque()
        self._lock, self._arrived, self._closed = Lock(), Event(), Event()
        self._thread = in_background(self._deliver)

    @property
    def unconfirmed(self) -> Sequence[DeadLetter]:
        if self._thread.done():
            self._thread.result()
        with self._lock:
            return list(self._waiting)

    def put(self, letters: Sequence[DeadLetter]) -> None:
        with self._lock:
            self._waiting += letters
        self._arrived.set()

    def close(self) -> None:
        self._closed.set()
        self._arrived.set()

    def _deliver(self) -> None:
        while self._next_letters():
            try:
                with Writer(self._watcher.cluster, [self._topic]) as writer:
                    while letters := self._next_letters():
                        for letter in letters:
                            _write(writer, self._topic, letter)
                        writer.flush()
                        with self._lock:
                            for _ in letters:
                                self._waiting.popleft()
                        self._watcher.faults.worked("dead letters")
            except KafkaFault as error:
                self._watcher.faults.failed("dead letters", error)
                self._closed.wait(1)

    def _next_letters(self) -> list[DeadLetter]:
        """Wait for the oldest letters. Returns none once closed."""
        while not self._closed.is_set():
            with self._lock:
                if self._waiting:
                    return list(islice(self._waiting, _AT_ONCE))
            self._arrived.wait()
            self._arrived.clear()
        return []

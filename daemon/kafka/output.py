"""One topic of lists: what it holds, and whether anyone else has changed that."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import structlog
from kafka.partitioner.default import murmur2

from toprecs_stream.inputs import to_id

from ..errors import ToprecsError
from ..messages import Entry
from ..stream import UNKNOWN, Update
from .cluster import Topic
from .writer import Writer

log = structlog.get_logger()

_FINGERPRINT = "toprecs-fingerprint"


def partition_of(key: bytes, partitions: int) -> int:
    """As Java's producer chooses."""
    return (murmur2(key) & 0x7FFFFFFF) % partitions


class _AnyList(msgspec.Struct):
    items: list[Entry]


class OutOfStep(Exception):
    """The topic does not hold just what we read from it and sent to it."""


class Output:
    def __init__(self, topic: Topic) -> None:
        self._topic = topic
        # Where our next record will land, if nobody else writes.
        self._next = list(topic.ends)
        # After partitions are added, a key's old one still has its list. A tombstone there could
        # reach a reader after the new list, so both are kept up to date instead.
        self._also_in: dict[str, list[int]] = defaultdict(list)

    def read(self, records: Iterable[Any]) -> dict[str, int]:
        """Take in all the topic's records, and return the fingerprint of each key's list."""
        partitions = len(self._next)
        latest: list[dict[str, int | None]] = [{} for _ in range(partitions)]
        strange = ours = False
        for record in records:
            fingerprint = None if record.value is None else _fingerprint(record)
            if fingerprint is not None and not ours:
                ours, strange = fingerprint != UNKNOWN or _is_list(record.value), True
            if key := _key(record):
                latest[record.partition][key] = fingerprint
        if strange and not ours:
            raise ToprecsError(
                f"topic {self._topic.name} holds records that are not lists, and publishing would "
                "delete them; name a topic of the daemon's own under kafka.topics"
            )
        held, moved = {}, {}
        for partition, fingerprints in enumerate(latest):
            for key, fingerprint in fingerprints.items():
                if (home := partition_of(key.encode(), partitions)) != partition:
                    self._also_in[key].append(partition)
                    moved[key] = home
                if fingerprint is not None:
                    held[key] = fingerprint
        for key, home in moved.items():
            if len({latest[n].get(key) for n in (home, *self._also_in[key])}) > 1:
                held[key] = UNKNOWN
        if moved:
            log.warning(
                "partitions were added, so some lists are written to two; to end that, "
                "delete the topic and let the daemon fill it again",
                topic=self._topic.name,
                lists=len(moved),
            )
        return held

    def send(self, writer: Writer, updates: Sequence[Update]) -> None:
        name, partitions = self._topic.name, len(self._next)
        for key, value, fingerprint in updates:
            raw = key.encode()
            headers = None if value is None else [(_FINGERPRINT, b"%016x" % fingerprint)]
            writer.send(name, raw, value, headers, partition_of(raw, partitions))
            for partition in self._also_in.get(key, ()):
                writer.send(name, raw, value, headers, partition)

    def confirm(self, partition: int, offset: int) -> None:
        if offset != self._next[partition]:
            raise OutOfStep(f"another producer has written to topic {self._topic.name}")
        self._next[partition] += 1

    def compare(self, now: Topic, in_flight: int) -> None:
        """Check a later sight of the topic against what we have sent since."""
        was = self._topic
        if now.id != was.id:
            raise OutOfStep(f"topic {was.name} was created again")
        if len(now.ends) != len(was.ends):
            raise OutOfStep(f"topic {was.name} has been given more partitions")
        if now.starts != was.starts:
            raise OutOfStep(f"records have been deleted from topic {was.name}")
        if sum(max(0, a - b) for a, b in zip(now.ends, self._next, strict=True)) > in_flight:
            raise OutOfStep(f"another producer has written to topic {was.name}")


def _key(record: Any) -> str | None:
    try:
        return to_id(record.key.decode()) if record.key else None
    except ValueError:
        return None


def _fingerprint(record: Any) -> int:
    try:
        return int(dict(record.headers)[_FINGERPRINT][:16], 16) & (1 << 64) - 1
    except (KeyError, TypeError, ValueError):
        return UNKNOWN


def _is_list(value: bytes) -> bool:
    try:
        msgspec.json.decode(value, type=_AnyList)
    except (ValueError, RecursionError):
        return False
    return True

"""Our partitions of one topic of lists: what they hold, and whether anyone has changed that."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import structlog
from kafka.partitioner.default import murmur2

from toprecs_stream.inputs import to_id

from ..errors import ToprecsError
from ..messages import Entry
from ..stream import UNKNOWN, Share, Update
from .cluster import Cluster, Topic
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


class Contents:
    """What some partitions hold. Reading them is slow, and is done away from the loop."""

    def __init__(self, cluster: Cluster, topic: Topic, partitions: Collection[int]) -> None:
        self.topic, self.partitions = topic, partitions
        #: The fingerprint of each key's list.
        self.held: dict[str, int] = {}
        #: The keys found in partitions that they no longer hash to.
        self.strays: dict[str, list[int]] = {}
        self.has_records = self.has_lists = False
        ends = [end if n in partitions else 0 for n, end in enumerate(topic.ends)]
        self._summarise(self._latest(cluster.records(topic._replace(ends=ends))))

    def _latest(self, records: Iterable[Any]) -> dict[int, dict[str, int | None]]:
        latest: dict[int, dict[str, int | None]] = {n: {} for n in self.partitions}
        for record in records:
            fingerprint = None if record.value is None else _fingerprint(record)
            if fingerprint is not None and not self.has_lists:
                self.has_records = True
                self.has_lists = fingerprint != UNKNOWN or _is_list(record.value)
            if key := _key(record):
                latest[record.partition][key] = fingerprint
        return latest

    def _summarise(self, latest: dict[int, dict[str, int | None]]) -> None:
        total = len(self.topic.ends)
        for partition, fingerprints in latest.items():
            for key, fingerprint in fingerprints.items():
                if partition_of(key.encode(), total) != partition:
                    self.strays.setdefault(key, []).append(partition)
                if fingerprint is not None:
                    self.held[key] = fingerprint
        for key, others in self.strays.items():
            places = latest.keys() & {partition_of(key.encode(), total), *others}
            if len({latest[n].get(key) for n in places}) > 1:
                self.held[key] = UNKNOWN


@dataclass(slots=True)
class _Offsets:
    """Of one partition: its first, and the ends of what we have had confirmed and have sent."""

    start: int
    confirmed: int
    sent: int


class Output:
    def __init__(self, topic: Topic) -> None:
        self.topic = topic
        self._ours: dict[int, _Offsets] = {}
        # After partitions are added, a key's old one still has its list. A tombstone there could
        # reach a reader after the new list, so each is kept up to date, by its own owner.
        self._strays: Mapping[str, list[int]] = {}
        self._has_lists = False

    @property
    def share(self) -> Share:
        """Picks the keys that have a place in the partitions that are ours at this moment."""
        total, ours, strays = len(self.topic.ends), set(self._ours), self._strays
        if len(ours) == total:
            return list
        return lambda keys: [
            key for key in keys if partition_of(key.encode(), total) in ours or key in strays
        ]

    def take(self, contents: Contents) -> dict[str, int]:
        """Add partitions, and return what they hold."""
        topic = contents.topic
        self._require_same(topic)
        self._has_lists |= contents.has_lists
        if contents.has_records and not self._has_lists:
            raise ToprecsError(
                f"topic {topic.name} holds records that are not lists, and publishing would "
                "delete them; name a topic of the daemon's own under kafka.topics"
            )
        if contents.strays:
            log.warning(
                "partitions were added, so some lists are written to two; to end that, "
                "delete the topic and let the daemon fill it again",
                topic=topic.name,
                lists=len(contents.strays),
            )
        moved = {*self._strays, *contents.strays}
        before = {key: self._places(key) for key in moved}
        self._strays = {k: self._strays.get(k, []) + contents.strays.get(k, []) for k in moved}
        for n in contents.partitions:
            self._ours[n] = _Offsets(topic.starts[n], topic.ends[n], topic.ends[n])
        # A key's new place may disagree with the one that we had.
        doubtful = (key for key, places in before.items() if places and places != self._places(key))
        return contents.held | dict.fromkeys(doubtful, UNKNOWN)

    def release(self, partitions: Collection[int]) -> None:
        for n in partitions:
            del self._ours[n]
        left = {key: [n for n in some if n in self._ours] for key, some in self._strays.items()}
        self._strays = {key: some for key, some in left.items() if some}

    def send(self, writer: Writer, updates: Sequence[Update]) -> None:
        for key, value, fingerprint in updates:
            headers = None if value is None else [(_FINGERPRINT, b"%016x" % fingerprint)]
            for partition in self._places(key):
                writer.send(self.topic.name, key.encode(), value, headers, partition)
                self._ours[partition].sent += 1

    def confirm(self, partition: int, offset: int) -> None:
        if ours := self._ours.get(partition):
            if not offset == ours.confirmed < ours.sent:
                raise OutOfStep(f"another producer has written to topic {self.topic.name}")
            ours.confirmed += 1

    def compare(self, now: Topic) -> None:
        """Check a later sight of the topic against what we have sent since."""
        self._require_same(now)
        for n, ours in self._ours.items():
            if now.starts[n] != ours.start:
                raise OutOfStep(f"records have been deleted from topic {now.name}")
            if now.ends[n] > ours.sent:
                raise OutOfStep(f"another producer has written to topic {now.name}")

    def _places(self, key: str) -> list[int]:
        home, others = partition_of(key.encode(), len(self.topic.ends)), self._strays.get(key, [])
        return [home, *others] if home in self._ours else others

    def _require_same(self, now: Topic) -> None:
        if now.id != self.topic.id:
            raise OutOfStep(f"topic {now.name} was created again")
        if len(now.ends) != len(self.topic.ends):
            raise OutOfStep(f"topic {now.name} has been given more partitions")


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

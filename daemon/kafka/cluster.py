"""Questions to a cluster about its topics, and reading a topic through."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

from kafka import IsolationLevel, OffsetAndMetadata, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource, MemberToRemove

from ..errors import ToprecsError
from ..settings.schema import Kafka
from .clients import AccessDenied, Clients, KafkaFault, attempt

T = TypeVar("T")


class Topic(NamedTuple):
    """A topic at one moment. `starts` and `ends` hold each partition's offsets."""

    name: str
    #: Differs between a topic and an earlier one of the same name.
    id: str
    starts: list[int]
    #: The last stable offsets: a reader of committed records can get this far.
    ends: list[int]


class MissingTopic(ToprecsError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"there is no topic {name}; check its name under kafka.topics, or create it "
            "(`toprecs send` creates the ratings topic, and `toprecs run` the others)"
        )


class Cluster:
    """Connects on first use. Its methods raise `KafkaFault`."""

    def __init__(self, settings: Kafka) -> None:
        self.settings = settings
        self.clients = Clients(settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if admin := vars(self).pop("admin", None):
            admin.close()

    @cached_property
    def admin(self) -> Any:
        return self.clients.admin()

    def id(self) -> str:
        with attempt("describe the cluster"):
            return self.admin.describe_cluster()["cluster_id"]

    def describe(self, names: Iterable[str]) -> dict[str, Topic]:
        """Those of these topics that exist."""
        found = {topic["name"]: topic for topic in self._metadata(names)}
        partitions = {
            name: [TopicPartition(name, n) for n in range(len(topic["partitions"]))]
            for name, topic in found.items()
        }
        everything = [partition for some in partitions.values() for partition in some]
        starts = self._offsets(everything, OffsetSpec.EARLIEST)
        ends = self._offsets(everything, OffsetSpec.LATEST)
        return {
            name: Topic(
                name,
                str(found[name].get("topic_id")),
                [starts[partition].offset for partition in some],
                [ends[partition].offset for partition in some],
            )
            for name, some in partitions.items()
        }

    def topic(self, name: str) -> Topic:
        if not (topic := self.describe([name]).get(name)):
            raise MissingTopic(name)
        return topic

    def permissions(self, name: str) -> set[str] | None:
        """The operations that we may perform on a topic, or None if there is no such topic."""
        return next((set(t["authorized_operations"]) for t in self._metadata([name])), None)

    def may_use_group(self, group: str) -> bool:
        """Kafka lists no permissions for a group that is yet to exist, so try a harmless use."""
        try:
            self._remove(group, ["nobody"])
        except AccessDenied:
            return False
        return True

    def remove_members(self, group: str, client_id: str) -> None:
        def describe() -> list[dict[str, Any]]:
            described = self.admin.describe_groups([group])[group]
            if "Coordinator" in (described["error"] or ""):
                raise errors.CoordinatorNotAvailableError()
            return described["members"]

        members = self._ask_coordinator(f"describe group {group}", describe)
        self._remove(group, [m["member_id"] for m in members if m["client_id"] == client_id])

    def config(self, name: str) -> dict[str, str]:
        """A topic's configuration. Empty if we may not read it."""
        with attempt(f"read the configuration of topic {name}"):
            found = self.admin.describe_configs(
                [ConfigResource("topic", name)], config_filter="all"
            )
        return {key: entry["value"] for key, entry in found["topic"][name].items()}

    def create_topic(
        self, name: str, config: Mapping[str, object] | None = None, *, pretend: bool = False
    ) -> bool:
        """Create a topic unless it exists, and wait until it is usable. Says whether it was new."""
        if self._metadata([name]):
            return False
        new = self.settings.new_topics
        topic = {
            "num_partitions": new.partitions,
            "replication_factor": new.replication_factor or -1,
            "configs": {key: str(value) for key, value in (config or {}).items()},
        }
        with attempt(f"create topic {name}"):
            try:
                self.admin.create_topics({name: topic}, validate_only=pretend)
            except errors.TopicAlreadyExistsError:
                return False
        if not pretend:
            self._await_leaders(name)
        return True

    def commit(self, group: str, offsets: Mapping[Any, int], note: str = "") -> None:
        with attempt(f"commit offsets as group {group}"):
            positions = {key: OffsetAndMetadata(at, note, -1) for key, at in offsets.items()}
            for error in self.admin.alter_group_offsets(group, positions).values():
                if error is not errors.NoError:
                    raise error()

    def committed(self, group: str, note: str) -> dict[Any, int]:
        """Those of a group's offsets that were committed with this note."""
        with attempt(f"read the offsets of group {group}"):
            found = self.admin.list_group_offsets(group)[group]
        return {key: at.offset for key, at in found.items() if at.metadata == note}

    def read(self, name: str, *, follow: bool = False, from_start: bool = True) -> Iterator[Any]:
        """A topic's records: up to its present end or, with `follow`, for ever."""
        topic = self.topic(name)
        return self.records(topic if from_start else topic._replace(starts=topic.ends), follow)

    def records(self, topic: Topic, follow: bool = False) -> Iterator[Any]:
        """The records from `topic.starts` to `topic.ends` or, with `follow`, onwards."""
        spans = enumerate(zip(topic.starts, topic.ends, strict=True))
        ends = {TopicPartition(topic.name, n): b for n, (a, b) in spans if follow or a < b}
        if not ends:
            return
        # Retention may pass the start while we read; what it took is no longer part of the topic.
        consumer = self.clients.consumer(auto_offset_reset="earliest")
        with attempt(f"read topic {topic.name}"), closing(consumer):
            consumer.assign(list(ends))
            for partition in ends:
                consumer.seek(partition, topic.starts[partition.partition])
            heard = time.monotonic()
            while follow or any((consumer.position(p, 0) or 0) < end for p, end in ends.items()):
                for partition, records in consumer.poll(timeout_ms=100).items():
                    end = ends[partition]
                    yield from records if follow else (r for r in records if r.offset < end)
                    heard = time.monotonic()
                if not follow and time.monotonic() - heard > self.settings.timeout:
                    raise KafkaFault(f"cannot read topic {topic.name}: the broker does not answer")

    def _remove(self, group: str, member_ids: list[str]) -> None:
        members = list(map(MemberToRemove, member_ids))
        self._ask_coordinator(
            f"leave group {group}", lambda: self.admin.remove_group_members(group, members)
        )

    def _ask_coordinator(self, action: str, ask: Callable[[], T]) -> T:
        with attempt(action):
            deadline = time.monotonic() + self.settings.timeout
            while True:
                try:
                    return ask()
                except errors.RetriableError:  # a new cluster is still making its coordinator
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(0.1)

    def _metadata(self, names: Iterable[str]) -> list[dict[str, Any]]:
        with attempt("describe topics"):
            topics = self.admin.describe_topics(list(names))
        for topic in topics:
            if topic["error_code"] not in (0, errors.UnknownTopicOrPartitionError.errno):
                with attempt(f"describe topic {topic['name']}"):
                    raise errors.for_code(topic["error_code"])()
        return [topic for topic in topics if not topic["error_code"]]

    def _offsets(self, partitions: list[Any], which: Any) -> dict[Any, Any]:
        with attempt("list offsets"):
            wanted = dict.fromkeys(partitions, which)
            return self.admin.list_partition_offsets(wanted, IsolationLevel.READ_COMMITTED)

    def _await_leaders(self, name: str) -> None:
        """A new partition is in the metadata a moment before its leader has opened the log."""
        deadline = time.monotonic() + self.settings.timeout
        while True:
            try:
                self.topic(name)
                return
            except ToprecsError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

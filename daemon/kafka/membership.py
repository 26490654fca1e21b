"""This replica's place in the consumer group that divides the recommendations topic.

The group only hands out partitions: its consumer fetches nothing and commits nothing.
"""

import time
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from threading import Event
from typing import Any, NamedTuple

from kafka import errors
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

from ..settings import Settings
from ..state.checkpoint import Position
from ..threads import in_background
from .clients import KafkaFault, attempt
from .cluster import Topic
from .watcher import Watcher

_TICK = 0.1
#: A member hears of a rebalance in the answer to a heartbeat.
_HEARTBEAT_MS = 500


class Assignment(NamedTuple):
    """Our partitions of the recommendations topic, out of `total`, and since when (monotonic)."""

    since: Mapping[int, float]
    total: int

    def held_since(self, partition: int) -> float | None:
        """Partition p of any other topic goes with partition p mod `total` of this one."""
        return self.since.get(partition % self.total)

    def of(self, topic: Topic) -> dict[int, float]:
        """Our partitions of a topic, and since when."""
        held = {n: self.held_since(n) for n in range(len(topic.ends))}
        return {n: since for n, since in held.items() if since is not None}


class Membership:
    """Joins once the replica has caught up, and leaves while its loop is not `working`.

    `applied` says how far the model has got in the input. Any thread may call either.
    """

    def __init__(
        self,
        watcher: Watcher,
        settings: Settings,
        working: Callable[[], bool],
        applied: Callable[[], Position],
    ) -> None:
        self._watcher, self._kafka = watcher, settings.kafka
        self._working, self._applied = working, applied
        # Only one process can hold a state folder, so any other member of this name is dead.
        folder = zlib.crc32(bytes(settings.state.dir.resolve()))
        self._name = f"{settings.kafka.replica}-{folder:08x}"
        self._assignment: Assignment | None = None
        self._expires = 0.0
        self._closed = Event()
        self._thread = in_background(self._belong)

    @property
    def assignment(self) -> Assignment | None:
        """None outside the group, and from the moment that the coordinator may have dropped us.

        So a replica that wakes from a pause stops by its own clock, before any thread has heard.
        """
        if self._thread.done():
            self._thread.result()
        return self._assignment if time.monotonic() < self._expires else None

    def inputs(self) -> list[Topic]:
        """The input topics as they are now. No replica's model has got further."""
        return list(self._watcher.cluster.describe(self._kafka.input_topics).values())

    def has_applied(self, inputs: Iterable[Topic]) -> bool:
        position = self._applied().topics
        for topic in inputs:
            offsets = dict(enumerate(position[topic.name].offsets))
            if any(offsets.get(n, 0) < end for n, end in enumerate(topic.ends)):
                return False
        return True

    def close(self, timeout: float = 2) -> None:
        """Leave, if that is quick. Otherwise the others take over after the session timeout."""
        if not self._closed.is_set():
            self._closed.set()
            with suppress(TimeoutError):
                self._thread.exception(timeout)

    def _belong(self) -> None:
        self._try_to_leave()
        while self._wait_for(self._working):
            try:
                self._join_when_caught_up()
            except KafkaFault as error:
                self._watcher.faults.failed("group", error)
                self._closed.wait(1)
            self._try_to_leave()

    def _wait_for(self, condition: Callable[[], bool]) -> bool:
        while not self._closed.is_set() and not condition():
            self._closed.wait(_TICK / 2)
        return not self._closed.is_set()

    def _try_to_leave(self) -> None:
        """Remove what is left of this replica, so that nobody waits for it to time out."""
        with suppress(KafkaFault):
            self._watcher.cluster.remove_members(self._kafka.group_id, self._name)

    def _join_when_caught_up(self) -> None:
        inputs = self.inputs()
        if not self._wait_for(lambda: self.has_applied(inputs)):
            return
        session_ms = round(self._kafka.session_timeout * 1000)
        consumer = self._watcher.cluster.clients.consumer(
            client_id=self._name,
            group_id=self._kafka.group_id,
            partition_assignment_strategy=[StickyPartitionAssignor],
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=_HEARTBEAT_MS,
            max_poll_interval_ms=2 * session_ms,
        )
        try:
            with attempt(f"join group {self._kafka.group_id}"):
                try:
                    self._take_part(consumer)
                except errors.InvalidSessionTimeoutError:
                    raise KafkaFault(
                        "the broker refuses kafka.session_timeout; keep it between the broker's "
                        "group.min.session.timeout.ms and group.max.session.timeout.ms"
                    ) from None
        finally:
            self._assignment = None
            with suppress(errors.KafkaError):
                consumer.close(autocommit=False, timeout_ms=500)

    def _take_part(self, consumer: Any) -> None:
        """Returns when there is cause to join afresh, with no claim to our old partitions."""
        name, session = self._kafka.topics.recommendations, self._kafka.session_timeout
        shape = self._shape()
        consumer.subscribe([name])
        consumer.partitions_for_topic(name)  # a leader can divide only what it knows of
        # The consumer's own `poll` would fetch. Its coordinator's does the group's part alone.
        coordinator, member = consumer._coordinator, None
        overdue = time.monotonic() + self._kafka.timeout + session
        while not self._closed.is_set() and self._working() and self._shape() == shape:
            began, heartbeat = time.monotonic(), coordinator.heartbeat
            if self._assignment and began >= self._expires:
                return
            if not self._assignment and began >= overdue:
                raise errors.KafkaTimeoutError("its coordinator does not answer")
            if not coordinator.need_rejoin():
                coordinator.poll_heartbeat()
                # From the sending, since an answer may have lain unread through a pause.
                if (sent := heartbeat.last_send) <= heartbeat.last_receive:
                    self._expires = max(self._expires, sent + session)
                self._closed.wait(_TICK)
            # Publishing goes on through a rebalance, so that partitions which stay have no gap.
            elif coordinator.poll(timeout_ms=1000):
                before, member = member, coordinator.group_metadata().member_id
                kept = self._assignment.since if self._assignment and member == before else {}
                now = time.monotonic()
                since = {n: kept.get(n, now) for _, n in consumer.assignment()}
                self._assignment, self._expires = Assignment(since, shape[1]), began + session
                self._watcher.faults.worked("group")

    def _shape(self) -> tuple[str, int]:
        topic = self._watcher.survey.topics[self._kafka.topics.recommendations]
        return topic.id, len(topic.ends)

"""A producer whose buffer is bounded and whose every acknowledgement is checked.

kafka-python's own `send` buffers without limit, and its `flush` returns normally after a failure.
"""

import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Self

from kafka import errors

from .clients import KafkaFault, attempt
from .cluster import Cluster

_MAX_PENDING = 20_000


class Writer:
    """After a `KafkaFault` it is of no more use: one rejection breaks an idempotent producer."""

    def __init__(self, cluster: Cluster, topics: Iterable[str] = ()) -> None:
        """Naming the topics here keeps the first `send` to each from waiting for its metadata."""
        self._producer = cluster.clients.producer()
        self._timeout = 2 * cluster.settings.timeout
        self._pending: deque[Any] = deque()
        self._progress_at = time.monotonic()
        self._topic = ""
        try:
            for topic in topics:
                with attempt(f"write to topic {topic}"):
                    self._producer.partitions_for(topic)
        except KafkaFault:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if not failure:
                self.flush()
        finally:
            self.close()

    def __len__(self) -> int:
        """The number of records sent and not yet taken by `confirmed`."""
        return len(self._pending)

    def send(
        self,
        topic: str,
        key: bytes | None,
        value: bytes | None,
        headers: list[tuple[str, bytes]] | None = None,
        partition: int | None = None,
        timestamp_ms: int | None = None,
    ) -> None:
        """Send a record, first waiting if too many are unconfirmed."""
        if len(self._pending) >= _MAX_PENDING:
            self.flush(down_to=_MAX_PENDING // 2)
        elif not self._pending:
            self._progress_at = time.monotonic()
        self._topic = topic
        try:
            future = self._producer.send(topic, value, key, headers, partition, timestamp_ms)
        except (errors.KafkaError, ValueError) as error:  # ValueError: the partition is gone
            self._fail(error if isinstance(error, errors.KafkaError) else errors.KafkaError(error))
        self._pending.append(future)

    def confirmed(self) -> list[Any]:
        """The RecordMetadata of the oldest sends that have been acknowledged since last asked."""
        pending, done = self._pending, []
        while pending and pending[0].is_done:
            if pending[0].exception:
                self._fail(pending[0].exception)
            done.append(pending.popleft().value)
        if done:
            self._progress_at = time.monotonic()
        # The producer's own delivery timeout does not run while it is waiting for a producer id.
        elif pending and time.monotonic() - self._progress_at > self._timeout:
            self._fail(errors.KafkaTimeoutError("the broker does not acknowledge"))
        return done

    def flush(self, down_to: int = 0) -> None:
        self.confirmed()
        while len(self._pending) > down_to:
            with suppress(errors.KafkaError):  # `confirmed` reports it
                self._pending[-1 - down_to].get(timeout=0.1)
            self.confirmed()

    def close(self) -> None:
        """Drop whatever is unconfirmed."""
        # `close` raises, leaving its thread running, unless nothing is left to flush.
        self._producer._sender.force_close()
        self._producer._sender.join(1)
        with suppress(errors.KafkaError):
            self._producer.close(timeout=0)

    def _fail(self, error: BaseException) -> None:
        with attempt(f"write to topic {self._topic}"):
            raise error

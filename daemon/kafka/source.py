"""The input topics as a `Source`.

Pair statistics span all users, so every partition is assigned and no consumer group divides them.
"""

import time
from collections.abc import Iterable
from itertools import chain
from operator import attrgetter
from typing import Any

from kafka import TopicPartition, errors

from ..errors import ToprecsError
from ..messages import Decoder
from ..settings import Settings
from ..state.checkpoint import Position, TopicPosition
from ..stream import Batch, DeadLetter
from .clients import KafkaFault, attempt
from .dead_letters import with_first_time
from .history import HistoryGone, recreated
from .watcher import Survey, Watcher

#: More waiting events than this are a backlog.
_BACKLOG = 5000
_FLOWING_SECONDS = 1.0
#: Seconds: a poll so quick had its records waiting, and a second one may then wait so long.
_PREFETCHED, _TOP_UP = 0.002, 0.003
_headers = attrgetter("headers")


class KafkaSource:
    finished = False

    def __init__(self, watcher: Watcher, settings: Settings, start: Position) -> None:
        self._watcher = watcher
        self._decoder = Decoder(settings)
        self._start = start
        self._consumer = watcher.cluster.clients.consumer()
        self._offsets: dict[Any, int] = {}
        self._before_poll = self._offsets
        self._ends: dict[Any, int] = {}
        self._returned_at = time.monotonic()
        self._delivered_at: dict[Any, float] = {}
        self._assign(
            (TopicPartition(name, n), offset)
            for name, topic in start.topics.items()
            for n, offset in enumerate(topic.offsets)
        )
        self._survey: Survey | None = None
        self._review()
        self._first_ends = dict(self._ends)
        self.behind = True

    @property
    def lag(self) -> int:
        self._review()  # a loop that has stopped polling must still see its lag grow
        return sum(max(0, end - self._offsets[key]) for key, end in self._ends.items())

    def poll(self, timeout: float) -> Batch:
        self._review()
        self._before_poll = self._offsets
        away = time.monotonic() - self._returned_at
        fetched = self._fetch(timeout)
        waited = time.monotonic() - self._returned_at - away
        if fetched and not self.behind and waited < _PREFETCHED and away > _TOP_UP:
            # These were fetched before the last turn. Later ones must not wait for another.
            for partition, more in self._fetch(_TOP_UP).items():
                fetched.setdefault(partition, []).extend(more)
        now = self._returned_at = time.monotonic()
        for partition in fetched:
            self._delivered_at[partition] = now
            self._ends[partition] = self._consumer.highwater(partition) or 0
        self.behind = self._is_behind(now)
        if not fetched:
            return Batch()
        records = list(chain.from_iterable(fetched.values()))
        sent_at = min(some[0].timestamp for some in fetched.values()) / 1000
        batch = self._decoder.decode(
            map(with_first_time, records) if any(map(_headers, records)) else records
        )
        batch.sent_at = sent_at
        return batch

    def position(self, unconfirmed: Iterable[DeadLetter], *, half_applied: bool) -> Position:
        """Where a restart must resume: before any bad message that is not yet kept, and before the
        last batch if it is half applied. Some events are then read twice, which changes nothing.
        """
        offsets = self._offsets | (self._before_poll if half_applied else {})
        for topic, partition, offset in (letter.origin for letter in unconfirmed):
            offsets[topic, partition] = min(offsets[topic, partition], offset)
        topics = {name: TopicPosition(topic.id, []) for name, topic in self._start.topics.items()}
        for (name, _), offset in sorted(offsets.items()):
            topics[name].offsets.append(offset)
        return Position(self._start.cluster, topics)

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=0)

    def _fetch(self, timeout: float) -> dict[Any, list[Any]]:
        try:
            with attempt("read the input topics"):
                fetched = self._poll_or_stop(timeout)
        except KafkaFault as error:
            self._watcher.faults.failed("input", error)
            time.sleep(timeout)
            return {}
        # Transaction markers and aborted records move a position without being delivered.
        moved = {p: some[-1].offset + 1 for p, some in fetched.items()} or {
            p: self._consumer.position(p, 0) or offset
            for p, offset in self._offsets.items()
            if offset < self._ends.get(p, 0)
        }
        if moved:
            self._watcher.offsets = self._offsets = self._offsets | moved
        if fetched or not self.lag:
            self._watcher.faults.worked("input")
        return fetched

    def _poll_or_stop(self, timeout: float) -> dict[Any, list[Any]]:
        try:
            return self._consumer.poll(timeout_ms=timeout * 1000)
        except errors.OffsetOutOfRangeError as error:
            gone = error.args[0]
        except errors.LogTruncationError as error:
            gone = error.divergent_offsets
        except (errors.CorruptRecordError, errors.UnsupportedCodecError) as error:
            raise ToprecsError(  # the consumer cannot get past these
                f"an input topic cannot be read: {error}; restart, and if it happens again "
                "check the broker's disk"
            ) from None
        raise HistoryGone(
            f"partition {p.partition} of topic {p.topic} no longer has offset {self._offsets[p]}"
            for p in gone
        )

    def _is_behind(self, now: float) -> bool:
        if self._first_ends:
            for partition, end in list(self._first_ends.items()):
                offset = self._consumer.position(partition, 0) or 0
                if offset >= end:
                    del self._first_ends[partition]
        # A partition that an open transaction blocks has lag, and must not silence the others.
        flowing = (p for p, at in self._delivered_at.items() if now - at < _FLOWING_SECONDS)
        waiting = sum(self._ends[p] - self._offsets[p] for p in flowing)
        return bool(self._first_ends) or waiting > _BACKLOG

    def _review(self) -> None:
        """Take in what the watcher has seen since last time."""
        if (survey := self._watcher.survey) is self._survey:
            return
        self._survey = survey
        for name, known in self._start.topics.items():
            topic = survey.topics[name]
            if topic.id != known.id:
                raise HistoryGone([recreated(name)])
            ends = {TopicPartition(name, n): end for n, end in enumerate(topic.ends)}
            if added := ends.keys() - self._offsets.keys():
                self._assign((partition, 0) for partition in added)
            self._ends |= ends

    def _assign(self, starts: Iterable[tuple[Any, int]]) -> None:
        self._watcher.offsets = self._offsets = self._offsets | dict(starts)
        self._consumer.assign(list(self._offsets))
        for partition, offset in self._offsets.items():
            self._consumer.seek(partition, offset)

"""The output topics as a `Sink`.

The topics, and no checkpoint, say what was last published. Whenever that is in doubt (at the start,
after a failed send, after anyone else's write) the remedy is the same: stop sending, read them
through, and tell the loop what they hold.
"""

import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from typing import NamedTuple

import structlog

from ..settings import Settings
from ..stream import DeadLetter, Finding, Sink, Update
from ..threads import in_background
from .clients import KafkaFault
from .cluster import MissingTopic
from .dead_letters import DeadLetterQueue
from .output import OutOfStep, Output
from .topics import compaction_advice
from .watcher import Watcher
from .writer import Writer

log = structlog.get_logger()

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 10.0


class _Session(NamedTuple):
    """A producer, and the state of the topics from when it was made."""

    writer: Writer
    outputs: dict[str, Output]
    began: float


class KafkaSink(Sink):
    def __init__(self, watcher: Watcher, settings: Settings) -> None:
        self._watcher = watcher
        self._topics = settings.feeds
        self._letters = DeadLetterQueue(watcher, settings.kafka.topics.dead_letters)
        self._session: _Session | None = None
        self._opening: Future[tuple[_Session, list[Finding]]] | None = None
        self._survey = watcher.survey
        self._retry_at, self._pause = 0.0, _FIRST_PAUSE

    @property
    def open(self) -> bool:
        return self._session is not None

    @property
    def in_flight(self) -> int:
        return len(self._session.writer) if self._session else 0

    @property
    def unconfirmed(self) -> Sequence[DeadLetter]:
        return self._letters.unconfirmed

    def reject(self, letters: Sequence[DeadLetter]) -> None:
        self._letters.put(letters)

    def send(self, feed: str, updates: Sequence[Update]) -> None:
        assert self._session, "the loop sends only to an open sink"
        try:
            self._session.outputs[self._topics[feed]].send(self._session.writer, updates)
        except KafkaFault as error:
            self._fail(error)

    def sync(self) -> Iterable[Finding]:
        try:
            if self._session:
                self._audit(self._session)
            elif self._opening is None:
                if self._watcher.reachable and time.monotonic() >= self._retry_at:
                    self._opening = in_background(self._open)
            elif self._opening.done():
                opened, self._opening = self._opening, None
                self._session, findings = opened.result()
                return findings
        except (KafkaFault, MissingTopic) as error:  # the watcher creates a missing topic
            self._fail(error)
        except OutOfStep as reason:
            log.warning("reading the output again, to repair it", cause=str(reason))
            self._end_session()
        return ()

    def close(self) -> None:
        self._letters.close()
        self._end_session()

    def _open(self) -> tuple[_Session, list[Finding]]:
        cluster = self._watcher.cluster
        outputs, findings = {}, []
        for feed, name in self._topics.items():
            topic = cluster.topic(name)
            if advice := compaction_advice(cluster, name):
                log.warning(advice)
            outputs[name] = Output(topic)
            findings.append(Finding(feed, outputs[name].read(cluster.records(topic))))
        return _Session(Writer(cluster, outputs), outputs, time.monotonic()), findings

    def _audit(self, session: _Session) -> None:
        confirmed = session.writer.confirmed()
        for record in confirmed:
            session.outputs[record.topic].confirm(record.partition, record.offset)
        survey = self._watcher.survey
        surveyed = survey is not self._survey and survey.began > session.began
        if surveyed:
            self._survey = survey
            for name, output in session.outputs.items():
                output.compare(survey.topics[name], len(session.writer))
        if (surveyed and not len(session.writer)) or confirmed:
            self._pause = _FIRST_PAUSE
            self._watcher.faults.worked("lists")

    def _fail(self, error: Exception) -> None:
        self._watcher.faults.failed("lists", error)
        self._end_session()
        self._retry_at = time.monotonic() + self._pause
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def _end_session(self) -> None:
        if self._session:
            self._session.writer.close()
            self._session = None

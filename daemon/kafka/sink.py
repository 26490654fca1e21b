"""This replica's partitions of the output topics as a `Sink`.

The topics, and no checkpoint, say what was last published. Whenever that is in doubt (on getting a
partition, after a failed send, after anyone else's write) the remedy is the same: read it through,
wait until the model is as new as any list in it can be, and tell the loop what it holds.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import NamedTuple

import structlog

from ..settings import Settings
from ..stream import RECOMMENDATIONS, DeadLetter, Finding, Sink, Update
from ..threads import in_background
from .clients import KafkaFault
from .cluster import MissingTopic, Topic
from .letter_queue import DeadLetterQueue
from .membership import Assignment, Membership
from .output import Contents, OutOfStep, Output
from .topics import compaction_advice
from .watcher import Watcher
from .writer import Writer

log = structlog.get_logger()

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 10.0


@dataclass
class _Session:
    """A producer, and by topic the partitions that it may write, as last read at `began`."""

    writer: Writer
    outputs: dict[str, Output]
    assignment: Assignment
    began: float = 0.0


class _Claim(NamedTuple):
    """Partitions that have been read, and wait to join a session until `inputs` are applied."""

    session: _Session
    is_first: bool
    assignment: Assignment
    contents: dict[str, Contents]
    inputs: list[Topic]


class KafkaSink(Sink):
    def __init__(self, watcher: Watcher, membership: Membership, settings: Settings) -> None:
        self._watcher, self._membership = watcher, membership
        self._topics = settings.feeds
        self._letters = DeadLetterQueue(watcher, membership, settings)
        self._session: _Session | None = None
        self._claim: Future[_Claim] | None = None
        self._survey = watcher.survey
        self._retry_at, self._pause = 0.0, _FIRST_PAUSE

    @property
    def open(self) -> bool:
        return self._session is not None

    @property
    def opening(self) -> bool:
        return self._claim is not None

    @property
    def partitions(self) -> tuple[int, int]:
        """How many partitions of the recommendations topic we publish to, and how many it has."""
        session, topic = self._session, self._watcher.survey.topics[self._topics[RECOMMENDATIONS]]
        return len(session.assignment.since) if session else 0, len(topic.ends)

    @property
    def in_flight(self) -> int:
        return len(self._session.writer) if self._session else 0

    @property
    def unconfirmed(self) -> Sequence[DeadLetter]:
        return self._letters.earliest

    @property
    def congested(self) -> bool:
        return self._letters.full

    def reject(self, letters: Sequence[DeadLetter]) -> None:
        self._letters.put(letters)

    def send(self, feed: str, updates: Sequence[Update]) -> None:
        assert self._session, "the loop sends only to an open sink"
        if self._membership.assignment is None:  # a pause may have come since these were computed
            return self._leave_session()
        try:
            self._session.outputs[self._topics[feed]].send(self._session.writer, updates)
        except KafkaFault as error:
            self._fail(error)

    def sync(self) -> Iterable[Finding]:
        try:
            if self._session:
                self._audit(self._session)
            if assignment := self._membership.assignment:
                return [*self._release(assignment), *self._acquire(assignment)]
            self._leave_session()
        except (KafkaFault, MissingTopic) as error:  # the watcher creates a missing topic
            self._fail(error)
        except OutOfStep as reason:
            log.warning("reading the output again, to repair it", cause=str(reason))
            self._end_session()
        return ()

    def hurry(self) -> None:
        """The daemon is stopping: do not wait long for another replica to keep a dead letter."""
        self._letters.hurry()

    def close(self) -> None:
        self._letters.close()
        self._end_session()

    def _release(self, assignment: Assignment) -> Iterator[Finding]:
        session = self._session
        if not session or session.assignment.since.items() <= assignment.since.items():
            return
        before = session.assignment
        # One that has left and come back has had another owner, and must be read again.
        kept = dict(before.since.items() & assignment.since.items())
        session.assignment = before._replace(since=kept)
        log.info("giving up partitions", partitions=sorted(before.since.keys() - kept))
        for feed, name in self._topics.items():
            output = session.outputs[name]
            output.release(before.of(output.topic).keys() - session.assignment.of(output.topic))
            yield Finding(feed, {}, output.share, kept=output.share if kept else None)

    def _acquire(self, assignment: Assignment) -> list[Finding]:
        session = self._session
        if self._claim is None:
            wanted = not session or session.assignment != assignment
            if wanted and self._watcher.reachable and time.monotonic() >= self._retry_at:
                had = session.assignment if session else assignment._replace(since={})
                self._claim = in_background(lambda: self._read(session, had, assignment))
            return []
        if not self._claim.done():
            return []
        reading, self._claim = self._claim, None
        claim = reading.result()
        if claim.assignment != assignment or not (claim.is_first or claim.session is session):
            if claim.is_first:
                claim.session.writer.close()
            return []
        if not self._membership.has_applied(claim.inputs):
            self._claim = reading
            return []
        return list(self._take(claim))

    def _read(self, session: _Session | None, had: Assignment, assignment: Assignment) -> _Claim:
        cluster, contents = self._watcher.cluster, {}
        for name in self._topics.values():
            topic = cluster.topic(name)
            if not session and (advice := compaction_advice(cluster, name)):
                log.warning(advice)
            contents[name] = Contents(cluster, topic, assignment.of(topic).keys() - had.of(topic))
        inputs = self._membership.inputs()  # after the lists, so that none is from a later model
        outputs = {name: Output(found.topic) for name, found in contents.items()}
        joined = session or _Session(Writer(cluster, outputs), outputs, had)
        return _Claim(joined, not session, assignment, contents, inputs)

    def _take(self, claim: _Claim) -> Iterator[Finding]:
        self._session = session = claim.session
        for feed, name in self._topics.items():
            output = session.outputs[name]
            kept = output.share if session.assignment.since else None
            held = output.take(claim.contents[name])
            yield Finding(feed, held, output.share, kept)
        session.assignment, session.began = claim.assignment, time.monotonic()
        log.info("publishing", partitions=sorted(claim.assignment.since), of=claim.assignment.total)

    def _audit(self, session: _Session) -> None:
        confirmed = session.writer.confirmed()
        for record in confirmed:
            session.outputs[record.topic].confirm(record.partition, record.offset)
        survey = self._watcher.survey
        surveyed = survey is not self._survey and survey.began > session.began
        if surveyed:
            self._survey = survey
            for name, output in session.outputs.items():
                output.compare(survey.topics[name])
        if (surveyed and not len(session.writer)) or confirmed:
            self._pause = _FIRST_PAUSE
            self._watcher.faults.worked("lists")

    def _fail(self, error: Exception) -> None:
        self._watcher.faults.failed("lists", error)
        self._end_session()
        self._retry_at = time.monotonic() + self._pause
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def _leave_session(self) -> None:
        if self._session:
            log.warning("out of the group; publishing nothing until this replica has rejoined")
            self._end_session()

    def _end_session(self) -> None:
        if self._session:
            self._session.writer.close()
            self._session = None

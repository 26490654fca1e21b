"""The one loop that serves Kafka, files and the demo."""

import time
from threading import Event
from typing import Protocol

from toprecs_stream import Recommender

from .monitor import Monitor, Status
from .publisher import Publisher
from .settings import Settings
from .stream import Batch, ForgetUser, RemoveItem, SetItem, Sink, Source, Unrate

_LONGEST_POLL = 0.5
_SHORT_WAIT = 0.02
#: Once ready, a backlog holds lists back no longer than this at a time.
_LONGEST_SILENCE = 10.0


def apply(batch: Batch, model: Recommender) -> None:
    with model.lock:  # readers never see half a batch
        if len(batch.ratings.users):
            model.rate_many(*batch.ratings)
        for edit in batch.edits:
            match edit:
                case Unrate():
                    model.unrate(*edit)
                case ForgetUser():
                    model.forget_user(*edit)
                case RemoveItem():
                    model.remove_item(*edit)
                case SetItem():
                    model.set_item(*edit)


class Keeper(Protocol):
    """Looks after the model's state, for a loop whose state is to outlive it."""

    @property
    def full(self) -> bool:
        """Whether the model may take no more events."""

    def tend(self, batch: Batch) -> None:
        """Called at the end of every turn, with the batch that it applied."""


class Loop:
    """Only the thread that runs this writes to the model. Any thread may call `status`."""

    def __init__(
        self,
        model: Recommender,
        source: Source,
        sink: Sink,
        settings: Settings,
        monitor: Monitor | None = None,
        keeper: Keeper | None = None,
    ) -> None:
        self.monitor = monitor or Monitor()
        self._model, self._source, self._sink, self._keeper = model, source, sink, keeper
        self._publisher = Publisher(model, sink, settings)
        self._ready = False  # has caught up once
        self._unsettled = 0  # events applied whose lists are not yet queued
        self._live = False  # whether those events came as they happened, and not as a backlog
        self._published_at = 0.0
        self._streaming = 0.0  # seconds spent on events and their raters' lists
        self._oldest_waiting: float | None = None
        model.track_changes()

    def run(self, stop: Event | None = None) -> None:
        """Run until `stop` is set, or until the source is finished and every list is out."""
        stop = stop or Event()
        while not stop.is_set():
            batch = self._poll(stop)
            polled_at = time.monotonic()
            self._apply(batch)
            self._publisher.sync()
            if self._may_publish():
                self._settle()
                self._publish_raters()
                self._streaming += time.monotonic() - polled_at if batch else 0.0
                self._publisher.refresh(
                    unbounded=self._source.finished, serving=self.monitor.serving + self._streaming
                )
            else:
                self._live, self._oldest_waiting = False, None
            if self._keeper:
                self._keeper.tend(batch)
            self._report()
            if self._source.finished and self._idle:
                return

    def drain(self, timeout: float) -> bool:
        """Send the lists of raters who are waiting. Says whether all that was sent is confirmed."""
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            self._publisher.sync()
            owed = self._live and self._sink.open and self._publisher.raters_waiting
            if not (owed or self._sink.in_flight or self._sink.unconfirmed):
                return True
            if owed:
                self._publish_raters()
            time.sleep(_SHORT_WAIT)
        return False

    def status(self) -> Status:
        return self.monitor.status

    @property
    def _idle(self) -> bool:
        waiting = self._unsettled or self._sink.unconfirmed
        return self._ready and not waiting and self._publisher.idle

    @property
    def _full(self) -> bool:
        return self._keeper is not None and self._keeper.full

    def _poll(self, stop: Event) -> Batch:
        patience = min(self._publisher.patience, _LONGEST_POLL)
        if self._source.finished:
            return self._source.poll(0)
        if self._full or self._sink.congested:
            stop.wait(min(patience, _SHORT_WAIT) if self._ready else _SHORT_WAIT)
            return Batch()
        return self._source.poll(_SHORT_WAIT if self._source.behind else patience)

    def _apply(self, batch: Batch) -> None:
        if not batch:
            return
        apply(batch, self._model)
        if batch.rejected:
            self._sink.reject(batch.rejected)
        self._unsettled += len(batch)
        self._oldest_waiting = self._oldest_waiting or batch.sent_at or time.time()
        self.monitor.count(batch)

    def _may_publish(self) -> bool:
        """Before it has caught up once, the model is older than the lists that are already out."""
        if not self._source.behind:
            return True
        overdue = time.monotonic() - self._published_at > _LONGEST_SILENCE
        return self._ready and (overdue or self._full)

    def _settle(self) -> None:
        if self._unsettled or not self._ready:
            self.monitor.expect_rebuild(self._unsettled)
            self._publisher.note(self._model.take_changes(), live=self._live)
            self.monitor.model_changed()
        if not self._live:
            self._oldest_waiting = None
        self._unsettled, self._live, self._ready = 0, True, True
        self._published_at = time.monotonic()

    def _publish_raters(self) -> None:
        waiting = self._publisher.raters_waiting
        self._publisher.publish_raters()
        if not self._publisher.raters_waiting:
            if waiting and self._oldest_waiting:
                self.monitor.observe_latency(time.time() - self._oldest_waiting)
            self._oldest_waiting = None

    def _report(self) -> None:
        self.monitor.report(
            self._publisher,
            self._model if self._ready and not self._unsettled else None,
            ready=self._ready,
            idle=self._idle and not self._source.lag,
            catching_up=self._source.behind,
            lag=self._source.lag,
        )

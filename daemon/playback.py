"""The loop's two ends when there is no broker: sources over a file's events, a sink in memory."""

import time
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

import numpy as np

from .files import RatingsFile
from .stream import Batch, Edit, Sink, Update

_BACKLOG_BATCH = 250_000


class Playback:
    """A source that plays a file's events in time order.

    The first `backlog` events come as fast as the loop takes them, and the rest at `rate` a second.
    With no rate, all of them are a backlog. An `endless` one goes on waiting for `add`.
    """

    def __init__(
        self,
        file: RatingsFile,
        catalogue: Sequence[Edit] = (),
        *,
        rate: float | None = None,
        backlog: int = 0,
        endless: bool = False,
    ) -> None:
        self.total = len(file) + len(file.edits)
        self.played = 0
        self._file, self._catalogue = file, list(catalogue)
        self._rate, self._endless = rate or 1.0, endless
        self._backlog = min(backlog, self.total) if rate else self.total
        # Events are numbered with the ratings first, then the edits.
        edit_times = np.array([edit.timestamp for edit in file.edits], "datetime64[us]")
        times = np.concatenate([file.timestamps, edit_times])
        self._order = np.argsort(times, kind="stable") if rate else None
        self._added: SimpleQueue[Batch] = SimpleQueue()
        self._clock_started: float | None = None

    def add(self, batch: Batch) -> None:
        """Put valid events into the stream, from any thread."""
        batch.sent_at = time.time()
        self._added.put(batch)

    @property
    def behind(self) -> bool:
        return self.played < self._backlog or bool(self._catalogue)

    @property
    def lag(self) -> int:
        return self._due() - self.played

    @property
    def finished(self) -> bool:
        return self.played == self.total and not (self._endless or self._catalogue)

    def poll(self, timeout: float) -> Batch:
        if self._catalogue:
            batch, self._catalogue = Batch(edits=self._catalogue), []
            return batch
        if self.behind:
            return self._take(self._backlog)
        # The clock starts once the backlog is in, so that building the model leaves none behind it.
        if self._clock_started is None:
            self._clock_started = time.time()
        next_at = self._clock_started + (self.played + 1 - self._backlog) / self._rate
        wait = timeout if self.played == self.total else min(timeout, next_at - time.time())
        with suppress(Empty):
            return self._added.get(timeout=max(wait, 0))
        if not self.lag:
            return Batch()
        batch = self._take(self._due())
        batch.sent_at = next_at
        return batch

    def _due(self) -> int:
        elapsed = time.time() - self._clock_started if self._clock_started else 0
        return max(self.played, min(self._backlog + int(elapsed * self._rate), self.total))

    def _take(self, until: int) -> Batch:
        start, self.played = self.played, min(until, self.played + _BACKLOG_BATCH)
        events = np.arange(start, self.played)
        events = events if self._order is None else self._order[events]
        ratings = len(self._file)
        edits = [self._file.edits[n - ratings] for n in events[events >= ratings].tolist()]
        return Batch(self._file.columns(events[events < ratings]), edits)


class LatestRecords(Sink):
    """Keeps what a compacted topic would: each key's latest record, for one feed."""

    def __init__(self, feed: str) -> None:
        self.records: dict[str, bytes] = {}
        #: The record sent last.
        self.newest: bytes | None = None
        self._feed = feed

    def send(self, feed: str, updates: Sequence[Update]) -> None:
        for key, value, _ in updates if feed == self._feed else ():
            if value is None:
                self.records.pop(key, None)
            else:
                self.records[key] = self.newest = value

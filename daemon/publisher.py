"""Decides, at each turn of the loop, which lists to compute and send."""

import math
import time
from collections.abc import Iterable
from itertools import islice

from toprecs_stream import Changes, Recommender

from .feeds import Feed, feeds_of
from .refresh import Allowance
from .settings import Settings
from .stream import Finding, Sink

#: Lists sent and not confirmed. Background work leaves the upper half to raters.
MAX_IN_FLIGHT = 4000
_RATERS_AT_ONCE = 1000
_CONFIRMATION_WAIT = 0.005


class Publisher:
    def __init__(self, model: Recommender, sink: Sink, settings: Settings) -> None:
        self.feeds = feeds_of(model, settings)
        self._model = model
        self._sink = sink
        self._allowance = Allowance(settings.refresh, time.monotonic())
        self._seconds_per_list = {feed.name: 0.001 for feed in self.feeds}
        self._withdrawn: set[str] = set()
        self._next_recall = 0.0
        # A model may come with ratings, and a sink holds nothing unless it says otherwise.
        self._findings = {feed.name: [Finding(feed.name, {})] for feed in self.feeds}

    @property
    def backlog(self) -> int:
        return sum(len(feed.queue) for feed in self.feeds)

    @property
    def idle(self) -> bool:
        """Whether the output is known to be up to date with the changes noted so far."""
        busy = self._findings or self.backlog or self._sink.in_flight or self._sink.opening
        return self._sink.open and not busy

    @property
    def raters_waiting(self) -> bool:
        return any(feed.queue.raters for feed in self.feeds)

    @property
    def staleness(self) -> float:
        """Seconds since the stalest list was overtaken by the model."""
        now = time.monotonic()
        return max(now - (feed.queue.stale_since or now) for feed in self.feeds)

    @property
    def patience(self) -> float:
        """How long the loop may wait for events before there is work here."""
        if self._sink.in_flight >= MAX_IN_FLIGHT // 2:
            return _CONFIRMATION_WAIT
        if self._sink.open and any(f.queue.raters or f.queue.hurried for f in self.feeds):
            return 0.0
        if self._sink.open and self.backlog:
            return self._allowance.wait
        return math.inf if self.idle else 10 * _CONFIRMATION_WAIT

    def sync(self) -> None:
        for finding in self._sink.sync():
            earlier = self._findings.get(finding.feed, []) if finding.kept else []
            self._findings[finding.feed] = [*earlier, finding]

    def note(self, changes: Changes, *, live: bool) -> None:
        """Queue what has changed."""
        if changes.moved:
            now = time.monotonic()
            for feed in self.feeds:
                feed.queue.mark_all_stale(now)
        for feed in self.feeds:
            feed.note(changes, live=live)
        self._withdrawn.update(changes.withdrawn)

    def publish_raters(self) -> None:
        for feed in self.feeds:
            for finding in self._findings.pop(feed.name, ()) if self._sink.open else ():
                feed.learn(finding)
            self._visit(feed, feed.queue.raters, min(self._room(MAX_IN_FLIGHT), _RATERS_AT_ONCE))

    def refresh(self, *, unbounded: bool = False, serving: float = 0.0) -> None:
        """Do one slice of the hurried lists, and one of the stale if the allowance has it."""
        self._recall()
        allowance = self._allowance
        for feed in self.feeds:
            self._visit(feed, feed.queue.hurried, self._slice(feed, 2 * allowance.SLICE))
        started = time.monotonic()
        allowance.earn(started, serving)
        feed = min(self.feeds, key=lambda feed: feed.queue.stale_since or math.inf)
        if feed.queue.stale and (unbounded or not allowance.wait):
            count = self._slice(feed, allowance.SLICE if unbounded else allowance.seconds)
            count = count if unbounded else min(count, int(allowance.records))
            sent = self._visit(feed, feed.queue.stalest(count), count)
            if not unbounded:
                allowance.spend(time.monotonic() - started, sent)

    def _recall(self) -> None:
        """The search passes over every key, so a stream of withdrawals shares a few searches."""
        started = time.monotonic()
        if self._withdrawn and started >= self._next_recall:
            for feed in self.feeds:
                feed.recall(self._withdrawn)
            self._withdrawn.clear()
            self._next_recall = started + 10 * (time.monotonic() - started)

    def _room(self, limit: int) -> int:
        return max(0, limit - self._sink.in_flight) if self._sink.open else 0

    def _slice(self, feed: Feed, seconds: float) -> int:
        """How many lists of a feed fit in this time, and in the sink."""
        affordable = math.ceil(seconds / self._seconds_per_list[feed.name])
        return min(affordable, self._room(MAX_IN_FLIGHT // 2))

    def _visit(self, feed: Feed, due: Iterable[str], count: int) -> int:
        """Bring the first few of these keys up to date. Returns the number of records sent."""
        if not (keys := list(islice(due, count))):
            return 0
        started = time.perf_counter()
        with self._model.lock:
            updates = feed.visit(keys)
        if updates:
            self._sink.send(feed.name, updates)
        each = (time.perf_counter() - started) / len(keys)
        self._seconds_per_list[feed.name] += (each - self._seconds_per_list[feed.name]) / 4
        return len(updates)

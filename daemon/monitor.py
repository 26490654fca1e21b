"""What the loop tells the outside about itself: a status, a heartbeat and its log lines."""

import time
from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import structlog
from prometheus_client import CollectorRegistry, Histogram

from toprecs_stream import Fit, Recommender, Size

from .logs import Throttle
from .publisher import Publisher
from .stream import EDIT_TYPES, Batch

log = structlog.get_logger()

_LATENCY_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_RECENT_LETTERS = 20
_RATE_SECONDS = 5
#: An ordinary turn of the loop takes milliseconds; one that takes this long has hung.
_TURN_ALLOWANCE = 60.0
#: Compiling the kernels takes about a minute, and a rebuild some microseconds a rating.
START_ALLOWANCE = 900.0
_ALLOWANCE_PER_RATING = 0.001


class RejectedMessage(NamedTuple):
    """A dead letter, without its bytes. `detail` is a producer's text: escape it."""

    time: float
    origin: str
    cause: str
    detail: str


class FeedTotals(NamedTuple):
    published: int
    unchanged: int
    deleted: int
    entries: int
    popular_entries: int


@dataclass(frozen=True)
class Status:
    """The loop as it stood at the end of one turn. Times are in seconds."""

    #: The model is loaded and has caught up once.
    ready: bool = False
    #: Every event has been read, and every list is up to date and confirmed.
    idle: bool = False
    catching_up: bool = False
    lag: int = 0
    #: Totals since the start: events applied by type, and dead letters by cause.
    events: Mapping[str, int] = field(default_factory=dict)
    rejected: Mapping[str, int] = field(default_factory=dict)
    feeds: Mapping[str, FeedTotals] = field(default_factory=dict)
    #: Over the last few seconds.
    events_per_second: float = 0.0
    lists_per_second: float = 0.0
    #: From an event to the sending of its rater's list, over the latest thousand batches.
    latency_p50: float | None = None
    latency_p99: float | None = None
    refresh_backlog: int = 0
    staleness: float = 0.0
    #: The newest first.
    dead_letters: tuple[RejectedMessage, ...] = ()
    #: Sampled at most once a second while busy, and not during a backlog.
    size: Size | None = None
    distribution: Fit | None = None
    entries_read: int = 0
    lists_revised: int = 0


class Monitor:
    """Written by the loop's thread. Others read `status` and `healthy`, which take no lock."""

    def __init__(self) -> None:
        self.status = Status()
        #: The CPU time of the API's thread, which writes it.
        self.serving = 0.0
        self.registry = CollectorRegistry()
        self._latency = Histogram(
            "toprecs_event_to_publish_seconds",
            "From the oldest event of a batch to the sending of its raters' lists.",
            buckets=_LATENCY_BUCKETS,
            registry=self.registry,
        )
        self._deadline = time.monotonic() + START_ALLOWANCE
        self._events = Counter(dict.fromkeys(["rating", *EDIT_TYPES.values()], 0))
        self._rejected: Counter[str] = Counter()
        self._letters: tuple[RejectedMessage, ...] = ()
        self._latencies: deque[float] = deque(maxlen=1000)
        self._totals = deque([(time.monotonic(), 0, 0)], maxlen=_RATE_SECONDS + 1)
        self._rates = (0.0, 0.0)
        self._quantiles: tuple[float | None, float | None] = (None, None)
        self._model_changed = False
        self._next_model_sample = 0.0
        self._letter_log, self._progress_log = Throttle(10), Throttle(2)

    @property
    def healthy(self) -> bool:
        return time.monotonic() < self._deadline

    def expect_rebuild(self, ratings: int, base: float = _TURN_ALLOWANCE) -> None:
        """Allow the present turn the time that so many ratings can take."""
        self._deadline = time.monotonic() + base + ratings * _ALLOWANCE_PER_RATING

    def model_changed(self) -> None:
        self._model_changed = True

    def observe_latency(self, seconds: float) -> None:
        seconds = max(seconds, 0.0)  # the producer's clock may be ahead of ours
        self._latency.observe(seconds)
        self._latencies.append(seconds)

    def count(self, batch: Batch) -> None:
        self._events["rating"] += len(batch.ratings.users)
        for edit in batch.edits:
            self._events[EDIT_TYPES[type(edit)]] += 1
        if not batch.rejected:
            return
        self._rejected.update(letter.cause for letter in batch.rejected)
        newest = [
            RejectedMessage(time.time(), str(letter.origin), letter.cause, letter.detail)
            for letter in islice(reversed(batch.rejected), _RECENT_LETTERS)
        ]
        self._letters = (*newest, *self._letters)[:_RECENT_LETTERS]
        if self._letter_log.due():
            _, origin, cause, detail = newest[0]
            total = self._rejected.total()
            log.warning("bad message", origin=origin, cause=cause, detail=detail, so_far=total)

    def report(
        self,
        publisher: Publisher,
        settled_model: Recommender | None,
        *,
        ready: bool,
        idle: bool,
        catching_up: bool,
        lag: int,
    ) -> None:
        """End a turn of the loop."""
        now, before = time.monotonic(), self.status
        self._deadline = now + _TURN_ALLOWANCE
        feeds = {
            f.name: FeedTotals(f.published, f.unchanged, f.deleted, f.entries, f.popular_entries)
            for f in publisher.feeds
        }
        if now >= self._totals[-1][0] + 1:
            self._sample_rates(now, sum(feed.published for feed in feeds.values()))
        size, fit = before.size, before.distribution
        sample_due = now >= self._next_model_sample or (idle and not before.idle)
        if settled_model is not None and self._model_changed and sample_due:
            size, fit = settled_model.size(), settled_model.distribution()
            self._model_changed, self._next_model_sample = False, now + 1
        counted = before if settled_model is None else settled_model
        self.status = Status(
            ready,
            idle,
            catching_up,
            lag,
            dict(self._events),
            dict(self._rejected),
            feeds,
            *self._rates,
            *self._quantiles,
            publisher.backlog,
            publisher.staleness,
            self._letters,
            size,
            fit,
            counted.entries_read,
            counted.lists_revised,
        )
        self._log_changes(before, self.status)

    def _sample_rates(self, now: float, lists: int) -> None:
        events = self._events.total()
        self._totals.append((now, events, lists))
        then, events_then, lists_then = self._totals[0]
        self._rates = (events - events_then) / (now - then), (lists - lists_then) / (now - then)
        if ordered := sorted(self._latencies):
            self._quantiles = ordered[len(ordered) // 2], ordered[len(ordered) * 99 // 100]

    def _log_changes(self, before: Status, now: Status) -> None:
        if now.catching_up and now.events != before.events and self._progress_log.due():
            rate = round(now.events_per_second)
            log.info("catching up", read=self._events.total(), left=now.lag, per_second=rate)
        if not (size := now.size):
            return
        if now.ready and not before.ready:
            log.info("ready", users=size.users, items=size.items, ratings=size.ratings)
        if size.capped_users > (before.size.capped_users if before.size else 0):
            log.warning(
                "only the latest ratings of some users count; see ratings.max_ratings_per_user",
                users=size.capped_users,
            )

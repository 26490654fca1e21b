"""Whose list is computed next, and how much of that background work the stream can spare."""

from collections import OrderedDict
from collections.abc import Iterable, Set
from itertools import islice

from .settings.schema import Refresh


class _Epoch:
    """A span in which the model did not move. A list is stale once its epoch has ended."""

    __slots__ = ("ended",)

    def __init__(self) -> None:
        self.ended: float | None = None


class RefreshQueue:
    """The keys of one feed, in three ranks: raters, then the hurried, then the stalest."""

    def __init__(self) -> None:
        self.raters: dict[str, None] = OrderedDict()
        self.hurried: dict[str, None] = OrderedDict()
        self._epoch = _Epoch()
        self._fresh = 0
        # In the order of their last computation, so the stale keys come before all the fresh.
        self._computed: OrderedDict[str, _Epoch] = OrderedDict()

    def __len__(self) -> int:
        """The number of lists that are due. One that is due for two reasons counts twice."""
        return len(self.raters) + len(self.hurried) + self.stale

    @property
    def stale(self) -> int:
        return len(self._computed) - self._fresh

    @property
    def stale_since(self) -> float | None:
        """When the stalest list was overtaken by the model."""
        return next(iter(self._computed.values()), self._epoch).ended

    def mark_all_stale(self, now: float) -> None:
        """Takes constant time, however many keys there are."""
        self._epoch.ended = now
        self._epoch, self._fresh = _Epoch(), 0

    def add_stale(self, keys: Iterable[str], now: float) -> None:
        """Make these keys due in the ordinary way, along with all the others."""
        for key in keys:
            self._computed.setdefault(key, self._epoch)
        self.mark_all_stale(now)

    def keep_only(self, keys: Set[str]) -> None:
        self.done({*self.raters, *self.hurried, *self._computed} - keys, listed=False)

    def stalest(self, count: int) -> list[str]:
        return list(islice(self._computed, min(count, self.stale)))

    def done(self, keys: Iterable[str], *, listed: bool) -> None:
        """These keys are up to date. Those with no list need no refresh from now on."""
        computed, epoch = self._computed, self._epoch
        for key in keys:
            self.raters.pop(key, None)
            self.hurried.pop(key, None)
            self._fresh += listed - (computed.pop(key, None) is epoch)
            if listed:
                computed[key] = epoch


class Allowance:
    """Two token buckets that bound the background refresh: seconds of work, and records sent."""

    #: A slice of refresh this long adds little to a rater's wait.
    SLICE = 0.005
    _LONGEST_SLICE = 0.025
    _LEAST_KEPT = 0.2  # of the share, however busy the stream and the API are

    def __init__(self, settings: Refresh, now: float) -> None:
        self._share, self._rate = settings.cpu_share, settings.max_rate
        self._burst = max(1.0, self._rate / 10)
        self._then = now
        self._serving = 0.0
        self.seconds = self.SLICE
        self.records = self._burst

    def earn(self, now: float, serving: float = 0.0) -> None:
        """`serving` is the time spent so far on events, their raters' lists and the API.

        Someone waits for that work, so it comes out of the share.
        """
        elapsed, self._then = now - self._then, now
        served, self._serving = serving - self._serving, serving
        earned = max(elapsed * self._share - served, elapsed * self._share * self._LEAST_KEPT)
        # A busy stream makes long turns; a slice grows with them, or refresh would starve.
        most = min(max(self.SLICE, earned), self._LONGEST_SLICE)
        self.seconds = min(self.seconds + earned, most)
        self.records = min(self.records + elapsed * self._rate, self._burst)

    def spend(self, seconds: float, records: int) -> None:
        self.seconds -= seconds
        self.records -= records

    @property
    def wait(self) -> float:
        """Seconds until a slice is worth starting."""
        for_work = (self.SLICE / 2 - self.seconds) / self._share
        for_records = (max(1.0, self._burst / 10) - self.records) / self._rate
        return max(0.0, for_work, for_records)

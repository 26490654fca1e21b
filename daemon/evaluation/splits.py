"""The two protocols: which events are hidden, and what a model knows when asked about each."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from toprecs_stream.inputs import MICROS

from .events import Events, Mask, Numbers

Protocol = Literal["holdout", "replay"]

PARTS = 5  # the latest of this many parts is hidden


class LeakError(Exception):
    """A split would tell a model what it is then asked to foresee."""


@dataclass(frozen=True)
class Split:
    """Events in the order in which a model learns them, and one row for each hidden event.

    Rows with the same `question` are judged against one list. They are adjacent, and `known` never
    falls, so that one pass over the events answers them all. A split that leaks cannot be built.
    """

    protocol: Protocol
    events: Events
    hidden: Numbers  # positions in `events`
    known: Numbers  # how many of the leading events the model has when it is asked
    question: Numbers
    repeats: bool = False
    refresh: float | None = None  # seconds between refreshes; None is after every event

    def __post_init__(self) -> None:
        if (np.diff(self.known) < 0).any():
            raise LeakError("a model cannot unlearn events for a later question")
        if (self.hidden < self.known).any():
            raise LeakError("a hidden event is among those that the model is given")
        if (self._latest_known() > self.events.micros[self.hidden]).any():
            raise LeakError("the model is given events from after a hidden one")

    def _latest_known(self) -> Numbers:
        """For each row, the time of the latest known event that must not lie in its future."""
        events, never = self.events, np.iinfo(np.int64).min
        if self.protocol == "replay":
            return np.maximum.accumulate(np.append(never, events.micros))[self.known]
        given = events[: self.known.max(initial=0)]
        latest = np.full(len(events.user_ids), never)
        np.maximum.at(latest, given.users, given.micros)
        return latest[events.users[self.hidden]]

    @cached_property
    def targets(self) -> Mask:
        """The rows whose item a list should hold. Unless `repeats`, it is new to the user."""
        events = self.events
        if self.protocol == "replay":
            return events.first[self.hidden] | self.repeats
        pairs = events.users * len(events.item_ids) + events.items
        new = ~np.isin(pairs[self.hidden], pairs[: self.known.max(initial=0)])
        return events.relevant[self.hidden] & (new | self.repeats)

    @property
    def past(self) -> Events:
        """The events before the first hidden one, in time order: all that tuning may see."""
        return self.events[: self.hidden.min(initial=len(self.events))]

    def sample(self, size: int | None, seed: int = 0) -> "Split":
        """The same, with at most `size` of the questions that have a target."""
        questions = np.unique(self.question[self.targets])
        if size is None or size >= len(questions):
            return self
        chosen = np.random.default_rng(seed).choice(questions, size, replace=False)
        return self.only(np.isin(self.question, chosen))

    def only(self, rows: Mask) -> "Split":
        return replace(
            self, hidden=self.hidden[rows], known=self.known[rows], question=self.question[rows]
        )

    def refreshed_every(self, seconds: float) -> "Split":
        """The same replay for a batch job that runs at each multiple of this period, in UTC."""
        micros, period = self.events.micros, max(round(seconds * MICROS), 1)
        last_run = micros[self.hidden] // period * period
        return replace(self, known=np.searchsorted(micros, last_run), refresh=seconds)


def hold_out(events: Events, repeats: bool = False) -> Split:
    """Hide each user's latest fifth, rounded down. Other users' later events stay known."""
    by_user = np.argsort(events.users, kind="stable")
    users, counts = events.users[by_user], np.bincount(events.users)
    from_end = np.cumsum(counts)[users] - np.arange(len(events))
    late = from_end <= counts[users] // PARTS
    given = np.sort(by_user[~late])
    hidden = np.arange(len(given), len(events))
    ordered = events[np.concatenate([given, by_user[late]])]
    return Split("holdout", ordered, hidden, np.full(len(hidden), len(given)), users[late], repeats)


def replay(events: Events, repeats: bool = False) -> Split:
    """Ask before each event of the last fifth, of a model that has all earlier ones."""
    hidden = np.arange(len(events) - len(events) // PARTS, len(events))
    return Split("replay", events, hidden, hidden, hidden, repeats)


PROTOCOLS = {"holdout": hold_out, "replay": replay}

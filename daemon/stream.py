"""What flows through the loop, and the two small interfaces at its ends."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from toprecs_stream.inputs import Column, Time

# The feeds, named as under `kafka.topics`.
RECOMMENDATIONS = "recommendations"
SIMILAR_ITEMS = "similar_items"


class Ratings(NamedTuple):
    """Valid ratings in columns: the arguments of `Recommender.rate_many`."""

    users: Column = ()
    items: Column = ()
    ratings: Column | None = None
    timestamps: Column | None = None
    events: Column | None = None


class Unrate(NamedTuple):
    user: str
    item: str
    timestamp: Time | None = None


class ForgetUser(NamedTuple):
    user: str
    timestamp: Time | None = None


class RemoveItem(NamedTuple):
    item: str
    timestamp: Time | None = None


class SetItem(NamedTuple):
    """A change to the catalogue. None is a field that the event does not carry."""

    item: str
    title: str | None = None
    categories: Sequence[str] | None = None
    available: bool | None = None
    timestamp: Time | None = None


Edit = Unrate | ForgetUser | RemoveItem | SetItem
#: The `type` of each one's message.
EDIT_TYPES = {
    Unrate: "unrate",
    ForgetUser: "forget_user",
    RemoveItem: "remove_item",
    SetItem: "item",
}


class Origin(NamedTuple):
    """Where a message came from: a topic, partition and offset, or a file, 0 and a line."""

    topic: str
    partition: int
    offset: int

    def __str__(self) -> str:
        return f"{self.topic}:{self.partition}:{self.offset}"


class DeadLetter(NamedTuple):
    """A bad message. `cause` is one of a few fixed words; `detail` may quote the message."""

    origin: Origin
    time_ms: int
    key: bytes | None
    value: bytes | None
    cause: str
    detail: str


@dataclass
class Batch:
    """The events of one poll. Their order does not matter, since the model's state is a set."""

    ratings: Ratings = field(default_factory=Ratings)
    edits: list[Edit] = field(default_factory=list)
    rejected: list[DeadLetter] = field(default_factory=list)
    #: When the oldest of them was sent, in epoch seconds; None means just now.
    sent_at: float | None = None

    def __len__(self) -> int:
        return len(self.ratings.users) + len(self.edits) + len(self.rejected)


class Source(Protocol):
    """Where events come from."""

    def poll(self, timeout: float) -> Batch:
        """The next events, or an empty batch after waiting `timeout` seconds for some."""

    @property
    def lag(self) -> int:
        """About how many events are waiting."""

    @property
    def behind(self) -> bool:
        """Whether this is a backlog, to be read before any list is worth computing."""

    @property
    def finished(self) -> bool:
        """Whether no more will come. The loop then brings every list up to date and returns."""


class Update(NamedTuple):
    """One record of a feed: the JSON of a list, or None for a tombstone."""

    key: str
    value: bytes | None
    #: Equal for two records exactly when the second would not be worth publishing.
    fingerprint: int


#: Picks, from some keys, those whose lists are this replica's to publish. `list` picks them all.
Share = Callable[[Iterable[str]], list[str]]


class Finding(NamedTuple):
    """What our share of a feed's output turned out to hold: each key's fingerprint."""

    feed: str
    held: dict[str, int]
    share: Share = list
    #: The part that was not read again, because what was known of it still stands.
    kept: Share | None = None


#: The fingerprint of a record that may be anything, and so must be replaced.
UNKNOWN = 0


class Sink:
    """Where lists and dead letters go. The defaults suit one that starts empty and never fails."""

    def send(self, feed: str, updates: Sequence[Update]) -> None:
        raise NotImplementedError

    def reject(self, letters: Sequence[DeadLetter]) -> None:
        """Keep bad messages. The loop has already counted and logged them."""

    def sync(self) -> Iterable[Finding]:
        """Check on earlier sends. Report what the output holds if that is not what was sent."""
        return ()

    @property
    def open(self) -> bool:
        """Whether it takes lists now."""
        return True

    @property
    def opening(self) -> bool:
        """Whether it is about to take the lists of more keys."""
        return False

    @property
    def in_flight(self) -> int:
        """How many lists are sent and not yet confirmed."""
        return 0

    @property
    def unconfirmed(self) -> Sequence[DeadLetter]:
        """The earliest dead letter of each input partition that is not yet safely kept."""
        return ()

    @property
    def congested(self) -> bool:
        """Whether so many dead letters are waiting that no more events should be read."""
        return False

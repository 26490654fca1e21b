"""Every setting, with its type and default. config.yaml and docs/configuration.md explain them."""

import socket
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from toprecs_stream import ModelSettings

from ..messages import FIELDS
from ..stream import RECOMMENDATIONS, SIMILAR_ITEMS

Count = Annotated[int, Meta(ge=1)]
ListLength = Annotated[int, Meta(ge=1, le=1000)]
Port = Annotated[int, Meta(ge=0, le=65535)]
Name = Annotated[str, Meta(min_length=1)]
Topic = Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
Address = Annotated[str, Meta(pattern=r"^([\w.-]+|\[[\w:.%]+\])(:\d{1,5})?$")]  # host:port
Seconds = Annotated[float, Meta(gt=0, le=1e10)]
Fields = dict[str, Name | None]


@dataclass(frozen=True)
class Topics:
    ratings: Topic = "ratings"
    recommendations: Topic = "recommendations"
    dead_letters: Topic = "ratings-dead-letters"
    similar_items: Topic | None = None


@dataclass(frozen=True)
class Input:
    """A further input topic."""

    fields: Fields = field(default_factory=dict)
    event: str | None = None


@dataclass(frozen=True)
class NewTopics:
    partitions: Count = 6
    replication_factor: Count | None = None
    compaction_lag: Seconds = 86_400
    dead_letter_retention: Seconds = 7 * 86_400


@dataclass(frozen=True)
class Tls:
    enabled: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    key_password: str | None = field(default=None, repr=False)
    key_password_file: Path | None = None


@dataclass(frozen=True)
class Sasl:
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    password_file: Path | None = None


@dataclass(frozen=True)
class Kafka:
    bootstrap_servers: Annotated[tuple[Address, ...], Meta(min_length=1)] = ("localhost:9092",)
    group_id: Name = "toprecs"
    replica: Name = field(default_factory=socket.gethostname)
    timeout: Annotated[float, Meta(ge=1, le=300)] = 15
    session_timeout: Annotated[float, Meta(ge=2, le=1800)] = 10
    compression: Literal["gzip", "snappy", "lz4", "zstd"] | None = None
    topics: Topics = Topics()
    inputs: dict[Topic, Input] = field(default_factory=dict)
    new_topics: NewTopics = NewTopics()
    tls: Tls = Tls()
    sasl: Sasl = Sasl()

    @property
    def offsets_group(self) -> str:
        """Where this replica commits its offsets, for lag tools. It never reads them."""
        return f"{self.group_id}.{self.replica}"

    @property
    def letters_group(self) -> str:
        """Where the replicas tell each other how far the dead letters have been written."""
        return f"{self.group_id}.dead-letters"

    @property
    def input_topics(self) -> list[str]:
        return list(dict.fromkeys([self.topics.ratings, *self.inputs]))


@dataclass(frozen=True)
class Ratings:
    fields: Fields = field(default_factory=dict)


@dataclass(frozen=True)
class NamedList:
    """A filtered list, published beside the main one on a topic of its own."""

    topic: Topic | None = None
    k: ListLength | None = None
    category: Name | None = None
    allow: tuple[Name, ...] | None = None
    exclude: tuple[Name, ...] | None = None


@dataclass(frozen=True)
class Lists:
    k: ListLength = 10
    explain: Annotated[int, Meta(ge=0, le=20)] = 0
    min_history: Count = 1
    named: dict[Topic, NamedList] = field(default_factory=dict)


@dataclass(frozen=True)
class Refresh:
    cpu_share: Annotated[float, Meta(gt=0, le=1)] = 0.5
    max_rate: Count = 5000
    threads: Annotated[int, Meta(ge=1, le=256)] = 1


@dataclass(frozen=True)
class State:
    dir: Path = Path("state")
    checkpoint_interval: Seconds = 60


@dataclass(frozen=True)
class Limits:
    message_size: Count = 512 * 1024
    memory: Count | None = None


@dataclass(frozen=True)
class Metrics:
    host: Name = "127.0.0.1"
    port: Port | None = 9108


@dataclass(frozen=True)
class Api:
    host: Name = "127.0.0.1"
    port: Port | None = 8108
    allowed_hosts: tuple[Name, ...] = ()
    token: Name | None = field(default=None, repr=False)
    token_file: Path | None = None


@dataclass(frozen=True)
class Log:
    level: Literal["debug", "info", "warning", "error"] = "info"
    format: Literal["auto", "text", "json"] = "auto"


@dataclass(frozen=True)
class Settings:
    kafka: Kafka = field(default_factory=Kafka)
    model: ModelSettings = field(default_factory=ModelSettings)
    ratings: Ratings = field(default_factory=Ratings)
    lists: Lists = field(default_factory=Lists)
    refresh: Refresh = Refresh()
    state: State = State()
    limits: Limits = Limits()
    metrics: Metrics = Metrics()
    api: Api = Api()
    log: Log = Log()
    #: The names of the settings that were stated, and not left to their defaults.
    given: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        for name in self.lists.named.keys() & {RECOMMENDATIONS, SIMILAR_ITEMS}:
            raise ValueError(f"lists.named: {name} is the name of a built-in feed; choose another")
        topics = [*self.kafka.input_topics, *self.feeds.values(), self.kafka.topics.dead_letters]
        for topic in topics:
            if topics.count(topic) > 1:
                raise ValueError(f"kafka.topics: {topic} has two uses; give each its own topic")
        _check_fields("ratings.fields", self.ratings.fields)
        for topic, how in self.kafka.inputs.items():
            _check_fields(f"kafka.inputs.{topic}.fields", how.fields)
            if how.event is not None and how.event not in self.model.event_ratings:
                raise ValueError(f"kafka.inputs.{topic}.event: add {how.event} to ratings.events")

    @property
    def feeds(self) -> dict[str, str]:
        """The topic of each feed of lists that is switched on."""
        topics = asdict(self.kafka.topics)
        feeds = {feed: topics[feed] for feed in (RECOMMENDATIONS, SIMILAR_ITEMS) if topics[feed]}
        for name, named in self.lists.named.items():
            feeds[name] = named.topic or f"{topics[RECOMMENDATIONS]}-{name}"
        return feeds

    @property
    def model_arguments(self) -> dict[str, Any]:
        """The keyword arguments of `Recommender` and `Recommender.restore`."""
        return {f.name: getattr(self.model, f.name) for f in fields(self.model) if f.init}


def _check_fields(setting: str, mapping: Fields) -> None:
    for name in mapping.keys() - FIELDS:
        raise ValueError(f"{setting}: {name} is no field of ours; those are {', '.join(FIELDS)}")


#: Settings that people know by another name than their place in `Settings`.
RENAMED = {
    "lists.k": "model.k",
    **{
        f"model.{name}": f"ratings.{name}"
        for name in ("scale", "events", "repeatable", "window", "max_ratings_per_user")
    },
}
SECRETS = {"api.token", "kafka.sasl.password", "kafka.tls.key_password"}
DURATIONS = {
    "kafka.session_timeout",
    "kafka.timeout",
    "kafka.new_topics.compaction_lag",
    "kafka.new_topics.dead_letter_retention",
    "model.trend_window",
    "ratings.window",
    "state.checkpoint_interval",
}
SIZES = {"limits.message_size", "limits.memory"}

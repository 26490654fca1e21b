"""Where to resume reading, and whether the history in between is still there."""

import math
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

import structlog

from ..errors import ToprecsError
from ..settings import Settings
from ..state.checkpoint import Header, Position, TopicPosition
from .cluster import Cluster, Topic

log = structlog.get_logger()


class HistoryGone(ToprecsError):
    def __init__(self, gaps: Iterable[str]) -> None:
        first, *others = gaps
        more = f" (and {len(others)} more like it)" if others else ""
        super().__init__(
            f"history is gone: {first}{more}. Lists would differ from those of the full history. "
            "Restore a newer checkpoint with `toprecs state restore`, or start once with "
            "`toprecs run --accept-gap` to go on without the missing events"
        )


def resume_at(
    header: Header | None, cluster_id: str, topics: Mapping[str, Topic], settings: Settings
) -> tuple[Position, list[str]]:
    """The position to read from after a checkpoint, and each way in which that skips events."""
    gaps, inputs = [], settings.kafka.input_topics
    saved = header.position if header else None
    known = saved.topics if saved else {}
    if saved and saved.cluster != cluster_id:
        known = {}
        gaps.append(f"the checkpoint is from cluster {saved.cluster}, and this is {cluster_id}")
    if header and _span(settings.model.window) > _span(header.settings.get("window")):
        # What the shorter window let go is now wanted, and only the topics can still have it.
        known = {name: TopicPosition(topic.id, []) for name, topic in known.items()}
    for name in sorted(known.keys() - inputs):
        gaps.append(f"the checkpoint was read from topic {name}, which is no longer an input")
    outputs = [topics[name] for name in settings.feeds.values() if name in topics]
    state_lost = not saved and any(topic.starts != topic.ends for topic in outputs)
    start = Position(cluster_id, {})
    for topic in (topics[name] for name in inputs):
        offsets = topic.starts
        if before := known.get(topic.name):
            offsets = _continue(before, topic, gaps)
        elif state_lost and any(topic.starts):
            gaps.append(
                "lists have been published, but there is no checkpoint and "
                f"topic {topic.name} no longer starts at its beginning"
            )
        start.topics[topic.name] = TopicPosition(topic.id, list(offsets))
    return start, gaps


def _span(window: object) -> float:
    return window if isinstance(window, int | float) else math.inf


def recreated(name: str) -> str:
    return f"topic {name} was deleted and created again"


def _continue(before: TopicPosition, topic: Topic, gaps: list[str]) -> list[int]:
    if before.id != topic.id or len(before.offsets) > len(topic.starts):
        gaps.append(recreated(topic.name))
        return topic.starts
    offsets = before.offsets + [0] * (len(topic.starts) - len(before.offsets))
    for n, (offset, start, end) in enumerate(zip(offsets, topic.starts, topic.ends, strict=True)):
        if not start <= offset <= end:
            where = f"partition {n} of topic {topic.name}"
            gaps.append(f"{where} has offsets {start} to {end}, and the model needs {offset} next")
            offsets[n] = start  # reading an event twice does no harm
    return offsets


def report_span(cluster: Cluster, topic: Topic) -> None:
    """Say how much history a first start has found."""
    firsts = [min(start + 1, end) for start, end in zip(topic.starts, topic.ends, strict=True)]
    times = [record.timestamp for record in cluster.records(topic._replace(ends=firsts))]
    since = datetime.fromtimestamp(min(times) / 1000, UTC).isoformat() if times else None
    log.info(
        "first start: reading the history that the topic has",
        topic=topic.name,
        records=sum(topic.ends) - sum(topic.starts),
        since=since,
        already_expired=sum(topic.starts),
    )

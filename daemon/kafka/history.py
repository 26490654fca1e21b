"""Where to resume reading, and whether the history in between is still there."""

from collections.abc import Iterable
from datetime import UTC, datetime

import structlog

from ..errors import ToprecsError
from ..state.checkpoint import Position, TopicPosition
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
    saved: Position | None, cluster_id: str, inputs: list[Topic], *, has_published: bool
) -> tuple[Position, list[str]]:
    """The position to read from, and each way in which that skips events."""
    gaps = []
    known = saved.topics if saved else {}
    if saved and saved.cluster != cluster_id:
        known = {}
        gaps.append(f"the checkpoint is from cluster {saved.cluster}, and this is {cluster_id}")
    for name in sorted(known.keys() - {topic.name for topic in inputs}):
        gaps.append(f"the checkpoint was read from topic {name}, which is no longer an input")
    topics = {}
    for topic in inputs:
        offsets = topic.starts
        if before := known.get(topic.name):
            offsets = _continue(before, topic, gaps)
        elif not saved and has_published and any(topic.starts):
            gaps.append(
                "lists have been published, but there is no checkpoint and "
                f"topic {topic.name} no longer starts at its beginning"
            )
        topics[topic.name] = TopicPosition(topic.id, list(offsets))
    return Position(cluster_id, topics), gaps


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

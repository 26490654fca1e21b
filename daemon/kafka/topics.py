"""What the daemon needs of its topics, and how it creates the ones that are missing."""

import structlog

from ..errors import ToprecsError
from ..settings import Settings
from .cluster import Cluster

log = structlog.get_logger()


def output_configs(settings: Settings) -> dict[str, dict[str, object]]:
    """The configuration with which each output topic is created."""
    new = settings.kafka.new_topics
    lag, retention = round(new.compaction_lag * 1000), round(new.dead_letter_retention * 1000)
    # Kafka compacts and deletes only closed segments, so each bound needs segments to close.
    lists = {
        "cleanup.policy": "compact",
        "max.compaction.lag.ms": lag,
        "delete.retention.ms": lag,
        "segment.ms": lag,
        "segment.bytes": 64 << 20,  # a restart reads the topic, the open segment included
    }
    letters = {
        "cleanup.policy": "delete",
        "retention.ms": retention,
        "segment.ms": max(retention // 7, 1),
    }
    return {
        **dict.fromkeys(settings.feeds.values(), lists),
        settings.kafka.topics.dead_letters: letters,
    }


def create_outputs(cluster: Cluster, settings: Settings) -> None:
    for name, config in output_configs(settings).items():
        if cluster.create_topic(name, config):
            log.info("created topic", topic=name)


def require_uncompacted(cluster: Cluster, name: str) -> None:
    policy = cluster.config(name).get("cleanup.policy")
    if policy is None:
        raise ToprecsError(
            f"cannot tell whether topic {name} is compacted; grant DescribeConfigs on it"
        )
    if "compact" in policy:
        raise ToprecsError(
            f"topic {name} is compacted, so Kafka keeps only one event for each user; "
            "use a topic with cleanup.policy=delete"
        )


def compaction_advice(cluster: Cluster, name: str) -> str | None:
    """What is amiss with a topic of lists, if anything."""
    if "delete" not in cluster.config(name).get("cleanup.policy", ""):
        return None
    return (
        f"topic {name} drops lists by age, and each time they must be published again; "
        "set cleanup.policy=compact"
    )

import time

import pytest
from kafka import TopicPartition

from tests.daemon.pipeline import random_events, until
from toprecs_daemon.kafka.cluster import Topic
from toprecs_daemon.kafka.history import resume_at
from toprecs_daemon.settings import load_settings
from toprecs_daemon.state.checkpoint import Header, Position, TopicPosition

FRESH = Topic("ratings", "A", [0, 0], [9, 9])
AGED = FRESH._replace(starts=[4, 0])


def saved(offsets, cluster="C", name="ratings", window=None):
    return Header(0, Position(cluster, {name: TopicPosition("A", offsets)}), {"window": window}, {})


@pytest.mark.parametrize(
    ("header", "topic", "published", "offsets", "gap"),
    [
        (None, FRESH, 0, [0, 0], None),
        (None, AGED, 0, [4, 0], None),
        (None, FRESH, 7, [0, 0], None),
        (None, AGED, 7, [4, 0], "there is no checkpoint"),
        (Header(0, None, {}, {}), AGED, 0, [4, 0], None),
        (saved([4, 9]), AGED, 7, [4, 9], None),
        (saved([3, 9]), AGED, 7, [4, 9], "needs 3 next"),
        (saved([5, 10]), FRESH, 7, [5, 0], "needs 10 next"),
        (saved([5]), FRESH, 7, [5, 0], None),
        (saved([5]), FRESH._replace(starts=[0, 2]), 7, [5, 2], "needs 0 next"),
        (saved([5, 5]), FRESH._replace(id="B"), 7, [0, 0], "created again"),
        (saved([5, 5], cluster="D"), FRESH, 7, [0, 0], "from cluster D"),
        (saved([5, 5], name="old"), FRESH, 7, [0, 0], "no longer an input"),
        (saved([5, 5], window=60), FRESH, 7, [0, 0], None),
        (saved([5, 5], window=60), AGED, 7, [4, 0], "needs 0 next"),
    ],
)
def test_it_resumes_where_it_was_or_names_the_gap(header, topic, published, offsets, gap):
    topics = {"ratings": topic, "recommendations": Topic("recommendations", "R", [0], [published])}

    start, gaps = resume_at(header, "C", topics, load_settings(environment={}))

    assert start == Position("C", {"ratings": TopicPosition(topic.id, offsets)})
    assert [gap in found for found in gaps] == ([True] if gap else [])


def expire(pipeline):
    """Do to the input topic what retention would, in time."""
    ends = pipeline.cluster.topic(pipeline.input).ends
    partitions = {TopicPartition(pipeline.input, n): end for n, end in enumerate(ends)}
    pipeline.cluster.admin.delete_records(partitions)


def test_lost_history_stops_it_until_a_backup_is_restored_or_the_gap_is_accepted(pipeline):
    events = random_events(900)
    pipeline.send(events[:100])
    expire(pipeline)
    pipeline.events.clear()
    pipeline.send(events[100:500])
    pipeline.start().converges()  # a first start on an old topic is no fault
    assert '"already_expired": 100' in pipeline.log and '"records": 400' in pipeline.log
    pipeline.stop()
    pipeline.command("state", "backup", backup := pipeline.folder / "backup")

    pipeline.state.rename(pipeline.folder / "lost")
    assert "there is no checkpoint" in pipeline.start().exited(1)
    pipeline.command("state", "restore", backup)

    pipeline.send(events[500:600])
    expire(pipeline)
    del pipeline.events[-100:]
    pipeline.send(events[600:])
    assert "history is gone: partition" in pipeline.start().exited(1)
    pipeline.start("--accept-gap").converges()

    pipeline.cluster.admin.delete_topics([pipeline.input])
    time.sleep(1)  # long enough for the daemon's consumer to ask after it, which must not create it
    until(lambda: pipeline.cluster.create_topic(pipeline.input), 10)
    assert "history is gone" in pipeline.exited(1)

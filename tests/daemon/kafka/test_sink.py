import json

from kafka import TopicPartition
from kafka.admin import ConfigResource

from tests.daemon.pipeline import entries, random_events, table, until
from toprecs_daemon.kafka import Writer


def reconfigure(pipeline, topic, config):
    pipeline.cluster.admin.alter_configs([ConfigResource("topic", topic, config)])
    until(lambda: config.items() <= pipeline.cluster.config(topic).items())


def test_it_repairs_an_output_that_is_overwritten_emptied_recreated_or_widened(pipeline):
    admin, events = pipeline.cluster.admin, random_events(700)
    pipeline.send(events[:500])
    pipeline.start().converges()

    with Writer(pipeline.cluster) as writer:
        user, other, *_ = pipeline.lists()
        writer.send(pipeline.output, user.encode(), b'{"items": []}')
        writer.send(pipeline.output, other.encode(), None)
        writer.send(pipeline.output, b"ghost", b'{"items": []}')
    pipeline.converges()

    reconfigure(pipeline, pipeline.output, {"cleanup.policy": "compact,delete"})
    admin.delete_records({TopicPartition(pipeline.output, n): -1 for n in range(3)})
    pipeline.converges()

    admin.delete_topics([pipeline.output])
    until(lambda: "created again" in pipeline.log)
    pipeline.converges()

    assert pipeline.cluster.config(pipeline.output)["cleanup.policy"] == "compact"

    admin.create_partitions({pipeline.output: 5})
    until(lambda: "partitions were added" in pipeline.log)
    pipeline.send(events[500:])
    pipeline.converges()
    # Whichever partition a reader takes last, it ends with the right lists.
    records = sorted(pipeline.read(pipeline.output), key=lambda record: record.partition)
    backwards = sorted(records, key=lambda record: -record.partition)
    assert entries(table(records)) == entries(table(backwards)) == pipeline.expected()


def test_rejected_records_are_sent_again_even_across_a_crash(pipeline):
    pipeline.settings["state.checkpoint_interval"] = 0.1
    for topic in (pipeline.output, pipeline.letters):
        pipeline.cluster.create_topic(topic, {"max.message.bytes": 100})
    pipeline.send([b"broken", *random_events(300)])
    pipeline.start().wait("kafka_up", 0)
    until(
        lambda: pipeline.log.count("raise the topic's max.message.bytes") == 2,
        60,
        lambda: pipeline.log,
    )
    pipeline.wait("checkpoint_age_seconds", 0)
    pipeline.kill()

    pipeline.start().wait("kafka_up", 0)
    for topic in (pipeline.output, pipeline.letters):
        reconfigure(pipeline, topic, {"max.message.bytes": "1000000"})
    pipeline.converges()
    pipeline.wait("kafka_up")
    assert {record.value for record in pipeline.read(pipeline.letters)} == {b"broken"}


def test_it_will_not_publish_over_someone_elses_records(pipeline):
    pipeline.cluster.create_topic(pipeline.output)
    pipeline.send([b'{"balance": 12}'], pipeline.output)

    assert "records that are not lists" in pipeline.start().exited(1)
    assert len(pipeline.read(pipeline.output)) == 1


def test_bad_messages_become_dead_letters_that_can_be_listed_and_resent(pipeline):
    off_scale = {"user": "u1", "item": "i1", "rating": 8, "timestamp": 1_700_000_000}
    bad = [json.dumps(off_scale).encode(), None, b"\x1b[2J\xff", b" " * 1_020_000, *[b"{"] * 500]
    pipeline.send([*bad, *random_events(200)])
    pipeline.start().converges()

    originals = {f"{r.topic}:{r.partition}:{r.offset}": r for r in pipeline.read(pipeline.input)}
    letters = pipeline.read(pipeline.letters)
    assert len(letters) == len(bad) == pipeline.metric("dead_letters_total")
    for letter in letters:
        value = originals[letter.key.decode()].value
        assert letter.value == (value and value[:1_000_000])
    causes = {dict(letter.headers)["toprecs-cause"] for letter in letters}
    assert causes == {b"off_scale", b"null_value", b"bad_json", b"too_large"}
    assert pipeline.log.count("bad message") == 1
    assert "501  bad_json" in pipeline.command("dead-letters")
    listed = pipeline.command("dead-letters", "--json", "--cause", "off_scale")
    assert json.loads(json.loads(listed)["value"]) == off_scale

    pipeline.stop()
    pipeline.settings["ratings.scale"] = [0, 10]
    assert "Resent 1; left 503" in pipeline.command("dead-letters", "--resend")
    pipeline.events.append(off_scale)
    pipeline.start().converges()

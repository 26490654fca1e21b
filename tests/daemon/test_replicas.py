"""Several `toprecs run` processes in one group, against real Kafka."""

import json
import signal
from contextlib import closing
from http.client import HTTPConnection

from tests.broker import free_ports
from tests.daemon import replicas
from tests.daemon.pipeline import entries, random_events, table, until
from tests.daemon.replicas import balanced, idle, replica_of, wake
from toprecs_daemon.kafka.output import partition_of


def test_the_output_equals_a_replay_after_a_kill_a_join_a_pause_and_a_rolling_restart(
    broker, tmp_path
):
    report = replicas.run(broker.address, tmp_path, session_timeout=4)

    assert report["lists"] > 250 and report["bad_messages"] > 100
    assert (report["lists_differing"], report["dead_letters_lost"]) == (0, 0)
    assert sum(report["dead_letters_repeated"].values()) < 10, "only a crash may repeat a few"


def test_two_replicas_divide_the_lists_and_a_change_of_owner_writes_nothing(pipeline):
    named = f"{pipeline.output}-short"
    pipeline.cluster.create_topic(named, {"cleanup.policy": "compact"})
    pipeline.cluster.admin.create_partitions({named: 4})
    pipeline.settings |= {"kafka.session_timeout": 3, "lists.named": {"short": {"k": 2}}}
    events = random_events(900, users=100)

    def written():
        topics = pipeline.cluster.describe([pipeline.output, named, pipeline.letters])
        return {name: sum(topic.ends) for name, topic in topics.items()}

    def published():
        return [r.metric("lists_total", feed="recommendations", outcome="published") for r in both]

    def converge(group):
        expected = pipeline.expected()
        short = {user: found[:2] for user, found in expected.items()}
        group[0].converges(expected)
        until(lambda: entries(table(pipeline.read(named))) == short)
        idle(group)

    with replica_of(pipeline, "other") as other:
        port = other.settings["api.port"] = free_ports(1)[0]
        balanced(both := [pipeline.start(), other.start()])
        pipeline.send([*events[:300], b"bad"])
        converge(both)
        assert all(published()) and sum(published()) <= written()[pipeline.output]
        assert written()[pipeline.letters] == 1
        for user, expected in pipeline.expected().items():
            with closing(HTTPConnection("127.0.0.1", port)) as api:
                api.request("GET", f"/v1/recommendations?user={user}")
                assert entries({user: json.load(api.getresponse())}) == {user: expected}

        # It wakes with news for partitions that it has lost, and then gets some of them back.
        other.process.send_signal(signal.SIGSTOP)
        pipeline.send([*events[300:600], b"worse"])
        balanced([pipeline])
        converge([pipeline])
        before = written()
        wake(other)
        balanced(both)
        idle(both)
        assert written() == before

        # A user's old and new partitions may now have different owners.
        pipeline.cluster.admin.create_partitions({pipeline.output: 5})
        pipeline.wait("partitions", 5)
        balanced(both)
        pipeline.send(events[600:])
        converge(both)
        records = pipeline.read(pipeline.output)
        at_home = [r for r in records if r.partition == partition_of(r.key, 5)]
        expected = pipeline.expected()
        assert entries(table(at_home)) == expected
        for n in range(5):
            held = entries(table(r for r in records if r.partition == n))
            assert held.items() <= expected.items()


def test_a_lone_replica_that_was_killed_does_not_wait_for_its_old_session(pipeline):
    pipeline.settings["kafka.session_timeout"] = 1000
    pipeline.start().wait("partitions_owned", 3)
    pipeline.kill()

    pipeline.start().wait("partitions_owned", 3, timeout=60)

"""`toprecs run`, as a process, against real Kafka."""

import csv
import json
import resource
import signal
import stat
import time

import psutil
import pytest

from tests.broker import Broker, free_ports
from tests.daemon.pipeline import (
    START,
    Pipeline,
    entries,
    model_of,
    random_events,
    table,
    until,
)


def test_real_ratings_through_a_restart_give_the_lists_of_a_replay(pipeline, data):
    file = data / "ml-latest-small" / "ratings.csv"
    with file.open() as lines:
        events = [
            {"user": user, "item": item, "rating": float(rating), "timestamp": int(time)}
            for user, item, rating, time in list(csv.reader(lines))[1:]
        ]
    pipeline.settings["ratings.scale"] = [0.5, 5]
    pipeline.start().send(events[::2])
    until(lambda: pipeline.metric("lists_total", outcome="published"), 200)
    pipeline.stop()
    pipeline.start().send(events[1::2])

    pipeline.command("replay", file, "--out", out := pipeline.folder / "lists.jsonl")
    replayed = {record["user"]: record for record in map(json.loads, out.read_text().splitlines())}
    assert len(replayed) == 610
    pipeline.converges(entries(replayed))
    assert pipeline.metric("events_total") < len(events), "it should resume, not start over"


def test_a_live_stream_keeps_every_feed_exact_and_a_restart_republishes_nothing(pipeline):
    similar = pipeline.settings["kafka.topics.similar_items"] = f"{pipeline.name}-similar"
    events = random_events(1500)
    pipeline.start().wait("ready")
    for n in range(0, len(events), 100):
        pipeline.send(events[n : n + 100])
    pipeline.converges()

    model = model_of(events)
    nearest = {i: [(n.item, None) for n in model.similar_items(i)] for i in model.items()}
    until(lambda: entries(table(pipeline.read(similar))) == nearest)
    assert pipeline.cluster.config(pipeline.output)["cleanup.policy"] == "compact"
    assert pipeline.cluster.config(pipeline.output)["max.compaction.lag.ms"] == "86400000"
    assert pipeline.cluster.config(pipeline.letters)["retention.ms"] == "604800000"
    assert (pipeline.get("/healthz")[0], pipeline.get("/readyz")[0]) == (200, 200)
    assert pipeline.metric("model_ratings") == model.size().ratings
    assert pipeline.metric("event_to_publish_seconds_count") > 0
    until(lambda: pipeline.committed() == len(events))

    pipeline.stop()
    assert all(json.loads(line)["level"] == "info" for line in pipeline.log.splitlines())
    assert {stat.S_IMODE(path.stat().st_mode) for path in pipeline.state.iterdir()} == {0o600}
    assert stat.S_IMODE(pipeline.state.stat().st_mode) == 0o700
    pipeline.start().converges()
    assert pipeline.metric("events_total") == 0
    assert pipeline.metric("lists_total", outcome="published") == 0

    assert "another toprecs process" in pipeline.command("run", status=1)


def test_changed_settings_rebuild_the_model_and_republish_every_list(pipeline):
    pipeline.settings["ratings.window"] = 200
    pipeline.send(random_events(600))
    pipeline.start().converges()
    pipeline.stop()

    pipeline.settings |= {"model.similarity": "cosine", "model.k": 4, "ratings.window": 400}
    pipeline.start().converges()
    assert pipeline.metric("lists_total", outcome="unchanged") <= len(pipeline.lists())
    assert pipeline.metric("lists_total", outcome="published") == len(pipeline.lists())


def test_a_forgotten_user_leaves_the_topic_and_every_checkpoint_and_cannot_come_back(pipeline):
    user = "someone-to-forget"
    pipeline.settings["state.checkpoint_interval"] = 0.2
    pipeline.send([*random_events(200), {"user": user, "item": "i1", "timestamp": START}])
    pipeline.send([json.dumps({"user": user, "item": "i2", "rating": 9}).encode()])

    def on_disk():
        pipeline.process.send_signal(signal.SIGSTOP)
        found = any(user.encode() in path.read_bytes() for path in pipeline.state.iterdir())
        pipeline.process.send_signal(signal.SIGCONT)
        return found

    pipeline.start().converges()
    until(on_disk)
    pipeline.send([{"type": "forget_user", "user": user, "timestamp": time.time()}])
    pipeline.converges()
    assert [r.value for r in pipeline.read(pipeline.output) if r.key == user.encode()][-1] is None
    until(lambda: not on_disk(), 20)
    pipeline.stop()

    pipeline.settings["ratings.scale"] = [0, 10]
    (history := pipeline.folder / "history.csv").write_text(
        f"user,item,rating,timestamp\n{user},i3,4,{START}\nother,i3,4,{START}\n"
    )
    pipeline.events.append({"user": "other", "item": "i3", "rating": 4, "timestamp": START})
    pipeline.command("state", "import", history)
    assert "Resent 1;" in pipeline.command("dead-letters", "--resend")
    pipeline.start().wait("events_total", 1, outcome="applied")
    pipeline.converges()
    assert user not in pipeline.lists() and not on_disk()


def test_a_full_disk_is_reported_and_loses_nothing(pipeline):
    pipeline.settings["state.checkpoint_interval"] = 0.2
    events = random_events(6000, users=300)
    pipeline.start().wait("ready")
    # Writes past this size fail as they would on a full disk. The log stays below it.
    limit = resource.RLIMIT_FSIZE
    psutil.Process(pipeline.process.pid).rlimit(limit, (30_000, resource.RLIM_INFINITY))
    pipeline.send(events)
    until(lambda: pipeline.metric("checkpoint_failures_total"))
    pipeline.converges()

    pipeline.process.terminate()
    assert "cannot write a checkpoint" in pipeline.exited(1)
    assert not list(pipeline.state.glob("*.partial"))
    pipeline.start().converges()


def test_at_the_memory_budget_it_saves_and_stops_reading_and_a_shorter_window_recovers(pipeline):
    pipeline.send(random_events(200))
    pipeline.start().converges()
    budget = int(pipeline.metric("process_resident_memory_bytes")) + (40 << 20)
    pipeline.stop()
    pipeline.settings["limits.memory"] = budget
    pipeline.start().wait("ready")

    # The largest basket allowed: taken whole, its 50 million pairs would need gigabytes.
    items = [f"b{n}" for n in range(10_000)]
    pipeline.send([{"user": "crawler", "items": items, "timestamp": START - 1000}])
    pipeline.wait("memory_budget_reached")
    assert pipeline.metric("process_resident_memory_bytes") < 1.2 * budget
    pipeline.send(random_events(200, seed=1, start=START + 10_000))
    until(lambda: pipeline.metric("lag_events") + pipeline.metric("events_total") == 10_200, 20)
    pipeline.wait("checkpoint_age_seconds", 0)
    assert "memory budget reached" in pipeline.log
    assert (pipeline.get("/healthz")[0], pipeline.get("/readyz")[0]) == (200, 200)
    pipeline.kill()

    pipeline.settings["ratings.window"] = 100
    pipeline.start().converges()
    assert pipeline.metric("memory_budget_reached") == 0


def test_an_outage_shows_in_metrics_and_work_resumes_by_itself(kafka_available, tmp_path):
    events = random_events(3000, users=300)
    settings = {"kafka.timeout": 2, "refresh.max_rate": 50}
    with Broker(tmp_path / "kafka") as broker, Pipeline(broker.address, tmp_path, settings) as pipe:
        pipe.send(events[:-100])
        pipe.start().converges()
        pipe.send(events[-100:])
        until(lambda: pipe.metric("refresh_backlog"))
        broker.pause()
        pipe.wait("kafka_up", 0)
        until(lambda: '"at": "lists"' in pipe.log, 30, lambda: pipe.log)
        assert (pipe.get("/healthz")[0], pipe.get("/readyz")[0]) == (200, 200)
        broker.resume()
        pipe.converges()
        pipe.wait("kafka_up")

        broker.pause()
        pipe.stop()
        pipe.start().wait("kafka_up", 0)
        assert (pipe.get("/healthz")[0], pipe.get("/readyz")[0]) == (200, 503)
        broker.resume()
        pipe.converges()


@pytest.mark.parametrize("fault", ["no topic", "compacted", "no broker"])
def test_a_first_start_that_cannot_work_says_why_and_creates_nothing(pipeline, fault):
    other = f"{pipeline.name}-other"
    pipeline.settings |= {"kafka.topics.ratings": other, "kafka.timeout": 1}
    if fault == "compacted":
        pipeline.cluster.create_topic(other, {"cleanup.policy": "compact"})
    elif fault == "no broker":
        pipeline.settings["kafka.bootstrap_servers"] = f"127.0.0.1:{free_ports(1)[0]}"

    assert {
        "no topic": f"there is no topic {other}",
        "compacted": f"topic {other} is compacted",
        "no broker": "cannot connect to Kafka at 127.0.0.1",
    }[fault] in pipeline.start().exited(1)
    assert not pipeline.cluster.describe([pipeline.output, pipeline.letters])

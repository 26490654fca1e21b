import json
import time

import pytest

from tests.broker import free_ports
from tests.daemon.pipeline import entries, lists_of, model_of, random_events
from toprecs_daemon.kafka import Writer


def by_user(text):
    return {record["user"]: record for record in map(json.loads, text.splitlines())}


def test_what_is_sent_gives_the_lists_of_replay_and_tail_shows_them(toprecs, pipeline, tmp_path):
    pipeline.settings |= {"ratings.scale": [0, 5], "ratings.fields": {"user": "who.id"}}
    events = random_events(800)
    theirs = [{"who": {"id": e.get("user")}} | e | {"user": "ignored"} for e in events]
    (tmp_path / "events.jsonl").write_text("\n".join(map(json.dumps, theirs)))
    config = ("--config", pipeline.config())

    assert not toprecs("send", tmp_path / "events.jsonl", *config).failure
    replayed = entries(by_user(toprecs("replay", tmp_path / "events.jsonl", *config).out))
    assert replayed == lists_of(model_of(events))
    pipeline.start().converges(replayed)
    assert entries(by_user(toprecs("tail", "--latest", "--json", *config).out)) == replayed


def test_send_creates_the_topic_and_keys_each_message(toprecs, pipeline, tmp_path):
    topic = pipeline.settings["kafka.topics.ratings"] = f"{pipeline.name}-new"
    (tmp_path / "r.csv").write_text("user,item,rating,event,ts\n007,a,4.5,,9\nbo,b,,view,10\n")
    (tmp_path / "i.csv").write_text("item,title,genres\na,Ä,X|Y\n")
    files = (tmp_path / "r.csv", "--items", tmp_path / "i.csv")
    assert "Sent 3 events" in toprecs("send", *files, "--config", pipeline.config()).err
    assert {record.key: json.loads(record.value) for record in pipeline.read(topic)} == {
        b"007": {"user": "007", "item": "a", "rating": 4.5, "timestamp": 9},
        b"bo": {"user": "bo", "item": "b", "event": "view", "timestamp": 10},
        b"a": {"type": "item", "item": "a", "title": "Ä", "categories": ["X", "Y"], "timestamp": 9},
    }


def test_rows_with_no_times_are_sent_in_order_and_alike_each_time(toprecs, pipeline, tmp_path):
    (tmp_path / "r.csv").write_text("user,item\nu,a\nu,b\n")
    for _ in range(2):
        toprecs("send", tmp_path / "r.csv", "--config", pipeline.config())
    times = [json.loads(record.value)["timestamp"] for record in pipeline.read(pipeline.input)]
    assert times[0] < times[1] and times[:2] == times[2:]


def test_a_rate_spreads_the_events_out_in_time_order(toprecs, pipeline, tmp_path):
    (tmp_path / "r.csv").write_text("user,item,ts\nu,c,3\nu,a,1\nu,b,2\n")
    began = time.time()
    toprecs("send", tmp_path / "r.csv", "--rate", 4, "--config", pipeline.config())
    records = pipeline.read(pipeline.input)
    assert [json.loads(record.value)["item"] for record in records] == ["a", "b", "c"]
    assert records[-1].timestamp / 1000 - began >= 0.74


@pytest.mark.parametrize("scale", [{}, {"ratings.scale": [1, 5]}])
def test_a_file_off_the_scale_is_refused_whole(toprecs, pipeline, tmp_path, scale):
    pipeline.settings |= scale
    (tmp_path / "r.csv").write_text("1,a,3\n1,b,10\n")
    failure = toprecs("send", tmp_path / "r.csv", "--config", pipeline.config()).failure
    assert "ratings from 3 to 10, off the scale" in failure
    assert not pipeline.read(pipeline.input)


def test_a_broker_that_is_not_there_is_named(toprecs, tmp_path):
    (tmp_path / "r.csv").write_text("1,a,3\n")
    address = f"127.0.0.1:{free_ports(1)[0]}"
    settings = ("--set", f"kafka.bootstrap_servers={address}", "--set", "kafka.timeout=1")
    assert address in toprecs("send", tmp_path / "r.csv", *settings).failure


def test_tail_prints_lists_as_text_and_survives_what_is_not_one(toprecs, pipeline):
    config = ("--config", pipeline.config())
    assert f"there is no topic {pipeline.output}" in toprecs("tail", *config).failure
    pipeline.cluster.create_topic(pipeline.output)
    items = [{"item": "\x1b[2J", "score": 1.2345}, {"item": "b", "score": 0, "reason": "popular"}]
    with Writer(pipeline.cluster) as writer:
        writer.send(pipeline.output, b"other", json.dumps({"items": []}).encode(), partition=0)
        for value in (json.dumps({"items": items}).encode(), b"[1]", None):
            writer.send(pipeline.output, b"ann", value, partition=0)
    done = toprecs("tail", "--from-start", "--user", "ann", "-n", 3, *config)
    assert done.out.splitlines() == [r"ann: \x1b[2J (1.23), b (popular)", "ann: deleted"]
    assert "The record of ann is not a list" in done.err
    assert toprecs("tail", "--latest", *config).out == "other: nothing to recommend\n"

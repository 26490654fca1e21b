import json
import shutil
import subprocess

from kafka import KafkaProducer

from tests.daemon.pipeline import START, entries, random_events, until
from tests.tools import missing_tool
from toprecs_daemon.kafka import source
from toprecs_daemon.kafka.watcher import Faults, Watcher, output_configs
from toprecs_daemon.service import _starting_position
from toprecs_daemon.settings import load_settings

CODECS = ("gzip", "snappy", "lz4", "zstd")


def as_lines(events):
    return "".join(f"{e.get('user') or e['item']}\t{json.dumps(e)}\n" for e in events)


def lists_in(lines):
    latest = dict(line.split("\t", 1) for line in lines.splitlines() if "\t" in line)
    return entries({k: json.loads(v) for k, v in latest.items() if v not in ("", "null")})


def test_kafkas_own_tools_and_kcat_work_with_it_in_every_codec(broker, pipeline):
    if not shutil.which("kcat"):
        missing_tool("kcat is not installed")

    def kcat(*arguments, input=None):
        command = ["kcat", "-b", broker.address, "-K", "\t", *arguments]
        return subprocess.run(
            command, input=input, text=True, capture_output=True, check=True
        ).stdout

    pipeline.settings["kafka.compression"] = "zstd"
    pipeline.events = events = random_events(800)
    pipeline.start()
    keyed = ("--topic", pipeline.input, "--property", "parse.key=true")
    for n, codec in enumerate(CODECS):
        lines = as_lines(events[n::8])
        broker.tool("console-producer", *keyed, "--compression-codec", codec, input=lines)
        kcat("-P", "-t", pipeline.input, "-z", codec, input=as_lines(events[n + 4 :: 8]))
    pipeline.converges()

    records = pipeline.read(pipeline.output)
    everything = ("--topic", pipeline.output, "--from-beginning", "--max-messages", len(records))
    by_java = broker.tool("console-consumer", *everything, "--property", "print.key=true")
    assert lists_in(by_java) == pipeline.expected()
    assert lists_in(kcat("-C", "-t", pipeline.output, "-e")) == pipeline.expected()
    # Java chose these partitions of the input, which has as many as the output.
    javas = {event["user"].encode() for event in events[0::8] if "user" in event}
    placed = {(record.key, record.partition) for record in pipeline.read(pipeline.input)}
    assert {(r.key, r.partition) for r in records if r.key in javas} <= placed


def test_it_reads_committed_transactions_new_partitions_and_other_topics(broker, pipeline):
    orders = f"{pipeline.name}-orders"
    fields = {"user": "customer.id", "items": "skus", "timestamp": "at", "type": None}
    pipeline.settings["kafka.inputs"] = {orders: {"fields": fields, "event": "cart"}}
    pipeline.cluster.create_topic(orders)
    events = random_events(600)
    producer = KafkaProducer(bootstrap_servers=broker.address, transactional_id=pipeline.name)
    producer.init_transactions()

    def transact(some, end):
        producer.begin_transaction()
        for event in some:
            producer.send(pipeline.input, json.dumps(event).encode(), b"one partition")
        producer.flush()
        end()

    transact(events[:100], producer.commit_transaction)
    transact(random_events(100, seed=1), producer.abort_transaction)
    pipeline.events += events[:100]
    pipeline.start().converges()

    transact(random_events(100, seed=2), lambda: None)  # open, and so blocking its partition
    order = {"type": "order", "customer": {"id": 7}, "skus": ["i1", "i2"], "at": START}
    pipeline.send([json.dumps(order).encode()], orders)
    pipeline.events.append(
        {"user": "7", "items": ["i1", "i2"], "event": "cart", "timestamp": START}
    )
    until(lambda: not pipeline.differing(pipeline.expected()))
    producer.abort_transaction()
    producer.close()

    pipeline.cluster.admin.create_partitions({pipeline.input: 7})
    until(
        lambda: len(pipeline.cluster.admin.describe_topics([pipeline.input])[0]["partitions"]) == 7
    )
    pipeline.send(events[100:])
    assert all(pipeline.cluster.topic(pipeline.input).ends)
    pipeline.converges()


def test_events_that_came_during_a_turn_join_those_fetched_before_it(pipeline, monkeypatch):
    settings = load_settings(pipeline.config(), environment={})
    for name, config in output_configs(settings).items():
        pipeline.cluster.create_topic(name, config)
    watcher = Watcher(pipeline.cluster, settings, Faults())
    reader = source.KafkaSource(
        watcher, settings, _starting_position(watcher, settings, None, False)
    )
    until(lambda: not reader.poll(0.1) and not reader.behind)
    # Any poll counts as one that had its records waiting, and the second has time enough.
    monkeypatch.setattr(source, "_PREFETCHED", 60)
    monkeypatch.setattr(source, "_TOP_UP", 30)
    reader._returned_at -= 31
    fetch, coming = reader._fetch, [{"user": "u", "item": item} for item in "ab"]
    monkeypatch.setattr(
        reader, "_fetch", lambda wait: pipeline.send([coming.pop(0)]) or fetch(wait)
    )

    batch = reader.poll(30)
    reached = reader.position([], half_applied=False).topics[pipeline.input].offsets
    redone = reader.position([], half_applied=True).topics[pipeline.input].offsets
    reader.close()
    watcher.close(5)
    assert (list(batch.ratings.items), sum(reached), sum(redone)) == (["a", "b"], 2, 0)

"""`toprecs run` on a real Kafka broker, beside bare kafka-python loops on the same broker.

The broker, the daemon and the clients share this machine. The bare loops use the daemon's own tuned
client settings, and msgspec for JSON.
"""

import multiprocessing
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from kafka import TopicPartition

from benchmarks import datasets, results
from benchmarks.datasets import Data
from benchmarks.results import Figure, median_seconds, seconds
from tests.broker import Broker
from tests.daemon.pipeline import Pipeline
from toprecs_daemon.kafka.clients import Clients
from toprecs_daemon.settings.schema import Kafka
from toprecs_daemon.simulate import SHAPES
from toprecs_stream import Recommender

PARTITIONS = 3
RATE, DURATION, WARM_UP = 2000, 15, 2  # events a second, and seconds
PROBE_EVERY, PATIENCE = 10, 30
TRICKLE = 5  # events a second
MANY_USERS = replace(SHAPES["1m"], users=100_000, least=1)
encode, decode = msgspec.json.encode, msgspec.json.decode


def messages(data: Data) -> list[tuple[bytes, bytes]]:
    return [
        (user.encode(), encode({"user": user, "item": item, "rating": rating, "timestamp": at}))
        for user, item, rating, at in data.events()
    ]


@contextmanager
def pipeline(broker: Broker, data: Data, settings: dict[str, Any]) -> Iterator[Pipeline]:
    """A daemon that has not yet started, with the data waiting on its topic."""
    settings = {"ratings.scale": list(data.scale), "api.port": None, **settings}
    folder = tempfile.mkdtemp(dir=broker.folder)
    with Pipeline(broker.address, folder, settings, PARTITIONS) as daemon:
        lines = b"".join(b"%s\t%s\n" % message for message in messages(data)).decode()
        options = ["--topic", daemon.input, "--property", "parse.key=true"]
        broker.tool("console-producer", *options, "--batch-size", 1 << 18, input=lines)
        yield daemon


def clients(address: str) -> Clients:
    return Clients(Kafka(bootstrap_servers=(address,)))


def consumer_of(address: str, topic: str, *, from_start: bool) -> Any:
    consumer = clients(address).consumer()
    partitions = [TopicPartition(topic, n) for n in range(PARTITIONS)]
    consumer.assign(partitions)
    offsets = consumer.beginning_offsets if from_start else consumer.end_offsets
    for partition, offset in offsets(partitions).items():
        consumer.seek(partition, offset)
    return consumer


def polled(consumer: Any) -> Iterable[Any]:
    return chain.from_iterable(consumer.poll(timeout_ms=100).values())


def start_until_ready(daemon: Pipeline) -> None:
    daemon.start()
    while daemon.get("/readyz")[0] != 200:
        time.sleep(0.02)


def backlog(broker: Broker, data: Data) -> Iterator[Figure]:
    """Reading a topic into a model that is ready to answer, and then restarting."""

    def bare(topic: str) -> None:
        with closing(consumer_of(broker.address, topic, from_start=True)) as consumer:
            read = 0
            while read < len(data):
                for record in polled(consumer):
                    decode(record.value)
                    read += 1

    with pipeline(broker, data[:1], {}) as daemon:
        start_up = seconds(start_until_ready, daemon)
    yield Figure("Start with an empty model", data.name, start_up)
    with pipeline(broker, data, {}) as daemon:
        theirs = median_seconds(bare, daemon.input, rounds=2) / len(data)
        replay = seconds(start_until_ready, daemon)
        daemon.wait("idle")
        daemon.stop()
        restart = seconds(start_until_ready, daemon)
    ours = (replay - start_up) / len(data)
    yield Figure("Backlog in, an event", data.name, ours, "s", "consume and decode", theirs, 0.5)
    yield Figure("Restart from a checkpoint", data.name, restart, "s", "replay", replay, 5)


def lists_out(broker: Broker, _: Data) -> Iterator[Figure]:
    """Computing and publishing every user's first list, with the bounds on refresh lifted."""
    data = datasets.generated("100,000 users", MANY_USERS)
    with pipeline(broker, data, {"refresh.cpu_share": 1, "refresh.max_rate": 10**9}) as daemon:
        start_until_ready(daemon)
        ours = seconds(daemon.wait, "idle")
        daemon.stop()
        lists = [decode(record.value) for record in daemon.read(daemon.output)]
        with closing(clients(broker.address).producer()) as producer:

            def bare() -> None:
                for record in lists:
                    producer.send(daemon.output, encode(record), record["user"].encode())
                producer.flush()

            theirs = median_seconds(bare) / len(lists)
    work, ours = "Lists out, a list", ours / len(lists)
    yield Figure(work, data.name, ours, "s", "encode and produce", theirs, 0.5)


def echo(address: str, source: str, target: str, started: Any) -> None:
    consumer, producer = consumer_of(address, source, from_start=False), clients(address).producer()
    started.set()
    while True:
        for record in polled(consumer):
            producer.send(target, record.value, record.key)


def paced(events: list[tuple[bytes, bytes]], rate: float) -> Iterator[tuple[float, bytes, bytes]]:
    """Each event when it is due, with that time, so that a late sender hides no delay."""
    start = time.monotonic()
    for n, event in enumerate(events):
        due = start + n / rate
        if (wait := due - time.monotonic()) > 0:
            time.sleep(max(wait, 0.001))
        yield due, *event


def round_trips(address: str, daemon: Pipeline, events: Data) -> np.ndarray:
    """The latencies of every tenth event, which is given to a new user.

    A known user's list may not change, or may be on its way already. A new user's first record
    answers that one event, and waits for the same batch of work as the others do.
    """
    users = events.users.copy()
    probes = users[::PROBE_EVERY]
    probes[:] = -1 - np.arange(len(probes))
    sending = messages(replace(events, users=users))
    sent: dict[bytes, float] = {}
    received: dict[bytes, float] = {}

    def send(producer: Any) -> None:
        for due, key, value in paced(sending, RATE):
            if key.startswith(b"-"):
                sent[key] = due
            producer.send(daemon.input, value, key)

    with (
        closing(consumer_of(address, daemon.output, from_start=False)) as consumer,
        closing(clients(address).producer()) as producer,
        ThreadPoolExecutor(1) as pool,
    ):
        sender = pool.submit(send, producer)
        deadline = time.monotonic() + len(events) / RATE + PATIENCE
        while len(received) < len(probes) and time.monotonic() < deadline:
            for record in polled(consumer):
                if record.key in sent:
                    received.setdefault(record.key, time.monotonic())
        sender.result()
    if len(received) < len(probes):
        raise RuntimeError(f"only {len(received)} of {len(probes)} lists came:\n{daemon.log}")
    return np.array([received[key] - sent[key] for key in sent][WARM_UP * RATE // PROBE_EVERY :])


def latency(broker: Broker, data: Data) -> Iterator[Figure]:
    """From producing an event to receiving its rater's list, with a checkpoint every 5 s."""
    history, events = data.hold_back((WARM_UP + DURATION) * RATE)
    with pipeline(broker, history, {"state.checkpoint_interval": 5}) as daemon:
        daemon.start().wait("idle")
        ours = round_trips(broker.address, daemon, events)
        daemon.kill()
        context = multiprocessing.get_context("spawn")
        arguments = (broker.address, daemon.input, daemon.output, started := context.Event())
        process = context.Process(target=echo, args=arguments, daemon=True)
        process.start()
        started.wait(60)
        theirs = round_trips(broker.address, daemon, events)
        process.kill()
    work = f"Produce to list at {RATE:,} events a second"
    (p50, p99), (echo_50, echo_99) = (np.percentile(t, [50, 99]).tolist() for t in (ours, theirs))
    yield Figure(f"{work}, p50", data.name, p50, "s", "echo", echo_50)
    yield Figure(f"{work}, p99", data.name, p99, "s", "echo", echo_99)
    yield Figure(f"{work}, p99 above the echo's", data.name, p99 - echo_99, target=0.05)


def trickle(broker: Broker, _: Data) -> Iterator[Figure]:
    """What the default refresh does for many users when events are few."""
    history, events = datasets.generated("100,000 users", MANY_USERS).hold_back(TRICKLE * 30)
    with pipeline(broker, history, {}) as daemon:
        daemon.start().wait("idle")

        def totals() -> np.ndarray:
            lists = [daemon.metric("lists_total", outcome=o) for o in ("published", "unchanged")]
            return np.array([*lists, daemon.metric("lists_revised_total")])

        before, ages = totals(), []
        with closing(clients(broker.address).producer()) as producer:
            for _due, key, value in paced(messages(events), TRICKLE):
                ages.append(daemon.metric("stalest_list_age_seconds"))
                producer.send(daemon.input, value, key)
        published, unchanged, revised = ((totals() - before) / len(events)).tolist()
    work, name = f"Trickle of {TRICKLE} events a second", history.name
    for share in (50, 99):
        yield Figure(f"{work}, stalest list, p{share}", name, float(np.percentile(ages, share)))
    checked = published + unchanged
    yield Figure(f"{work}, lists checked an event", name, checked, "")
    yield Figure(f"{work}, of those with no search", name, 100 * revised / checked, "%")
    yield Figure(f"{work}, records published an event", name, published, "")


ROWS = {row.__name__: row for row in (backlog, lists_out, latency, trickle)}


def main() -> None:
    parser = results.options("streaming", __doc__, ROWS)
    parser.add_argument("--data", default="1m", help=f"for backlog and latency: {datasets.HELP}")
    arguments = parser.parse_args()
    Recommender().warm_up()
    data = datasets.load(arguments.data)
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        figures = (figure for row in arguments.rows for figure in ROWS[row](broker, data))
        results.report(figures, arguments.json)


if __name__ == "__main__":
    main()

"""A real `toprecs run` process on topics of its own, and what its output should come to."""

import json
import os
import random
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid
from pathlib import Path

import yaml
from kafka.errors import RetriableError
from prometheus_client.parser import text_string_to_metric_families

from tests.broker import free_ports
from toprecs_daemon.kafka import Cluster, Writer
from toprecs_daemon.settings import load_settings
from toprecs_stream import Recommender

TOPRECS = (sys.executable, "-m", "toprecs_daemon")
START = 1_600_000_000
_loopback = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def until(condition, timeout=90, what=None):
    """Wait for a true value, and return it."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out: {what() if what else condition}"
        time.sleep(0.1)
    return value


def random_events(count, seed=0, users=40, items=30, start=START):
    """Every type of event, with late ones, equal times and duplicates among them."""
    chance = random.Random(seed)
    events = []
    for n in range(count):
        user, item = f"u{chance.randrange(users)}", f"i{int(items * chance.random() ** 2)}"
        rating = {"user": user, "item": item, "rating": chance.randint(1, 10) / 2}
        rare = min(1, 2000 / count)  # so that a long stream is not wiped again and again
        shares = [
            (85, rating),
            (4, {"user": user, "item": item, "event": chance.choice(["view", "purchase"])}),
            (2, {"user": user, "items": [item, f"i{chance.randrange(items)}"]}),
            (5, {"type": "unrate", "user": user, "item": item}),
            (1 * rare**0.5, {"type": "forget_user", "user": user}),
            (0.3 * rare, {"type": "remove_item", "item": item}),
            (1 * rare**0.5, {"type": "item", "item": item, "available": chance.random() < 0.7}),
        ]
        weights, choices = zip(*shares, strict=True)
        event = chance.choices(choices, weights)[0]
        event["timestamp"] = start + n - chance.choice([0, 0, 1, 50])
        events.append(chance.choice(events) if events and chance.random() < 0.02 else event)
    return events


def model_of(events, /, **settings):
    """A new model, given these events one at a time, with none of the daemon's code."""
    model = Recommender(**settings)
    for event in events:
        fields = dict(event)
        kind = fields.pop("type", "rate")
        for item in fields.pop("items", ()):
            model.rate(item=item, **fields)
        if "items" not in event:
            getattr(model, "set_item" if kind == "item" else kind)(**fields)
    return model


def lists_of(model, k=10):
    return {u: [(e.item, e.reason) for e in model.recommend(u, k)] for u in model.users()}


def table(records):
    """What a reader who keeps each key's latest record ends with."""
    latest = {record.key.decode(): record.value for record in records}
    return {key: json.loads(value) for key, value in latest.items() if value is not None}


def entries(table):
    return {key: [(e["item"], e.get("reason")) for e in v["items"]] for key, v in table.items()}


class Pipeline:
    """`settings` are by dotted name, and are read at each start. Close it to kill the daemon."""

    def __init__(self, address, folder, settings=None, partitions=3):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.name = name = uuid.uuid4().hex[:8]
        self.input, self.output, self.letters = f"{name}-in", f"{name}-out", f"{name}-bad"
        self.state = self.folder / "state"
        self.settings = {
            "kafka.bootstrap_servers": address,
            "kafka.group_id": name,
            "kafka.replica": "test",
            "kafka.topics.ratings": self.input,
            "kafka.topics.recommendations": self.output,
            "kafka.topics.dead_letters": self.letters,
            "kafka.new_topics.partitions": partitions,
            "api.port": None,
            "state.dir": str(self.state),
            "metrics.port": free_ports(1)[0],
        }
        self.cluster = Cluster(load_settings(self.config(), environment={}).kafka)
        self.settings |= settings or {}
        self.environment = {}
        self.events = []
        self.process = None
        self.cluster.create_topic(self.input, {"retention.ms": -1})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.cluster.close()

    def config(self):
        path = self.folder / "config.yaml"
        path.write_text(yaml.safe_dump(self.settings))
        return path

    def _launch(self, arguments, **options):
        command = [*TOPRECS, *map(str, arguments), "--config", self.config()]
        return subprocess.Popen(command, env=os.environ | self.environment, text=True, **options)

    def command(self, *arguments, status=0):
        """Run a `toprecs` command to its end, check its exit status, and return what it said."""
        with self._launch(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
            try:
                said = process.communicate(timeout=200)[0]
            finally:
                process.kill()
        assert process.returncode == status and "Traceback" not in said, said
        return said

    def start(self, *arguments):
        with (self.folder / "daemon.log").open("w") as log:
            self.process = self._launch(["run", *arguments], stderr=log)
        return self

    def stop(self):
        self.process.terminate()
        self.exited(0)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def exited(self, status):
        """Wait for the daemon to end by itself, and return its last line."""
        assert self.process.wait(90) == status and "Traceback" not in self.log, self.log
        return self.log.splitlines()[-1]

    @property
    def log(self):
        return (self.folder / "daemon.log").read_text()

    def get(self, path):
        """The status and body of a page on the metrics port; no status if nothing listens."""
        assert self.process.poll() is None, self.log
        url = f"http://127.0.0.1:{self.settings['metrics.port']}{path}"
        try:
            with _loopback.open(url, timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""

    def metric(self, name, **labels):
        """The sum of the samples that have these labels, or None if there are none."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name.removeprefix("toprecs_") == name
            and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def wait(self, name, value=1, timeout=200, **labels):
        """Wait for a metric to have a value. The first start may have to compile the kernels."""
        until(lambda: self.metric(name, **labels) == value, timeout, lambda: f"{name}\n{self.log}")

    def send(self, events, topic=None):
        """Send events, which the lists must then reflect, or bytes, which they need not."""
        with Writer(self.cluster) as writer:
            for event in events:
                if isinstance(event, dict):
                    key = event.get("user") or event["item"]
                    writer.send(topic or self.input, key.encode(), json.dumps(event).encode())
                else:
                    writer.send(topic or self.input, b"raw", event)
        self.events += [event for event in events if isinstance(event, dict)]

    def read(self, topic):
        return list(self.cluster.read(topic))

    def committed(self):
        """How many records the daemon has told Kafka that it has read."""
        group = f"{self.name}.test"
        try:
            offsets = self.cluster.admin.list_group_offsets(group)[group]
        except RetriableError:  # the coordinator is still loading
            return None
        return sum(position.offset for position in offsets.values())

    def lists(self):
        return entries(table(self.read(self.output)))

    def expected(self):
        settings = load_settings(self.config(), environment={})
        return lists_of(model_of(self.events, **settings.model_arguments), settings.lists.k)

    def differing(self, expected):
        lists = self.lists()
        return {user for user in lists.keys() | expected if lists.get(user) != expected.get(user)}

    def converges(self, expected=None, timeout=90):
        """Wait until the daemon is idle and its output equals the lists computed from scratch."""
        expected = self.expected() if expected is None else expected
        assert expected, "a test with no lists to compare would prove nothing"
        self.wait("ready")
        until(
            lambda: self.metric("idle") and not self.differing(expected),
            timeout,
            lambda: f"{len(self.differing(expected))} lists differ\n{self.log}",
        )

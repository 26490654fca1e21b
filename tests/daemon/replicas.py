"""Three replicas under load, through a kill, a join, a long pause and a rolling restart.

With the default session timeout: python -m tests.daemon.replicas
"""

import argparse
import copy
import itertools
import json
import shutil
import signal
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import Event

from kafka import TopicPartition

from tests.broker import Broker, free_ports
from tests.daemon.pipeline import START, Pipeline, entries, random_events, until
from toprecs_daemon.kafka import Writer
from toprecs_daemon.kafka.output import partition_of
from toprecs_daemon.threads import in_background
from toprecs_stream import Recommender

PARTITIONS = 6
EVENTS_A_TICK, TICK = 10, 0.1


@contextmanager
def replica_of(first, name):
    """Another daemon on the same topics and settings, not yet started."""
    Recommender().warm_up()  # or on a new checkout every replica would compile the kernels
    other = copy.copy(first)
    other.process, other.folder = None, first.folder / name
    other.folder.mkdir()
    other.state = other.folder / "state"
    own = {"kafka.replica": name, "state.dir": str(other.state), "metrics.port": free_ports(1)[0]}
    other.settings = first.settings | own
    try:
        yield other
    finally:
        other.kill()


def balanced(replicas, timeout=200):
    """Wait until these replicas, and no others, share the partitions evenly."""

    def even():
        owned = [replica.metric("partitions_owned") or 0 for replica in replicas]
        return sum(owned) == replicas[0].metric("partitions") and max(owned) - min(owned) <= 1

    until(even, timeout, lambda: "\n".join(replica.log for replica in replicas))


def idle(replicas, timeout=200):
    until(
        lambda: all(replica.metric("idle") for replica in replicas),
        timeout,
        lambda: "\n".join(replica.log for replica in replicas),
    )


def wake(replica):
    """End a pause that cost a replica its partitions, and wait until it has been given some anew.

    It may first notice its own absence or the others' writes, so neither one's log line is certain.
    """
    claims = replica.log.count('"publishing"')
    replica.process.send_signal(signal.SIGCONT)
    until(lambda: replica.log.count('"publishing"') > claims, what=lambda: replica.log)


class Canary:
    """A user who rates the top of their list, and waits for a list without it."""

    def __init__(self, partition):
        names = (f"canary-{n}" for n in itertools.count())
        self.user = next(u for u in names if partition_of(u.encode(), PARTITIONS) == partition)
        self.rated, self.top = set(), "i0"
        self.pending, self.asked_at = None, 0.0

    def ask(self):
        if self.pending or time.monotonic() < self.asked_at + 3 * TICK:
            return []
        self.pending, self.asked_at = self.top, time.monotonic()
        # Later than every other event, so that no removal of the item deletes it.
        return [{"user": self.user, "item": self.top, "rating": 5, "timestamp": START + 10**6}]

    def hear(self, items):
        """Returns the seconds waited, if this list answers the last rating."""
        if self.rated.intersection(items):
            return None
        waited = None
        if self.pending and self.pending not in items:
            self.rated.add(self.pending)
            self.pending, waited = None, time.monotonic() - self.asked_at
        self.top = items[0]
        return waited


class Load:
    """Sends events, bad messages and canaries' ratings, and watches the canaries' lists."""

    def __init__(self, pipeline, stream):
        self._pipeline, self._stream = pipeline, iter(stream)
        self._canaries = {c.user.encode(): c for c in map(Canary, range(PARTITIONS))}
        self._waits, self._stop = [], Event()
        self.older_lists = 0
        #: Goes into the bad messages, to tell when each was sent.
        self.phase = "start"

    def __enter__(self):
        self._thread = in_background(self._run)
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.result()

    def longest_wait(self):
        """Wait for every canary to be answered afresh. Returns the longest wait since last time."""
        now, canaries = time.monotonic(), self._canaries.values()
        until(lambda: self._thread.done() or all(c.asked_at > now + 1 for c in canaries))
        waits, self._waits = self._waits, []
        return round(max(waits), 2)

    def _run(self):
        pipeline = self._pipeline
        consumer = pipeline.cluster.clients.consumer(auto_offset_reset="earliest")
        consumer.assign([TopicPartition(pipeline.output, n) for n in range(PARTITIONS)])
        with closing(consumer), Writer(pipeline.cluster) as writer:
            for tick in itertools.takewhile(lambda _: not self._stop.is_set(), itertools.count()):
                events = list(itertools.islice(self._stream, EVENTS_A_TICK))
                events += [event for canary in self._canaries.values() for event in canary.ask()]
                for event in events:
                    key = event.get("user") or event["item"]
                    writer.send(pipeline.input, key.encode(), json.dumps(event).encode())
                writer.send(pipeline.input, b"bad-%d" % tick, self.phase.encode())
                pipeline.events.extend(events)
                deadline = time.monotonic() + TICK
                while (left := deadline - time.monotonic()) > 0:
                    self._watch(itertools.chain(*consumer.poll(timeout_ms=left * 1000).values()))

    def _watch(self, records):
        for record in records:
            if canary := self._canaries.get(record.key):
                items = [entry["item"] for entry in json.loads(record.value)["items"]]
                self.older_lists += bool(canary.rated.intersection(items))
                if (waited := canary.hear(items)) is not None:
                    self._waits.append(waited)


def _upsets(first, second, third, newcomer):
    """Does each in turn, and yields its name before it starts."""
    yield "steady"
    time.sleep(1)

    yield "kill"
    first.kill()
    balanced([second, third])

    yield "join"
    seed = shutil.copy(max(second.state.glob("checkpoint-*[0-9]")), newcomer.folder)
    newcomer.command("state", "restore", seed)
    balanced(group := [second, third, newcomer.start()])

    yield "pause"
    second.process.send_signal(signal.SIGSTOP)
    balanced([third, newcomer])
    time.sleep(1)
    wake(second)
    balanced(group)

    yield "rolling restart"
    for replica in group:
        replica.stop()
        replica.start()
        balanced(group)


def _compare(pipeline):
    file, out = pipeline.folder / "events.jsonl", pipeline.folder / "lists.jsonl"
    file.write_text("".join(json.dumps(event) + "\n" for event in pipeline.events))
    pipeline.command("replay", file, "--out", out)
    replayed = entries({r["user"]: r for r in map(json.loads, out.read_text().splitlines())})
    bad = [r for r in pipeline.read(pipeline.input) if r.key.startswith(b"bad-")]
    phases = {f"{r.topic}:{r.partition}:{r.offset}": r.value.decode() for r in bad}
    letters = Counter(record.key.decode() for record in pipeline.read(pipeline.letters))
    return {
        "events": len(pipeline.events),
        "lists": len(replayed),
        "lists_differing": len(pipeline.differing(replayed)),
        "bad_messages": len(phases),
        "dead_letters_lost": len(phases.keys() - letters),
        "dead_letters_repeated": Counter(phases[key] for key, n in letters.items() if n > 1),
    }


def run(address, folder, *, session_timeout):
    """Returns a report. A wait is from a rating to the rater's new list, as a reader sees it."""
    settings = {
        "kafka.session_timeout": session_timeout,
        "ratings.scale": [0, 5],
        "refresh.cpu_share": 0.1,  # the replicas share this machine
        "state.checkpoint_interval": 5,
    }
    stream = random_events(100_000, users=300, items=1500)
    with ExitStack() as stack:
        first = stack.enter_context(Pipeline(address, folder, settings, PARTITIONS))
        others = [stack.enter_context(replica_of(first, name)) for name in ("b", "c", "d")]
        first.send(stream[:5000])
        balanced([replica.start() for replica in (first, *others[:2])])
        waits = {}
        with Load(first, stream[5000:]) as load:
            load.longest_wait()
            for phase in _upsets(first, *others):
                if load.phase != "start":
                    waits[load.phase] = load.longest_wait()
                load.phase = phase
            waits[load.phase] = load.longest_wait()
        time.sleep(2.5)  # a write by anyone else is noticed within two seconds
        idle(others)
        return _compare(first) | {"longest_wait": waits, "older_lists_seen": load.older_lists}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--session-timeout", type=float, default=10)
    options = vars(parser.parse_args())
    with (
        tempfile.TemporaryDirectory(prefix="toprecs-replicas-") as folder,
        Broker(Path(folder, "kafka")) as broker,
    ):
        report = run(broker.address, Path(folder), **options)
    print(json.dumps(report, indent=2))
    raise SystemExit(bool(report["lists_differing"] or report["dead_letters_lost"]))


if __name__ == "__main__":
    main()

"""Kill the daemon and the broker under load, then compare every list with one from scratch.

The long form: python -m tests.daemon.faults --events 1000000 --kills 200 --broker-faults 20
"""

import argparse
import json
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.broker import Broker
from tests.daemon.pipeline import Pipeline, random_events, until
from toprecs_daemon.errors import ToprecsError

BAD = b"not json %d"
TIMEOUT = 3  # kafka.timeout: a pause must outlast it for sends to fail


def _feed(pipeline, events, seconds):
    """Send events evenly over some seconds. Those in doubt are sent again, as a producer would."""
    size = len(events) // 25 + 1
    chunks = [events[n : n + size] for n in range(0, len(events), size)]
    for chunk in chunks:
        while True:
            try:
                pipeline.send([*chunk, BAD % len(pipeline.events)])
                break
            except ToprecsError:
                time.sleep(0.5)
        time.sleep(seconds / len(chunks))


def _upset(broker, kind):
    if kind == "pause":
        broker.pause()
        time.sleep(2 * TIMEOUT + 1)
        broker.resume()
    else:
        getattr(broker, kind)()
        broker.start()


def _kill_at_some_point(pipeline, chance):
    """Returns what the daemon was doing."""
    moment = chance.choice(["starting", "checkpointing", "running", "running"])
    if moment != "starting":
        pipeline.wait("ready", timeout=900)
    time.sleep(chance.uniform(0, 1.5))
    ready, refreshing = pipeline.metric("ready"), pipeline.metric("refresh_backlog")
    deadline = time.monotonic() + (moment == "checkpointing")
    while time.monotonic() < deadline and not any(pipeline.state.glob("*.partial")):
        time.sleep(0.0002)
    pipeline.kill()
    if any(pipeline.state.glob("*.partial")):
        return "writing a checkpoint"
    return "before ready" if not ready else "with lists due" if refreshing else "otherwise"


def run(folder, *, events, kills, broker_faults, seed, say=lambda line: None):
    """Returns a report, whose `lists_differing` and `dead_letters_lost` should be zero."""
    chance = random.Random(seed)
    users = max(100, events // 200)
    stream = random_events(events, seed, users=users, items=max(50, min(users // 4, 1000)))
    faults = ["daemon"] * kills + [("kill", "pause", "stop")[n % 3] for n in range(broker_faults)]
    chance.shuffle(faults)
    settings = {"kafka.timeout": TIMEOUT, "state.checkpoint_interval": 0.3}
    moments = Counter()
    with (
        Broker(folder / "kafka") as broker,
        Pipeline(broker.address, folder, settings) as pipeline,
        ThreadPoolExecutor(1) as feeder,
    ):
        pipeline.start().wait("ready", timeout=900)
        for n, fault in enumerate(faults):
            share = stream[len(stream) * n // len(faults) : len(stream) * (n + 1) // len(faults)]
            feeding = feeder.submit(_feed, pipeline, share, 5)
            if fault == "daemon":
                moments[_kill_at_some_point(pipeline, chance)] += 1
                feeding.result()
                pipeline.start()
            else:
                pipeline.wait("ready", timeout=900)
                _upset(broker, fault)
            feeding.result()
            say(f"{n + 1}/{len(faults)}: {fault}")
        expected = pipeline.expected()
        sent = {
            f"{r.topic}:{r.partition}:{r.offset}"
            for r in pipeline.read(pipeline.input)
            if r.key == b"raw"
        }
        ends = sum(pipeline.cluster.topic(pipeline.input).ends)
        until(lambda: pipeline.committed() == ends and pipeline.metric("idle"), 900)
        kept = {record.key.decode() for record in pipeline.read(pipeline.letters)}
        report = {
            "events": len(stream),
            "kills": dict(moments),
            "broker_faults": dict(Counter(fault for fault in faults if fault != "daemon")),
            "lists": len(expected),
            "lists_differing": len(pipeline.differing(expected)),
            "bad_messages": len(sent),
            "dead_letters_lost": len(sent - kept),
        }
        pipeline.stop()
    return report


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    defaults = {"events": 1_000_000, "kills": 200, "broker-faults": 20, "seed": 1}
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    with tempfile.TemporaryDirectory(prefix="toprecs-faults-") as folder:
        options = vars(parser.parse_args())
        report = run(Path(folder), **options, say=lambda line: print(line, flush=True))
    print(json.dumps(report, indent=2))
    raise SystemExit(bool(report["lists_differing"] or report["dead_letters_lost"]))


if __name__ == "__main__":
    main()

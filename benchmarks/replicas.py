"""How long one, two and four replicas take to refresh every list, on a real broker.

python -m benchmarks.replicas

Each replica is pinned to one core, and the broker runs wherever there is room. With fewer than
four cores, only the shares mean anything for four replicas.
"""

import argparse
import os
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from tests.broker import Broker
from tests.daemon.pipeline import Pipeline
from tests.daemon.replicas import balanced, idle, replica_of
from toprecs_daemon.settings import load_settings
from toprecs_daemon.simulate import SHAPES, generate
from toprecs_daemon.state.folder import StateFolder, capture, rebuild

SHAPE = SHAPES["1m"].scaled(ratings=6, users=25)
PARTITIONS = 12
#: More changed items than a list can be revised for, so that every list takes a full search.
EVENTS_A_ROUND = 100
SETTINGS = {"refresh.cpu_share": 1, "refresh.max_rate": 10**6, "state.checkpoint_interval": 3600}


def seed(replicas: list[Pipeline]) -> float:
    """Give each replica a checkpoint of the same model. Returns the time of its last event."""
    settings = load_settings(replicas[0].config(), environment={})
    model = rebuild(None, settings)
    model.rate_many(*generate(SHAPE, seed=0))
    saved = capture(model, settings, None)
    for replica in replicas:
        with StateFolder(replica.state) as folder:
            folder.save(saved)
    return model.now or 0.0


def refresh(group: list[Pipeline], events: list[dict[str, object]]) -> tuple[float, list[float]]:
    """The seconds from sending events until all are idle, and the lists that each computed."""
    before = [replica.metric("lists_total") for replica in group]
    read = [replica.metric("events_total") for replica in group]
    began = time.perf_counter()
    group[0].send(events)
    for replica, count in zip(group, read, strict=True):
        replica.wait("events_total", count + len(events))
    for replica in group:
        idle([replica])
    seconds = time.perf_counter() - began
    return seconds, [r.metric("lists_total") - n for r, n in zip(group, before, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicas", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    cores, chance = sorted(os.sched_getaffinity(0)), np.random.default_rng(0)
    print(f"{SHAPE.users:,} users, {SHAPE.items:,} items, {SHAPE.ratings:,} ratings")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="toprecs-")))
        broker = stack.enter_context(Broker(folder / "kafka"))
        first = stack.enter_context(Pipeline(broker.address, folder, SETTINGS, PARTITIONS))
        others = (replica_of(first, f"r{n}") for n in range(1, max(options.replicas)))
        replicas = [first, *map(stack.enter_context, others)]
        now = seed(replicas)
        for size in sorted(options.replicas):
            group = replicas[:size]
            for n, replica in enumerate(group):
                if not replica.process:
                    os.sched_setaffinity(replica.start().process.pid, {cores[n % len(cores)]})
            balanced(group)
            idle(group)
            rounds = []
            for _ in range(options.rounds):
                pairs = chance.integers((SHAPE.users, SHAPE.items), size=(EVENTS_A_ROUND, 2))
                events = [{"user": f"{u}", "item": f"{i}", "timestamp": now} for u, i in pairs]
                rounds.append(refresh(group, events))
            times, counts = zip(*rounds, strict=True)
            lists = np.mean(counts, axis=0)
            print(
                f"{size} replicas: {statistics.median(times):.2f} s",
                f"({min(times):.2f} to {max(times):.2f}), {lists.sum():,.0f} lists, shares",
                *(f"{share:.1%}" for share in lists / lists.sum()),
                flush=True,
            )


if __name__ == "__main__":
    main()

"""Run the daemon with a window while users and items come and go, and see that memory levels off.

python -m tests.daemon.soak --minutes 30
"""

import argparse
import random
import statistics
import tempfile
import time
from pathlib import Path

from tests.broker import Broker
from tests.daemon.pipeline import START, Pipeline

WINDOW = 60
ALLOWED_GROWTH = 0.03
SHOWN = ("process_resident_memory_bytes", "model_users", "model_ratings", "model_markers")


def events_of_second(second, rate):
    """Each second brings 20 new users and 2 new items, and as many are never heard of again."""
    chance = random.Random(second)
    for _ in range(rate):
        user = f"u{20 * second + chance.randrange(1000)}"
        item = f"i{2 * second + int(300 * chance.random() ** 2)}"
        kinds = [
            {"user": user, "item": item, "rating": chance.randint(1, 5)},
            {"type": "unrate", "user": user, "item": item},
            {"type": "forget_user", "user": user},
        ]
        yield chance.choices(kinds, [90, 9, 1])[0] | {"timestamp": START + second}


def soak(pipeline, seconds, rate):
    """Returns the daemon's resident memory at the end of each minute."""
    memory = []
    print("minute", *SHOWN, sep="\t")
    began = time.monotonic()
    for second in range(seconds):
        pipeline.send(list(events_of_second(second, rate)))
        del pipeline.events[: -(WINDOW + 1) * rate]
        time.sleep(max(0, began + second + 1 - time.monotonic()))
        if second % 60 == 59:
            row = [int(pipeline.metric(name)) for name in SHOWN]
            print(second // 60 + 1, *row, sep="\t", flush=True)
            memory.append(row[0])
    return memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=30, help="at least 3")
    parser.add_argument("--rate", type=int, default=500, help="events a second")
    options = parser.parse_args()
    settings = {"ratings.window": WINDOW, "state.checkpoint_interval": 10, "refresh.cpu_share": 0.1}
    with (
        tempfile.TemporaryDirectory(prefix="toprecs-soak-") as folder,
        Broker(Path(folder, "kafka")) as broker,
        Pipeline(broker.address, folder, settings) as pipeline,
    ):
        pipeline.start().wait("ready", timeout=900)
        memory = soak(pipeline, options.minutes * 60, options.rate)
        pipeline.converges(timeout=900)
        pipeline.stop()
    third = len(memory) // 3
    growth = statistics.mean(memory[-third:]) / statistics.mean(memory[-2 * third : -third]) - 1
    print(f"The lists are exact. Memory in the last third against the middle third: {growth:+.1%}")
    raise SystemExit(growth > ALLOWED_GROWTH)


if __name__ == "__main__":
    main()

import json
import subprocess
import sys
from pathlib import Path

from tests.daemon.pipeline import Pipeline

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_the_producers_events_reach_the_consumers_table(broker, tmp_path):
    with Pipeline(broker.address, tmp_path) as pipeline:
        pipeline.send([{"user": "cy", "item": "mug"}])
        pipeline.start().converges()
        command = [sys.executable, EXAMPLES / "consumer.py", broker.address, pipeline.output]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as consumer:
            try:
                changes = map(json.loads, consumer.stdout)
                assert next(changes) == {"user": "cy", "list": [], "users": 1}
                producer = [
                    sys.executable,
                    EXAMPLES / "producer.py",
                    broker.address,
                    pipeline.input,
                ]
                subprocess.run(producer, check=True)
                lists, wanted = {}, {"ann": [], "bo": ["teapot"], "cy": None}
                while lists != wanted:
                    change = next(changes)
                    lists[change["user"]] = change["list"]
                assert change["users"] == 2
            finally:
                consumer.kill()

"""Each endpoint of the API under a live stream: python -m benchmarks.api

The loop and the server share this process, as they do in the daemon. The stream comes from memory,
which leaves the second core to wrk instead of a broker.
"""

import argparse
import re
import shutil
import subprocess
import tempfile
import time
from importlib import import_module
from pathlib import Path
from threading import Event

import numpy as np
from fastapi import Response

from benchmarks import datasets
from benchmarks.results import machine, markdown, quantity, rounded
from toprecs_daemon import logs, web
from toprecs_daemon.files import RatingsFile
from toprecs_daemon.loop import Loop
from toprecs_daemon.monitor import Monitor
from toprecs_daemon.playback import LatestRecords, Playback
from toprecs_daemon.settings import load_settings
from toprecs_daemon.threads import in_background, tune_the_interpreter

# Each request takes another user and item.
ENDPOINTS = {
    "empty": "empty",
    "list": "recommendations?user=USER",
    "list, filtered": "recommendations?user=USER&category=c3&exclude=ITEM",
    "list, explained": "recommendations?user=USER&explain=3",
    "list, k = 1000": "recommendations?user=USER&k=1000",
    "basket": "basket?item=ITEM&item=ITEM&item=ITEM",
    "similar": "similar?item=ITEM",
    "popular": "popular",
    "prediction": "prediction?user=USER&item=ITEM",
    "ratings": "ratings?user=USER",
    "item": "item?item=ITEM",
    "search": "search?q=film+ITEM",
    "similarities": "similarities",
    "status": "status",
}
SCRIPT = """
counts = {USER = %d, ITEM = %d}
function pick(name) return math.random(0, counts[name] - 1) end
function request() return wrk.format(nil, (wrk.path:gsub("%%u%%u%%u%%u", pick))) end
"""


class Recorder(Monitor):
    """Keeps every latency of the stream."""

    def __init__(self) -> None:
        super().__init__()
        self.latencies: list[float] = []

    def observe_latency(self, seconds: float) -> None:
        super().observe_latency(seconds)
        self.latencies.append(seconds)


def requests_per_second(url: str, script: Path, seconds: int, connections: int) -> float:
    command = [
        "wrk",
        "-t1",
        f"-c{connections}",
        f"-d{seconds}s",
        "--timeout=30s",
        "-s",
        script,
        url,
    ]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if "Non-2xx" in said or "Socket errors" in said:
        raise SystemExit(f"some requests failed:\n{said}")
    return float(re.findall(r"Requests/sec:\s*(\S+)", said)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="1m", help=datasets.HELP)
    parser.add_argument("--rate", type=float, default=200, help="the stream's events a second")
    parser.add_argument("--seconds", type=int, default=1, help="for each endpoint in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--connections", type=int, default=16)
    parser.add_argument("--only", nargs="+", choices=ENDPOINTS, default=list(ENDPOINTS))
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    options = parser.parse_args()
    if not shutil.which("wrk"):
        raise SystemExit("this benchmark needs wrk, the load generator")
    names = ["no requests", *dict.fromkeys(["empty", *options.only])]

    data = datasets.load(options.data)
    needed = int(options.rate * ((options.seconds + 1) * len(names) * options.rounds + 15))
    history, later = data.hold_back(needed)
    ids = (np.array(datasets.text(column), object) for column in (later.users, later.items))
    ratings = np.full(len(later), np.nan) if later.ratings is None else later.ratings
    source = Playback(RatingsFile(*ids, ratings, later.timestamps), rate=options.rate)
    model = history.model()
    model.warm_up()
    for item in range(data.items.max() + 1):
        model.set_item(item, f"Film {item}", [f"c{item % 20}"], timestamp=data.timestamps[0])

    settings = load_settings(None, ["api.port=0", "log.level=error", *options.set], {})
    logs.configure(settings.log)
    monitor, stop = Recorder(), Event()
    backend = web.Backend(settings, monitor)
    backend.attach(model)
    app = web.create_app(backend)

    @app.get("/v1/empty")
    async def empty() -> Response:
        return Response(b"{}", media_type="application/json")

    app.router.routes.insert(0, app.router.routes.pop())  # the quickest place to be routed to
    loop = Loop(model, source, LatestRecords("recommendations"), settings, monitor)
    rates = {name: [0.0] * options.rounds for name in names}
    latencies: dict[str, list[float]] = {name: [] for name in names}
    with web.serve(app, settings.api) as url, tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "requests.lua")
        script.write_text(SCRIPT % (data.users.max() + 1, data.items.max() + 1))
        import_module("scipy.stats")  # or the first histogram would, in a timed round
        tune_the_interpreter()
        running = in_background(lambda: loop.run(stop))
        time.sleep(5)  # every user's first list is no part of the steady state
        for round_ in range(options.rounds):
            for name in names:
                monitor.latencies = latencies[name]
                if name in ENDPOINTS:
                    wrk = (script, options.seconds, options.connections)
                    rates[name][round_] = requests_per_second(f"{url}v1/{ENDPOINTS[name]}", *wrk)
                else:
                    time.sleep(options.seconds)
                monitor.latencies = []
                time.sleep(0.2)  # for requests that wrk left behind
        if source.finished:
            raise SystemExit("the stream ran out; take a lower --rate or more data")
        stop.set()
        running.result()

    quiet, rows = np.percentile(latencies["no requests"], 99), []
    for name in names:
        rate, (p50, p99) = np.median(rates[name]), np.percentile(latencies[name], [50, 99])
        load = [rounded(rate), f"{rate / np.median(rates['empty']):.2f}"] if rate else ["", ""]
        rows.append([name, *load, quantity(p50, "s"), quantity(p99, "s"), f"{p99 / quiet:.1f}"])
    header = ["Endpoint", "Requests a second", "÷ empty", "Stream p50", "p99", "÷ no requests"]
    print(markdown(header, rows), machine(), sep="\n\n")


if __name__ == "__main__":
    main()

"""The demo: its simulated stream, its dashboard and its lines on the terminal."""

import os
import signal
import sys
import time
import webbrowser
from contextlib import ExitStack, suppress
from dataclasses import replace
from threading import Event

import msgspec
import numpy as np
from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from toprecs_stream import Recommender

from .. import logs, metrics, web
from ..errors import printable
from ..files import RatingsFile
from ..logs import Throttle
from ..loop import Loop
from ..messages import UserList
from ..monitor import Monitor, Status
from ..playback import LatestRecords, Playback
from ..settings import Settings
from ..simulate import DEMO_SHAPE, generate, made_up_catalogue
from ..stream import RECOMMENDATIONS, SetItem
from ..threads import in_background
from .terminal import busy, console, say
from .watching import ready_model, run_watched

_SHOWN_ENTRIES = 5


def simulated(seed: int, settings: Settings) -> tuple[RatingsFile, list[SetItem], Settings]:
    with busy("Simulating a stream"):
        users, items, stars, times = generate(DEMO_SHAPE, seed)
    say("The stream is simulated: its users, films and ratings are all made up.")
    if "ratings.scale" not in settings.given:
        settings = replace(settings, model=replace(settings.model, scale=(1, 5)))
    ratings = np.interp(stars, (1, 5), settings.model.scale)
    ids = (np.char.add(prefix, n.astype(str)) for prefix, n in (("u", users), ("film-", items)))
    catalogue = [
        SetItem(f"film-{number}", title, [genre], None, times[0])
        for number, (title, genre) in enumerate(made_up_catalogue(seed))
    ]
    user_ids, item_ids = (column.astype(object) for column in ids)
    return RatingsFile(user_ids, item_ids, ratings, times), catalogue, settings


def show(
    source: Playback, demo: web.Demo, settings: Settings, *, seconds: float | None, browser: bool
) -> None:
    logs.configure(replace(settings.log, level="warning", format="text"))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    monitor, sink, stop = Monitor(), LatestRecords(RECOMMENDATIONS), Event()
    backend = web.Backend(settings, monitor, demo)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        stack.callback(stop.set)
        if "metrics.port" in settings.given:  # the default port may be a real daemon's
            stack.enter_context(metrics.serve(monitor, settings.metrics))
        if settings.api.port is not None:
            url = _serve(stack, backend)
            say(f"Dashboard: {url}")
            # With no desktop, `webbrowser` would start a text browser in this very terminal.
            desktop = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
            if browser and desktop and console.is_terminal:
                in_background(lambda: webbrowser.open(url))
        model = ready_model(settings)
        backend.attach(model)
        say("Ctrl-C stops the demo.")
        end = time.monotonic() + (float("inf") if seconds is None else seconds)
        live, lines = stack.enter_context(Live(console=console, auto_refresh=False)), Throttle(5)

        def draw() -> None:
            summary = _summary(monitor.status, source)
            if console.is_terminal:
                bar = ProgressBar(source.total, source.played, width=60)
                newest = _newest(model, sink) if monitor.status.ready else []
                live.update(Group(bar, Text(), Text(summary), *map(Text, newest)), refresh=True)
            elif monitor.status.ready and lines.due():
                say(" ".join([summary, *_newest(model, sink)]))
            if time.monotonic() >= end and monitor.status.ready:
                stop.set()

        run_watched(Loop(model, source, sink, settings, monitor), draw, stop)


def _serve(stack: ExitStack, backend: web.Backend) -> str:
    app, settings = web.create_app(backend), backend.settings
    try:
        return stack.enter_context(web.serve(app, settings.api))
    except web.PortTaken:
        if "api.port" in settings.given:
            raise
        return stack.enter_context(web.serve(app, replace(settings.api, port=0)))


def _summary(status: Status, source: Playback) -> str:
    latency = (
        f", {status.latency_p50 * 1000:.1f} ms from event to list" if status.latency_p50 else ""
    )
    return (
        f"{source.played:,} of {source.total:,} events, "
        f"{status.lists_per_second:,.0f} lists a second{latency}."
    )


def _newest(model: Recommender, sink: LatestRecords) -> list[str]:
    if sink.newest is None:
        return []
    record = msgspec.json.decode(sink.newest, type=UserList)
    lines = [f"Newest list, for {record.user}:"]
    for place, entry in enumerate(record.items[:_SHOWN_ENTRIES], start=1):
        info = model.item(entry.item)
        lines.append(f" {place}. {(info and info.title) or entry.item:.70}")
    return list(map(printable, lines))

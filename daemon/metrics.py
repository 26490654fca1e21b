"""Prometheus metrics, /healthz and /readyz. Nothing here shows a user's data."""

import platform
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version
from threading import Thread
from typing import Any

import structlog
from prometheus_client import MetricsHandler, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from .errors import ToprecsError
from .monitor import Monitor, Status
from .settings.schema import Metrics

log = structlog.get_logger()

_SIZES = {
    "users": "Users in the model.",
    "items": "Items in the model.",
    "ratings": "Ratings in the model.",
    "pairs": "Pairs of items with a co-rater.",
    "markers": "Deletion markers.",
    "capped_users": "Users with more ratings than enter the statistics.",
    "bytes": "Memory that the model's arrays take.",
}


def metric(
    name: str, text: str, values: float | Mapping[Any, float], labels: Iterable[str] = ()
) -> Metric:
    """A counter if the name ends in _total, or else a gauge. `values` are by label, if any."""
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"toprecs_{name}", text, labels=list(labels))
    for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        family.add_metric(key if isinstance(key, tuple) else [key], value)
    return family


class Readings(Collector):
    """Metrics that are read only when scraped, and so cost the loop nothing."""

    def __init__(self, read: Callable[[], Iterable[Metric]]) -> None:
        self._read = read

    def collect(self) -> Iterable[Metric]:
        return self._read()


def _of_loop(status: Status) -> Iterator[Metric]:
    yield metric("ready", "1 once the model is loaded and has caught up.", status.ready)
    yield metric("idle", "1 when every event is read and every list is out.", status.idle)
    yield metric("lag_events", "Records on the input topics that are not yet read.", status.lag)
    events = {(kind, "applied"): count for kind, count in status.events.items()}
    events["unknown", "rejected"] = sum(status.rejected.values())
    yield metric("events_total", "Events read.", events, ["type", "outcome"])
    yield metric("dead_letters_total", "Bad messages.", status.rejected, ["cause"])
    yield metric("refresh_backlog", "Lists that are due to be computed.", status.refresh_backlog)
    yield metric("stalest_list_age_seconds", "How long a list has been due.", status.staleness)
    lists = {
        (name, outcome): getattr(totals, outcome)
        for name, totals in status.feeds.items()
        for outcome in ("published", "unchanged", "deleted")
    }
    yield metric("lists_total", "Lists computed.", lists, ["feed", "outcome"])
    popular = sum(totals.popular_entries for totals in status.feeds.values())
    similar = sum(totals.entries for totals in status.feeds.values()) - popular
    entries = {"similar": similar, "popular": popular}
    yield metric("entries_published_total", "Entries of users' lists.", entries, ["reason"])
    yield metric("entries_read_total", "Neighbour entries read by searches.", status.entries_read)
    yield metric("lists_revised_total", "Lists that needed no search.", status.lists_revised)


def _of_model(status: Status) -> Iterator[Metric]:
    if size := status.size:
        for name, text in _SIZES.items():
            yield metric(f"model_{name}", text, getattr(size, name))
    if fit := status.distribution:
        for name in ("mean", "variance", "least", "greatest"):
            yield metric(f"similarity_{name}", f"The {name} similarity.", getattr(fit, name))
        yield metric(
            "distribution_parameter",
            "Parameters of the distribution fitted to the similarities.",
            {(fit.name, name): value for name, value in fit.parameters.items()},
            ["distribution", "parameter"],
        )


def register(monitor: Monitor) -> None:
    """Add the loop's, the model's and the process's metrics to the monitor's registry."""
    build = {(version("toprecs-stream"), platform.python_version()): 1}

    def read() -> Iterator[Metric]:
        status = monitor.status
        yield metric("build_info", "The running release.", build, ["version", "python"])
        yield from _of_loop(status)
        yield from _of_model(status)

    monitor.registry.register(Readings(read))
    ProcessCollector(registry=monitor.registry)


def _handler(monitor: Monitor) -> type[BaseHTTPRequestHandler]:
    class Handler(MetricsHandler):
        registry = monitor.registry
        timeout = 10

        def do_GET(self) -> None:
            match self.path.partition("?")[0]:
                case "/metrics":
                    super().do_GET()
                case "/healthz":
                    self._answer(monitor.healthy, "the loop is making no progress")
                case "/readyz":
                    self._answer(monitor.status.ready, "loading the model or catching up")
                case _:
                    self.send_error(404, "try /metrics, /healthz or /readyz")

        def _answer(self, good: bool, otherwise: str) -> None:
            self.send_response(200 if good else 503)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(f"{'ok' if good else otherwise}\n".encode())

    return Handler


@contextmanager
def serve(monitor: Monitor, settings: Metrics) -> Iterator[None]:
    if settings.port is None:
        yield
        return

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET

    register(monitor)
    try:
        server = Server((settings.host, settings.port), _handler(monitor))
    except OSError as error:
        raise ToprecsError(
            f"cannot serve metrics on {settings.host}:{settings.port}: {error.strerror}; "
            "change metrics.host or metrics.port"
        ) from None
    with server:
        Thread(target=server.serve_forever, name="metrics", daemon=True).start()
        log.info(
            "serving /metrics, /healthz and /readyz", host=settings.host, port=server.server_port
        )
        try:
            yield
        finally:
            server.shutdown()

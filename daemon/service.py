"""`toprecs run`: starts the parts in order, runs the loop, and stops them in order."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from threading import Event

import structlog
from prometheus_client.core import Metric

from toprecs_stream import Recommender

from . import metrics, web
from .kafka.clients import AccessDenied, KafkaFault
from .kafka.cluster import Cluster
from .kafka.history import HistoryGone, report_span, resume_at
from .kafka.membership import Membership
from .kafka.sink import KafkaSink
from .kafka.source import KafkaSource
from .kafka.watcher import Faults, Watcher
from .loop import Loop
from .metrics import Readings, metric
from .monitor import START_ALLOWANCE, Monitor
from .settings import Settings
from .state.checkpoint import Header, Position
from .state.folder import StateFolder, rebuild
from .state.keeper import StateKeeper
from .state.rationing import RationedSource
from .threads import in_background, tune_the_interpreter

log = structlog.get_logger()

_DRAIN_SECONDS = 10
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def run(settings: Settings, *, accept_gap: bool = False) -> None:
    for number in _STOP_SIGNALS:  # until the loop starts there is nothing to drain
        signal.signal(number, lambda *_: sys.exit(0))
    monitor, faults = Monitor(), Faults()
    cluster = Cluster(settings.kafka)
    with ExitStack() as stack:
        folder = stack.enter_context(StateFolder(settings.state.dir))
        stack.enter_context(metrics.serve(monitor, settings.metrics))
        monitor.registry.register(Readings(lambda: _of_kafka(faults)))
        backend = web.Backend(settings, monitor, kafka_up=lambda: not faults)
        if settings.api.port is not None:
            stack.enter_context(web.serve(web.create_app(backend), settings.api))

        # 1. With no checkpoint, try the broker first: a wrong address should not wait for a build.
        watcher = None if folder.files() else Watcher(cluster, settings, faults)
        model, header = _load(folder, settings, monitor)
        backend.attach(model, restored=header is not None)

        # 2. Join the stream where the model left it. These settings have worked, so be patient.
        while True:
            try:
                watcher = watcher or Watcher(cluster, settings, faults)
                start = _starting_position(watcher, settings, header, accept_gap)
                source = KafkaSource(watcher, settings, start)
                faults.worked("start")
                break
            except KafkaFault as error:
                if isinstance(error, AccessDenied) or not (header and header.position):
                    raise
                faults.failed("start", error)
                monitor.expect_rebuild(0, START_ALLOWANCE)
                time.sleep(1)
        membership = Membership(
            watcher,
            settings,
            working=lambda: monitor.status.ready and monitor.healthy,
            applied=lambda: source.position((), half_applied=rationed.holding),
        )
        sink = KafkaSink(watcher, membership, settings)
        monitor.registry.register(Readings(lambda: _of_group(sink)))
        stack.callback(source.close)
        stack.callback(membership.close)
        stack.callback(sink.close)

        # 3. Record a new starting point before publishing, or a crash would look like lost state.
        def position() -> Position:
            return source.position(sink.unconfirmed, half_applied=rationed.holding)

        keeper = StateKeeper(folder, model, settings, monitor, position)
        rationed = RationedSource(source, model, keeper.room, monitor.expect_rebuild)
        monitor.registry.register(Readings(lambda: _of_state(keeper)))
        if header is None or header.position != start:
            keeper.save_now()

        # 4. Run. An error leaves the last checkpoint as it is: the model may be wrong by then.
        loop = Loop(model, rationed, sink, settings, monitor, keeper)
        tune_the_interpreter()
        loop.run(_stop_on_signal())

        # 5. Lists that are still stale are found at the next start, which checks them all.
        log.info("stopping")
        sink.hurry()
        if not loop.drain(_DRAIN_SECONDS):
            log.warning("Kafka has not confirmed every record; the next start will send them")
        sink.close()
        membership.close()  # before the checkpoint, which the other replicas need not wait for
        keeper.save_now()
        watcher.close(timeout=2)
    log.info("stopped")


def _load(
    folder: StateFolder, settings: Settings, monitor: Monitor
) -> tuple[Recommender, Header | None]:
    saved = folder.load()
    if saved:
        ratings = saved.header.size.get("ratings", 0)
        log.info("loading the checkpoint", ratings=ratings)
        monitor.expect_rebuild(ratings, START_ALLOWANCE)
    else:
        log.info("no checkpoint; starting with an empty model", folder=str(folder.path))
    log.info("loading the kernels; the first time, compiling them takes about a minute")
    model = rebuild(saved, settings)
    model.warm_up()
    model.settle()
    return model, saved.header if saved else None


def _starting_position(
    watcher: Watcher, settings: Settings, header: Header | None, accept_gap: bool
) -> Position:
    topics = watcher.survey.topics
    start, gaps = resume_at(header, watcher.cluster_id, topics, settings)
    if gaps and not accept_gap:
        raise HistoryGone(gaps)
    for gap in gaps:
        log.warning("accepting a gap in the history", gap=gap)
    if not (header and header.position):
        for name in settings.kafka.input_topics:
            report_span(watcher.cluster, topics[name])
    return start


def _stop_on_signal() -> Event:
    stop = Event()

    def handle(*_: object) -> None:
        for number in _STOP_SIGNALS:  # a second signal ends the process at once
            signal.signal(number, signal.SIG_DFL)
        # The handler may interrupt `stop.wait` while that holds the event's lock.
        in_background(stop.set)

    for number in _STOP_SIGNALS:
        signal.signal(number, handle)
    return stop


def _of_kafka(faults: Faults) -> Iterator[Metric]:
    yield metric("kafka_up", "0 while reading from or writing to Kafka fails.", not faults)
    yield metric("kafka_errors_total", "Failed dealings with Kafka.", faults.total)


def _of_group(sink: KafkaSink) -> Iterator[Metric]:
    ours, total = sink.partitions
    yield metric("partitions", "Partitions of the recommendations topic.", total)
    yield metric("partitions_owned", "Those that this replica is publishing to.", ours)


def _of_state(keeper: StateKeeper) -> Iterator[Metric]:
    yield metric("checkpoint_age_seconds", "How long changes have gone unsaved.", keeper.age)
    yield metric("checkpoint_failures_total", "Checkpoints that failed.", keeper.failures)
    yield metric("memory_budget_bytes", "Resident memory at which reading stops.", keeper.budget)
    yield metric("memory_budget_reached", "1 while reading has stopped for memory.", keeper.full)

"""A thread that keeps looking at the cluster, since a consumer is silent about most faults."""

import time
from collections.abc import Mapping
from threading import Event
from typing import Any, NamedTuple

import structlog

from ..logs import Throttle
from ..settings import Settings
from ..threads import in_background
from .clients import AccessDenied, KafkaFault
from .cluster import Cluster, MissingTopic, Topic
from .topics import create_outputs, output_configs, require_uncompacted

log = structlog.get_logger()

_INTERVAL = 3.0


class Survey(NamedTuple):
    """Every topic that the daemon uses, as seen no earlier than `began` (monotonic)."""

    began: float
    topics: dict[str, Topic]


class Faults:
    """Which of the daemon's dealings with Kafka are failing. Logs each change, and few repeats."""

    def __init__(self) -> None:
        self._failing: dict[str, Throttle] = {}
        self.total = 0

    def __contains__(self, dealing: str) -> bool:
        return dealing in self._failing

    def __bool__(self) -> bool:
        return bool(self._failing)

    def failed(self, dealing: str, error: Exception) -> None:
        self.total += 1
        if self._failing.setdefault(dealing, Throttle(30)).due():
            log.error("Kafka is failing; will keep trying", at=dealing, cause=str(error))

    def worked(self, dealing: str) -> None:
        if self._failing.pop(dealing, None):
            log.info("Kafka works again", at=dealing)


class Watcher:
    """Surveys the topics, creates missing outputs again, and commits offsets for lag tools."""

    def __init__(self, cluster: Cluster, settings: Settings, faults: Faults) -> None:
        """Takes the first survey, or raises."""
        self.cluster, self.faults, self._settings = cluster, faults, settings
        self._inputs = settings.kafka.input_topics
        self._outputs = list(output_configs(settings))
        self._config_check, self._commit_log = Throttle(30), Throttle(3600)
        self.cluster_id = cluster.id()
        self._survey = self._take_survey()
        #: What to commit. The source replaces it, whole, as it reads.
        self.offsets: Mapping[Any, int] = {}
        self._committed: Mapping[Any, int] = {}
        self._closed = Event()
        self._thread = in_background(self._watch)

    @property
    def survey(self) -> Survey:
        """The latest. Raises what the thread found that the daemon cannot go on with."""
        if self._thread.done():
            self._thread.result()
        return self._survey

    @property
    def reachable(self) -> bool:
        return "survey" not in self.faults

    def close(self, timeout: float) -> None:
        """Stop, after a last commit if that is quick."""
        self._closed.set()
        try:
            self._thread.exception(timeout)
        except TimeoutError:
            log.warning("stopped without a last commit of offsets; the checkpoint has them")

    def _watch(self) -> None:
        missing = False
        while not self._closed.wait(_INTERVAL):
            try:
                self._survey, missing = self._take_survey(), False
                self.faults.worked("survey")
                self._commit()
            except KafkaFault as error:
                self.faults.failed("survey", error)
            except MissingTopic:
                if missing:  # once may be a broker whose metadata is behind
                    raise
                missing = True
        if self.reachable:
            self._commit()

    def _take_survey(self) -> Survey:
        began = time.monotonic()
        topics = self.cluster.describe([*self._inputs, *self._outputs])
        for name in self._inputs:
            if name not in topics:
                raise MissingTopic(name)
        if self._config_check.due():
            for name in self._inputs:
                require_uncompacted(self.cluster, name)
        if any(name not in topics for name in self._outputs):
            create_outputs(self.cluster, self._settings)
            topics |= {name: self.cluster.topic(name) for name in self._outputs}
        return Survey(began, topics)

    def _commit(self) -> None:
        offsets = self.offsets
        try:
            if offsets != self._committed:
                self.cluster.commit(self._settings.kafka.offsets_group, offsets)
                self._committed = offsets
        except KafkaFault as error:
            # A new cluster has no coordinator at first, and only lag tools need these offsets.
            if isinstance(error, AccessDenied) and self._commit_log.due():
                log.warning("lag tools will not see this daemon", cause=str(error))

"""What the handlers may touch, and the terms on which they share the model with the loop."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from fastapi import HTTPException

from toprecs_stream import Recommender

from ..monitor import Monitor
from ..settings import Settings
from ..stream import Batch

T = TypeVar("T")

#: How long a request waits for a model that is busy with a backlog.
PATIENCE = 10.0
_LOCK_WAIT = 0.05
_LONG_READ = 0.002


class Demo(NamedTuple):
    #: The file that is played, or None for the simulated stream.
    file: str | None
    #: Some users of the stream, for a visitor to look at.
    users: list[str]
    #: Puts a visitor's events into the stream.
    add: Callable[[Batch], None]


class Backend:
    """The server starts before there is a model, so that it can say that one is coming."""

    def __init__(
        self,
        settings: Settings,
        monitor: Monitor,
        demo: Demo | None = None,
        kafka_up: Callable[[], bool] | None = None,
    ) -> None:
        self.settings, self.monitor, self.demo, self.kafka_up = settings, monitor, demo, kafka_up
        self._model: Recommender | None = None
        self._restored = False
        self._turn = asyncio.Lock()

    def attach(self, model: Recommender, *, restored: bool = False) -> None:
        """A `restored` model answers at once, Kafka or not; a new one once it has caught up."""
        self._restored, self._model = restored, model

    async def read(self, question: Callable[[Recommender], T]) -> T:
        """Answer from one state of the model, between two batches.

        The question runs on the server's own thread. A hop to another would cost more than most
        answers do, and while this thread waits for the lock it leaves the GIL to the stream.
        """
        model = self._model
        if model is None or not (self._restored or self.monitor.status.ready):
            raise _unavailable("the model is still loading")
        deadline = time.monotonic() + PATIENCE
        async with self._turn:
            while not model.lock.acquire(timeout=_LOCK_WAIT if time.monotonic() < deadline else 0):
                if time.monotonic() > deadline:
                    raise _unavailable("the model is taking in a backlog")
                await asyncio.sleep(_LOCK_WAIT / 10)  # let through what needs no model
            started = time.perf_counter()
            try:
                answer = question(model)
            finally:
                model.lock.release()
            # The lock is not fair, so costly reads must pause, or they would starve the stream.
            if (took := time.perf_counter() - started) > _LONG_READ:
                await asyncio.sleep(min(took, 1))
        return answer


def _unavailable(cause: str) -> HTTPException:
    return HTTPException(503, f"{cause}; try again shortly", {"Retry-After": "1"})

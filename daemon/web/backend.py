"""What the handlers may touch, and the terms on which they share the model with the loop."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from fastapi import HTTPException

from toprecs_stream import Recommender

from ..monitor import Monitor
from ..settings import Settings
from ..stream import Batch

T = TypeVar("T")

#: How long a request waits for a model that is busy with a backlog.
PATIENCE = 10.0
_LOCK_WAIT = 0.05
#: The longest that the stream waits for readers, besides one question's own time.
_BURST = 0.001


class Demo(NamedTuple):
    #: The file that is played, or None for the simulated stream.
    file: str | None
    #: Some users of the stream, for a visitor to look at.
    users: list[str]
    #: Puts a visitor's events into the stream.
    add: Callable[[Batch], None]


class _Asked(NamedTuple):
    question: Callable[[Recommender], Any]
    answer: asyncio.Future[Any]
    deadline: float

    def settle(self, model: Recommender | None) -> None:
        """Answer from the model or, with none, give up."""
        if self.answer.cancelled():
            return
        try:
            if model is None:
                raise _unavailable("the model is busy")
            self.answer.set_result(self.question(model))
        except Exception as error:
            self.answer.set_exception(error)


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
        self._waiting: deque[_Asked] = deque()
        self._answering: asyncio.Task[None] | None = None

    def attach(self, model: Recommender, *, restored: bool = False) -> None:
        """A `restored` model answers at once, Kafka or not; a new one once it has caught up."""
        self._restored, self._model = restored, model

    async def read(self, question: Callable[[Recommender], T]) -> T:
        """Answer from one state of the model, between two batches."""
        if self._model is None or not (self._restored or self.monitor.status.ready):
            raise _unavailable("the model is still loading")
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append(_Asked(question, answer, time.monotonic() + PATIENCE))
        if self._answering is None or self._answering.done():
            self._answering = asyncio.create_task(self._answer_all(self._model))
        return await answer

    async def _answer_all(self, model: Recommender) -> None:
        """Take the lock for a few questions at a time.

        This runs on the server's own thread. A hop to another would cost more than most answers
        do, and while this thread waits for the lock it leaves the GIL to the stream.
        """
        while self._waiting:
            pause = _LOCK_WAIT / 10  # lets through the requests that need no model
            if model.lock.acquire(timeout=_LOCK_WAIT):
                started = time.monotonic()
                try:
                    while self._waiting and time.monotonic() < started + _BURST:
                        self._waiting.popleft().settle(model)
                finally:
                    model.lock.release()
                # The lock is not fair, so costly reads must pause, or they would starve the stream.
                took = time.monotonic() - started
                pause = min(took, 1) if took > 3 * _BURST else 0
            while self._waiting and self._waiting[0].deadline < time.monotonic():
                self._waiting.popleft().settle(None)
            self.monitor.serving = time.thread_time()
            await asyncio.sleep(pause)


def _unavailable(cause: str) -> HTTPException:
    return HTTPException(503, f"{cause}; try again shortly", {"Retry-After": "1"})

"""Work that must not hold up the loop."""

import gc
import sys
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

T = TypeVar("T")


def in_background(work: Callable[[], T]) -> Future[T]:
    """Start `work`. Unlike an executor's thread, one stuck on a broker does not delay our exit."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, name=getattr(work, "__name__", None), daemon=True).start()
    return future


def tune_the_interpreter() -> None:
    """Call once the model is loaded, just before the loop starts."""
    # A batch makes many short-lived tuples, and each full collection would walk every id.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    # The Kafka clients' threads need the interpreter several times for each round trip.
    sys.setswitchinterval(0.001)

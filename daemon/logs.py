"""Structured logs on standard error: lines to read on a terminal, JSON anywhere else."""

import logging
import sys
import time
from typing import Any

import structlog
from structlog.typing import EventDict

from .errors import printable
from .settings.schema import Log


class Throttle:
    """Lets a repeated line through once in so many seconds."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._next = 0.0

    def due(self) -> bool:
        now = time.monotonic()
        if now < self._next:
            return False
        self._next = now + self._seconds
        return True


def _escape(_logger: Any, _level: str, event: EventDict) -> EventDict:
    return {
        name: printable(value) if isinstance(value, str) and name != "exception" else value
        for name, value in event.items()
    }


def configure(settings: Log) -> None:
    terminal = sys.stderr.isatty()
    renderers: list[Any] = [structlog.processors.JSONRenderer()]
    if settings.format == "text" or (settings.format == "auto" and terminal):
        plain = structlog.dev.plain_traceback  # the other kinds show local variables
        renderers = [
            _escape,
            structlog.dev.ConsoleRenderer(colors=terminal, exception_formatter=plain),
        ]
    stamps: list[Any] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
        structlog.processors.format_exc_info,
    ]
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=stamps,
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *renderers],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    # kafka-python logs every retry as an error, and payloads below INFO. What matters reaches
    # the daemon as an exception, which it reports once, with a remedy.
    debugging = settings.level == "debug"
    logging.getLogger("kafka").setLevel(logging.INFO if debugging else logging.WARNING)
    logging.getLogger("kafka").propagate = debugging
    logging.getLogger("toprecs").setLevel(settings.level.upper())
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            *stamps,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=lambda *_: logging.getLogger("toprecs"),
    )

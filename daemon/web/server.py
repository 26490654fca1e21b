"""Runs the web application on a thread beside the loop."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

import structlog
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ..errors import ToprecsError
from ..settings.schema import Api

log = structlog.get_logger()

MAX_HEAD_BYTES = 1 << 16


class PortTaken(ToprecsError):
    """The API's address cannot be had."""


class _BoundedHttp(HttpToolsProtocol):
    """Uvicorn's quick parser would buffer a request's line and headers without limit."""

    _head_bytes: int | None = None  # of an unfinished head, beyond the piece that began it

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)
        if (self._head_bytes or 0) > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The URL and headers exceed {MAX_HEAD_BYTES} bytes; use POST.")


@contextmanager
def serve(app: ASGIApp, settings: Api) -> Iterator[str]:
    """Serve until the block ends. Gives the dashboard's address."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port or 0), family=family)
    except OSError as error:
        raise PortTaken(
            f"cannot serve the API on {settings.host}:{settings.port}: {error.strerror}; "
            "change api.host or api.port"
        ) from None
    # Connections inherit this. Without it each body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        app,
        http=_BoundedHttp,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",  # or any client could fill the log with bad requests
        access_log=False,  # a URL names a user
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    thread = Thread(target=server.run, args=([listener],), name="api", daemon=True)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
    with listener:
        thread.start()
        log.info("serving the API and the dashboard", url=url)
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join(3)

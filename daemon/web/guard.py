"""Who may ask. Lists are personal data."""

import hmac
import ipaddress
import re

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..errors import ToprecsError
from ..settings.schema import Api

MAX_BODY_BYTES = 1 << 20
_PRIVATE = "/v1/"  # the dashboard's own files and the OpenAPI document hold no data
_SAFETY_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"content-security-policy", b"default-src 'self'; base-uri 'none'; frame-ancestors 'none'"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]
_PORT = re.compile(rb":\d*$")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def token_of(settings: Api) -> str | None:
    """The token. Only a server on loopback may do without."""
    token = settings.token
    if settings.token_file:
        token = settings.token_file.read_text("utf-8-sig", errors="replace").strip()
    if token is not None and not re.fullmatch(r"[!-~]+", token):
        raise ToprecsError(
            "the API's token is empty, or has spaces or characters that are not ASCII; "
            "make one with `openssl rand -hex 32`"
        )
    if token is None and not is_loopback(settings.host):
        raise ToprecsError(
            f"api.host is {settings.host}, where other machines could read users' lists; "
            "set api.token_file or TOPRECS_API_TOKEN, or listen on 127.0.0.1"
        )
    return token


class Guard:
    """ASGI middleware that checks the host, the token and the size of each request."""

    def __init__(self, app: ASGIApp, settings: Api, token: str | None) -> None:
        self._app = app
        self._token = token.encode() if token else None
        names = ("localhost", "127.0.0.1", "::1", settings.host, *settings.allowed_hosts)
        self._hosts = {name.lower().strip("[]").encode() for name in names}
        # A server on the network has names that it cannot know, and a token to guard it.
        self._any_host = not is_loopback(settings.host) and not settings.allowed_hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_SAFETY_HEADERS]
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_safely)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = dict(scope["headers"])
        # A web page can point its own name at 127.0.0.1, and then read whatever answers to it.
        host = _PORT.sub(b"", headers.get(b"host", b"").lower()).strip(b"[]")
        if host not in self._hosts and not self._any_host:
            return _refuse(421, "this server does not answer to that Host; see api.allowed_hosts")
        if self._token and scope["path"].startswith(_PRIVATE):
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), self._token):
                cause = "send the token in the header Authorization: Bearer TOKEN"
                return _refuse(401, cause, {"WWW-Authenticate": "Bearer"})
        if scope["method"] == "POST":
            if headers.get(b"sec-fetch-site", b"same-origin") != b"same-origin":
                return _refuse(403, "another site's page may not post here")
            if b"transfer-encoding" in headers:
                return _refuse(411, "send a Content-Length")
            if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
                return _refuse(413, f"a body may have up to {MAX_BODY_BYTES} bytes")
        return None


def _refuse(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": detail}, status, headers)

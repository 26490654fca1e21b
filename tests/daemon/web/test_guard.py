import asyncio
import socket
from urllib.parse import urlsplit

import pytest
from starlette.responses import Response

from tests.daemon.web.site import Site
from toprecs_daemon.errors import ToprecsError
from toprecs_daemon.settings.schema import Api
from toprecs_daemon.web.guard import MAX_BODY_BYTES, Guard, token_of

TOKEN = "correct-horse"


def test_only_known_names_pass_the_host_check():
    passing = ["localhost:8108", "127.0.0.1", "[::1]:80", "Recs.Example"]
    refused = ["other.example", "localhost.other.example", "127.0.0.1.other.example:8108"]
    with Site("api.allowed_hosts=recs.example") as site:
        for path in ("", "v1/status"):
            got = [site.request(path, headers={"Host": h}).status_code for h in passing + refused]
            assert got == [200] * len(passing) + [421] * len(refused)


def test_with_a_token_every_route_with_data_needs_it():
    with Site(environment={"TOPRECS_API_TOKEN": TOKEN}) as site:
        document = site.request("openapi.json").json()
        assert document["security"] == [{"token": []}]
        for path, methods in document["paths"].items():
            for method in methods:
                for header in (None, "Bearer wrong", TOKEN, "Bearer é"):
                    response = site.request(path[1:], method, headers={"Authorization": header})
                    assert response.status_code == 401
        response = site.request("v1/status", headers={"Authorization": f"Bearer {TOKEN}"})
        assert response.status_code == 200
        assert TOKEN not in response.text + repr(site.settings)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "recs.example"])
def test_any_address_but_loopback_needs_a_token(host, tmp_path):
    with pytest.raises(ToprecsError, match=r"set api\.token_file"):
        token_of(Api(host))
    (tmp_path / "token").write_text(f"{TOKEN}\r\n")
    assert token_of(Api(host, token_file=tmp_path / "token")) == TOKEN
    (tmp_path / "token").write_text("\n")
    with pytest.raises(ToprecsError, match="token is empty"):
        token_of(Api(host, token_file=tmp_path / "token"))


@pytest.mark.parametrize(("allowed", "status"), [((), 200), (("recs.example",), 421)])
def test_on_the_network_any_name_passes_unless_some_are_listed(allowed, status):
    sent = []

    async def send(message):
        sent.append(message)

    headers = [(b"host", b"other.example"), (b"authorization", f"Bearer {TOKEN}".encode())]
    scope = {"type": "http", "method": "GET", "path": "/v1/status", "headers": headers}
    asyncio.run(Guard(Response(), Api("0.0.0.0", allowed_hosts=allowed), TOKEN)(scope, None, send))
    assert sent[0]["status"] == status


def test_posts_from_other_sites_and_of_no_bounded_size_are_refused(site):
    def post(**options):
        return site.request("v1/basket", "POST", **options).status_code

    assert post(json={"item": []}) == 200
    assert post(json={"item": []}, headers={"Sec-Fetch-Site": "cross-site"}) == 403
    assert post(data=iter([b"{}"])) == 411
    assert post(data=b" " * (MAX_BODY_BYTES + 1)) == 413


def test_headers_with_no_end_are_cut_off(site):
    with socket.create_connection(("127.0.0.1", urlsplit(site.url).port)) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nX-Long: ")
        with pytest.raises(ConnectionError):
            connection.sendall(b"x" * (64 << 20))
    assert site.get("status")["ready"]


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(ToprecsError, match=f"API on 127.0.0.1:{port}.*change api.host"):
            Site(f"api.port={port}").serve()

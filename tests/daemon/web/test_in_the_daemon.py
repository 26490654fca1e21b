"""The API, named lists and the catalogue in a real `toprecs run`."""

import re
from contextlib import suppress

import requests

from tests.broker import Broker, free_ports
from tests.daemon.pipeline import Pipeline, entries, table, until
from tests.daemon.web.site import FILMS, client


def test_named_lists_and_the_api_follow_the_stream_and_the_api_outlasts_kafka(
    kafka_available, tmp_path
):
    port = free_ports(1)[0]
    settings = {
        "api.port": port,
        "kafka.timeout": 2,
        "lists.named": {"rural": {"category": "Rural", "k": 1}},
    }

    def get(path):
        with client() as http, suppress(requests.ConnectionError):
            return http.get(f"http://127.0.0.1:{port}/v1/{path}", timeout=30).json()
        return {}

    def served():
        return [entry["item"] for entry in get("recommendations?user=ann").get("items", [])]

    with Broker(tmp_path / "kafka") as broker, Pipeline(broker.address, tmp_path, settings) as run:

        def rural():
            return entries(table(run.read(f"{run.output}-rural"))).get("ann")

        run.send(FILMS)
        run.start().converges()
        assert served() == [item for item, _ in run.lists()["ann"]]
        assert sorted(served()) == ["b", "c", "d", "e"]
        assert rural() == [("d", "similar")]
        assert not re.search(r"\b(ann|Alpha)\b", run.get("/metrics")[1])

        run.send([{"type": "item", "item": "d", "available": False, "timestamp": 200}])
        run.converges()
        until(lambda: rural() == [("e", "popular")])

        broker.kill()
        until(lambda: get("status")["kafka_up"] is False)
        assert served() == ["b", "c", "e"]
        run.stop()
        run.start()
        assert until(served, 200) == ["b", "c", "e"]

"""The API and the dashboard over a running loop, in this process."""

import json
import time
from contextlib import ExitStack
from threading import Event

import requests

from tests.daemon.pipeline import until
from toprecs_daemon import web
from toprecs_daemon.files import RatingsFile
from toprecs_daemon.loop import Loop
from toprecs_daemon.messages import Decoder, Message
from toprecs_daemon.monitor import Monitor
from toprecs_daemon.playback import LatestRecords, Playback
from toprecs_daemon.settings import load_settings
from toprecs_daemon.threads import in_background
from toprecs_stream import Recommender

MARKUP = '<img src=x onerror="window.injected=1"> & <b>Sons</b>'
FILMS = [
    *(
        {"type": "item", "item": item, "title": title, "categories": [category], "timestamp": 1}
        for item, title, category in [
            ("a", "Alpha Moon", "Space"),
            ("b", "Beta Moon", "Space"),
            ("c", MARKUP, "Space"),
            ("d", "Delta Farm", "Rural"),
            ("e", "Echo Farm", "Rural"),
        ]
    ),
    *(
        {"user": user, "item": item, "rating": 5, "timestamp": 100}
        for user, items in {"ann": "a", "bo": "abc", "cy": "abd", "di": "de", "ed": "d"}.items()
        for item in items
    ),
]


def client():
    session = requests.Session()
    session.trust_env = False  # a proxy has no business with loopback
    return session


class Site:
    def __init__(self, *overrides, environment=None, demo=True, restored=False):
        self.settings = load_settings(None, ["api.port=0", *overrides], environment or {})
        self.model = Recommender(**self.settings.model_arguments)
        self.source = Playback(RatingsFile.empty(), endless=True)
        self.sink, self.monitor = LatestRecords("recommendations"), Monitor()
        visitors = web.Demo(None, ["ann"], self.source.add) if demo else None
        self.backend = web.Backend(self.settings, self.monitor, visitors)
        self.backend.attach(self.model, restored=restored)
        self.http = client()
        self._stack = ExitStack()

    def serve(self):
        app = web.create_app(self.backend)
        self.url = self._stack.enter_context(web.serve(app, self.settings.api))
        self._stack.callback(self.http.close)
        return self

    def __enter__(self):
        self.model.warm_up()
        self.serve()
        stop, loop = Event(), Loop(self.model, self.source, self.sink, self.settings, self.monitor)
        self._stack.callback(in_background(lambda: loop.run(stop)).result)
        self._stack.callback(stop.set)
        until(lambda: self.monitor.status.ready)
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._stack.close()

    def batch(self, events):
        values = (e if isinstance(e, bytes) else json.dumps(e).encode() for e in events)
        now = int(time.time() * 1000)
        return Decoder(self.settings).decode(Message(value, now, "test") for value in values)

    def feed(self, events):
        """Pass events through the loop as one batch, and wait until every list is out."""
        batch = self.batch(events)
        expected = self._seen() + len(batch)
        self.source.add(batch)
        until(lambda: self._seen() >= expected and self.monitor.status.idle)
        return self

    def _seen(self):
        status = self.monitor.status
        return sum(status.events.values()) + sum(status.rejected.values())

    def request(self, path, method="GET", **options):
        return self.http.request(method, self.url + path, timeout=60, **options)

    def get(self, path, **parameters):
        response = self.request(f"v1/{path}", params=parameters)
        assert response.status_code == 200, response.text
        return response.json()

"""The alert rules and the Grafana dashboard, on a real Prometheus."""

import json
import math
import re
import shutil
import subprocess
import sys
import urllib.parse
import urllib.request
from contextlib import contextmanager

import yaml

from tests.broker import free_ports
from tests.daemon.pipeline import Pipeline, random_events, until
from tests.deploy.programs import DEPLOY, ROOT, program, run

FOLDER = DEPLOY / "prometheus"
RULES = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"][0]["rules"]
_loopback = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def test_every_alert_passes_a_rule_test():
    run("promtool", "check", "config", FOLDER / "prometheus.yml")
    run("promtool", "test", "rules", FOLDER / "alerts.test.yml")

    tests = yaml.safe_load((FOLDER / "alerts.test.yml").read_text())["tests"]
    fired = {c["alertname"] for t in tests for c in t["alert_rule_test"] if c.get("exp_alerts")}
    assert fired == {rule["alert"] for rule in RULES}


def test_the_operations_page_explains_every_alert():
    for rule in RULES:
        page, _, anchor = rule["annotations"]["runbook"].partition("#")
        sections = (ROOT / page).read_text().split("\n## ")
        (section,) = (text for text in sections if text.lower().startswith(f"{anchor}\n"))
        assert f"`{rule['alert']}`" in section


def queries():
    """Those of the dashboard, and those of the alerts without their thresholds."""
    dashboard = json.loads((DEPLOY / "grafana" / "toprecs.json").read_text())
    for panel in dashboard["panels"]:
        for target in panel["targets"]:
            yield target["expr"].replace("$job", "toprecs").replace("$__rate_interval", "1m")
    for rule in RULES:
        yield re.fullmatch(r"(.*)\s(?:<|>|==) [\d.]+\s*", rule["expr"], re.S)[1]


@contextmanager
def prometheus(folder, port_to_scrape):
    """Yields a function that says whether a query returns numbers."""
    config = yaml.safe_load((FOLDER / "prometheus.yml").read_text())
    config["global"]["scrape_interval"] = "500ms"
    config["scrape_configs"][0]["static_configs"] = [{"targets": [f"127.0.0.1:{port_to_scrape}"]}]
    shutil.copytree(FOLDER, folder)
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_ports(1)[0]}"

    def has_data(query):
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
        try:
            with _loopback.open(url, timeout=10) as response:
                series = json.load(response)["data"]["result"]
        except OSError:
            return False
        return bool(series) and all(math.isfinite(float(one["value"][1])) for one in series)

    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=warn"]
    command = [program("prometheus"), *options, f"--web.listen-address={address}"]
    with subprocess.Popen(command, cwd=folder) as process:
        try:
            yield has_data
        finally:
            process.kill()


def test_every_query_returns_data_from_a_daemon_on_the_feeders_stream(broker, tmp_path):
    with (
        Pipeline(broker.address, tmp_path) as pipeline,
        prometheus(tmp_path / "prometheus", pipeline.settings["metrics.port"]) as has_data,
    ):
        pipeline.start()
        run(
            sys.executable,
            DEPLOY / "compose" / "feeder.py",
            TOPRECS_KAFKA_BOOTSTRAP_SERVERS=broker.address,
            TOPRECS_KAFKA_TOPICS_RATINGS=pipeline.input,
        )
        pipeline.wait("ready")
        seeds = iter(range(10**6))

        def empty():
            pipeline.send(random_events(20, next(seeds), start=1_750_000_000))
            return [query for query in queries() if not has_data(query)]

        until(lambda: not empty(), 60, empty)
        assert not has_data("toprecs_no_such_metric")
        assert pipeline.metric("model_ratings") > 10_000
        assert pipeline.metric("dead_letters_total") is None

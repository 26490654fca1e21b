"""What can be checked of deploy/ with no container engine, cluster or running systemd."""

import json
import re
import shutil

import yaml

from tests.deploy.programs import DEPLOY, ROOT, program, run
from toprecs_daemon.settings import load_settings

DOCKERFILE = (DEPLOY / "docker" / "Dockerfile").read_text()
IMAGE_ENVIRONMENT = dict(re.findall(r"(TOPRECS_\w+)=(\S+)", DOCKERFILE))


def test_the_image_is_built_from_files_that_exist_and_are_not_ignored():
    copied = [line.split()[1:-1] for line in re.findall(r"^COPY [^-].*", DOCKERFILE, re.M)]
    sources = {source for some in copied for source in some}

    assert sources == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M))
    assert all((ROOT / source).exists() for source in sources)


def test_the_entrypoint_keeps_the_volumes_kernels_until_the_image_changes(tmp_path):
    entrypoint = shutil.copy(DEPLOY / "docker" / "entrypoint.sh", tmp_path)
    shipped, cache = tmp_path / "kernels", tmp_path / "cache"
    shipped.mkdir()

    def start(image):
        (shipped / "built").write_text(image)
        return run("sh", entrypoint, "ls", cache, NUMBA_CACHE_DIR=str(cache)).split()

    assert start("first") == ["built"]
    (cache / "other-cpu").touch()
    assert start("first") == ["built", "other-cpu"]
    assert start("second") == ["built"]


def test_the_compose_file_is_valid_stays_on_loopback_and_gives_the_daemon_valid_settings():
    file = DEPLOY / "compose" / "compose.yaml"
    said = run("docker-compose", "-f", file, "config", "--format", "json", TOPRECS_API_TOKEN="t")
    services = json.loads(said)["services"]

    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    mounts = [mount for service in services.values() for mount in service["volumes"]]
    assert all((ROOT / m["source"]).exists() for m in mounts if m["type"] == "bind")
    settings = load_settings(environment=IMAGE_ENVIRONMENT | services["toprecs"]["environment"])
    (address,) = settings.kafka.bootstrap_servers
    assert f"//{address}" in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    scraped = (DEPLOY / "prometheus" / "prometheus.yml").read_text()
    assert f'"toprecs:{settings.metrics.port}"' in scraped and settings.metrics.host == "0.0.0.0"


def test_the_kubernetes_manifests_are_valid_and_agree_with_the_settings_in_them(tmp_path):
    folder = DEPLOY / "kubernetes"
    run("kubernetes-validate", "--strict", *folder.iterdir())

    config = tmp_path / "config.yaml"
    config.write_text(yaml.safe_load((folder / "config.yaml").read_text())["data"][config.name])
    settings = load_settings(config, environment=IMAGE_ENVIRONMENT)
    pod = yaml.safe_load((folder / "statefulset.yaml").read_text())["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    assert ports == {"api": settings.api.port, "metrics": settings.metrics.port}
    assert container["args"][-1] == f"{mounts['config']}/{config.name}"
    assert settings.state.dir.is_relative_to(mounts["state"])
    secrets = settings.api.token_file, settings.kafka.sasl.password_file, settings.kafka.tls.ca_file
    assert {str(path.parent) for path in secrets} == {mounts["secrets"]}


def test_the_systemd_unit_is_valid_and_hardened(tmp_path):
    text = (DEPLOY / "systemd" / "toprecs.service").read_text()
    unit = tmp_path / "toprecs.service"
    unit.write_text(text.replace("/opt/toprecs/bin/toprecs", program("toprecs")))

    assert str(unit) not in run("systemd-analyze", "verify", "--recursive-errors=no", unit)
    run("systemd-analyze", "security", "--offline=true", "--threshold=15", unit)  # 1.5 of 10
    assert load_settings(environment=dict(re.findall(r"=(TOPRECS_\w+)=(\S+)", text))).given

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.broker import Broker, KafkaUnavailable, kafka_jars
from tests.tools import missing_tool

pytest.register_assert_rewrite("tests.engine.reference")

ROOT = Path(__file__).parent.parent

# No deadline: the first example may have to compile a kernel.
UNTIMED = settings(deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow])
settings.register_profile("quick", UNTIMED, derandomize=True, max_examples=50)
settings.register_profile("long", UNTIMED, derandomize=False, max_examples=2000)
settings.load_profile("quick")  # pytest --hypothesis-profile=long takes the other


@pytest.fixture(scope="session")
def kafka_available():
    """For tests that start a `Broker` of their own."""
    try:
        kafka_jars()
    except KafkaUnavailable as error:
        missing_tool(str(error))


@pytest.fixture(scope="session")
def broker(kafka_available, tmp_path_factory):
    """One Kafka for the whole run. Tests name their own topics, and leave it running."""
    with Broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture(scope="session")
def data():
    """The folder of real rating data."""
    folder = Path(os.environ.get("TOPRECS_DATA") or ROOT.parent / "shared" / "data")
    if not folder.is_dir():
        pytest.skip(f"no real data in {folder}: point TOPRECS_DATA at it")
    return folder.resolve()

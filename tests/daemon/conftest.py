import pytest

from tests.daemon.pipeline import Pipeline


@pytest.fixture
def pipeline(broker, tmp_path):
    """An input topic on the shared broker, and a daemon that is not yet started."""
    with Pipeline(broker.address, tmp_path) as made:
        yield made

import pytest

from tests.daemon.web.site import Site


@pytest.fixture
def site():
    """A demo's site with no events yet."""
    with Site() as running:
        yield running

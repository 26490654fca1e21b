"""What a test does when a program that it needs (Java, Chromium, kcat) is not installed."""

import os

import pytest


def missing_tool(reason):
    """Skip, unless TOPRECS_REQUIRE_TOOLS is set, as it is in CI: then fail."""
    if os.environ.get("TOPRECS_REQUIRE_TOOLS"):
        pytest.fail(f"{reason} (and TOPRECS_REQUIRE_TOOLS is set)", pytrace=False)
    pytest.skip(reason)

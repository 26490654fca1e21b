"""The HTTP API and the dashboard. docs/api.md is the reference."""

from .app import create_app
from .backend import Backend, Demo
from .server import PortTaken, serve

__all__ = ["Backend", "Demo", "PortTaken", "create_app", "serve"]

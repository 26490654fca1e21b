"""Settings: what there is (`schema`), and how they are read (`loading`)."""

from .loading import load_settings
from .schema import Settings

__all__ = ["Settings", "load_settings"]

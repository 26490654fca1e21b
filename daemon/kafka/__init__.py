"""Everything that speaks to Kafka."""

from .cluster import Cluster
from .writer import Writer

__all__ = ["Cluster", "Writer"]

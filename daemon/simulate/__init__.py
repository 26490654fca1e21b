"""Seeded, made-up ratings: the demo's stream, and loads of any size for benchmarks."""

from .generator import SHAPES, Shape, Simulated, generate
from .titles import DEMO_SHAPE, made_up_catalogue

__all__ = ["DEMO_SHAPE", "SHAPES", "Shape", "Simulated", "generate", "made_up_catalogue"]

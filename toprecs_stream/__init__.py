"""Item-based collaborative filtering, updated in place. No network, files or clock."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .results import Changes, Contribution, ItemInfo, Neighbor, Rating, Recommendation, Size
from .settings import ModelSettings

if TYPE_CHECKING:
    from .recommender import Recommender
    from .similarity.distribution import Fit
    from .topk.lists import Lists
    from .topk.memory import ListMemory
    from .user_based import UserBasedRecommender

# These import Numba, which a program that only checks settings should not wait for.
_COMPILED = {
    "Fit": ".similarity.distribution",
    "ListMemory": ".topk.memory",
    "Lists": ".topk.lists",
    "Recommender": ".recommender",
    "UserBasedRecommender": ".user_based",
}

__all__ = [
    "Changes",
    "Contribution",
    "Fit",
    "ItemInfo",
    "ListMemory",
    "Lists",
    "ModelSettings",
    "Neighbor",
    "Rating",
    "Recommendation",
    "Recommender",
    "Size",
    "UserBasedRecommender",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _COMPILED:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_COMPILED[name], __name__), name)

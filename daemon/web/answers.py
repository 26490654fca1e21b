"""Each question to the model, and its answer with titles. All of these run under its lock."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from fastapi import HTTPException

from toprecs_stream import ItemInfo, Recommendation, Recommender

from . import schemas

_BINS = 40


def user_list(model: Recommender, asked: schemas.ForUser, k: int) -> schemas.UserList:
    found = model.recommend(asked.user, asked.k or k, explain=asked.explain, **_filters(asked))
    # Only a list with no similar entry can be an unknown user's.
    known = bool(found and found[0].reason == "similar") or model.rating_counts([asked.user])[0] > 0
    return {"user": asked.user, "known": bool(known), "items": _entries(model, found)}


def basket(model: Recommender, asked: schemas.ForBasket, k: int) -> schemas.Entries:
    options = _filters(asked)
    found = model.recommend_basket(asked.item, asked.k or k, explain=asked.explain, **options)
    return {"items": _entries(model, found)}


def popular(model: Recommender, asked: schemas.Filters, k: int) -> schemas.Items:
    found = model.popular(asked.k or k, **_filters(asked))
    return {"items": [_item(_info(model, entry.item)) for entry in found]}


def neighbors(model: Recommender, asked: schemas.ForItem, k: int) -> schemas.Neighbors:
    subject = item(model, asked)
    nearest = model.similar_items(asked.item, asked.k or k, **_filters(asked))
    labels = model.labels([neighbor.item for neighbor in nearest])
    entries: list[schemas.Neighbor] = [
        {"item": id_, "title": title, "categories": categories, "score": score}
        for (id_, score), (title, categories) in zip(nearest, labels, strict=True)
    ]
    return {**subject, "items": entries}


def item(model: Recommender, asked: schemas.AboutItem) -> schemas.Item:
    return _item(_info(model, asked.item))


def search(model: Recommender, asked: schemas.Search) -> schemas.Items:
    by_id = model.item(asked.q)
    found = dict.fromkeys([*([by_id] if by_id else []), *model.search(asked.q, asked.k)])
    return {"items": [_item(info) for info in found][: asked.k]}


def prediction(model: Recommender, asked: schemas.AboutPair) -> schemas.Prediction:
    return {"user": asked.user, "item": asked.item, "rating": model.predict(asked.user, asked.item)}


def ratings(model: Recommender, asked: schemas.RatingsPage) -> schemas.Ratings:
    rated = model.ratings(asked.user)
    shown = rated[asked.offset : asked.offset + asked.limit]
    labels = model.labels([rating.item for rating in shown])
    page: list[schemas.Rating] = [
        {"item": id_, "title": title, "rating": rating, "timestamp": timestamp, "event": event}
        for (id_, rating, timestamp, event), (title, _) in zip(shown, labels, strict=True)
    ]
    return {"user": asked.user, "total": len(rated), "ratings": page}


def similarities(model: Recommender, asked: schemas.Profile) -> schemas.Similarities:
    fit, (counts, edges) = model.distribution(), model.similarity_histogram(_BINS)
    threshold = model.threshold(asked.profile_size)
    expected = fit.pdf((edges[:-1] + edges[1:]) / 2) * np.diff(edges) * fit.count
    return {
        "edges": edges.tolist(),
        "counts": counts.tolist(),
        "fitted": np.nan_to_num(expected).tolist(),
        "distribution": fit.name,
        "parameters": fit.parameters,
        "profile_size": asked.profile_size,
        "threshold": threshold if math.isfinite(threshold) else None,
    }


def _filters(asked: schemas.Filters) -> dict[str, Any]:
    return {"category": asked.category, "allow": asked.allow, "exclude": asked.exclude}


def _entries(model: Recommender, found: list[Recommendation]) -> list[schemas.Entry]:
    labels = model.labels([entry.item for entry in found])
    return [
        {
            "item": id_,
            "title": title,
            "categories": categories,
            "score": score,
            "reason": reason,
            "because": _because(model, because) if because else [],
        }
        for (id_, score, reason, because), (title, categories) in zip(found, labels, strict=True)
    ]


def _because(model: Recommender, parts: Sequence[tuple[str, float]]) -> list[schemas.Because]:
    labels = model.labels([id_ for id_, _ in parts])
    return [
        {"item": id_, "title": title, "score": score}
        for (id_, score), (title, _) in zip(parts, labels, strict=True)
    ]


def _info(model: Recommender, id_: str) -> ItemInfo:
    if (info := model.item(id_)) is None:
        raise HTTPException(404, "there is no such item")
    return info


def _item(info: ItemInfo) -> schemas.Item:
    return {
        "item": info.item,
        "title": info.title,
        "categories": info.categories,
        "available": info.available,
        "ratings": info.ratings,
    }

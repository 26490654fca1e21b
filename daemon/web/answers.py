"""Each question to the model, and its answer with titles. All of these run under its lock."""

import math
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
    return {**subject, "items": [_scored(model, *neighbor) for neighbor in nearest]}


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
    page: list[schemas.Rating] = [
        {**_titled(model, id_), "rating": rating, "timestamp": timestamp, "event": event}
        for id_, rating, timestamp, event in rated[asked.offset : asked.offset + asked.limit]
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
    return [
        {
            **_scored(model, id_, score),
            "reason": reason,
            "because": [{**_titled(model, rated), "score": part} for rated, part in because],
        }
        for id_, score, reason, because in found
    ]


def _info(model: Recommender, id_: str) -> ItemInfo:
    if (info := model.item(id_)) is None:
        raise HTTPException(404, "there is no such item")
    return info


def _titled(model: Recommender, id_: str) -> schemas.Titled:
    return {"item": id_, "title": _info(model, id_).title}


def _scored(model: Recommender, id_: str, score: float) -> schemas.Neighbor:
    info = _info(model, id_)
    return {"item": id_, "title": info.title, "categories": list(info.categories), "score": score}


def _item(info: ItemInfo) -> schemas.Item:
    return {
        "item": info.item,
        "title": info.title,
        "categories": list(info.categories),
        "available": info.available,
        "ratings": info.ratings,
    }

"""On events with no ratings, `cosine` + `sum` must give the scores of LensKit's implicit ItemKNN.

Run it in the peers' environment. It compares every candidate's score, for a sample of users, and
exits with 1 if any differs by more than 1e-5.
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks import datasets, peers, results
from benchmarks.results import Figure
from benchmarks.speed import interactions

TOLERANCE = 1e-5
REAL = ("ml-latest-small", "movietweetings", "online-retail")


def in_64_bits(matrix: Any, user: int, neighbors: int) -> np.ndarray:
    """The same scores by a matrix product, to tell whose rounding a difference is."""
    rated, norms = matrix[user].indices, np.sqrt(matrix.getnnz(axis=0))
    cosines = (matrix[:, rated].T @ matrix).toarray() / np.outer(norms[rated], norms)
    scores = np.sort(cosines, axis=0)[-neighbors:].sum(axis=0)
    scores[rated] = 0
    return scores


def differences(data: datasets.Data, neighbors: int, users: int = 50) -> Iterator[Figure]:
    from lenskit import recommend

    data = replace(data, ratings=None)
    model = data.model(similarity="cosine", scoring="sum", neighbors=neighbors)
    peer, matrix = peers.LensKitKnn(neighbors, "implicit"), interactions(data).matrix()
    peer.fit(interactions(data))
    sample, items = data.typical_users(users).tolist(), matrix.shape[1]
    # A candidate that only one of them scores shows as a difference.
    ours, theirs, plain = np.zeros((3, len(sample), items))
    for n, user in enumerate(sample):
        for entry in model.recommend(user, items):
            ours[n, int(entry.item)] = entry.score
        ranked = recommend(peer.model, user, items)
        theirs[n, ranked.ids()] = ranked.scores()
        plain[n] = in_64_bits(matrix, user, neighbors)
    between, own, lenskits = (
        float(np.abs(a - b).max()) for a, b in ((ours, theirs), (ours, plain), (theirs, plain))
    )
    work = f"N = {neighbors}, greatest difference from"
    yield Figure(f"{work} LensKit", data.name, between, "", target=TOLERANCE)
    yield Figure(f"{work} 64-bit scores", data.name, own, "", "LensKit's", lenskits)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.parity", description=__doc__)
    parser.add_argument("--data", nargs="+", default=REAL, help=datasets.HELP)
    sets = map(datasets.load, parser.parse_args().data)
    figures = [figure for data in sets for n in (3, 20) for figure in differences(data, n)]
    print(results.table(figures))
    sys.exit(any(figure.missed for figure in figures))


if __name__ == "__main__":
    main()

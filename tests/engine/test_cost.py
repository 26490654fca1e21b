"""The cost model of §5.2, against plain sums."""

import math
from fractions import Fraction

import numpy as np
import pytest

from toprecs_stream.topk.cost import best_theta, expected_cost, neighbor_probability

SIZES = [(3, 2), (11, 10), (12, 10), (50, 10), (200, 20), (1000, 2), (10_000, 30), (50_000, 10)]


def plain_q(theta, size, neighbors):
    """Eq. 3, term by term. Logarithms keep the binomials of a large profile finite."""
    return sum(
        np.exp(
            math.log(math.comb(size - 1, above))
            + above * np.log(theta)
            + (size - 1 - above) * np.log1p(-theta)
        )
        for above in range(min(neighbors, size))
    )


def plain_cost(theta, size, neighbors, items=17_000):
    """The three terms of Eq. 4 before the paper simplifies them, over m μ."""
    missed, log_n = plain_q(theta, size, neighbors) * items * size, math.log2(neighbors)
    total = missed * size * log_n + (items - missed) * log_n * size * theta + items * size * theta
    return total / (items * size)


@pytest.mark.parametrize(("size", "theta"), [(10, 1), (50, 0.403), (200, 0.131), (1000, 0.0316)])
def test_theta_for_ten_neighbors(size, theta):
    assert float(f"{best_theta(size, 10):.3g}") == theta


def test_q_is_the_chance_that_fewer_than_n_of_the_others_are_nearer():
    p = Fraction(1, 5)
    assert neighbor_probability(0.2, 4, 2) == pytest.approx((1 - p) ** 3 + 3 * p * (1 - p) ** 2)


@pytest.mark.parametrize(("size", "neighbors"), [*SIZES, (1, 10), (5, 10), (10, 10), (40, 1)])
def test_q_and_the_cost_equal_the_plain_sums(size, neighbors):
    thetas = np.geomspace(1e-6, 0.999, 200)
    q = neighbor_probability(thetas, size, neighbors)
    assert q == pytest.approx(plain_q(thetas, size, neighbors), rel=1e-8)
    cost = expected_cost(thetas, size, neighbors)
    assert cost == pytest.approx(plain_cost(thetas, size, neighbors), rel=1e-8)


@pytest.mark.parametrize(("size", "neighbors"), [*SIZES, (50_000, 500)])
def test_theta_is_where_a_brute_force_search_finds_the_least_cost(size, neighbors):
    thetas = np.geomspace(1e-6, 1 - 1e-9, 30_000)
    costs, theta = plain_cost(thetas, size, neighbors), best_theta(size, neighbors)
    assert theta == pytest.approx(thetas[costs.argmin()], rel=1e-3)
    assert plain_cost(theta, size, neighbors) <= costs.min() * (1 + 1e-9)


@pytest.mark.parametrize(("size", "neighbors"), [(0, 10), (1, 10), (9, 10), (10, 10), (500, 1)])
def test_everything_is_read_where_the_cost_has_no_interior_minimum(size, neighbors):
    assert best_theta(size, neighbors) == 1

"""The cost model that chooses the two-phase threshold (§5.2). Logarithms are to base 2."""

import math
from functools import lru_cache
from typing import Any

from scipy import optimize, special


def neighbor_probability(theta: Any, profile_size: int, neighbors: int) -> Any:
    """Q(θ) of Eq. 3: the chance that an entry at θ is among a candidate's N nearest."""
    return special.bdtr(min(neighbors, profile_size) - 1, profile_size - 1, theta)


def expected_cost(theta: Any, profile_size: int, neighbors: int) -> Any:
    """C(θ) of Eq. 4, without its factor m μ."""
    log_n, missed = math.log2(neighbors), neighbor_probability(theta, profile_size, neighbors)
    return missed * profile_size * log_n * (1 - theta) + theta * (1 + log_n)


def _cost_slope(theta: float, profile_size: int, neighbors: int) -> float:
    """Eq. 6. Eq. 7 is taken in logarithms, since its binomial overflows for a large profile."""
    rest = profile_size - neighbors
    q_slope = -math.exp(
        special.xlogy(neighbors - 1, theta)
        + special.xlog1py(rest - 1, -theta)
        - special.betaln(neighbors, rest)
    )
    log_n, missed = math.log2(neighbors), neighbor_probability(theta, profile_size, neighbors)
    return profile_size * log_n * (q_slope * (1 - theta) - missed) + 1 + log_n


@lru_cache(maxsize=65_536)
def best_theta(profile_size: int, neighbors: int) -> float:
    """Eq. 5. With μ ≤ N or N = 1 the cost has no interior minimum, and every entry is read."""
    if profile_size <= neighbors or neighbors == 1:
        return 1.0
    return optimize.brentq(_cost_slope, 0, 1, (profile_size, neighbors))

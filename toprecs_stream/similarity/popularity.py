"""The most-rated items, as a tournament tree.

Node 1 is the root, node n has children 2n and 2n + 1, and the second half of the array is the
items in order of number. Each node holds the best item below it, or `NOBODY`.
"""

from ..compiled import Array, kernel, routine
from ..storage.names import precedes

NOBODY = -1


@routine
def replay(tree: Array, items: Array, names: Array, item: int) -> None:
    """Replay the matches of an item whose number of raters has changed."""
    node = len(tree) // 2 + item
    tree[node] = item if items[item].raters else NOBODY
    while node > 1:
        node //= 2
        a, b = tree[2 * node], tree[2 * node + 1]
        if a == NOBODY or b == NOBODY:
            tree[node] = max(a, b)
        else:
            first = precedes(names, float(items[a].raters), a, float(items[b].raters), b)
            tree[node] = a if first else b


@kernel
def replay_all(tree: Array, items: Array, names: Array) -> None:
    for item in range(len(items)):
        if items[item].raters:
            replay(tree, items, names, item)

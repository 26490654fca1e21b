"""The intermediate layer: pair statistics, similarities, neighbour lists, distribution."""

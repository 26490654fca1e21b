"""The containers that the kernels work in: growable rows, hash tables and rankings."""

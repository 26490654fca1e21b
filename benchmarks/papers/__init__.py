"""Both papers' experiments. docs/papers.md discusses the results."""

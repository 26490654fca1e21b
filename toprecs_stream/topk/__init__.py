"""The application layer: the top-k algorithms. They only read the layers below."""

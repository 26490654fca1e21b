"""The one exception that reaches the user as a line of text instead of a traceback."""


class ToprecsError(Exception):
    """A fault that the operator can mend. Its message names the input, the cause and the remedy."""


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)

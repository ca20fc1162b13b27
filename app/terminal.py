"""Users' text on a terminal."""


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that none of them acts on the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)

"""Users' text on a terminal."""

import io
import sys


def write_utf8() -> None:
    """Formulas and names hold letters that a legacy encoding of standard output can't carry."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that none of them acts on the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def one_line(text: str) -> str:
    """The same with its line breaks spelled out too, so that it can't pass for further output."""
    return printable(text).replace("\n", "\\n")

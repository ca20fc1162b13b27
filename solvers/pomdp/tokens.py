"""The words of a model file, and errors that point at one of them."""

import itertools
import re
from pathlib import Path

NAME = re.compile(r"[^\W\d_][\w-]*")
INTEGER = re.compile(r"[0-9]+")
NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
HEADERS = ("discount", "values", "states", "actions", "observations")
KEYWORDS = frozenset(
    (*HEADERS, "start", "include", "exclude", "T", "O", "R", "uniform", "identity", "reset", "reward", "cost")
)
END = ""
MOST_BYTES = 2**29


class FormatError(ValueError):
    """A model file that can't be read: its `path`, the `line` (from 1) and the `cause`."""

    def __init__(self, path: str, line: int, cause: str) -> None:
        super().__init__(path, line, cause)
        self.path, self.line, self.cause = path, line, cause

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}: {self.cause}"


class Tokens:
    """A file's words, then END; `at` is the position of the next to be read. Lines matter only to errors."""

    def __init__(self, path: Path) -> None:
        self.path = str(path)
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MOST_BYTES + 1)
        if len(text) > MOST_BYTES:
            raise FormatError(self.path, 1, f"the file is larger than the limit of {MOST_BYTES >> 20} MB.")
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise FormatError(self.path, line, "this is not plain text; save the file as UTF-8.")
        self._text = re.sub("#.*", "", text).replace(":", " : ").replace("*", " * ")
        self.words = [*self._text.split(), END, END, END]
        self.at = 0

    def peek(self, ahead: int = 0) -> str:
        """A word that has not been read yet."""
        return self.words[self.at + ahead]

    def take(self, word: str) -> bool:
        """Read the next word if it is this one, in any letter case."""
        found = self.words[self.at].lower() == word
        self.at += found
        return found

    def colon(self) -> None:
        """Read a colon."""
        if not self.take(":"):
            after = shown(self.peek(-1))
            raise self.error(f"expected ':' after {after}, found {shown(self.peek())}.", self.at - 1)

    def at_statement(self) -> bool:
        """Whether a header, a start belief, an entry or the end of the file comes next."""
        word, second = self.peek(), self.peek(1).lower()
        if word.lower() == "start" and second in ("include", "exclude") and self.peek(2) == ":":
            return True
        return word == END or second == ":"

    def rest_of_statement(self) -> range:
        """Read up to the next statement, and return the positions passed."""
        first = self.at
        while not self.at_statement():
            self.at += 1
        return range(first, self.at)

    def error(self, cause: str, position: int | None = None) -> FormatError:
        """The error for the word at `position`, by default the next one."""
        position = self.at if position is None else position
        lines = self._text.rstrip().split("\n")
        passed = itertools.accumulate(len(line.split()) for line in lines)
        line = next((number for number, words in enumerate(passed, 1) if words > position), len(lines))
        return FormatError(self.path, line, cause)


def shown(word: str) -> str:
    """A word as a message quotes it."""
    if word == END:
        return "the end of the file"
    hint = " (save the file as UTF-8)" if "\N{REPLACEMENT CHARACTER}" in word else ""
    return repr(word if len(word) <= 40 else word[:40] + "...") + hint

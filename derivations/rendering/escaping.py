"""Text that stays text in LaTeX and in Markdown."""

import re
import unicodedata

from sympy.printing.latex import translate

LATEX = {c: "\\" + c for c in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "`": "{}`",
    '"': "''",
}
MATH = {c: "\\" + c for c in "#$%&_{}"} | {
    "\\": r"\backslash",
    "^": r"{}^\wedge",
    "~": r"{\sim}",
    "<": r"{\lt}",
    ">": r"{\gt}",
    "`": "{}'",
}
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
SIGNS = {
    "\u2264": r"$\le$",
    "\u2265": r"$\ge$",
    "\u2013": "--",
    "\u2014": "---",
    "\u2018": "`",
    "\u2019": "'",
    "\u201c": "``",
    "\u201d": "''",
    "\u00df": r"\ss{}",
    "\u00f8": r"\o{}",
}


def greek_name(character: str) -> str | None:
    """SymPy's name for a Greek letter, such as "theta" or "Delta"."""
    match = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(character, ""))
    if not match:
        return None
    name = match[2].lower().replace("lamda", "lambda")
    return name if match[1] == "SMALL" else name.capitalize()


def latex_text(text: str) -> str:
    """For any TeX engine and its default fonts. A character that they lack is shown by its code point."""
    return "".join(map(_latex_character, unicodedata.normalize("NFC", " ".join(text.split()))))


def markdown_text(text: str) -> str:
    """On one line, with nothing that would open emphasis, code, mathematics, a link, a tag or a cell."""
    return re.sub(r"[\\`*_\[\]<>|$&#~]", r"\\\g<0>", " ".join(text.split()))


def browser_text(text: str) -> str:
    """For \\text{...} in MathJax and KaTeX, which read it differently: a sign steps out into mathematics."""
    return "".join(f"}}{MATH[c]}\\text{{" if c in MATH else c for c in " ".join(text.split()))


def _latex_character(character: str) -> str:
    if character.isascii() and character.isprintable():
        return LATEX.get(character, character)
    if name := greek_name(character):
        return f"${translate(name)}$"
    parts = unicodedata.normalize("NFD", character)
    letter, marks = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and marks in ACCENTS:
        return f"\\{ACCENTS[marks]}{{{letter}}}"
    return SIGNS.get(character, f"(U+{ord(character):04X})")

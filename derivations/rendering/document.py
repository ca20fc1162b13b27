"""A report is a list of blocks, which can be written as text, Markdown or LaTeX."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from bellproof.derivations.prover.result import Step
from bellproof.derivations.rendering import formulas
from bellproof.derivations.rendering.escaping import browser_text, latex_text, markdown_text

WIDTH = 106
GLUE = "\N{NO-BREAK SPACE}"
PREAMBLE = r"""\documentclass{article}
\usepackage{amsmath,amssymb,graphicx,longtable}
\addtolength{\textwidth}{4cm}\addtolength{\hoffset}{-2cm}
\addtolength{\textheight}{4cm}\addtolength{\voffset}{-2cm}
\setlength{\lineskip}{4pt}\setlength{\parindent}{0pt}\setlength{\parskip}{5pt}\raggedright
\newsavebox{\formula}
\newcommand{\fit}[1]{\sbox{\formula}{#1}%
  \ifdim\wd\formula>\linewidth\resizebox{\linewidth}{!}{\usebox{\formula}}\else\usebox{\formula}\fi}
\newcommand{\reason}[1]{\penalty0\hbox{}\nobreak\qquad\fit{\small\itshape #1}}
\begin{document}
"""


@dataclass(frozen=True)
class Heading:
    """Level 1 is the document's title."""

    level: int
    text: str


@dataclass(frozen=True)
class Paragraph:
    """An emphasised label, then words (strings) and formulas (anything else) in a row."""

    label: str
    parts: Sequence[Any] = ()


@dataclass(frozen=True)
class Derivation:
    """Lines of mathematics, each with its relation to the one before and its reason."""

    steps: Sequence[Step]


@dataclass(frozen=True)
class Table:
    """Rows of words; the first is the header."""

    rows: Sequence[Sequence[str]]


Block = Heading | Paragraph | Derivation | Table


def to_text(blocks: Iterable[Block]) -> str:
    """For a terminal."""
    lines: list[str] = []
    for block in blocks:
        match block:
            case Heading(level, text):
                lines += ["", text, *(["=-"[level > 2] * min(len(text), WIDTH)] if level < 4 else [])]
            case Paragraph(label, parts):
                lines += _wrapped(f"{label} {_inline(parts, str, _unbroken)}".strip())
            case Derivation(steps):
                lines += _text_lines(steps)
            case Table(rows):
                widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
                lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join(lines).strip("\n")


def to_markdown(blocks: Iterable[Block]) -> str:
    """With mathematics between dollar signs, as GitHub and Jupyter read it."""
    chunks = []
    for block in blocks:
        match block:
            case Heading(level, text):
                chunks.append(f"{'#' * level} {markdown_text(text)}")
            case Paragraph(label, parts):
                words = _inline(parts, markdown_text, lambda part: f"${formulas.latex(part).strip()}$")
                chunks.append(f"**{markdown_text(label)}** {words}".strip() if label else words)
            case Derivation(steps):
                chunks.append(f"$$\n{_aligned(steps, browser_text)}\n$$")
            case Table((header, *rows)):
                cells = [
                    map(markdown_text, header),
                    ["---"] * len(header),
                    *(map(markdown_text, r) for r in rows),
                ]
                chunks.append("\n".join(f"| {' | '.join(row)} |" for row in cells))
    return "\n\n".join(chunks)


def to_latex(blocks: Iterable[Block]) -> str:
    """A whole document. A formula too wide for the page is scaled down."""
    chunks = []
    for block in blocks:
        match block:
            case Heading(level, text):
                command = ("section", "section", "subsection", "subsubsection")[level - 1]
                chunks.append(f"\\{command}*{{{latex_text(text)}}}")
            case Paragraph(label, parts):
                words = _inline(parts, latex_text, lambda part: rf"\fit{{${formulas.latex(part)}$}}")
                chunks.append(rf"\textbf{{{latex_text(label)}}} {words}" if label else words)
            case Derivation(steps):
                chunks += _latex_lines(steps)
            case Table((header, *rows)):
                columns = "l" * (len(header) - 1) + r"p{0.45\linewidth}"
                first, *rest = (" & ".join(map(latex_text, row)) + r" \\\relax" for row in (header, *rows))
                body = "\n".join([first.removesuffix(r"\relax") + r" \hline", *rest]).removesuffix(
                    r" \\\relax"
                )
                chunks.append(f"\\begin{{longtable}}{{{columns}}}\n{body}\n\\end{{longtable}}")
    return PREAMBLE + "\n\n".join(chunks) + "\n\\end{document}"


def to_fragment(blocks: Iterable[Block]) -> str:
    """Paragraphs and derivations as LaTeX to paste into a document."""
    chunks = []
    for block in blocks:
        match block:
            case Paragraph(label, parts):
                chunks.append(_inline([label, *parts], latex_text, lambda part: f"${formulas.latex(part)}$"))
            case Derivation(steps):
                chunks.append(f"\\[\n{_aligned(steps, latex_text)}\n\\]")
    return "\n\n".join(chunks)


def to_formula(blocks: Iterable[Block]) -> str:
    """Paragraphs and derivations as one formula, for a front end that shows only mathematics."""
    rows = []
    for block in blocks:
        match block:
            case Paragraph(label, parts):
                rows.append(
                    _inline([label, *parts], lambda x: rf"\text{{ {browser_text(x)} }}", formulas.latex)
                )
            case Derivation(steps):
                rows.append(_aligned(steps, browser_text))
    return "$$\\begin{array}{l}\n" + " \\\\\n".join(rows) + "\n\\end{array}$$"


def _aligned(steps: Sequence[Step], escape: Callable[[str], str]) -> str:
    """The lines as one `aligned` environment, for mathematics mode."""
    rows = [
        rf"& {_sign(step)} {formulas.latex(step.expression)}"
        + (rf" && \text{{{escape(step.reason)}}}" if step.reason else "")
        for step in steps
    ]
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def _sign(step: Step) -> str:
    return formulas.RELATIONS[step.relation][1] or r"\phantom{=}\;"


def _inline(parts: Sequence[Any], words: Callable[[str], str], formula: Callable[[Any], str]) -> str:
    written = [words(part).strip() if isinstance(part, str) else formula(part) for part in parts]
    return "".join(x if x[:1] in ",.;:" else f" {x}" for x in written).strip()


def _unbroken(formula: Any) -> str:
    line = formulas.text(formula)
    return line.replace(" ", GLUE) if len(line) < WIDTH // 2 else line


def _wrapped(paragraph: str) -> list[str]:
    lines = textwrap.wrap(
        paragraph, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return [line.replace(GLUE, " ") for line in lines]


def _latex_lines(steps: Sequence[Step]) -> Iterable[str]:
    for step in steps:
        reason = rf"\reason{{{latex_text(step.reason)}}}" if step.reason else ""
        yield rf"\fit{{$\displaystyle\quad {_sign(step)} {formulas.latex(step.expression)}$}}{reason}"


def _text_lines(steps: Sequence[Step]) -> Iterable[str]:
    lines = [
        f"  {formulas.RELATIONS[step.relation][0] or ' '} {formulas.text(step.expression)}" for step in steps
    ]
    pairs = [(line, step.reason and f"[{step.reason}]") for line, step in zip(lines, steps, strict=True)]
    column = 3 + max(
        (len(line) for line, reason in pairs if reason and len(line + reason) + 3 <= WIDTH), default=0
    )
    for line, reason in pairs:
        room = WIDTH - len(reason)
        if reason and len(line) + 3 > room:
            yield from (line, " " * 8 + reason)
        else:
            yield (line.ljust(min(column, room)) + reason).rstrip()

"""Text, Markdown, LaTeX and notebooks."""

import contextlib
import random
import shutil
import subprocess

import pytest
from sympy import (
    Derivative,
    Function,
    IndexedBase,
    KroneckerDelta,
    Matrix,
    MatrixSymbol,
    Product,
    Rational,
    Sum,
    Symbol,
    Trace,
    exp,
    parse_expr,
    symbols,
    zeros,
)

from bellproof.derivations import Maximum, evaluate, prove
from bellproof.derivations.rendering import formulas
from bellproof.derivations.rendering.escaping import browser_text, latex_text, markdown_text
from bellproof.report import documents

n = symbols("n", integer=True, positive=True)
i, j = symbols("i j", integer=True)
a, b = symbols("a b", real=True)
theta, P = IndexedBase("theta"), IndexedBase("P")
A, B = MatrixSymbol("A", n, n), MatrixSymbol("B", n, n)
total = Sum(theta[i], (i, 1, n))
needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
AWKWARD = r"50% of $x_1 & {y} \input{absent} #1 ^~ <b> [a](b) | é θ 中"


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        (1 - theta[i + 1], "1 - θ[i+1]"),
        (total**2 / n, "(Σ_{i=1..n}(θ[i]))^2/n"),
        (a / (b * total), "a/(b·Σ_{i=1..n}(θ[i]))"),
        (-Rational(2, 3) * a * (a - b), "-2·a·(a - b)/3"),
        (Sum(P[i, j], (j, 1, i), (i, 1, n)), "Σ_{i=1..n} Σ_{j=1..i}(P[i,j])"),
        (Product(1 - theta[i], (i, 1, n)), "Π_{i=1..n}(1 - θ[i])"),
        (Derivative(exp(theta[i]), theta[j]) * a, "a·∂/∂θ[j](exp(θ[i]))"),
        (Maximum(theta[i], (i, 1, n)) - KroneckerDelta(i, j), "max_{i=1..n}(θ[i]) - δ(i,j)"),
        (Trace((A + B).inv() * A.T), "tr((A + B)⁻¹·Aᵀ)"),
        (A - a * B * A, "A - a·B·A"),
        (A - B * (A - B), "A - B·(A - B)"),
        (Symbol("mu^*") * a <= Symbol("lambda"), "a·μ* ≤ λ"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_text(expression, text):
    assert formulas.text(expression) == text


@pytest.mark.parametrize("matrices", [False, True])
def test_text_reads_back_as_the_same_value(matrices):
    draw = random.Random(0)
    X, Y = MatrixSymbol("X", 2, 2), MatrixSymbol("Y", 2, 2)
    values = {
        a: Rational(7, 3),
        b: Rational(-11, 5),
        X: Matrix([[2, 7], [3, 13]]),
        Y: Matrix([[5, -1], [17, 4]]),
    }
    numbers = [a, b, a - b, -b, Rational(-2, 3), Rational(3)]

    def formula(depth):
        if not depth:
            return draw.choice([X, Y, X.T] if matrices else numbers)
        one, other = formula(depth - 1), formula(draw.randrange(depth))
        forms = [
            lambda: one + other,
            lambda: one - other,
            lambda: one * other,
            lambda: one**-1,
            lambda: one**2,
        ]
        return draw.choice([*forms, lambda: draw.choice(numbers) * one])()

    names = {str(symbol): value for symbol, value in values.items()}
    read = 0
    for _ in range(60):
        with contextlib.suppress(ValueError):  # a division by zero
            expression = formula(3)
            expected = evaluate(expression, values)
            source = formulas.text(expression).translate({ord("·"): "*", ord("^"): "**", ord("ᵀ"): ".T"})
            if expected != zeros(2) and "I" not in source and "oo" not in source:
                assert parse_expr(source.replace("⁻¹", ".inv()"), names) == expected, source
                read += 1
    assert read > 40


def test_signs_and_brackets_of_matrices():
    assert formulas.latex(A - a * B * (A - B).inv()) == r"A - a B \left(A - B\right)^{-1}"
    assert formulas.latex((a + b) * A * (A + B)) == r"\left(a + b\right) A \left(A + B\right)"
    assert formulas.text(A + (b - a) * B) in ("A + (b - a)·B", "A - (a - b)·B")


def test_indices_are_subscripts():
    assert formulas.latex(P[i, j + 1]) == "P_{i,j + 1}"
    assert r"\partial {\theta_{j}}" in formulas.latex(Derivative(total, theta[j]))
    assert formulas.latex(Maximum(theta[i], (i, 1, n)) ** 2).startswith(r"\left(\max")
    assert formulas.latex(Symbol("θ_1")) == r"\theta_{1}"


@pytest.mark.parametrize(
    "kind", [Symbol, lambda s: IndexedBase(s)[i], lambda s: MatrixSymbol(s, n, n), lambda s: Function(s)(a)]
)
def test_a_name_is_never_latex_source(kind):
    assert r"\input" not in formulas.latex(kind(r"\input{absent}"))


def test_escaping():
    assert browser_text("a_b <") == r"a}\_\text{b }{\lt}\text{"
    assert latex_text("5% & é θ") == r"5\% \& \'{e} $\theta$"
    assert markdown_text("a_b *c*\n<i> $1 | [x](y)") == r"a\_b \*c\* \<i\> \$1 \| \[x\](y)"


def test_a_result_renders_in_every_form():
    proved, refuted = prove(Sum(theta[i] + 1, (i, 1, n)), total + n), prove(total, n * theta[1])
    assert str(proved).startswith("Proved:")
    assert "Counterexample: at n = 2" in str(refuted)
    assert "n = 2" in str(refuted.counterexample)
    for shown in (proved, proved.steps, refuted):
        assert "Σ_{" in shown.to_text()
        for markup in (shown.to_markdown(), shown.to_latex(), shown._repr_markdown_(), shown._repr_latex_()):
            assert r"\sum_{" in markup
            assert "[i]" not in markup


def compiles(source, folder):
    (folder / "report.tex").write_text(source, "ascii")
    run = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "report.tex"]
    done = subprocess.run(run, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]


@pytest.mark.slow
@needs_tex
def test_the_whole_course_compiles(course, tmp_path):
    compiles(documents.report(course, "latex"), tmp_path)


@needs_tex
def test_awkward_text_compiles(command, write, tmp_path):
    source = f"""
        s = {AWKWARD!r}
        y = Symbol(s) + IndexedBase(s + "1")[1] ** 2 + Symbol("x_1^2") ** 3 + Symbol("a^b^c")
        y += Symbol("x'") + IndexedBase("m^*")[1] ** 2
        Claim("under_score", s, y, equals(y + 1, s), near_misses=[NearMiss(s, equals(2 * y))])
    """
    status, out, _ = command(write(source, "100%_#claims.py"), "--format", "latex")
    assert status == 1
    compiles(out, tmp_path)


@needs_tex
def test_a_result_pastes_into_a_document(tmp_path):
    results = prove(total / a, Sum(theta[i] / a, (i, 1, n))), prove(A * B, B * A)
    body = "\n\n".join(result.to_latex() for result in results)
    compiles(
        rf"\documentclass{{article}}\usepackage{{amsmath,amssymb}}\begin{{document}}{body}\end{{document}}",
        tmp_path,
    )

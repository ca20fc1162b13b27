"""One formula as a line of text or of LaTeX."""

import functools
import re
from collections.abc import Mapping
from typing import Any

import sympy as sp
from sympy.core.relational import Relational
from sympy.printing.latex import LatexPrinter
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.pretty.pretty_symbology import greek_unicode
from sympy.printing.str import StrPrinter

from bellproof.derivations.prover.notation import BINDERS, Extremum
from bellproof.derivations.rendering.escaping import greek_name, latex_text

RELATIONS = {
    "": ("", ""),
    "=": ("=", "="),
    "==": ("=", "="),
    "!=": ("≠", r"\ne"),
    "<": ("<", "<"),
    "<=": ("≤", r"\le"),
    ">": (">", ">"),
    ">=": ("≥", r"\ge"),
    "⪰": ("⪰", r"\succeq"),
    "≻": ("≻", r"\succ"),
    "~": ("~", r"\sim"),
}
"""Each relation in text and in LaTeX."""
PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*(?:[_^][A-Za-z0-9*]+)*", re.ASCII)
OPERATORS = (*BINDERS, sp.Derivative)
STAR = "\N{ASTERISK OPERATOR}"


def text(expression: Any) -> str:
    """The formula on one line, with Greek letters and sums as a reader expects them."""
    line = _Text({"order": "none"}).doprint(sp.sympify(expression))
    return line.replace("**", "^").replace("*", "\N{MIDDLE DOT}").replace(STAR, "*")


def latex(expression: Any) -> str:
    """The formula for mathematics mode, with indices as subscripts."""
    return _Latex().doprint(sp.sympify(expression))


def abbreviated(node: Any, notation: Mapping[sp.Basic, sp.Basic]) -> Any:
    """The formula with short names in place of what they stand for. Earlier names are tried first."""
    if not notation or not isinstance(node, sp.Basic) or not node.args or isinstance(node, sp.Indexed):
        return node
    for short, long in _spellings(tuple(notation.items())):
        if node == long:
            return short
        if (shorter := _replace_run(node, long, short)) is not None:
            return abbreviated(shorter, notation)
    parts = [abbreviated(part, notation) for part in node.args]
    if parts == list(node.args):
        return node
    return node.func(*parts, evaluate=False) if isinstance(node, Relational) else node.func(*parts)


@functools.lru_cache(maxsize=64)
def _spellings(notation: tuple[tuple[Any, Any], ...]) -> list[tuple[Any, Any]]:
    """Each name, and the forms that SymPy multiplies out: a matrix's transpose, and a sum's negative."""
    pairs = []
    for name, full in notation:
        pairs.append((name, full))
        if full.is_Matrix or full.is_Add:
            pairs.append((name.T, full.T) if full.is_Matrix else (-name, -full))
    return pairs


def _replace_run(node: sp.Basic, long: sp.Basic, short: sp.Basic) -> sp.Basic | None:
    """A product with some of its factors, or a sum with some of its terms, under one name."""
    if type(node) is not type(long) or not (node.is_Mul or node.is_Add):
        return None
    parts, width = node.args, len(long.args)
    if isinstance(node, sp.MatMul):
        for at in range(len(parts) - width + 1):
            if parts[at : at + width] == long.args:
                return sp.MatMul(*parts[:at], short, *parts[at + width :])
    elif set(long.args) < set(parts) and len(set(parts)) == len(parts):
        return node.func(short, *(part for part in parts if part not in long.args))
    return None


def _operations(term: sp.Expr) -> int:
    return len(term.args) if term.is_Matrix and term.is_Mul else 0 if term.is_Matrix else sp.count_ops(term)


def _is_negative(term: sp.Expr) -> bool:
    if isinstance(term, sp.MatMul):  # SymPy's own test negates the whole product, which is slow
        return _is_negative(term.as_coeff_matrices()[0])
    return not term.is_Matrix and term.could_extract_minus_sign()


class _Shared:
    """Terms with a plus come first, and short ones before long ones. A minus leads its product."""

    times: str
    _print: Any
    parenthesize: Any

    def _print_MatAdd(self, expr: sp.MatAdd) -> str:
        first, *rest = map(self._print, self._as_ordered_terms(expr))
        return first + "".join(f" - {term[1:]}" if term[0] == "-" else f" + {term}" for term in rest)

    def _print_MatMul(self, expr: sp.MatMul) -> str:
        number, matrices = expr.as_coeff_matrices()
        size = -number if _is_negative(expr) else number
        factors = (
            self._print(x)
            if isinstance(x, sp.Inverse | sp.Transpose)
            else self.parenthesize(x, PRECEDENCE["Mul"])
            for x in [size] * (size != 1) + matrices
        )
        return "-" * _is_negative(expr) + self.times.join(factors)

    def _as_ordered_terms(self, expr: sp.Expr, order: Any = None) -> list[sp.Expr]:
        terms = expr.args if expr.is_Matrix else expr.as_ordered_terms()
        return sorted(terms, key=lambda term: (_is_negative(term), _operations(term) > 2))


class _Text(_Shared, StrPrinter):
    times = "*"

    def parenthesize(self, item: Any, level: int, strict: bool = False) -> str:
        if isinstance(item, OPERATORS):
            return f"({self._print(item)})" if level >= PRECEDENCE["Pow"] else self._print(item)
        if isinstance(item, sp.Inverse | sp.Transpose):
            return self._print(item)
        return super().parenthesize(item, level, strict)

    def _print_Mul(self, expr: sp.Mul) -> str:
        """Brackets come after plain factors, and sums and derivatives last."""
        ordered = sorted(
            expr.args, key=lambda x: (not x.is_Number, x.has(*OPERATORS), x.is_Add, x.sort_key())
        )
        return super()._print_Mul(sp.Mul._from_args(ordered) if expr.is_commutative else expr)

    def _name(self, name: str) -> str:
        head, tail = re.fullmatch(r"([A-Za-z]*)(.*)", name, re.DOTALL).groups()  # type: ignore[union-attr]
        return greek_unicode.get(head.replace("lambda", "lamda"), head) + re.sub(r"\^?\*", STAR, tail)

    def _print_Symbol(self, expr: Any) -> str:
        return self._name(expr.name)

    _print_MatrixSymbol = _print_Dummy = _print_Symbol

    def _print(self, expr: Any, **options: Any) -> str:
        if isinstance(expr, sp.Indexed):
            return f"{self._print(expr.base.label)}[{','.join(self._index(i) for i in expr.indices)}]"
        return super()._print(expr, **options)

    def _index(self, expr: sp.Basic) -> str:
        return self._print(expr).replace(" ", "")

    def _over(self, sign: str, body: sp.Basic, limits: Any) -> str:
        signs = (
            f"{sign}_{{{self._index(i)}={self._index(a)}..{self._index(b)}}}" for i, a, b in limits[::-1]
        )
        return f"{' '.join(signs)}({self._print(body)})"

    def _print_Sum(self, expr: sp.Sum) -> str:
        return self._over("Σ", expr.args[0], expr.args[1:])

    def _print_Product(self, expr: sp.Product) -> str:
        return self._over("Π", expr.args[0], expr.args[1:])

    def _print_Extremum(self, expr: Any) -> str:
        return self._over(expr.word, expr.args[0], expr.args[1:])

    def _print_Expectation(self, expr: Any) -> str:
        noises = ",".join(self._print(noise.args[0]) for noise in expr.args[1:])
        return f"E_{{{noises}}}[{self._print(expr.args[0])}]"

    def _print_Derivative(self, expr: sp.Derivative) -> str:
        signs = (f"∂/∂{self._print(v)}" + ("" if n == 1 else f"^{n}") for v, n in expr.variable_count)
        return f"{' '.join(signs)}({self._print(expr.expr)})"

    def _print_Function(self, expr: Any) -> str:
        return f"{self._name(expr.func.__name__)}({self.stringify(expr.args, ', ')})"

    def _print_KroneckerDelta(self, expr: sp.KroneckerDelta) -> str:
        return f"δ({self._index(expr.args[0])},{self._index(expr.args[1])})"

    def _print_Abs(self, expr: sp.Abs) -> str:
        return f"|{self._print(expr.args[0])}|"

    def _print_Exp1(self, expr: Any) -> str:
        return "exp(1)"

    def _print_Pi(self, expr: Any) -> str:
        return "π"

    def _print_Trace(self, expr: sp.Trace) -> str:
        return f"tr({self._print(expr.arg)})"

    def _print_Determinant(self, expr: sp.Determinant) -> str:
        return f"det({self._print(expr.arg)})"

    def _print_Transpose(self, expr: sp.Transpose) -> str:
        return self.parenthesize(expr.arg, PRECEDENCE["Pow"]) + "ᵀ"

    def _print_Inverse(self, expr: sp.Inverse) -> str:
        return self.parenthesize(expr.arg, PRECEDENCE["Pow"]) + "⁻¹"

    def _print_MatrixBase(self, expr: sp.MatrixBase) -> str:
        return f"[{'; '.join(self.stringify(row, ', ') for row in expr.tolist())}]"

    def _print_Relational(self, expr: Relational) -> str:
        return f"{self._print(expr.lhs)} {RELATIONS[expr.rel_op][0]} {self._print(expr.rhs)}"

    def _print_PositiveSemidefinite(self, expr: Any) -> str:
        return self._print(expr.args[0]) + (" ≻ 0" if expr.strict else " ⪰ 0")


class _Latex(_Shared, LatexPrinter):
    times = " "

    def _deal_with_super_sub(self, string: str, style: str = "plain") -> str:
        """SymPy passes a name on as LaTeX source, so only a plain one may go to it."""
        name = (greek_name(string[0]) or string[0]) + string[1:] if string else string
        if PLAIN_NAME.fullmatch(name):
            return super()._deal_with_super_sub(name, style).replace("*", r"\ast ")
        return rf"\text{{{latex_text(string)}}}"

    def parenthesize(self, item: Any, level: int, is_neg: bool = False, strict: bool = False) -> str:
        if isinstance(item, Extremum) and level >= PRECEDENCE["Pow"]:
            return rf"\left({self._print(item)}\right)"
        return super().parenthesize(item, level, is_neg, strict)

    def _print_Indexed(self, expr: sp.Indexed) -> str:
        base = self._print(expr.base.label)
        indices = ",".join(map(self._print, expr.indices))
        return (f"{{{base}}}" if "_" in base or "^" in base else base) + f"_{{{indices}}}"

    def _print_MatrixBase(self, expr: sp.MatrixBase) -> str:
        """Stacked fractions in neighbouring rows would touch."""
        rows = (" & ".join(str(x) if x.is_Rational else self._print(x) for x in row) for row in expr.tolist())
        return r"\left[\begin{matrix}" + r" \\ ".join(rows) + r"\end{matrix}\right]"

    def _hprint_Function(self, func: str) -> str:
        name = self._deal_with_super_sub(func)
        return rf"\operatorname{{{name}}}" if len(name) > 1 and name.isalnum() else name

    def _print_Derivative(self, expr: sp.Derivative) -> str:
        powers = (
            (self._print(v), "" if n == 1 else f"^{{{self._print(n)}}}") for v, n in expr.variable_count
        )
        signs = (rf"\frac{{\partial{n}}}{{\partial {{{v}}}{n}}}" for v, n in powers)
        return " ".join([*signs, rf"\left({self._print(expr.expr)}\right)"])

    def _print_KroneckerDelta(self, expr: sp.KroneckerDelta, exp: str | None = None) -> str:
        delta = rf"\delta_{{{self._print(expr.args[0])}, {self._print(expr.args[1])}}}"
        return f"{delta}^{{{exp}}}" if exp else delta

    def _print_Determinant(self, expr: sp.Determinant) -> str:
        return rf"\det\left({self._print(expr.arg)}\right)"

"""The sign of an exact constant, such as exp(1/2) - log(5), found by interval arithmetic."""

import functools
import operator
from fractions import Fraction
from typing import Any

import sympy
from mpmath.ctx_iv import MPIntervalContext

_IV = MPIntervalContext()
_IV.prec = 400
_LARGEST_EXPONENT = 10**6


def _enclose(x: sympy.Basic) -> Any:
    if x.is_Rational:
        return _IV.mpf(x.p) / x.q
    if x in (sympy.E, sympy.pi):
        return +(_IV.e if x is sympy.E else _IV.pi)
    parts = [_enclose(argument) for argument in x.args]
    if x.is_Add or x.is_Mul:
        return functools.reduce(operator.add if x.is_Add else operator.mul, parts)
    if x.is_Pow and x.exp.is_Integer:
        return parts[0] ** int(x.exp)
    if x.is_Pow and parts[0].a > 0 and abs(parts[1]).b < _LARGEST_EXPONENT:
        return _IV.exp(parts[1] * _IV.ln(parts[0]))
    if isinstance(x, sympy.log) and parts[0].a > 0:
        return _IV.ln(parts[0])
    if isinstance(x, sympy.exp | sympy.sin | sympy.cos | sympy.tan) and abs(parts[0]).b < _LARGEST_EXPONENT:
        return getattr(_IV, type(x).__name__)(parts[0])
    if isinstance(x, sympy.tanh | sympy.sinh | sympy.cosh):
        return _enclose(x.rewrite(sympy.exp))
    if isinstance(x, sympy.Abs):
        return abs(parts[0])
    raise ArithmeticError(x)


def clear_sign(x: sympy.Basic) -> int | None:
    """1 or -1 if x is certainly positive or negative, 0 if it is written as 0, and None otherwise."""
    if x.is_Rational:
        return (x.p > 0) - (x.p < 0)
    try:
        interval = _enclose(x)
    except ArithmeticError:
        return None
    return 1 if interval.a > 0 else -1 if interval.b < 0 else None


def enclosure(x: sympy.Basic) -> tuple[Fraction, Fraction] | None:
    """Two nearby rationals that x lies between."""
    try:
        scaled = _enclose(x) * 10**9
    except ArithmeticError:
        return None
    return Fraction(int(scaled.a) - 1, 10**9), Fraction(int(scaled.b) + 1, 10**9)


def sign(x: sympy.Basic) -> int | None:
    """Like `clear_sign`, but also recognises a zero that takes some algebra to see."""
    found = clear_sign(x)
    huge = (clear_sign(abs(e.args[0]) - 1000) == 1 for e in x.atoms(sympy.exp) if e.args[0].is_Rational)
    if found is None and sympy.count_ops(x) < 400 and not any(huge):
        numerator = sympy.expand_log(x, factor=True).as_numer_denom()[0]
        if sympy.expand(numerator) == 0:
            return 0
    return found

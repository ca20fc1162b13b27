"""The exact value of a sum without end, once everything in it but its index is a number."""

import sympy as sp

from bellproof.derivations.prover.arithmetic import Undefined, is_constant, known_sign, power


def from_zero(term: sp.Basic, t: sp.Symbol) -> sp.Basic:
    """The sum over t = 0, 1, ... of terms c t^d r^t with |r| < 1, by differentiating 1 / (1 - r)."""
    r, answer = sp.Dummy("r"), sp.S.Zero
    for part in sp.Add.make_args(sp.expand(term)) if term != 0 else ():
        coefficient, rest = part.as_independent(t, as_Add=False)
        closed, ratio = 1 / (1 - r), sp.S.One
        for base, exponent in (factor.as_base_exp() for factor in sp.Mul.make_args(rest)):
            if base == t and exponent.is_Integer and exponent > 0:
                for _ in range(exponent):
                    closed = r * closed.diff(r)
            elif is_constant(base) and is_constant(exponent / t):
                ratio *= power(base, exponent / t)
            else:
                raise Undefined(f"The series of {term} can't be summed exactly.")
        if known_sign(1 - ratio**2) <= 0:
            raise Undefined(f"The series of {term} diverges.")
        answer += coefficient * closed.subs(r, ratio)
    return answer

"""The mean of a written-out polynomial in centred noise, or of one times an exponential, entry by entry."""

from typing import Any

import sympy as sp

from bellproof.derivations.prover.notation import Gaussian, Noise


def _moment(factors: list[int], cov: Any) -> sp.Basic:
    """Isserlis's theorem: the sum, over all ways to pair the factors, of the products of covariances."""
    if not factors:
        return sp.S.One
    first, *rest = factors
    return sp.Add(*(cov[first, j] * _moment(rest[:at] + rest[at + 1 :], cov) for at, j in enumerate(rest)))


def average(value: Any, error: Any, cov: Any, noise: Noise) -> Any:
    """The mean of `value` when `error`, a symbol or a column of them, has mean zero and covariance `cov`."""
    if isinstance(value, sp.MatrixBase):
        return value.applyfunc(lambda entry: average(entry, error, cov, noise))
    if not isinstance(error, sp.MatrixBase):
        error, cov = [error], sp.Matrix([[cov]])
    if isinstance(noise, Gaussian) and any(factor.has(*error) for factor in value.atoms(sp.exp)):
        terms = sp.Add.make_args(sp.expand(value))
        return sp.Add(*(_tilted(term, sp.Matrix(error), cov, noise) for term in terms))
    return _of_polynomial(value, error, cov, noise)


def _tilted(term: sp.Basic, error: Any, cov: Any, noise: Noise) -> sp.Basic:
    """E f(w) exp(a'w) = exp(a' cov a / 2) E f(w + cov a), for a Gaussian w."""
    growing = [x for x in sp.Mul.make_args(term) if isinstance(x, sp.exp) and x.has(*error)]
    exponent = sp.Add(*(x.exp for x in growing))
    a = error.applyfunc(exponent.diff)
    if a.has(*error):
        raise sp.PolynomialError(f"The exponent {exponent} isn't linear in the noise.")
    rest = sp.Mul(*(x for x in sp.Mul.make_args(term) if x not in growing))
    shifted = rest.xreplace(dict(zip(error, error + cov * a, strict=True)))
    at_mean = exponent.xreplace(dict.fromkeys(error, sp.S.Zero))
    return sp.exp(at_mean + a.dot(cov * a) / 2) * _of_polynomial(shifted, error, cov, noise)


def _of_polynomial(value: sp.Basic, error: Any, cov: Any, noise: Noise) -> sp.Basic:
    polynomial = sp.ring(list(error), sp.EXRAW)[0].from_expr(value)  # several times as fast as expanding
    if any(coefficient.has(*error) for coefficient in polynomial.values()):
        raise sp.PolynomialError(f"{value} is no polynomial in {noise.args[0]}.")
    if any(sum(powers) > (8 if isinstance(noise, Gaussian) else 2) for powers in polynomial):
        raise sp.PolynomialError(f"The mean depends on unknown moments of {noise.args[0]}.")
    return sp.Add(
        *(
            coefficient * _moment([i for i, times in enumerate(powers) for _ in range(times)], cov)
            for powers, coefficient in polynomial.terms()
        )
    )

"""The mean of a written-out polynomial in centred noise, entry by entry."""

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
    polynomial = sp.Poly(value, *error)
    if polynomial.total_degree() > (8 if isinstance(noise, Gaussian) else 2):
        raise sp.PolynomialError(f"The mean depends on unknown moments of {noise.args[0]}.")
    return sp.Add(
        *(
            coefficient * _moment([i for i, times in enumerate(powers) for _ in range(times)], cov)
            for powers, coefficient in polynomial.terms()
        )
    )

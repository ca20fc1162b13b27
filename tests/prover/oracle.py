"""An evaluator that shares no code with the prover: it only reads the trees that claims are written in.

Numbers are Fractions. exp, log and roots are good to some 90 decimals, a derivative is a central difference,
and an expectation is a sum over a finite distribution that has the stated moments.
"""

import itertools
import math
import operator
from fractions import Fraction
from functools import reduce

import mpmath
import numpy as np
import sympy as sp

STEP, TOLERANCE = Fraction(1, 10**25), Fraction(1, 10**30)
SIGNS = {"==": {0}, "!=": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}
STANDARD = {
    "Noise": {Fraction(-1, 2): Fraction(4, 5), 2: Fraction(1, 5)},
    "Gaussian": {z: Fraction(weight, 12) for z, weight in zip(range(-2, 3), (1, 2, 6, 2, 1), strict=True)},
}
"""Mean 0 and variance 1. The second has the normal distribution's moments up to the fifth."""


class NoValue(Exception):
    """The expression is undefined at this point, or too large to compute."""


def sign(number):
    return (number > TOLERANCE) - (number < -TOLERANCE)


def rounded(function, *numbers):
    growth = int(abs(numbers[0])) if function is mpmath.exp else 0
    if growth > 10_000:
        raise NoValue
    with mpmath.workdps(90 + growth):
        value = function(*(mpmath.mpf(x.numerator) / x.denominator for x in numbers))
        return Fraction(*map(int, mpmath.libmp.to_rational(value._mpf_)))


def identity(size):
    return np.eye(size, dtype=int).astype(object) * Fraction(1)


def determinant(matrix):
    minors = (np.delete(matrix[1:], j, axis=1) for j in range(len(matrix)))
    expansion = ((-1) ** j * matrix[0, j] * determinant(minor) for j, minor in enumerate(minors))
    return sum(expansion) if len(matrix) else Fraction(1)


def inverse(matrix):
    """By Cramer's rule."""
    if not sign(whole := determinant(matrix)):
        raise NoValue
    result = identity(len(matrix))
    for i, j in np.ndindex(matrix.shape):
        result[j, i] = (-1) ** (i + j) * determinant(np.delete(np.delete(matrix, i, 0), j, 1)) / whole
    return result


def is_semidefinite(matrix, strict):
    """Symmetric, with no principal minor below zero."""
    rows = range(len(matrix))
    subsets = (np.ix_(each, each) for size in rows for each in itertools.combinations(rows, size + 1))
    return (matrix == matrix.T).all() and all(sign(determinant(matrix[s])) >= strict for s in subsets)


def power(base, exponent):
    if isinstance(base, np.ndarray):
        return reduce(
            times, [inverse(base) if exponent < 0 else base] * abs(int(exponent)), identity(len(base))
        )
    if (exponent < 0 and not sign(base)) or (exponent.denominator > 1 and base < 0):
        raise NoValue
    return base**exponent.numerator if exponent.denominator == 1 else rounded(mpmath.power, base, exponent)


def logarithm(number):
    if sign(number) < 1:
        raise NoValue
    return rounded(mpmath.log, number)


def times(a, b):
    return a.dot(b) if isinstance(a, np.ndarray) and isinstance(b, np.ndarray) else a * b


def extreme(choose, numbers):
    if not numbers:
        raise NoValue
    return choose(numbers)


def related(relation, lhs, rhs):
    return all(sign(gap) in SIGNS[relation] for gap in np.ravel(lhs - rhs))


OVER_A_RANGE = {
    "Sum": lambda terms: sum(terms, Fraction(0)),
    "Product": lambda terms: math.prod(terms, start=Fraction(1)),
    "Maximum": lambda terms: extreme(max, terms),
    "Minimum": lambda terms: extreme(min, terms),
}
OPERATIONS = {
    **dict.fromkeys(["Add", "MatAdd"], lambda *parts: reduce(operator.add, parts)),
    **dict.fromkeys(["Mul", "MatMul"], lambda *parts: reduce(times, parts)),
    **dict.fromkeys(["Pow", "MatPow", "Inverse"], power),
    "exp": lambda x: rounded(mpmath.exp, x),
    "Exp1": lambda: rounded(mpmath.exp, Fraction(1)),
    "log": logarithm,
    "Abs": abs,
    "Max": max,
    "Min": min,
    "KroneckerDelta": lambda i, j: Fraction(i == j),
    "BooleanTrue": lambda: True,
    "Transpose": np.transpose,
    "Trace": np.trace,
    "Determinant": determinant,
    "Identity": lambda size: identity(int(size)),
    "ZeroMatrix": lambda rows, cols: np.full((int(rows), int(cols)), Fraction(0)),
    "PositiveSemidefinite": lambda matrix: is_semidefinite(matrix, False),
    "PositiveDefinite": lambda matrix: is_semidefinite(matrix, True),
}


class Point:
    """Values by symbol, matrix symbol, or (array, *subscripts).

    One that is missing comes from its recipe, a pair (subscripts, expression), or else from `draw`.
    """

    def __init__(self, values, draw=None, recipes=None):
        self.values, self.draw, self.recipes = values, draw, recipes or {}

    def __call__(self, node, scope=None):
        scope, kind = scope or {}, type(node).__name__
        if node.is_Rational:
            return Fraction(node.p, node.q)
        if isinstance(node, sp.Symbol | sp.MatrixSymbol | sp.Indexed):
            key = self.key(node, scope)
            return scope[key] if key in scope else self.unknown(key)
        if kind in OVER_A_RANGE:
            return self.over(OVER_A_RANGE[kind], node.args[0], node.args[1:], scope)
        if kind == "Derivative":
            return self.slope(node.expr, node.variables, scope)
        if kind.endswith("Expectation"):
            return self.mean(node.args[0], node.args[1:], scope)
        if kind == "Piecewise":
            return next(self(value, scope) for value, condition in node.args if self(condition, scope))
        if isinstance(node, sp.MatrixBase):
            return np.array([[self(entry) for entry in row] for row in node.tolist()])
        parts = [self(argument, scope) for argument in node.args]
        return related(node.rel_op, *parts) if node.is_Relational else OPERATIONS[kind](*parts)

    def key(self, node, scope):
        return (node.base, *(self(i, scope) for i in node.indices)) if isinstance(node, sp.Indexed) else node

    def unknown(self, key):
        if key not in self.values:
            name, *place = key if isinstance(key, tuple) else (key,)
            if name in self.recipes:
                subscripts, recipe = self.recipes[name]
                self.values[key] = self(recipe, dict(zip(subscripts, place, strict=True)))
            elif self.draw is None:
                raise KeyError(key)
            elif isinstance(key, sp.MatrixSymbol):
                rows, cols = (range(int(self(size))) for size in key.shape)
                self.values[key] = np.array([[self.draw() for _ in cols] for _ in rows])
            else:
                self.values[key] = self.draw()
        return self.values[key]

    def span(self, low, high, scope):
        return map(Fraction, range(int(self(low, scope)), int(self(high, scope)) + 1))

    def over(self, combine, body, limits, scope):
        if not limits:
            return self(body, scope)
        index, low, high = limits[-1]
        inside = ({**scope, index: value} for value in self.span(low, high, scope))
        return combine([self.over(combine, body, limits[:-1], each) for each in inside])

    def slope(self, body, variables, scope):
        if not variables:
            return self(body, scope)
        key, centre = self.key(variables[0], scope), self(variables[0], scope)

        def along(step):
            up, down = (self.slope(body, variables[1:], {**scope, key: centre + h}) for h in (step, -step))
            return (up - down) / (2 * STEP)

        if not isinstance(centre, np.ndarray):
            return along(STEP)
        steps = STEP * identity(centre.size)
        return np.array([along(step.reshape(centre.shape)) for step in steps]).reshape(centre.shape)

    def mean(self, body, noises, scope):
        """A variance must be written as s**2, and a covariance as S * S.T."""
        if not noises:
            return self(body, scope)
        variable, mean, cov = noises[0].args
        centre, root = self(mean, scope), self(cov.args[0], scope)
        law, total = STANDARD[type(noises[0]).__name__], 0
        for outcome in itertools.product(law, repeat=root.shape[1] if variable.is_Matrix else 1):
            error = np.array(outcome, dtype=object)[:, None] if variable.is_Matrix else outcome[0]
            inside = {**scope, variable: centre + times(root, error)}
            total = total + self.mean(body, noises[1:], inside) * math.prod(map(law.get, outcome))
        return total

    def scopes(self, indices, where):
        """Every choice of these indices. Ranges may depend on sizes, but not on each other."""
        indices = sorted(indices, key=str)
        spans = (self.span(*where[index], {}) for index in indices)
        return [dict(zip(indices, values, strict=True)) for values in itertools.product(*spans)]

    def meets(self, given, where):
        return all(self(h, scope) for h in given for scope in self.scopes(h.free_symbols & set(where), where))


def point_of(counterexample):
    plain = Point({})
    values = {**counterexample.sizes, **counterexample.values}
    return Point({plain.key(name, {}): plain(sp.sympify(value)) for name, value in values.items()})

"""Matrices of symbolic size, and a reader of them that needs no claim."""

from sympy import Identity, MatrixSymbol, OneMatrix, ZeroMatrix

from bellproof.derivations.prover.matrices.reading import MatrixReader
from bellproof.derivations.prover.matrices.words import Algebra
from tests.prover.situations import read, situation
from tests.prover.symbols import m, n

I, J, ones, zero = Identity(n), Identity(m), OneMatrix(n, 1), ZeroMatrix(n, 1)
P, Q, W = (MatrixSymbol(name, n, n) for name in "PQW")
F, z, single = MatrixSymbol("F", m, n), MatrixSymbol("z", n, 1), MatrixSymbol("s", 1, 1)


class Everything:
    def __contains__(self, _):
        return True


def reader(*given, symmetric=(P, Q, W)):
    """Whatever it is asked to invert is taken to be invertible."""
    return MatrixReader(Algebra(situation(*given).context()), read.integers, set(symmetric), Everything())

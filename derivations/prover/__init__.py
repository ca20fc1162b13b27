"""The machinery behind `prove`. docs/proving.md says what its verdicts mean and what they rest on."""

from bellproof.derivations.prover.arithmetic import Undefined
from bellproof.derivations.prover.decide import differentiate, prove
from bellproof.derivations.prover.exact import evaluate
from bellproof.derivations.prover.notation import (
    Expectation,
    ForAll,
    Gaussian,
    Maximum,
    Minimum,
    Noise,
    PositiveDefinite,
    PositiveSemidefinite,
)

__all__ = [
    "Expectation",
    "ForAll",
    "Gaussian",
    "Maximum",
    "Minimum",
    "Noise",
    "PositiveDefinite",
    "PositiveSemidefinite",
    "Undefined",
    "differentiate",
    "evaluate",
    "prove",
]

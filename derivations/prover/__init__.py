"""The machinery behind `prove`."""

from bellproof.derivations.prover.exact import Undefined, evaluate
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

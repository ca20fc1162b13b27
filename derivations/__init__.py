"""What is true: the prover, and one derivation script a topic."""

from bellproof.derivations.claims.outcome import Outcome, verify
from bellproof.derivations.claims.scripts import present, read_claims
from bellproof.derivations.claims.statement import (
    Cited,
    Claim,
    Instance,
    NearMiss,
    Needs,
    at_least,
    at_most,
    equals,
    greater_than,
    less_than,
)
from bellproof.derivations.claims.step_sizes import RobbinsMonro, robbins_monro
from bellproof.derivations.prover import (
    Expectation,
    ForAll,
    Gaussian,
    Maximum,
    Minimum,
    Noise,
    PositiveDefinite,
    PositiveSemidefinite,
    Undefined,
    differentiate,
    evaluate,
    prove,
)
from bellproof.derivations.prover.result import Counterexample, Result, Step, Steps, Verdict

__all__ = [
    "Cited",
    "Claim",
    "Counterexample",
    "Expectation",
    "ForAll",
    "Gaussian",
    "Instance",
    "Maximum",
    "Minimum",
    "NearMiss",
    "Needs",
    "Noise",
    "Outcome",
    "PositiveDefinite",
    "PositiveSemidefinite",
    "Result",
    "RobbinsMonro",
    "Step",
    "Steps",
    "Undefined",
    "Verdict",
    "at_least",
    "at_most",
    "differentiate",
    "equals",
    "evaluate",
    "greater_than",
    "less_than",
    "present",
    "prove",
    "read_claims",
    "robbins_monro",
    "verify",
]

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
from bellproof.derivations.prover import *  # noqa: F403
from bellproof.derivations.prover.result import Counterexample, Result, Step, Steps, Verdict

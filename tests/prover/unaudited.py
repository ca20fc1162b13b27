"""The proof alone. `prove` checks each proof at exact points, which would hide an unsound rule."""

from unittest.mock import patch

from bellproof.derivations.prover import decide


class NoSearch:
    """A search that finds no counterexample, and vouches for every set of hypotheses."""

    witnesses, largest = 1, 0

    def __init__(self, *arguments):
        pass

    def __getattr__(self, name):
        return lambda *arguments: None


def argued(*sides, work=30_000, **setting):
    """Whether `Argument.attempt` accepts the claim, within so much work."""
    with patch.multiple(decide, Trials=NoSearch, SHORT_PROOF=work, LONG_PROOF=0):
        return decide.prove(*sides, **setting).verdict == "proved"

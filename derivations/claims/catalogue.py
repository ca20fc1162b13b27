"""The claims that come with bellproof, by topic and by id."""

from importlib import import_module

from bellproof.derivations.claims.statement import Cited, Claim

TOPICS = {
    "bandits": ("bandits", "regret"),
    "estimation": ("estimation",),
    "mdp": ("mdp",),
    "learning": ("learning", "returns"),
    "lq": ("lq", "adaptive", "kalman"),
    "pomdp": ("pomdp",),
}
"""The derivation scripts of each topic."""


def claims_of(topic: str) -> list[Claim | Cited]:
    """A topic's claims, in the order of its scripts."""
    if topic not in TOPICS:
        raise ValueError(f"There is no topic {topic!r}. The topics are {', '.join(TOPICS)}.")
    scripts = [import_module(f"bellproof.derivations.{name}") for name in TOPICS[topic]]
    return [
        value
        for script in scripts
        for value in vars(script).values()
        if isinstance(value, Claim | Cited) and value.script == script.__file__
    ]


def claim(id: str) -> Claim:
    """The claim with this id. Looking it up proves nothing."""
    for topic in TOPICS:
        for candidate in claims_of(topic):
            if candidate.id == id and isinstance(candidate, Claim):
                return candidate
    raise ValueError(f"No derived claim has the id {id!r}. `bellproof verify --list` shows them all.")

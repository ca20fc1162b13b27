"""The specifications that come with bellproof, one module a topic."""

from types import MappingProxyType

from bellproof.checks.specs import bandits, estimation, kalman, learning, lq, mdp, pomdp, returns

BY_TOPIC = {
    "bandits": bandits.ALL,
    "estimation": estimation.ALL,
    "mdp": mdp.ALL,
    "learning": learning.ALL + returns.ALL,
    "lq": lq.ALL + kalman.ALL,
    "pomdp": pomdp.ALL,
}
SPECIFICATIONS = MappingProxyType({each.name: each for group in BY_TOPIC.values() for each in group})
"""Each specification by name."""

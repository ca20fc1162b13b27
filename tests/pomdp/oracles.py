"""Random models, and answers by routes that share no code with the solvers."""

import itertools
from fractions import Fraction

import numpy as np

from bellproof.solvers import pomdp


def distributions(rng, *shape, zeros=0.0):
    weights = rng.dirichlet(np.full(shape[-1], 0.7), shape[:-1])
    weights *= (rng.random(shape) >= zeros) | (weights == weights.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def random_model(seed, *, shape=None, discount=None, scale=1.0):
    """Odd seeds have costs. Some have many zeros or whole-number payoffs, which make ties."""
    rng = np.random.default_rng(seed)
    S, A, Z = shape or (rng.integers(2, 6), rng.integers(2, 4), rng.integers(1, 4))
    zeros, payoffs = rng.choice([0, 0.4, 0.9]), rng.normal(size=(S, A))
    payoffs = np.round(2 * payoffs) if seed % 3 == 0 else payoffs - payoffs.mean(axis=0)
    return pomdp.POMDP(
        distributions(rng, S, A, S, zeros=zeros),
        distributions(rng, A, S, Z, zeros=zeros / 2),
        **{"costs" if seed % 2 else "rewards": scale * payoffs},
        discount=rng.choice([0.5, 0.95, 1]) if discount is None else discount,
        start=distributions(rng, S, zeros=zeros / 2),
    )


def tree_q(model, beliefs, horizon):
    """The action values [belief, a], from every history, with beliefs that are never normalised."""
    S, A, Z = model.shape
    q = beliefs @ model.payoffs
    if horizon > 1:
        joint = np.einsum("bs,sat,atz->bazt", beliefs, model.transitions, model.emissions)
        q += model.discount * tree_values(model, joint.reshape(-1, S), horizon - 1).reshape(-1, A, Z).sum(-1)
    return q


def tree_values(model, beliefs, horizon):
    q = tree_q(model, np.atleast_2d(beliefs), horizon)
    return q.max(axis=1) if model.sense == "max" else q.min(axis=1)


def posterior(model, actions, observations):
    """P(last state | history), by summing over every path of hidden states."""
    weights = np.zeros(len(model.states))
    for path in itertools.product(range(len(weights)), repeat=len(actions) + 1):
        steps = zip(path, actions, path[1:], observations, strict=False)
        chances = [model.transitions[s, a, t] * model.emissions[a, t, z] for s, a, t, z in steps]
        weights[path[-1]] += model.start[path[0]] * np.prod(chances)
    return weights / weights.sum()


def graph_values(policy):
    """The true value [plan, s] of following a policy graph for ever."""
    model, values = policy.model, np.zeros_like(policy.vectors)
    for _ in range(int(np.log(1e-14) / np.log(model.discount))):
        arrival = np.einsum("ktz,kzt->kt", model.emissions[policy.actions], values[policy.successors])
        future = np.einsum("skt,kt->ks", model.transitions[:, policy.actions], arrival)
        values = model.payoffs.T[policy.actions] + model.discount * future
    return values


def staying(rewards, discount, observations=1):
    """A state that never changes, and of which nothing is learnt."""
    S, A = np.shape(rewards)
    emissions = np.full((A, S, observations), 1 / observations)
    return pomdp.POMDP(np.stack([np.eye(S)] * A, axis=1), emissions, rewards=rewards, discount=discount)


def exactly(array):
    return np.vectorize(Fraction, [object])(array)


def rational_value(model, belief, horizon):
    """The optimal value of the model as stored, with no rounding."""
    T, O, r = map(exactly, (model.transitions, model.emissions, model.payoffs))
    best = max if model.sense == "max" else min

    def value(b, left):
        if left == 0 or not b.any():
            return 0
        futures = (sum(value(b @ T[:, a] * seen, left - 1) for seen in O[a].T) for a in range(len(O)))
        return best(now + Fraction(model.discount) * then for now, then in zip(b @ r, futures, strict=True))

    return value(exactly(belief), horizon)

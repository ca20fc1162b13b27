"""Step-by-step use of a policy: choose an arm, then report its reward."""

import copy
from typing import Any

import numpy as np

from bellproof.solvers.bandits import engine
from bellproof.solvers.bandits.arms import LARGEST, MOST_ARMS
from bellproof.solvers.bandits.policy import Memory, Policy
from bellproof.solvers.common import validate
from bellproof.solvers.common.streams import Rng, draw_key, new_stream

_NUMBERS = (float, int, np.integer, np.bool_)


class Agent:
    """One run of `policy` on `arms` arms, whose rewards come from the caller.

    Rewards may be reported late, or for an arm that wasn't chosen. An agent can be pickled and resumed.
    """

    def __init__(self, policy: Policy, arms: int, *, rng: Rng = None) -> None:
        start, self._choose, self._learn = engine.single_steps(policy)
        self._policy, self._settings = policy, engine.settings_of(policy)
        self._arms, self._plays = validate.count("arms", arms, 1, MOST_ARMS), 0
        self._low, self._high = max(policy.support[0], -LARGEST), min(policy.support[1], LARGEST)
        self._state = engine.blank_state(policy, self._arms)
        self._stream = new_stream(draw_key(rng), 0)
        start(self._settings, self._state, self._arms)

    def __reduce__(self) -> tuple[Any, ...]:
        names = ["_plays", "_state", "_stream"] + ([] if self._policy.compiled else ["_settings"])
        return type(self), (self._policy, self._arms), {name: getattr(self, name) for name in names}

    def __setstate__(self, progress: dict[str, Any]) -> None:
        vars(self).update(copy.deepcopy(progress))

    def choose(self) -> int:
        """The arm to play next, from 0 to K - 1."""
        arm = self._choose(self._settings, self._state, self._arms, self._plays, self._stream)
        if not 0 <= arm < self._arms or arm % 1:
            raise engine.wrong_arm(self._policy, arm, self._arms)
        return int(arm)

    def update(self, arm: int, reward: float) -> None:
        """Learn that `arm` paid `reward`. A refused report changes nothing."""
        arm = validate.count("arm", arm, 0, self._arms - 1)
        if isinstance(reward, _NUMBERS) and self._low <= reward <= self._high:
            reward = float(reward)
        else:
            reward = validate.number("reward", reward, self._low, self._high)
        self._learn(self._settings, self._state, self._arms, self._plays, self._stream, arm, reward)
        self._plays += 1

    @property
    def memory(self) -> Memory:
        """A copy of what the agent knows: `plays`, `counts`, `sums` and the policy's `notes`."""
        return engine.recall(self._state.copy(), self._arms, self._plays)

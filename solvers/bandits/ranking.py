"""The arm of largest mean + width * level, as the level rises and one arm at a time changes.

A few arms are scanned. Many are kept in a kinetic tournament: a binary tree in which each node holds the
best line below it, how many arms share that line, and the least level at which any match below it would go
the other way. A play then costs about log K. Arm k is node K + k, and node i has children 2i and 2i + 1.
"""

import math

from bellproof.solvers.bandits.choice import sample_greedy
from bellproof.solvers.bandits.policy import Memory
from bellproof.solvers.bandits.ucb import upper_bound
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.streams import Stream, below
from bellproof.solvers.common.validate import Floats

FEW = 24
NOTES_PER_ARM = 8
_MEAN, _WIDTH, _TIES, _EXPIRY = range(4)


@kernel(forceinline=True)
def _store(tree: Floats, node: int, mean: float, width: float, ties: float, expiry: float) -> None:
    at = 4 * node
    tree[at + _MEAN], tree[at + _WIDTH], tree[at + _TIES], tree[at + _EXPIRY] = mean, width, ties, expiry


@kernel(forceinline=True)
def _match(tree: Floats, node: int, level: float) -> None:
    """Decide `node` between its two children."""
    left, right = 8 * node, 8 * node + 4
    left_index = upper_bound(tree[left + _MEAN], tree[left + _WIDTH], level)
    right_wins = upper_bound(tree[right + _MEAN], tree[right + _WIDTH], level) > left_index
    winner, loser = left + 4 * right_wins, right - 4 * right_wins
    mean, width = tree[winner + _MEAN], tree[winner + _WIDTH]
    gain = tree[loser + _WIDTH] - width
    tied = (tree[loser + _MEAN] == mean) & (gain == 0)
    overtaken = max(level, (mean - tree[loser + _MEAN]) / gain) if gain > 0 else math.inf
    expiry = min(overtaken, tree[left + _EXPIRY], tree[right + _EXPIRY])
    _store(tree, node, mean, width, tree[winner + _TIES] + tied * tree[loser + _TIES], expiry)


@kernel
def _replay(tree: Floats, node: int, level: float) -> None:
    """Decide every match from `node` up to the root."""
    while node > 0:
        _match(tree, node, level)
        node >>= 1


@kernel
def _sample_winner(tree: Floats, arms: int, level: float, stream: Stream) -> int:
    while tree[4 + _EXPIRY] < level:
        node = 1
        while min(tree[8 * node + _EXPIRY], tree[8 * node + 4 + _EXPIRY]) < level:
            node = 2 * node + (tree[8 * node + _EXPIRY] >= level)
        _replay(tree, node, level)
    tree[0] = level
    mean, width = tree[4 + _MEAN], tree[4 + _WIDTH]
    node, skip = 1, float(below(stream, int(tree[4 + _TIES])))
    while node < arms:
        left = 8 * node
        on_left = tree[left + _TIES] * ((tree[left + _MEAN] == mean) & (tree[left + _WIDTH] == width))
        go_right = skip >= on_left
        node, skip = 2 * node + go_right, skip - go_right * on_left
    return node - arms


@kernel
def reset(memory: Memory, mean: float) -> None:
    """Give every arm this mean, and no width."""
    arms, notes = len(memory.counts), memory.notes
    if arms <= FEW:
        notes[:arms] = mean
        return
    for node in range(arms, 2 * arms):
        _store(notes, node, mean, 0.0, 1.0, math.inf)
    for node in range(arms - 1, 0, -1):
        _store(notes, node, mean, 0.0, notes[8 * node + _TIES] + notes[8 * node + 4 + _TIES], math.inf)


@kernel(forceinline=True)
def mean_of(memory: Memory, arm: int) -> float:
    """The mean that was last set for an arm."""
    arms = len(memory.counts)
    return memory.notes[arm if arms <= FEW else 4 * (arms + arm) + _MEAN]


@kernel(forceinline=True)
def change(memory: Memory, arm: int, mean: float, width: float) -> None:
    """Set one arm's mean and width."""
    arms, notes = len(memory.counts), memory.notes
    if arms <= FEW:
        notes[arm], notes[arms + arm] = mean, width
    else:
        _store(notes, arms + arm, mean, width, 1.0, math.inf)
        _replay(notes, (arms + arm) >> 1, notes[0])


@kernel(forceinline=True)
def sample_best(memory: Memory, level: float, stream: Stream) -> int:
    """An arm of largest index, uniformly among ties. The level never falls within a run."""
    arms, notes = len(memory.counts), memory.notes
    if arms > FEW:
        return _sample_winner(notes, arms, level, stream)
    if level == 0:
        return sample_greedy(notes[:arms], stream)
    indices = notes[2 * arms : 3 * arms]
    for k in range(arms):
        indices[k] = upper_bound(notes[k], notes[arms + k], level)
    return sample_greedy(indices, stream)

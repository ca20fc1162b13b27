"""Plan on Gymnasium's slippery 8 x 8 lake, and see what the environment's time limit does to the plan."""

import gymnasium

from bellproof.solvers import mdp

env = gymnasium.make("FrozenLake8x8-v1")
lake, limit = mdp.from_gymnasium(env, discount=1), env.spec.max_episode_steps
patient = mdp.solve(lake)
hurried = mdp.solve(mdp.from_gymnasium(env, discount=0.99))
in_time = mdp.evaluate(lake, hurried.policy, horizon=limit)

print("Chance of reaching the goal")
print(f"  with no time limit:                  {patient.values[0]:.4f}")
print(f"  in {limit} steps, at best:               {mdp.solve(lake, horizon=limit).values[0, 0]:.4f}")
print(f"  in {limit} steps, planning at 0.99:      {in_time.values[0, 0]:.4f}")

arrows = (hurried.policy[:, None] == range(4)) & ~lake.terminal[:, None]
ax = mdp.plot_grid((8, 8), hurried.values, arrows, moves=[(0, -1), (1, 0), (0, 1), (-1, 0)])
ax.set_title("FrozenLake8x8 at discount 0.99")
ax.figure.savefig("frozen_lake.png")

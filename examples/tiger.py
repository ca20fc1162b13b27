"""The tiger problem: when has one listened enough to open a door?"""

from matplotlib import pyplot

from bellproof.solvers import pomdp

model = pomdp.tiger()

exact = pomdp.solve(model, horizon=100)
print(f"100 decisions are worth {exact.value():.6f}, to within {exact.error_bound:.1e}.")

forever = pomdp.solve(model)
print(f"Playing for ever is worth between {forever.lower:.5f} and {forever.upper:.5f}.")
played = pomdp.simulate(model, forever, 200, runs=10_000, rng=0)
print(f"In simulation that policy earns {played.mean:.2f} +- {played.stderr:.2f}.")

for heard, belief in enumerate(pomdp.filter_history(model, ["listen"] * 2, ["hear-left"] * 2)):
    print(f"Heard left {heard} times: P(left) = {belief[0]:.3f}, so {model.actions[forever.action(belief)]}.")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(12, 4.5), layout="constrained")
pomdp.plot_values(exact, ax=left)
pomdp.plot_policy_graph(forever, ax=right)
figure.savefig("tiger.png", dpi=150)

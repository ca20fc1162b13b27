"""Grade three solutions to an exercise: write the Q-learning update for rewards."""

from bellproof.checks import check


def first(q, state, action, reward, next_state, terminated, step, discount):
    target = reward if terminated else reward + discount * max(q[next_state])
    q[state, action] = (1 - step) * q[state, action] + step * target
    return q


def second(q, state, action, reward, next_state, terminated, step, discount):
    q[state, action] += step * (reward + discount * q[next_state].max() - q[state, action])
    return q


def third(q, state, action, reward, next_state, terminated, step, discount):
    future = 0 if terminated else q[next_state, action]
    q[state, action] += step * (reward + discount * future - q[state, action])
    return q


reports = [check(solution, "q_learning_update", sense="max") for solution in (first, second, third)]
for report in reports:
    print(report, end="\n\n")
for report in reports:
    print(f"{report.function:8} {'pass' if report.ok else 'fail'}")

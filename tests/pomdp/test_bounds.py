"""The anytime solver's two bounds, piece by piece, against their dense formulas."""

import itertools

import numpy as np
import pytest

from bellproof.solvers import pomdp
from bellproof.solvers.pomdp import anytime, controller, graph, lower_bound, search, upper_bound
from tests.pomdp.oracles import distributions, graph_values, random_model, staying, tree_q

pytestmark = pytest.mark.usefixtures("interpreted")
GO, STOP = np.zeros(1, np.int64), np.ones(1, np.int64)
MODEL = random_model(2, shape=(3, 3, 2), discount=0.5)


def begun(model=MODEL, gap=1e-3, memory=2**17):
    work = anytime._Work(model, gap)
    work._begin(60, memory)
    return work


def sparse(belief):
    return np.flatnonzero(belief), np.array(belief, float)[np.flatnonzero(belief)]


def node_at(beliefs, belief):
    return graph.follow(beliefs, graph.add_edge(beliefs, 0, 1.0), *sparse(belief))


def dense(beliefs, node, S):
    states, mass = graph.belief_of(beliefs, node)
    return np.bincount(states, mass, S)


def test_each_belief_has_one_node_that_stores_it():
    beliefs = graph.Graph.empty((4, 2, 2), 2**15)
    given = [*np.eye(4), [0.5, 0.5, 0, 0], [0, 0.5, 0.5, 0], [0.25, 0.75, 0, 0], [0.25 + 1e-9, 0.75, 0, 0]]
    assert [node_at(beliefs, b) for b in [*given, *given, [0.25 + 1e-15, 0.75, 0, 0]]] == [*range(8)] * 2 + [
        6
    ]
    assert np.array_equal([dense(beliefs, node, 4) for node in range(8)], given)
    assert beliefs.edges["node"][:9].tolist() == [*range(8), 0] and beliefs.nodes["edge"][7] == 7
    assert beliefs.nodes[["begin", "point", "on_path"]][0].tolist() == (0, -1, 0) and beliefs.fan[7, 0] == -1
    assert beliefs.edges[graph.add_edge(beliefs, 1, 0.5)].tolist() == (-np.inf, np.inf, 0.5, 1, -1, 0, 0, 0)


def test_the_first_place_that_holds_enough():
    for count, least in itertools.product(range(6), range(11)):
        ascending = np.array([1, 3, 3, 6, 9])
        assert graph.first_from(ascending, count, least) == np.searchsorted(ascending[:count], least)


class Sawtooth:
    """Points with given action values, and the bound by its formula."""

    def __init__(self, corners):
        self.corners, self.given = np.array(corners, float), {}
        A, S = self.corners.shape
        self.graph = graph.Graph.empty((S, A, 1), 2**15)
        self.points = upper_bound.Points.of_corners(self.corners.copy(), 2**12)

    def add(self, belief, q):
        node = node_at(self.graph, belief)
        self.graph.q[node], self.given[node] = q, (np.array(belief), np.array(q))
        upper_bound.add_point(self.points, self.graph, node)

    def bound(self, belief, edge=None):
        edge = self.graph.edges[graph.add_edge(self.graph, 0, 1.0) if edge is None else edge]
        upper_bound.lower_upper(self.points, self.graph, edge, *sparse(belief))
        return edge.upper

    def formula(self, b):
        bounds = [self.corners @ b]
        for p, q in self.given.values():
            c = (b[p > 0] / p[p > 0]).min()
            bounds.append(self.corners @ (b - c * p) + c * np.minimum(q, self.corners @ p))
        return np.max(bounds, axis=1).min()

    def tidy(self, stop=GO):
        upper_bound.tidy_points(self.points, self.graph, stop)
        return self.points.node[: self.points.used[upper_bound.LISTED]].tolist()


@pytest.mark.parametrize("seed", range(4))
def test_the_upper_bound_is_the_lowest_sawtooth(seed):
    rng = np.random.default_rng(seed)
    saw, beliefs = Sawtooth(rng.normal(size=(3, 4)) / 4), distributions(rng, 12, 4, zeros=0.2)
    edges = [graph.add_edge(saw.graph, 0, 1.0) for _ in beliefs]
    for p in [*beliefs[:5], beliefs[0]]:
        assert [saw.bound(b, e) for b, e in zip(beliefs, edges, strict=True)] == pytest.approx(
            list(map(saw.formula, beliefs))
        )
        saw.add(p, saw.corners @ p - rng.uniform(-0.1, 1, 3) - 2 * (len(saw.given) == 5))
    assert list(map(saw.bound, beliefs)) == pytest.approx(list(map(saw.formula, beliefs)))


def test_a_point_counts_once_with_its_latest_values():
    saw, half = Sawtooth([[4, 4], [0, 0]]), [0.5, 0.5]
    saw.add(half, [1, 9])
    assert saw.bound(half) == 1
    saw.add(half, [3, 0])
    assert (
        saw.points.reach[:, :2].tolist() == [[0, 2], [0, 0]] and saw.points.reach[0, -1] > 1e300
    )  # untouched
    assert (saw.bound(half), saw.tidy(), saw.bound([0.75, 0.25])) == (3, [0], 3.5)


def test_tidying_drops_overtaken_points_and_lowers_the_corners():
    saw = Sawtooth([[8, 8, 8], [4, 4, 4]])
    saw.add([0.25, 0.75, 0], [7.5, 3])
    saw.add([0.5, 0.5, 0], [5, 2])
    saw.add([0, 0, 1], [6, 5])
    saw.add([0, 0.5, 0.5], [6, 0])
    edge = graph.add_edge(saw.graph, 0, 1.0)
    assert saw.bound([0.25, 0.25, 0.5], edge) == 6.5
    assert saw.tidy(STOP) == [0, 1, 2, 3] and saw.tidy() == [1, 2, 3]
    assert saw.points.corners.tolist() == [[8, 8, 6], [4, 4, 4]]
    assert saw.bound([0.25, 0.25, 0.5]) == 0.5 * 5 + 0.5 * 6
    saw.add([0.25, 0.25, 0.5], [1, 1])
    assert saw.bound([0.25, 0.25, 0.5], edge) == 1
    assert saw.points.serial[:4].tolist() == [1, 2, 3, 4]


def shelf_of(vectors):
    plans = lower_bound.Plans.blind(np.array(vectors, float), 1, 2**10)
    for action in range(len(vectors)):
        lower_bound.shelve(plans, action)
    return plans


@pytest.mark.parametrize(("stop", "kept"), [(GO, [1, 4]), (STOP, [0])])
def test_tidying_keeps_the_plans_that_are_best_at_a_node(stop, kept):
    plans, beliefs = shelf_of([[0, 0], [9, -9], [1, 1], [2, 2], [-9, 9]]), graph.Graph.empty((2, 5, 1), 2**14)
    node_at(beliefs, [1, 0]), node_at(beliefs, [0, 1])
    lower_bound.tidy_plans(plans, beliefs, stop)
    assert plans.shelved[: plans.used[lower_bound.SHELVED]].tolist() == kept
    edge = beliefs.edges[graph.add_edge(beliefs, 0, 1.0)]
    lower_bound.raise_lower(plans, edge, *sparse([0.25, 0.75]))
    assert (edge.plan, edge.lower) == (kept[-1], plans.vectors[kept[-1]] @ [0.25, 0.75])


@pytest.mark.parametrize(("reward", "heir"), [(1, 1), (0.5, 0)])
def test_a_new_plan_is_heir_only_if_it_is_as_good_in_every_state(reward, heir):
    work = begun(staying([[3], [reward]], 0.5)).search
    work.plans.vectors[0] = 2
    search._expand(work, 0)
    lower_bound.add_plan(work.tables, work.plans, work.graph, 0, 0, np.zeros(2))
    assert (work.plans.vectors[1].tolist(), work.plans.heir[:2].tolist()) == ([4, reward + 1], [heir, 1])


def joint(model, belief):
    return np.einsum("s,sat,atz->azt", belief, model.transitions, model.emissions)


def ahead(model, belief, vectors):
    return belief @ model.payoffs + model.discount * (joint(model, belief) @ vectors.T).max(axis=2).sum(
        axis=1
    )


@pytest.mark.parametrize("seed", [2, 6, 8])
def test_a_backup_is_the_bellman_operator_on_both_bounds(seed):
    model = random_model(seed, shape=(3, 3, 2), discount=0.8)
    work, b = begun(model, gap=225).search, model.start
    below, above, root = work.plans.vectors[:3].copy(), work.points.corners.copy(), work.graph.edges[0]
    assert (root.lower, root.upper) == pytest.approx((max(below @ b), max(above @ b)))
    search._expand(work, 0)
    assert work.graph.q[0] == pytest.approx(ahead(model, b, above))
    assert work.graph.used[graph.EDGES] == 1 + np.count_nonzero(joint(model, b).sum(axis=2))
    work.graph.q[0] += [9, 8, 7]  # bounds that are true, but stale
    search._back_up(work, 0)
    assert (root.lower, root.upper) == pytest.approx(
        (max(ahead(model, b, below)), max(ahead(model, b, above)))
    )
    assert (work.plans.used.tolist(), work.points.used.tolist()) == ([4, 4], [1, 1])


@pytest.mark.parametrize(("noise", "added"), [(0.25, 1), (0.5, 0)])
def test_an_improvement_within_rounding_is_ignored(noise, added):
    work = begun(staying([[1]], 0.5)).search._replace(noise=noise)
    root = work.graph.edges[0]
    work.plans.shelves[0, 0, 0] = work.plans.vectors[0] = root.lower = 1
    work.points.corners[:] = root.upper = 3
    search._expand(work, 0)
    search._back_up(work, 0)
    assert (root.lower, root.upper) == (1 + added / 2, 3 - added / 2)
    assert (work.plans.used[0], work.points.used[0]) == (1 + added, added)


def test_an_action_keeps_its_lowest_bound():
    work = begun(staying([[1, 0]], 0.5)).search
    search._expand(work, 0)
    work.graph.q[0] = 1.5, 1.25
    assert (search._most_promising(work, 0), work.graph.q[0].tolist()) == (0, [1.5, 1.25])


def ending(seed):
    """Three decisions, among three states each, and then a state that pays nothing."""
    rng, T = np.random.default_rng(seed), np.zeros((10, 2, 10))
    T[:3, :, 3:6], T[3:6, :, 6:9], T[6:, :, 9] = *distributions(rng, 2, 3, 2, 3, zeros=0.5), 1
    payoffs, start = rng.normal(size=(10, 2)), np.r_[distributions(rng, 3), [0] * 7]
    payoffs[9] = 0
    given = {"costs" if seed % 2 else "rewards": payoffs}
    return pomdp.POMDP(T, distributions(rng, 2, 10, 2, zeros=0.3), **given, discount=0.9, start=start)


@pytest.mark.parametrize("seed", range(4))
def test_the_bounds_hold_at_every_node_as_the_search_goes_on(seed):
    model = ending(seed)
    work = begun(model, gap=2500)
    for turn in range(4):
        found = work.search
        nodes = range(found.graph.used[graph.NODES])
        q = model.sign * tree_q(model, np.array([dense(found.graph, node, 10) for node in nodes]), 3)
        edges, expanded = found.graph.edges[found.graph.nodes["edge"][nodes]], found.graph.fan[nodes, 0] >= 0
        assert (edges["lower"] - 1e-12 <= q.max(1)).all() and (q.max(1) <= edges["upper"] + 1e-12).all()
        assert (q <= found.graph.q[nodes] + 1e-12)[expanded].all()
        assert search.trials(found, 4, 1e-9, False)
        lower_bound.tidy_plans(found.plans, found.graph, GO)
        upper_bound.tidy_points(found.points, found.graph, GO)
        assert work._move(2**17 + turn * 2**14)


@pytest.mark.parametrize("seed", range(3))
def test_the_solution_brackets_the_optimum_and_its_graph_earns_its_vectors(seed):
    model = ending(seed)
    solution = pomdp.solve(model, gap=1e-6)
    value = model.sign * max(model.sign * tree_q(model, model.start[None], 3)[0])
    assert solution.converged and solution.gap == solution.upper - solution.lower <= 1e-6
    assert solution.lower <= value <= solution.upper and solution.lower <= solution.value() <= solution.upper
    assert (model.sign * (graph_values(solution.policy) - solution.policy.vectors) > -1e-12).all()
    assert solution.policy.closed


@pytest.mark.parametrize(
    ("reward", "gap", "bounds", "stop", "verdict"),
    [
        (9, 1, (1, 2), 0, "gap"),
        (9, 1, (1, 2.5), 0, ""),
        (9, 1, (1, 2.5), 1, "time"),
        (9, None, (0, 0.9e-4), 0, "gap"),
        (9, None, (0, 1.1e-4), 0, ""),
        (0, None, (0, 0.9e-4), 0, "gap"),
        (-0.5, None, (0, 0.6e-4), 0, ""),
        (9, None, (1e9, 1e9 + 9), 0, "gap"),
        (9, None, (-1e9 - 9, -1e9), 0, "gap"),
        (9, None, (1e9, 1e9 + 11), 0, ""),
        (9, 1, (1e9, 1e9 + 9), 0, ""),
    ],
)
def test_when_the_gap_is_as_small_as_asked(monkeypatch, reward, gap, bounds, stop, verdict):
    monkeypatch.setattr(anytime, "search_rounding", lambda _: (0, 0))
    work = begun(staying([[reward]], 0.5), gap)
    root = work.search.graph.edges[0]
    (root.lower, root.upper), work.stop[0] = bounds, stop
    assert work._verdict() == verdict


def test_rounding_widens_the_bounds_and_limits_the_gap(monkeypatch):
    monkeypatch.setattr(anytime, "search_rounding", lambda _: (0.125, 0.25))
    model = pomdp.POMDP([[[1]]], [[[1]]], costs=[[3]], discount=0.5)
    solution = pomdp.solve(model, time_limit=2)
    assert (solution.lower, solution.upper, solution.stopped_by) == (5.75, 6.25, "rounding")
    assert not solution.converged and pomdp.solve(model, gap=2).converged
    with pytest.raises(ValueError, match=r"gap=1\.9 is beyond floating point .* 2\.2 is in reach"):
        pomdp.solve(model, gap=1.9)
    with pytest.raises(ValueError, match="Give a horizon"):
        pomdp.solve(staying([[1]], 1))


def test_a_step_too_long_to_interrupt_is_refused(monkeypatch):
    monkeypatch.setattr(anytime, "LARGEST_STEP", 2 * 6)
    assert pomdp.solve(staying([[1, 0]], 0.5, observations=3), time_limit=2).converged
    with pytest.raises(ValueError, match="too large to search"):
        pomdp.solve(staying([[1, 0]], 0.5, observations=4))


def test_the_search_goes_on_in_more_room_or_stops_if_there_is_none(monkeypatch):
    work = begun(gap=25, memory=2**12)
    assert not search.trials(work.search, 99, 1e-9, False) and work.search.graph.nodes["on_path"][0] == 1
    assert work._move(2**13) and not work.search.graph.nodes["on_path"][:3].any()
    monkeypatch.setattr(graph.Graph, "empty", lambda *_: np.empty(2**60, np.uint8))
    assert not work._move(2**14)


@pytest.mark.parametrize(
    ("most", "vectors", "successors"),
    [(4, [[2, 2]], [0]), (3, [[1, 2], [2, 2], [9, 0], [2, 2]], [1, 2, 2, 0])],
)
def test_the_controller_keeps_what_its_plans_go_on_with_or_their_heirs(
    monkeypatch, most, vectors, successors
):
    monkeypatch.setattr(controller, "MOST_COMPARED", most)
    plans = shelf_of([[0, 0], [0, 1], [1, 1], [1, 2], [2, 2], [9, 0], [2, 2], [0, 9]])
    plans.actions[:8], plans.successors[:8, 0] = 0, [7, 7, 7, 4, 5, 5, 0, 7]
    plans.heir[:3], plans.shelved[0], plans.used[lower_bound.SHELVED] = [1, 2, 3], 6, 1
    policy = controller.controller(staying([[0], [0]], 0.5), plans)
    assert (policy.vectors.tolist(), policy.successors[:, 0].tolist()) == (vectors, successors)


def test_a_plan_gives_way_to_the_newest_that_is_as_good_everywhere():
    vectors, heir = np.array([[0, 0], [5, 0], [1, 1], [2, 2], [2, 2], [-1, 9.0]]), np.arange(6)
    controller._find_heirs(vectors, np.arange(6), heir)
    assert heir.tolist() == [4, 1, 4, 4, 4, 5]
    controller._find_heirs(vectors, np.array([0, 2, 3]), heir := np.arange(6))
    assert heir.tolist() == [3, 1, 3, 3, 4, 5]
    controller._find_heirs(vectors[3::-3], np.arange(2), heir := np.arange(2))
    assert heir.tolist() == [0, 0]


def test_the_room_for_plans_and_points_is_what_the_bytes_hold():
    plans = lower_bound.Plans.blind(np.zeros((2, 5)), 7, 100 * 8 * (5 + 5 + 7 + 3))
    assert (len(plans.vectors), len(plans.shelves)) == (100 + 2 + 1, 35)
    assert len(upper_bound.Points.of_corners(np.zeros((2, 5)), 100 * 8 * (2 + 2 + 3)).node) == 100 + 2


@pytest.mark.parametrize(
    ("own", "lower", "kept"), [(0, 0, [0]), (-100, 0.5e-10, [0]), (-100, 2e-10, []), (100, 0.5e-10, [0])]
)
def test_a_point_that_only_rounding_overtakes_is_kept(own, lower, kept):
    saw = Sawtooth([[128, 128]])
    saw.add([0.5, 0.5], [own])
    saw.graph.edges[0].upper = own - lower
    assert saw.tidy() == kept


def test_a_point_is_screened_by_its_likeliest_state():
    saw = Sawtooth([[1, 1, 1]])
    saw.add([0.25, 0.5, 0.25], [0])
    assert (saw.points.peak[0], saw.points.reach[0, 0]) == (1, 2)


def test_no_plan_is_added_where_a_shelved_one_is_as_good():
    work = begun(staying([[1]], 0.5)).search
    work.graph.edges[0].lower, work.graph.edges[0].plans_seen = 0, 0
    search._expand(work, 0)
    search._back_up(work, 0)
    assert (work.graph.edges[0].lower, work.plans.used[lower_bound.PLANS]) == (2, 1)


def test_an_impossible_observation_has_no_edge():
    model = pomdp.POMDP([[[1]]], [[[0, 1, 0]]], rewards=[[1]], discount=0.5)
    assert "-inf and inf" in anytime._Work(model, None).status()
    work = begun(model).search
    search._expand(work, 0)
    assert work.graph.edges["observation"][1 : work.graph.used[graph.EDGES]].tolist() == [1]

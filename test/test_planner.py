"""Plans against brute force (Proposition 3), under limits, budgets, obstacles and poor responses."""

from functools import partial

import numpy as np
import pytest
import shapely
from fields import random_field

from radiomap_ros import Belief, Grid, RadiomapError, plan_route
from radiomap_ros.planning.search.actions import Actions
from radiomap_ros.planning.search.certify import Limits, Method, best_route
from radiomap_ros.planning.search.halo import HaloSource
from radiomap_ros.planning.search.iterative import PcgSource

METHODS = {
    "default": Method(),
    "thin halo": Method(partial(HaloSource, first_lengths=0)),
    "whole map": Method(partial(HaloSource, whole_cells=1000)),
    "pcg": Method(partial(PcgSource, schedule=[8, 16, 100])),
    "the paper's": Method(partial(PcgSource, schedule=[20, 100]), submodular=False),
    "unpruned": Method(prune=False, shared=False),
}


def all_routes(field, start, horizon, hops, blocked=None, distance_m=np.inf):
    grid = field.belief.grid
    place, centres = np.stack(np.divmod(np.arange(grid.size), grid.shape[1]), 1), grid.centres()
    half = np.divide(grid.cell_m, 2)
    walls = centres[np.flatnonzero(blocked)] if blocked is not None else centres[:0]
    walls = shapely.union_all(shapely.box(*(walls - half).T, *(walls + half).T))
    moves = {}
    for cell in range(grid.size):
        near = np.setdiff1d(np.flatnonzero(abs(place - place[cell]).max(1) <= hops), [*field.measured, start, cell])
        moves[cell] = [j for j in near if not walls.intersects(shapely.LineString(centres[[cell, j]]))]
    routes = [(start,)]
    for _ in range(horizon):
        routes = [(*route, cell) for route in routes for cell in moves[route[-1]] if cell not in route]
    routes = np.array(routes)
    return routes[np.linalg.norm(np.diff(centres[routes], axis=1), axis=2).sum(1) <= distance_m, 1:]


def assert_valid(field, plan, routes):
    objective = field.value(routes)
    (chosen,) = np.flatnonzero((routes == plan.cells).all(1))
    assert objective.max() - objective[chosen] <= plan.gap + 1e-12


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("seed", "horizon", "hops"), [(0, 1, 3), (1, 2, 3), (2, 3, 2), (3, 5, 1), (4, 4, 2)])
def test_certified_plans_match_brute_force(method, seed, horizon, hops):
    field = random_field(seed, (9, 24), anchor=[1e-4, 1][seed % 2])
    plan = plan_route(field.belief, 100, horizon, hops, method=METHODS[method])
    assert plan.status == "certified"
    assert plan.gap <= 1e-3 * plan.value
    assert plan.value == pytest.approx(field.value(plan.cells), rel=1e-3)
    assert_valid(field, plan, all_routes(field, 100, horizon, hops))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("steps", [[2], [5, 3], [12]])
def test_the_gap_holds_when_responses_stay_poor(seed, steps):
    field = random_field(seed, (8, 9), anchor=1.0)
    plan = plan_route(field.belief, 40, 3, 2, method=Method(partial(PcgSource, schedule=steps)))
    assert plan.status == "accuracy_limit" or plan.gap <= 1e-3 * plan.value
    assert_valid(field, plan, all_routes(field, 40, 3, 2))


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4, 5, 8, 10])  # which cannot finish in so few
def test_the_gap_covers_unexplored_prefixes_at_the_work_limit(seed):
    field = random_field(seed, (9, 11))
    plan = plan_route(field.belief, 50, 4, 2, limits=Limits(most_prefixes=5))
    assert plan.status == "work_limit"
    assert 0 < plan.gap < np.inf
    assert_valid(field, plan, all_routes(field, 50, 4, 2))


def test_the_time_limit_still_gives_a_route_and_a_gap():
    field = random_field(0, (9, 11))
    plan = plan_route(field.belief, 50, 4, 2, limits=Limits(seconds=1e-9), method=METHODS["unpruned"])
    assert plan.status == "time_limit"
    assert_valid(field, plan, all_routes(field, 50, 4, 2))


@pytest.mark.parametrize("seed", range(6))
def test_obstacles_and_distance_define_the_family(seed):
    field, rng = random_field(seed, (9, 11)), np.random.default_rng(seed)
    blocked = rng.random((9, 11)) < 0.12
    blocked[3:6, 5:8] = False
    plan = plan_route(field.belief, 50, 3, 3, blocked=blocked, distance_m=20)
    routes = all_routes(field, 50, 3, 3, blocked, 20)
    assert plan.status == "certified"
    assert_valid(field, plan, routes)


def plain_belief(shape):
    grid = Grid(shape, (5, 5))
    return Belief.from_factors(grid, -70, 0.01, grid.edges(), 1, 0.1)


def test_ties_on_a_featureless_map_are_certified():
    plan = plan_route(plain_belief((41, 41)), 840)
    assert (plan.status, len(plan.cells)) == ("certified", 4)


def test_a_dead_end_shortens_the_route_then_escapes_then_stops():
    belief = plain_belief((1, 30))
    belief.assimilate(np.arange(3, 25), -70)
    assert sorted(plan_route(belief, 0).cells) == [1, 2]
    belief.assimilate([1, 2], -70)
    escape = plan_route(belief, 0)
    assert escape.status == "transit"
    assert escape.cells[0] >= 25
    assert plan_route(belief, 0, blocked=np.arange(30) == 10).status == "no_route"
    assert plan_route(belief, 0, distance_m=50).status == "no_route"


@pytest.mark.parametrize("bad", [{"start": -1}, {"start": 2.5}, {"horizon": 0}, {"hops": 99}, {"blocked": np.ones(30)}])
def test_bad_requests_are_refused(bad):
    with pytest.raises(RadiomapError):
        plan_route(plain_belief((1, 30)), **{"start": 0} | bad)


@pytest.mark.parametrize("seed", range(6))
def test_bounds_tightened_in_mid_search_exclude_no_better_route(seed, monkeypatch):
    monkeypatch.setattr("radiomap_ros.planning.search.certify._SLICE", 16)
    field = random_field(seed, (7, 9), coverage=0.05)
    plan, routes = plan_route(field.belief, 31, 6, 1), all_routes(field, 31, 6, 1)
    assert plan.status == "certified"
    assert plan.work.prefixes > 64
    assert_valid(field, plan, routes)


def test_a_distance_that_no_route_of_that_many_steps_fits_costs_no_search():
    plan = plan_route(plain_belief((41, 41)), 840, 10, 1, distance_m=49, limits=Limits(most_prefixes=2000))
    assert len(plan.cells) == 9 and plan.work.prefixes < 10_000


def test_the_limits_hold_while_no_route_is_found(monkeypatch):
    """Nine unmeasured cells hold no route of ten steps, which only trying them all can show."""
    monkeypatch.setattr("radiomap_ros.planning.search.certify._SLICE", 16)
    belief = plain_belief((9, 9))
    pocket = (np.arange(3, 6)[:, None] * 9 + np.arange(3, 6)).ravel()
    belief.assimilate(np.setdiff1d(np.arange(81), pocket), -70)
    hurried = plan_route(belief, 21, 10, 2, limits=Limits(most_prefixes=50))
    patient = plan_route(belief, 21, 10, 2)
    assert (hurried.status, patient.status, len(patient.cells)) == ("work_limit", "certified", 9)
    assert patient.value <= hurried.value + hurried.gap


def test_a_further_reading_in_a_cell_that_was_never_heard_is_valued_at_what_it_would_add():
    belief = plain_belief((7, 7))
    (channel,), cell = belief.channels.values(), np.array([24])
    channel.assimilate(cell, -95.0, censored=True)
    actions = Actions(np.array([0, 1, 1]), np.array([1]), np.ones(1), np.arange(2), cell, np.ones(1), np.zeros(1, bool))
    plan, before = best_route(belief, actions, 1), belief.risk()
    channel.assimilate(cell, -95.0, censored=True)
    assert plan.value == pytest.approx(before - belief.risk(), rel=2e-3)

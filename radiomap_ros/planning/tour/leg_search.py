"""The certified choice among legs: on the belief in the plane, and on a process around the route in a volume."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.belief.belief import Belief
from radiomap_ros.belief.volume import VolumeBelief
from radiomap_ros.planning.plan import Plan, Status
from radiomap_ros.planning.search.actions import Actions
from radiomap_ros.planning.search.certify import Limits, Method, best_from, best_route
from radiomap_ros.planning.search.halo import HaloSource
from radiomap_ros.planning.search.nearby import NearbySource, Spots
from radiomap_ros.planning.tour.cost import VERTICAL
from radiomap_ros.planning.tour.legs import Legs
from radiomap_ros.site.polyline import length_m, points_at
from radiomap_ros.site.site import Site

# Responses reach far into unflown ground, so on a small map no halo repays the floor that it needs.
_METHOD = Method(partial(HaloSource, first_lengths=7, whole_cells=150**2))
# In lanes. Around a route in a volume: how far errors count, their correlation length, and the spots' spacing.
_AROUND = 1.2
_LENGTH = 1.0
_TARGET_STEP = 0.3
_READ_STEP = 0.4
_NOISE_DB2 = 4.0


class Question(NamedTuple):
    legs: Legs
    horizon: int
    distance_m: float  # that a route may take
    rest_m: Floats  # the tour after it
    weights: Floats  # of the map's errors
    lane_m: float
    spacing_m: float  # of the readings
    limits: Limits


def best_legs(belief: Belief | VolumeBelief, question: Question) -> Plan:
    if isinstance(belief, VolumeBelief):
        actions, source, voxels = nearby_model(belief, question)
        plan = best_from(source, 1, actions, question.horizon, question.distance_m, question.limits)
        return replace(plan, cells=voxels[plan.cells])
    actions = question.legs.over_cells(belief.grid, question.spacing_m)
    if not len(actions.cell):
        return Plan(Status.TRANSIT)
    weighted = Belief(belief.grid, belief.channels, question.weights)
    return best_route(weighted, actions, question.horizon, question.distance_m, question.limits, _METHOD)


def nearby_model(belief: VolumeBelief, question: Question) -> tuple[Actions, NearbySource, Ints]:
    """Each leg is read at its middle. Returns the actions, their responses, and each candidate's voxel."""
    site = belief.site
    legs = question.legs
    scale = np.array([1, 1, VERTICAL]) / question.lane_m
    middles_m, candidate = np.unique(legs.along(np.array([0.5]))[:, 0].round(2), axis=0, return_inverse=True)
    actions = legs.actions(np.arange(len(legs.end)), candidate.ravel(), legs.length_m / question.spacing_m)
    around = KDTree(middles_m * scale)

    def spots(xyz_m: Floats) -> Spots:
        return Spots(xyz_m * scale / _LENGTH, np.sqrt(belief.roughness.flat[site.voxels(xyz_m[:, :2], xyz_m[:, 2])]))

    def gathered(xyz_m: Floats, amounts: Floats, step: float, reach: float) -> tuple[Spots, Floats]:
        xyz_m, amounts = _pooled(xyz_m, amounts, step / scale)
        near = np.isfinite(around.query(xyz_m * scale, distance_upper_bound=reach)[0])
        return spots(xyz_m[near]), amounts[near]

    window = _window(site, middles_m, 1.5 * _AROUND * question.lane_m)
    wanted = window[question.weights.flat[window] > 0]
    flown = window[belief.count.flat[window] > 0]
    rest_m = points_at(question.rest_m, np.arange(0, length_m(question.rest_m), question.spacing_m))
    read_m = np.vstack([site.centres(flown), rest_m[np.isin(site.voxels(rest_m[:, :2], rest_m[:, 2]), window)]])
    counts = np.r_[belief.count.flat[flown] / len(belief.estimate.mean_dbm), np.ones(len(read_m) - len(flown))]
    targets = gathered(site.centres(wanted), question.weights.flat[wanted], _TARGET_STEP, _AROUND)
    read = gathered(read_m, counts, _READ_STEP, 1.5 * _AROUND)
    source = NearbySource(spots(middles_m), *targets, *read, _NOISE_DB2 * len(belief.estimate.mean_dbm))
    return actions, source, site.voxels(middles_m[:, :2], middles_m[:, 2])


def _window(site: Site, xyz_m: Floats, reach_m: float) -> Ints:
    """The voxels of every level, within reach of the points' bounding box."""
    columns = site.grid.shape[1]
    corners = site.grid.cells([xyz_m[:, :2].min(0) - reach_m, xyz_m[:, :2].max(0) + reach_m])
    (south, north), (west, east) = np.divmod(corners, columns)
    cells = np.arange(south, north + 1)[:, None] * columns + np.arange(west, east + 1)
    return (np.arange(len(site.levels_m))[:, None] * site.grid.size + cells.ravel()).ravel()


def _pooled(xyz_m: Floats, amounts: Floats, side_m: Floats) -> tuple[Floats, Floats]:
    """The centre of mass, and the total, in each box that holds any."""
    boxes = np.unique(np.floor(xyz_m / side_m) @ [1, 2.0**16, 2.0**32], return_inverse=True)[1]
    totals = np.bincount(boxes, amounts).astype(float)
    return np.stack([np.bincount(boxes, amounts * axis) / totals for axis in xyz_m.T], -1), totals

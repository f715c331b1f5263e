"""Readings in, a field for each transmitter out: the slow half of a survey in three dimensions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from radiomap_ros.arrays import Floats, Ints
from radiomap_ros.belief.airframe import Airframe
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.estimation.correction.mast import locate
from radiomap_ros.estimation.physical.maps import Field, Mapper
from radiomap_ros.estimation.physical.mast_fit import MastFit, Models, Scatter
from radiomap_ros.estimation.physical.rays import Rays, Skyline
from radiomap_ros.estimation.physical.samples import Samples
from radiomap_ros.estimation.stationary import FEWEST_CELLS
from radiomap_ros.progress import counted
from radiomap_ros.readings import Readings
from radiomap_ros.settings.model import ModelSettings
from radiomap_ros.site.site import Site

_MOST_SAMPLES = 2600  # of one transmitter
_MOST_SAMPLES_OF_A_MAST = 4000
_MOST_SAMPLES_IN_ALL = 24_000
_MOST_ON_A_MAST = 4
_SAME_MAST_M = 15.0
_REFIT_GROWTH = 1.5
_PAUSE_S = 300.0  # between two flights in one log
_USUAL_MAST_M = 25.0
Names = tuple[str, ...]


class Estimate(NamedTuple):
    field: Field
    description: str
    airframe: Airframe | None = None


class PhysicalEstimator:
    """Touches nothing but its arguments and itself, so one other thread may own it."""

    def __init__(self, site: Site, settings: ModelSettings) -> None:
        self._site = site
        self._noise_db2 = settings.noise_db**2
        self._skyline = Skyline(site.scenery)
        self._mapper = Mapper(site.grid, site.receiver_heights_m(np.array(site.levels_m or [np.nan])))
        self._side_m = min(site.grid.cell_m)
        self._span_m = float(np.ptp(np.reshape(site.grid.bounds_m, (2, 2)), axis=0).max())
        self._models: dict[Names, tuple[Floats | None, Models]] = {}  # each with the mast that it was fitted about
        self._rays: dict[Names, Rays] = {}

    def estimates(
        self, readings: Readings, transmitters: Sequence[str], masts_m: Mapping[str, Sequence[float]]
    ) -> dict[str, Estimate]:
        """Of those of the transmitters that have readings. A mast that is not given is estimated."""
        samples = self.samples_of(readings, transmitters)
        most = min(_MOST_SAMPLES, _MOST_SAMPLES_IN_ALL // max(len(samples), 1))
        found: dict[str, Estimate] = {}
        for names in counted(_by_mast(list(samples), masts_m), "fitting mast"):
            fit = self.fit(names, samples, masts_m, min(most, _MOST_SAMPLES_OF_A_MAST // len(names)))
            fields = self._mapper.fields(fit, self._rays_of(names, fit))
            airframe = fit.airframe()
            found |= {
                name: Estimate(field, fit.describe(), airframe) for name, field in zip(names, fields, strict=True)
            }
        return {name: found[name] for name in samples}

    def pooled(self, name: str, evidence: Evidence) -> Estimate:
        """Of what belongs to no mast, such as the strongest level. The evidence is by voxel."""
        voxels = evidence.cells
        xyz_m = self._site.centres(voxels)
        xyz_m[:, 2] = self._site.receiver_heights_m(xyz_m[:, 2])
        samples = Samples(
            xyz_m=xyz_m,
            level_db=evidence.level_dbm(voxels),
            readings=evidence.count[voxels],
            doubt_db2=evidence.depth_variance(voxels),
            member=np.zeros(len(voxels), np.int64),
            heading=np.full(len(voxels), np.nan),
            flight=np.zeros(len(voxels), np.int64),
        )
        fit = self._fit((name,), samples.binned(self._side_m, _MOST_SAMPLES), None, None)
        return Estimate(self._mapper.fields(fit, self._rays_of((name,), fit))[0], fit.describe())

    def samples_of(self, readings: Readings, transmitters: Sequence[str]) -> dict[str, Samples]:
        """One for each reading. Those without service count for every transmitter."""
        each = Evidence.empty(len(readings))
        each.add(np.arange(len(readings)), readings.rss_dbm, readings.censored)
        every = Samples(
            xyz_m=np.c_[readings.xy_m, self._site.receiver_heights_m(readings.z)],
            level_db=each.level_dbm(),
            readings=each.count,
            doubt_db2=each.depth_variance(slice(None)),
            member=np.zeros(len(readings), np.int64),
            heading=np.radians(readings.heading_deg),
            flight=_flights(readings),
        )
        no_service = readings.no_service
        rows = {name: (readings.transmitter == name) | no_service for name in transmitters}
        return {name: every.at(own) for name, own in rows.items() if own.any()}

    def fit(
        self, names: Names, samples: Mapping[str, Samples], masts_m: Mapping[str, Sequence[float]], most: int
    ) -> MastFit:
        """Of the transmitters of one mast, with at most so many samples of each."""
        own = [samples[name]._replace(member=samples[name].member + k) for k, name in enumerate(names)]
        binned = Samples.joined([one.binned(self._side_m, most) for one in own])
        each = Samples.joined(own)
        noise_db2 = self._noise_db2 or each.scatter_db2(self._side_m)
        scatter = Scatter(noise_db2, max(each.lost_db2(binned) - noise_db2, 0.0)) if noise_db2 else None
        return self._fit(names, binned, scatter, masts_m.get(names[0], ()))

    def _fit(self, names: Names, samples: Samples, scatter: Scatter | None, given_m: Sequence[float] | None) -> MastFit:
        """The variances, and a mast that is not given, are found anew whenever the samples have grown by half."""
        mast_m, models = self._models.get(names, (None, None))
        if models is None or len(samples.readings) > _REFIT_GROWTH * models.samples:
            models = None
            mast_m = _mast_m(given_m, samples)
            self._rays.pop(names, None)
        fit = MastFit(self._skyline, mast_m, samples, scatter, self._span_m, models)
        self._models[names] = mast_m, fit.models
        return fit

    def _rays_of(self, names: Names, fit: MastFit) -> Rays:
        if names not in self._rays:
            self._rays[names] = Rays._make(np.array(fit.rays(self._mapper.voxels_m()), np.float32))
        return self._rays[names]


def _by_mast(names: Sequence[str], masts_m: Mapping[str, Sequence[float]]) -> list[Names]:
    groups: dict[str, list[str]] = defaultdict(list)
    for name in names:
        beside = (
            first
            for first, members in groups.items()
            if len(members) < _MOST_ON_A_MAST
            and {first, name} <= masts_m.keys()
            and np.linalg.norm(np.subtract(masts_m[first], masts_m[name])) < _SAME_MAST_M
        )
        groups[next(beside, name)].append(name)
    return [tuple(members) for members in groups.values()]


def _mast_m(given_m: Sequence[float] | None, samples: Samples) -> Floats | None:
    """`given_m` is None where the samples belong to no mast, and empty where its position is unknown."""
    if given_m is None:
        return None
    return np.array(given_m, float) if len(given_m) else _located(samples)


def _located(samples: Samples) -> Floats | None:
    """From the mean level over each place. None if there are too few."""
    flat = samples._replace(xyz_m=samples.xyz_m * [1, 1, 0], heading=samples.heading * np.nan, flight=samples.member)
    places = flat.binned(max(np.ptp(flat.xyz_m, axis=0).max() / 100, 1e-3), len(flat.readings) + 1)
    if len(places.readings) < FEWEST_CELLS:
        return None
    mast = locate(places.xyz_m[:, :2], places.level_db)
    return np.array([mast.east_m, mast.north_m, min(_USUAL_MAST_M, samples.xyz_m[:, 2].max()) + _ground_m(samples)])


def _ground_m(samples: Samples) -> float:
    """Heights that are far up count from the sea, and the mast then stands under the lowest."""
    lowest_m = float(samples.xyz_m[:, 2].min())
    return lowest_m - 2 * _USUAL_MAST_M if lowest_m > 6 * _USUAL_MAST_M else 0.0


def _flights(readings: Readings) -> Ints:
    """Each log is at least one, and a long pause starts another."""
    order = np.lexsort((readings.time_s, readings.flight))
    starts = (np.diff(readings.flight[order]) > 0) | (np.diff(readings.time_s[order]) > _PAUSE_S)
    flights = np.zeros(len(readings), np.int64)
    flights[order[1:]] = np.cumsum(starts)
    return flights

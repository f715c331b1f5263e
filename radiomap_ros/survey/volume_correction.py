"""HGAT's correction of a map in three dimensions, level by level, as far as held-out blocks bear it out."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from radiomap_ros.arrays import Floats
from radiomap_ros.belief.answers import answer
from radiomap_ros.belief.channel import Posterior
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.belief.factors import Noise
from radiomap_ros.estimation.correction.check import examine, trusted_share
from radiomap_ros.estimation.correction.examples import Example
from radiomap_ros.estimation.correction.field import Field
from radiomap_ros.estimation.correction.layer import FEWEST_CELLS, applicability, weights_path
from radiomap_ros.estimation.correction.mast import Mast, locate
from radiomap_ros.estimation.correction.scaffold import Scaffold
from radiomap_ros.estimation.holdout import Holdout
from radiomap_ros.estimation.inference import open_network
from radiomap_ros.estimation.physical.estimator import PhysicalEstimator
from radiomap_ros.readings import Readings
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.site import Site
from radiomap_ros.store.stored_map import Correction, StoredMap
from radiomap_ros.survey.headings import without_airframes


def corrected_volume(
    site: Site, settings: Settings, readings: Readings, stored: StoredMap, masts_m: Mapping[str, Sequence[float]]
) -> Correction:
    """The map is made once more without a quarter of the blocks, and the correction of that one is examined there."""
    mean_dbm = np.array(stored.posterior.mean_dbm, float)
    if settings.correction.weights == "none":
        return Correction(mean_dbm, dict.fromkeys(stored.transmitters, "0% applied: it is switched off"))
    network = open_network("Hgat", weights_path(settings.correction))
    held = Holdout(site.grid.shape, site.grid.cells(readings.xy_m)).folds == 0
    estimates = PhysicalEstimator(site, settings.model).estimates(readings[~held], stored.transmitters, masts_m)
    airframes = {name: one.airframe for name, one in estimates.items() if one.airframe}
    readings = without_airframes(site, readings, airframes)
    notes = dict.fromkeys(stored.transmitters, "0% applied: too few places to check it on")
    for name, whole_dbm, noise in zip(stored.transmitters, mean_dbm, stored.noise, strict=True):
        own = readings.transmitter == name
        if name not in estimates:
            continue
        levels = _Levels(site, estimates[name].field.mean_db, noise, masts_m.get(name))
        exams = [examine(network, example) for example in levels.examples(readings[own & ~held], readings[own & held])]
        if not exams:
            continue
        share = trusted_share(*np.hstack(exams))
        verdict = "it helped" if share else "it did not clearly help"
        notes[name] = f"{share:.0%} applied: {verdict} on held-out readings"
        if not share:
            continue
        planes_dbm = whole_dbm.reshape(-1, *site.grid.shape)
        for k, scaffold in _Levels(site, planes_dbm.copy(), noise, masts_m.get(name)).scaffolds(readings[own]):
            measured = np.isin(np.arange(site.grid.size), scaffold.cells).reshape(site.grid.shape)
            planes_dbm[k] += share * applicability(measured) * Field(network, scaffold).correction_db(planes_dbm[k])
    return Correction(mean_dbm, notes)


class _Levels:
    """One transmitter's `[level, row, column]` map. A reading near a level is moved onto it, with the map's slope."""

    def __init__(self, site: Site, mean_dbm: Floats, noise: Noise, mast_m: Sequence[float] | None) -> None:
        self._site = site
        self._mean_dbm = mean_dbm
        self._noise = noise
        self._mast_m = mast_m

    def scaffolds(self, readings: Readings) -> Iterator[tuple[int, Scaffold]]:
        """Of each level that has enough readings."""
        grid = self._site.grid
        heights_m = self._site.receiver_heights_m(np.array(self._site.levels_m or [np.nan]))
        for k, evidence in enumerate(self._evidence(readings)):
            cells = evidence.cells
            if len(cells) < FEWEST_CELLS:
                continue
            if self._mast_m is None:
                mast = locate(grid.centres(cells), evidence.level_dbm(cells))
            else:
                mast = Mast(self._mast_m[0], self._mast_m[1], heights_m[k] - self._mast_m[2], given=True)
            yield k, Scaffold(grid, evidence, self._noise, mast)

    def examples(self, kept: Readings, held: Readings) -> Iterator[Example]:
        shape = self._site.grid.shape
        targets = self._evidence(held)
        for k, scaffold in self.scaffolds(kept):
            if (scored := targets[k].count.reshape(shape) > 0).any():
                yield Example(
                    scaffold, self._mean_dbm[k], targets[k].level_dbm().reshape(shape), scored, np.zeros(shape)
                )

    def _evidence(self, readings: Readings) -> list[Evidence]:
        site = self._site
        voxels = site.voxels(readings.xy_m, readings.z)
        mean_dbm = self._mean_dbm.reshape(1, *site.shape)
        there, here = (
            answer(site, Posterior(mean_dbm, mean_dbm), [self._noise], points_m).mean_dbm[0]
            for points_m in (np.c_[readings.xy_m, site.centres(voxels)[:, 2]], site.points_of(readings))
        )
        whole = Evidence.empty(self._mean_dbm.size)
        whole.add(voxels, readings.rss_dbm + np.nan_to_num(there - here), readings.censored, readings.los)
        return [Evidence(sums) for sums in np.split(whole.sums, len(self._mean_dbm), axis=1)]

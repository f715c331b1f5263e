"""The change between two surveys, and the patches where it is more than both their uncertainties allow."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from radiomap_ros.analysis.layers import MapLayer, Scale
from radiomap_ros.analysis.patches import Patch, patches_of
from radiomap_ros.arrays import Bools, Floats
from radiomap_ros.belief.support import gaps_m
from radiomap_ros.errors import RadiomapError
from radiomap_ros.site.datum import moved
from radiomap_ros.site.heights import Above
from radiomap_ros.site.site import Site
from radiomap_ros.survey.radio_map import RadioMap


class _Bar(NamedTuple):
    """A change passes it by exceeding both."""

    deviations: float
    least_db: float


_CLEAR = _Bar(2.6, 4.0)  # a patch needs some witnessed cells beyond this
_LIKELY = _Bar(1.6, 3.0)  # and takes in those beyond this
_FEWEST_CLEAR_CELLS = 6
_SATELLITE_DRIFT_M = 15.0  # between two days' heights above sea level
_NOTABLE_OFFSET_DB = 2.0


class NothingInCommon(RadiomapError):
    """The two surveys are of different places or heights."""


class ChangedPatch(NamedTuple):
    patch: Patch
    change_db: float  # on average
    largest_db: float


@dataclass(frozen=True, eq=False)
class Change:
    """Maps are on the new survey's cells, and NaN where either survey has no support."""

    old: RadioMap
    new: RadioMap
    old_dbm: Floats
    change_db: Floats  # new less old
    std_db: Floats  # of that
    witnessed: Bools  # the half of the cells that both surveys passed nearest to

    @property
    def site(self) -> Site:
        return self.new.site

    @property
    def area(self) -> Bools:
        return np.isfinite(self.change_db)

    @cached_property
    def changed(self) -> Bools:
        return self._beyond_doubt(1) | self._beyond_doubt(-1)

    @property
    def changed_share(self) -> float:
        return float(self.changed[self.area].mean())

    @cached_property
    def patches(self) -> list[ChangedPatch]:
        """Those that got weaker, then those that got stronger."""
        size_db = abs(np.nan_to_num(self.change_db))
        sides = (self.changed & (sign * self.change_db > 0) for sign in (-1, 1))
        found = [patch for side in sides for patch in patches_of(self.site, side, size_db)]
        numbered = [patch._replace(number=number) for number, patch in enumerate(found, 1)]
        change_db = self.change_db.ravel()
        return [ChangedPatch(one, float(change_db[one.voxels].mean()), float(change_db[one.worst])) for one in numbered]

    @property
    def layers(self) -> list[MapLayer]:
        size_db = max(10.0, 5 * float(np.ceil(np.nanpercentile(abs(self.change_db), 99.5) / 5)))
        new_dbm = np.where(self.area, self.new.strongest.mean_dbm, np.nan)
        levels = Scale.spanning("viridis", np.r_[self.old_dbm[self.area], new_dbm[self.area]], 5.0)
        return [
            MapLayer("change", "Change, new less old", "dB", self.change_db, Scale.ramp("RdBu", -size_db, size_db)),
            MapLayer("old", "Old level", "dBm", self.old_dbm, levels),
            MapLayer("new", "New level", "dBm", new_dbm, levels),
            MapLayer("change_std", "Uncertainty of the change", "dB", self.std_db, Scale.ramp("magma_r", 0, size_db)),
        ]

    @property
    def notes(self) -> list[str]:
        notes = []
        if abs(offset_db := np.nanmedian(self.change_db)) > _NOTABLE_OFFSET_DB:
            notes.append(f"the whole map moved by about {offset_db:+.0f} dB, as another receiver would also cause")
        if (share := self.area.sum() / self.new.area.sum()) < 0.9:
            notes.append(f"only {share:.0%} of the new survey's area has support in both, and could be compared")
        return notes

    def __str__(self) -> str:
        if not self.patches:
            return "nothing has changed by more than the two surveys' uncertainty"
        count = f"{len(self.patches)} patches" if len(self.patches) > 1 else "one patch"
        return f"{self.changed_share:.1%} of the area has changed, in {count}"

    def _beyond_doubt(self, sign: int) -> Bools:
        clear = self._beyond(sign, _CLEAR)
        likely = self._beyond(sign, _LIKELY)
        labels = ndimage.label(likely)[0]
        return likely & (np.bincount(labels.ravel(), (clear & self.witnessed).ravel()) >= _FEWEST_CLEAR_CELLS)[labels]

    def _beyond(self, sign: int, bar: _Bar) -> Bools:
        return sign * self.change_db > np.maximum(bar.deviations * self.std_db, bar.least_db)


def compared(old: RadioMap, new: RadioMap) -> Change:
    """Of the strongest level."""
    if bool(old.site.datum) != bool(new.site.datum):
        raise NothingInCommon("one run has only local metres: map it again with --origin LAT,LON")
    site = new.site
    xyz_m = site.centres(np.arange(np.prod(site.shape)))
    xy_m = moved(xyz_m[:, :2], site.datum, old.site.datum)
    shared = old.site.grid.contains(xy_m) & (new.area & new.supported).ravel()
    if not shared.any():
        raise NothingInCommon("the two runs share no ground")
    shared &= _held(old, new, xyz_m[:, 2])
    theirs = old.site.voxels(np.where(shared[:, None], xy_m, 0), xyz_m[:, 2])
    shared &= (old.supported & old.site.free).flat[theirs]
    if not shared.any():
        raise NothingInCommon(f"the two runs' readings share no place (old: {old.heights}; new: {new.heights})")
    answers = old.best_answers(np.where(shared[:, None], np.c_[xy_m, xyz_m[:, 2]], np.nan))
    old_dbm, old_std_db = (answers[name].reshape(site.shape) for name in ("mean_dbm", "std_db"))
    gap_m = np.maximum(gaps_m(site, new.measured).ravel(), gaps_m(old.site, old.measured).flat[theirs])
    witnessed = (gap_m <= np.median(gap_m[shared])).reshape(site.shape)
    mean_dbm, std_db = new.strongest
    return Change(old, new, old_dbm, mean_dbm - old_dbm, np.hypot(std_db, old_std_db), witnessed)


def _held(old: RadioMap, new: RadioMap, z_m: Floats) -> Bools:
    """Whether the old map speaks for each height. Two planes whose heights cannot be compared are taken to agree."""
    ranges = (old.heights, new.heights)
    comparable = not old.heights.above.conflicts_with(new.heights.above) and all(h.low_m <= h.high_m for h in ranges)
    if not (comparable and new.site.levels_m):
        return np.full(len(z_m), not (old.site.is_volume or new.site.is_volume))
    slack_m = 0.0 if old.heights.above is Above.TAKE_OFF else _SATELLITE_DRIFT_M * (not old.site.is_volume)
    return (old.heights.low_m - slack_m <= z_m) & (z_m <= old.heights.high_m + slack_m)

"""The corrected layer: each transmitter's posterior mean, plus as much of HGAT's correction as has earned trust."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from radiomap_ros.arrays import Bools, Floats
from radiomap_ros.belief.channel import Channel
from radiomap_ros.belief.evidence import Evidence
from radiomap_ros.estimation.correction.mast import Mast, locate
from radiomap_ros.estimation.correction.scaffold import Scaffold
from radiomap_ros.estimation.estimator import Estimator
from radiomap_ros.estimation.inference import Network, open_network
from radiomap_ros.estimation.stationary import speaks_for_map
from radiomap_ros.estimation.weights import shipped
from radiomap_ros.settings.correction import CorrectionSettings

if TYPE_CHECKING:
    from radiomap_ros.estimation.correction.check import HeldOutCheck
    from radiomap_ros.estimation.correction.field import Field

FEWEST_CELLS = 120
_MOST_CELLS_IN_ALL = 2**20  # over all transmitters: each keeps about 600 bytes
_RECHECK_GROWTH = 1.5
_REACH_CELLS = 8
_CROWDED = 0.3


@dataclass
class _State:
    """Of one transmitter, since its last check."""

    cells: int
    note: str
    share: float = 0.0
    mast: Mast = Mast(0, 0)  # noqa: RUF009
    field: "Field | None" = None


class CorrectedLayer:
    """Touches nothing but its arguments and itself, so one other thread may own it. It loads Numba when needed."""

    def __init__(
        self, estimator: Estimator, settings: CorrectionSettings, masts_m: Mapping[str, Sequence[float]] | None = None
    ) -> None:
        """`masts_m` adds to those in the settings. The belief's own `estimator` saves selecting its priors again."""
        self._estimator = estimator
        self._site = estimator.site
        self._settings = settings
        self._masts_m = {**settings.masts_m, **(masts_m or {})}
        self._states: dict[str, _State] = {}

    @property
    def applied(self) -> dict[str, float]:
        """The share of each transmitter's correction that is applied."""
        return {name: state.share for name, state in self._states.copy().items()}

    @property
    def notes(self) -> dict[str, str]:
        return {name: f"{state.share:.0%} applied: {state.note}" for name, state in self._states.copy().items()}

    def update(self, channels: Mapping[str, Channel], mean_dbm: Floats) -> Floats:
        """The corrected `[channel, row, column]`, from the channels' posterior means."""
        corrected = np.array(mean_dbm, float)
        for (name, channel), mean in zip(channels.items(), corrected, strict=True):
            state = self._states.get(name)
            cells = len(channel.evidence.cells)
            if not state or not state.cells <= cells <= _RECHECK_GROWTH * state.cells:
                state = self._states[name] = self._checked(name, channel.evidence, len(channels))
            if state.share:
                measured = channel.evidence.count.reshape(mean.shape) > 0
                mean += state.share * applicability(measured) * self._field(state, channel).correction_db(mean)
        return corrected

    @property
    def weights(self) -> Path:
        return weights_path(self._settings)

    @cached_property
    def network(self) -> Network:
        return open_network("Hgat", self.weights)

    def check(self, name: str, evidence: Evidence) -> "HeldOutCheck | None":
        """None if the readings are too few to hold any out."""
        if len(evidence.cells) < FEWEST_CELLS or not speaks_for_map(self._site.grid, evidence.cells):
            return None
        from radiomap_ros.estimation.correction.check import HeldOutCheck

        return HeldOutCheck(self._site, self._estimator.prior_of(name, evidence), evidence, self._mast(name, evidence))

    def _checked(self, name: str, evidence: Evidence, channels: int) -> _State:
        cells = len(evidence.cells)
        if self._settings.weights == "none":
            return _State(cells, "it is switched off")
        if self._site.grid.size * channels > _MOST_CELLS_IN_ALL:
            return _State(cells, f"the transmitters' maps have over {_MOST_CELLS_IN_ALL:,} cells in all")
        check = self.check(name, evidence)
        if not check or not (benefit := check.benefit(self.network)):
            return _State(cells, "too few places to check it on")
        if not benefit.share:
            return _State(cells, "it did not clearly help on held-out readings")
        mast = check.mast
        note = "mast as given" if mast.given else "mast not given"
        if np.isfinite(benefit.before_db):
            note = f"held-out RMSE from {benefit.before_db:.2f} to {benefit.after_db:.2f} dB; {note}"
        return _State(cells, note, benefit.share, mast)

    def _mast(self, name: str, evidence: Evidence) -> Mast:
        if name not in self._masts_m:
            return locate(self._site.grid.centres(evidence.cells), evidence.level_dbm(evidence.cells))
        east_m, north_m, up_m = self._masts_m[name]
        altitude_m = self._site.altitude_m
        return Mast(east_m, north_m, 0.0 if altitude_m is None else altitude_m - up_m, given=True)

    def _field(self, state: _State, channel: Channel) -> "Field":
        from radiomap_ros.estimation.correction.field import Field

        scaffold = Scaffold(self._site.grid, channel.evidence, channel.factors.noise, state.mast)
        if state.field:
            state.field.update(scaffold)
        else:
            state.field = Field(self.network, scaffold)
        return state.field


def weights_path(settings: CorrectionSettings) -> Path:
    return Path(settings.weights).expanduser() if settings.weights else shipped("hgat")


def applicability(measured: Bools) -> Floats:
    """From 1 in gaps like those of the check, to 0 in measured cells, in crowds of them, and far from them all."""
    remote = ndimage.distance_transform_edt(~measured) / _REACH_CELLS
    crowded = ndimage.uniform_filter(1.0 * measured, 7) / _CROWDED
    return ~measured * np.clip(2 - np.maximum(remote, crowded), 0, 1)

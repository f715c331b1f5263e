"""The newest maps of a survey that is under way."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from radiomap_ros.belief.channel import Channel, Posterior
from radiomap_ros.errors import RadiomapError
from radiomap_ros.estimation.correction.layer import CorrectedLayer
from radiomap_ros.estimation.estimator import Estimator
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.site import Site
from radiomap_ros.survey.radio_map import LAYERS, RadioMap
from radiomap_ros.survey.survey import belief_of


class LiveMap(NamedTuple):
    revision: int
    heard: Mapping[str, Channel]  # empty before the first reading, while the map shows typical values
    radio_map: RadioMap


class LiveMaps:
    """`solve` and `correct` may each run in a thread of its own. Maps are replaced whole, so any may read them."""

    def __init__(self, site: Site, settings: Settings) -> None:
        self._site = site
        self._correction = CorrectedLayer(Estimator(site, settings.model), settings.correction)
        self._solved: dict[Channel, Posterior] = {}
        self._posterior: LiveMap | None = None
        self._corrected: LiveMap | None = None

    @property
    def newest(self) -> dict[str, LiveMap]:
        return {name: live for name, live in zip(LAYERS, (self._posterior, self._corrected), strict=True) if live}

    @property
    def applied(self) -> dict[str, float]:
        return self._correction.applied

    def layer(self, name: str) -> LiveMap:
        live = self.newest.get(name)
        if live is None or not live.heard:
            raise RadiomapError(f"there is no {name!r} map yet; the layers are {' and '.join(LAYERS)}")
        return live

    def solve(self, revision: int, heard: Mapping[str, Channel]) -> LiveMap:
        """Only the channels that have changed are solved again."""
        channels = belief_of(self._site, heard).channels
        self._solved = {channel: self._solved.get(channel) or channel.posterior() for channel in channels.values()}
        mean_dbm, std_db = np.stack(list(self._solved.values()), 1)
        noise = tuple(channel.factors.noise for channel in channels.values())
        self._posterior = LiveMap(revision, heard, RadioMap(self._site, tuple(channels), mean_dbm, std_db, noise))
        return self._posterior

    def correct(self) -> LiveMap:
        """The corrected layer of the last map solved."""
        live = self._posterior
        assert live
        if live.heard:
            mean_dbm = self._correction.update(live.heard, live.radio_map.mean_dbm)
            live = live._replace(radio_map=replace(live.radio_map, mean_dbm=mean_dbm))
        self._corrected = live
        return live

"""The map server node: the belief's layers, for rviz and as floats, and answers at any points."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from radiomap_ros.belief.channel import Channel, Posterior
from radiomap_ros.errors import RadiomapError
from radiomap_ros.nodes.base import RadiomapNode
from radiomap_ros.nodes.convert import from_points, packed
from radiomap_ros.nodes.drawing import Canvas, Scale, round_scale, shades, to_layer
from radiomap_ros.nodes.mirror import Feed, Mirror
from radiomap_ros.nodes.sites import site_of
from radiomap_ros.nodes.worker import Worker
from radiomap_ros.srv import Query
from radiomap_ros.survey.answers import answer
from radiomap_ros.survey.mapper import belief_of
from radiomap_ros.vehicle.locator import datum_of

if TYPE_CHECKING:
    from radiomap_ros.survey.corrected import CorrectedLayer

_TOPICS = ("mean", "uncertainty", "best_server", "mean_dbm", "uncertainty_db", "markers", "corrected", "corrected_dbm")
_MOST_POINTS = 100_000


class _Map(NamedTuple):
    revision: int
    channels: Mapping[str, Channel]  # empty before the first reading
    layer: Posterior  # [channel, row, column]
    scale: Scale


class MapServerNode(RadiomapNode):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._site = site_of(self)
        self._canvas = Canvas(self._site)
        self._maps: dict[str, _Map] = {}  # by the name of the layer; each is replaced whole
        self._solved: dict[Channel, Posterior] = {}
        self._legend: tuple = ()
        self._out = {key: self.publisher(key) for key in _TOPICS}
        self._correction: CorrectedLayer | None = None
        self._corrector = Worker(self, self._correct, self.settings.run.busy_share / 2)
        drawer = Worker(self, self._draw, self.settings.run.busy_share)
        self._mirror = Mirror(Feed(self, self._site, lambda _: drawer.poke()))
        self.create_service(Query, "radiomap/query", self._query)

    def status(self) -> tuple[str, dict[str, object]]:
        revisions: dict[str, object] = {f"{name} revision": m.revision for name, m in self._maps.copy().items()}
        applied = self._correction.applied.copy() if self._correction else {}
        shares = {f"correction applied to {name or 'all'}": f"{share:.2f}" for name, share in applied.items()}
        return "" if revisions else "no belief yet", revisions | shares

    def _draw(self) -> None:
        revision, heard = self._mirror.read()
        channels, free = belief_of(self._site, heard).channels, ~self._site.blocked
        self._solved = {channel: self._solved.get(channel) or channel.posterior() for channel in channels.values()}
        layer, names, header = Posterior(*np.stack(list(self._solved.values()), 1)), list(channels), self.header()
        best = layer.mean_dbm.argmax(0)
        mean, std = (np.take_along_axis(values, best[None], 0)[0] for values in layer)
        scales = round_scale(mean[free], 10), (0.0, round_scale(std[free], 2)[1]), (0.0, max(len(names) - 1.0, 1.0))
        self._maps["posterior"] = _Map(revision, heard, layer, scales[0])
        for key, values, scale in zip(_TOPICS, (mean, std, best), scales, strict=False):
            self._out[key].publish(self._canvas.grid(header, values, scale))
        for key, values in zip(("mean_dbm", "uncertainty_db"), layer, strict=True):
            self._out[key].publish(to_layer(header, revision, self._site.grid, names, values))
        if (scales, names) != self._legend:
            self._legend = scales, names
            self._explain(header, scales, names)
        self._corrector.poke()

    def _correct(self) -> None:
        """In a thread of its own, which alone loads torch."""
        from radiomap_ros.survey.corrected import CorrectedLayer

        self._correction = self._correction or CorrectedLayer(self._site, self.settings)
        drawn = self._maps["posterior"]
        mean = self._correction.update(drawn.channels, drawn.layer.mean_dbm) if drawn.channels else drawn.layer.mean_dbm
        self._maps["corrected"] = drawn._replace(layer=drawn.layer._replace(mean_dbm=mean))
        header, names = self.header(), list(drawn.channels) or [""]
        self._out["corrected"].publish(self._canvas.grid(header, mean.max(0), drawn.scale))
        self._out["corrected_dbm"].publish(to_layer(header, drawn.revision, self._site.grid, names, mean))

    def _explain(self, header: Header, scales: tuple[Scale, Scale, Scale], names: list[str]) -> None:
        markers = list(self._canvas.outline(header))
        for column, (title, unit) in enumerate([("mean", "dBm"), ("uncertainty", "dB")]):
            ticks = np.linspace(*scales[column][::-1], 5)
            keys = {f"{tick:g}{unit}": shades(tick, scales[column]).item() for tick in ticks}
            markers += self._canvas.legend(header, column, title, keys)
        servers = {name or "all": shades(np.array(k), scales[2]).item() for k, name in enumerate(names)}
        markers += self._canvas.legend(header, 2, "best_server", servers)
        self._out["markers"].publish(MarkerArray(markers=markers))

    def _query(self, request: Query.Request, response: Query.Response) -> Query.Response:
        name = request.layer or "posterior"
        try:
            if (drawn := self._maps.get(name)) is None or not drawn.channels:
                raise RadiomapError(f"there is no {name!r} map yet; the layers are posterior and corrected")
            xy_m = self._points(request)
        except RadiomapError as error:
            response.message = str(error)
            return response
        answers = answer(self._site, drawn.layer, [channel.factors.noise for channel in drawn.channels.values()], xy_m)
        response.mean_dbm, response.std_db, response.reading_std_db = (packed("d", values) for values in answers)
        response.success, response.revision, response.transmitters = True, drawn.revision, list(drawn.channels)
        return response

    def _points(self, request: Query.Request) -> np.ndarray:
        if len(request.latitude) != len(request.longitude) or bool(request.points) == bool(request.latitude):
            raise RadiomapError("give either points, or as many latitudes as longitudes")
        if max(len(request.points), len(request.latitude)) > _MOST_POINTS:
            raise RadiomapError(f"ask for at most {_MOST_POINTS:,} points at a time")
        if request.points:
            return from_points(request.points)
        return datum_of(self._site).to_metres(np.array(request.latitude), np.array(request.longitude))

"""The map server node: the belief's layers, for rviz and as floats, and answers at any points."""

import numpy as np

from radiomap_ros.errors import RadiomapError
from radiomap_ros.nodes.base import RadiomapNode
from radiomap_ros.nodes.belief_feed import BeliefCopy, Feed
from radiomap_ros.nodes.convert import from_points, packed
from radiomap_ros.nodes.map_topics import MapPublisher
from radiomap_ros.nodes.sites import claimed_area
from radiomap_ros.nodes.worker import Worker
from radiomap_ros.srv import Query
from radiomap_ros.survey.live_maps import LiveMaps
from radiomap_ros.vehicle.locator import datum_of

_MOST_POINTS = 100_000


class MapServerNode(RadiomapNode):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        area, _ = claimed_area(self)
        self._site = area.site
        self._maps = LiveMaps(area.site, self.settings)
        self._topics = MapPublisher(self, area)
        self._corrector = Worker(self, self._correct, self.settings.run.busy_share / 2)
        drawer = Worker(self, self._draw, self.settings.run.busy_share)
        self._belief = BeliefCopy(
            Feed(self, area.site, lambda new_factors: drawer.poke() if new_factors or not area.site.in_3d else None)
        )
        self.create_service(Query, "radiomap/query", self._query)

    def status(self) -> tuple[str, dict[str, object]]:
        values: dict[str, object] = {f"{name} revision": live.revision for name, live in self._maps.newest.items()}
        shares = {
            f"correction applied to {name or 'all'}": f"{share:.2f}" for name, share in self._maps.applied.items()
        }
        return "" if values else "no belief yet", values | shares

    def _draw(self) -> None:
        if self._site.in_3d:
            self._topics.posterior(self._maps.show(*self._belief.read_volume()[:2]))
        else:
            self._topics.posterior(self._maps.solve(*self._belief.read(), self._belief.scans))
        self._corrector.poke()

    def _correct(self) -> None:
        """In a thread of its own, which alone loads the network."""
        self._topics.corrected(self._maps.correct())

    def _query(self, request: Query.Request, response: Query.Response) -> Query.Response:
        try:
            live = self._maps.layer(request.layer or "posterior")
            points_m = self._points(request)
        except RadiomapError as error:
            response.message = str(error)
            return response
        answers = live.radio_map.answers(points_m)
        response.mean_dbm, response.std_db, response.reading_std_db = (packed("d", values) for values in answers)
        best = live.radio_map.best_answers(points_m)
        response.strongest_dbm = packed("d", best["mean_dbm"])
        response.strongest_std_db = packed("d", best["std_db"])
        response.best_server = list(best.get("best_server", ()))
        response.success = True
        response.revision = live.revision
        response.transmitters = list(live.radio_map.transmitters)
        return response

    def _points(self, request: Query.Request) -> np.ndarray:
        if len(request.latitude) != len(request.longitude) or bool(request.points) == bool(request.latitude):
            raise RadiomapError("give either points, or as many latitudes as longitudes")
        if max(len(request.points), len(request.latitude)) > _MOST_POINTS:
            raise RadiomapError(f"ask for at most {_MOST_POINTS:,} points at a time")
        if len(request.height) not in (0, len(request.latitude)):
            raise RadiomapError("give a height for each latitude, or none")
        if request.points:
            points_m = from_points(request.points, 3)
        else:
            xy_m = datum_of(self._site).to_metres(np.array(request.latitude), np.array(request.longitude))
            points_m = np.c_[xy_m, request.height or np.zeros(len(xy_m))]
        z_m = np.where(points_m[:, 2] == 0, np.nan, points_m[:, 2])
        if self._site.is_volume and np.isnan(z_m).all():
            raise RadiomapError("this map is a volume: give each point a height")
        elsewhere = self._site.off_level(z_m, self.settings.model.altitude_tolerance_m)
        return np.where(elsewhere[:, None], np.nan, points_m)

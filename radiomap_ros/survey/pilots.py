"""The pilot of each protocol."""

from radiomap_ros.planning.route import Pilot
from radiomap_ros.settings.settings import Settings
from radiomap_ros.site.site import Site


def make_pilot(site: Site, settings: Settings) -> Pilot:
    if settings.planner.protocol == "paper":
        from radiomap_ros.survey.waypoint_pilot import WaypointPilot

        return WaypointPilot(site, settings.planner)
    from radiomap_ros.survey.flight_pilot import FlightPilot

    return FlightPilot(site, settings)

"""The flight protocol: a tour of the whole site, and certified legs along it."""

from radiomap_ros.planning.tour.planner import plan_tour

__all__ = ["plan_tour"]
